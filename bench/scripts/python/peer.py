"""The same logic over bare wasi:http, for an answer of up to 1 MiB."""

import json
from contextlib import suppress

from componentize_py_types import Err, Ok
from logic import quote_all
from wit_world.imports import types


class WitWorld:
    def invoke(self, payload: str | bytes) -> str:
        return json.dumps(quote_all(**json.loads(payload)))


class IncomingHandler:
    def handle(self, request: types.IncomingRequest, out: types.ResponseOutparam) -> None:
        chunks = []
        # The end of the body comes as an error.
        with request.consume() as body, body.stream() as stream, suppress(Err):
            while True:
                chunks.append(stream.blocking_read(1 << 24))
        answer = WitWorld().invoke(b"".join(chunks)).encode()
        headers = [("content-type", b"application/json"), ("content-length", b"%d" % len(answer))]
        response = types.OutgoingResponse(types.Fields.from_list(headers))
        body = response.body()
        with body.write() as stream:
            stream.check_write()
            stream.write(answer)
        types.OutgoingBody.finish(body, None)
        types.ResponseOutparam.set(out, Ok(response))
