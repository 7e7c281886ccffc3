// The same logic over bare wasi:http, for an answer of up to 1 MiB.

import { Fields, OutgoingBody, OutgoingResponse, ResponseOutparam } from "wasi:http/types@0.2.12";

import { quoteAll } from "./logic.js";

const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];

function read(body) {
  const stream = body.stream();
  let text = "";
  try {
    for (;;) text += decoder.decode(stream.blockingRead(1n << 24n), { stream: true });
  } catch {
    // The end of the body comes as an error.
    return text;
  }
}

export const invoke = (payload) => JSON.stringify(quoteAll(JSON.parse(payload)));

export const incomingHandler = {
  handle(request, out) {
    const answer = encoder.encode(invoke(read(request.consume())));
    const response = new OutgoingResponse(
      Fields.fromList([
        ["content-type", encoder.encode("application/json")],
        ["content-length", encoder.encode(`${answer.length}`)],
      ]),
    );
    const body = response.body();
    const stream = body.write();
    stream.checkWrite();
    stream.write(answer);
    stream[Symbol.dispose]();
    OutgoingBody.finish(body, undefined);
    ResponseOutparam.set(out, { tag: "ok", val: response });
  },
};
