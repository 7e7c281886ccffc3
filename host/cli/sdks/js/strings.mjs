// Node loads this before jco. The bindings that jco writes measure each string that leaves the
// skill in an interpreted loop, which costs ten times the rest of a call with a large result.

import fs from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";

const SLOW = /^function _utf8AllocateAndEncode\(s, realloc, memory\) \{$.*?^\}$/ms;

function _utf8AllocateAndEncode(text, realloc, memory) {
  if (typeof text !== "string") throw new TypeError(`expected a string, received [${typeof text}]`);
  if (text.length === 0) return { ptr: 1, len: 0 };
  const bytes = TEXT_ENCODER_UTF8.encode(text);
  const ptr = realloc(0, 0, 1, bytes.length);
  new Uint8Array(memory.buffer, ptr, bytes.length).set(bytes);
  return { ptr, len: bytes.length };
}

const { writeFile } = fs;
fs.writeFile = (path, data, options) => {
  const isBindings = String(path).endsWith("initializer.js");
  return writeFile(path, isBindings ? data.replace(SLOW, `${_utf8AllocateAndEncode}`) : data, options);
};
syncBuiltinESMExports();
