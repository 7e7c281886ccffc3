//! JSON in and out over bare wasi:http. There is no framework, so the peer pays for none.

use serde::{Serialize, de::DeserializeOwned};
use wasip2::{
    http::types::{
        ErrorCode, Fields, IncomingBody, IncomingRequest, OutgoingBody, OutgoingResponse,
        ResponseOutparam,
    },
    io::streams::{OutputStream, StreamError},
};

/// Answers a request with what `handler` makes of its body, or with a 500.
pub fn serve<In: DeserializeOwned, Out: Serialize>(
    request: IncomingRequest,
    out: ResponseOutparam,
    handler: impl FnOnce(In) -> Option<Out>,
) {
    let json = request
        .consume()
        .ok()
        .and_then(read)
        .and_then(handler)
        .and_then(|output| serde_json::to_vec(&output).ok());
    match json {
        Some(json) => _ = respond(out, &json),
        None => ResponseOutparam::set(out, Err(ErrorCode::InternalError(None))),
    }
}

/// Reads a whole body as JSON.
pub fn read<T: DeserializeOwned>(body: IncomingBody) -> Option<T> {
    let stream = body.stream().ok()?;
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(1 << 24) {
            Ok(chunk) if bytes.is_empty() => bytes = chunk,
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return serde_json::from_slice(&bytes).ok(),
            Err(StreamError::LastOperationFailed(_)) => return None,
        }
    }
}

/// What fits is written before the head is handed over, so that the two can leave in one packet.
fn respond(out: ResponseOutparam, json: &[u8]) -> Option<()> {
    let headers = Fields::from_list(&[
        ("content-type".into(), "application/json".into()),
        ("content-length".into(), json.len().to_string().into()),
    ]);
    let response = OutgoingResponse::new(headers.ok()?);
    let body = response.body().ok()?;
    let stream = body.write().ok()?;
    let mut rest = write_what_fits(&stream, json)?;
    if rest.is_empty() {
        drop(stream);
        OutgoingBody::finish(body, None).ok()?;
        ResponseOutparam::set(out, Ok(response));
        return Some(());
    }
    ResponseOutparam::set(out, Ok(response));
    while !rest.is_empty() {
        stream.subscribe().block();
        rest = write_what_fits(&stream, rest)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

fn write_what_fits<'a>(stream: &OutputStream, bytes: &'a [u8]) -> Option<&'a [u8]> {
    let room = stream.check_write().ok()? as usize;
    let (now, later) = bytes.split_at(room.min(bytes.len()));
    stream.write(now).ok()?;
    Some(later)
}
