//! A request through wasi:http itself, with the options and headers that the SDK does not expose.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use skillhost_sdk::Failure;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, IncomingBody, Method, OutgoingRequest, RequestOptions, Scheme};

#[derive(Deserialize, JsonSchema)]
pub struct RawRequest {
    method: String,
    /// Must have a path.
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    connect_timeout_ms: Option<u64>,
    first_byte_timeout_ms: Option<u64>,
    between_bytes_timeout_ms: Option<u64>,
}

/// Sends `raw` without a body, and returns the response's status, headers, body and trailers.
pub fn send_request(raw: RawRequest) -> Result<Value, Failure> {
    let headers = Vec::from_iter(
        raw.headers
            .into_iter()
            .map(|(name, value)| (name, value.into_bytes())),
    );
    let request = OutgoingRequest::new(Fields::from_list(&headers)?);
    let (scheme, remainder) = raw.url.split_once("://").ok_or("url has no scheme")?;
    let (authority, path) = remainder.split_at(remainder.find('/').ok_or("url has no path")?);
    let to_nanoseconds = |timeout_ms: Option<u64>| timeout_ms.map(|ms| ms * 1_000_000);
    let options = RequestOptions::new();
    request
        .set_method(&Method::Other(raw.method))
        .and(request.set_scheme(Some(&Scheme::Other(scheme.into()))))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(path)))
        .and(options.set_connect_timeout(to_nanoseconds(raw.connect_timeout_ms)))
        .and(options.set_first_byte_timeout(to_nanoseconds(raw.first_byte_timeout_ms)))
        .and(options.set_between_bytes_timeout(to_nanoseconds(raw.between_bytes_timeout_ms)))
        .map_err(|()| "the host rejected the method, url or a timeout")?;

    let pending = outgoing_handler::handle(request, Some(options))?;
    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).ok_or("no response")??;
    let body = response.consume().map_err(|()| "no body")?;
    let stream = body.stream().map_err(|()| "no body stream")?;
    let mut bytes = Vec::new();
    while let Ok(chunk) = stream.blocking_read(1 << 20) {
        bytes.extend(chunk);
    }
    drop(stream);
    let pending_trailers = IncomingBody::finish(body);
    pending_trailers.subscribe().block();
    let trailers = pending_trailers
        .get()
        .and_then(Result::ok)
        .ok_or("no trailers")??;
    Ok(json!({
        "status": response.status(),
        "headers": convert_fields(&response.headers()),
        "body": String::from_utf8_lossy(&bytes),
        "trailers": trailers.as_ref().map(convert_fields),
    }))
}

fn convert_fields(fields: &Fields) -> BTreeMap<String, String> {
    let entries = fields.entries().into_iter();
    entries
        .map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()))
        .collect()
}
