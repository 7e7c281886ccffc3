// The component's exports. The build runs this, and freezes the engine afterwards.

import "./fetch.js";

import * as module from "../../skill.js";
import { Failure } from "./failure.js";
import { parse, stringify } from "./json.js";

// A copy, as the bundler would warn of each export that is optional and absent.
const { default: skill, description, inputSchema = {}, outputSchema = {} } = { ...module };

if (typeof skill !== "function") {
  throw new TypeError("skill.js must have a function as its default export");
}

const contract = stringify({ description, input_schema: inputSchema, output_schema: outputSchema });

// The engine compiles a pattern on first use, once for each width of text: otherwise in every call.
for (const text of ["narrow", "宽"]) parse(stringify(text));

export const describe = { contract: () => contract };

export async function invoke(payload) {
  try {
    return stringify(await skill(parse(payload)));
  } catch (error) {
    if (error instanceof Failure) throw { tag: error.tag, val: error.message.toWellFormed() };
    console.error(`${error}\n${error?.stack ?? ""}`);
    throw { tag: "failed", val: String(error).toWellFormed() };
  }
}
