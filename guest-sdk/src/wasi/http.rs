//! One HTTP exchange through wasi:http. An error is a phrase, to which the caller adds the URL.

use super::bindings::wasi::{
    http::{
        outgoing_handler,
        types::{
            ErrorCode, Fields, HeaderError, IncomingResponse, Method, OutgoingBody,
            OutgoingRequest, Scheme, http_error_code,
        },
    },
    io::streams::StreamError,
};
use crate::http::Outgoing;

/// The most that `blocking-write-and-flush` takes.
const WRITE_BYTES: usize = 4096;
/// Only what has arrived is allocated, so a large figure costs a small body nothing.
const READ_BYTES: u64 = 1 << 20;

pub(crate) struct Incoming(IncomingResponse);

pub(crate) fn send(outgoing: &Outgoing) -> Result<Incoming, String> {
    let request = head(outgoing)?;
    let body = match outgoing.body.as_deref() {
        None | Some([]) => None,
        Some(bytes) => Some((request.body().map_err(|()| "the body was refused")?, bytes)),
    };
    // Nothing drains the body until the request is on its way, so writing first could block for ever.
    let pending = outgoing_handler::handle(request, None).map_err(explain)?;
    if let Some((body, bytes)) = body {
        // A write fails when the exchange has ended early. The answer says why, and may be a good one.
        let _ = write(body, bytes);
    }
    pending.subscribe().block();
    match pending.get() {
        Some(Ok(answer)) => answer.map(Incoming).map_err(explain),
        _ => Err("the host gave no answer".into()),
    }
}

fn head(outgoing: &Outgoing) -> Result<OutgoingRequest, &'static str> {
    let headers = Fields::from_list(&outgoing.headers).map_err(|error| match error {
        HeaderError::InvalidSyntax => "a header's name or value is malformed",
        HeaderError::Forbidden | HeaderError::Immutable => {
            "a header is one that only the host sets"
        }
    })?;
    let request = OutgoingRequest::new(headers);
    if let Some(method) = method_unless_default(outgoing.method) {
        request
            .set_method(&method)
            .map_err(|()| "the method is malformed")?;
    }
    let url = &outgoing.url;
    let scheme = if url.is_https() {
        Scheme::Https
    } else {
        Scheme::Http
    };
    request
        .set_scheme(Some(&scheme))
        .and_then(|()| request.set_authority(Some(url.authority())))
        .and_then(|()| request.set_path_with_query(Some(&url.path_and_query())))
        .map_err(|()| "the host cannot use this URL")?;
    Ok(request)
}

fn method_unless_default(name: &str) -> Option<Method> {
    Some(match name {
        "GET" => return None,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "DELETE" => Method::Delete,
        "CONNECT" => Method::Connect,
        "OPTIONS" => Method::Options,
        "TRACE" => Method::Trace,
        "PATCH" => Method::Patch,
        other => Method::Other(other.to_owned()),
    })
}

fn write(body: OutgoingBody, bytes: &[u8]) -> Option<()> {
    let stream = body.write().ok()?;
    for chunk in bytes.chunks(WRITE_BYTES) {
        stream.blocking_write_and_flush(chunk).ok()?;
    }
    // Finishing a body traps while its stream is open.
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

impl Incoming {
    pub(crate) fn status(&self) -> u16 {
        self.0.status()
    }

    pub(crate) fn headers(&self) -> Vec<(String, String)> {
        let entries = self.0.headers().entries().into_iter();
        entries
            .map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()))
            .collect()
    }

    pub(crate) fn body(&self) -> Result<Vec<u8>, String> {
        let body = self.0.consume().map_err(|()| "the body was read twice")?;
        let stream = body.stream().map_err(|()| "the body was read twice")?;
        let mut bytes = Vec::new();
        loop {
            match stream.blocking_read(READ_BYTES) {
                Ok(chunk) if bytes.is_empty() => bytes = chunk,
                Ok(chunk) => bytes.extend_from_slice(&chunk),
                Err(StreamError::Closed) => return Ok(bytes),
                Err(StreamError::LastOperationFailed(error)) => {
                    return Err(
                        http_error_code(&error).map_or_else(|| error.to_debug_string(), explain)
                    );
                }
            }
        }
    }
}

fn explain(code: ErrorCode) -> String {
    use ErrorCode::*;
    match code {
        HttpRequestDenied => "the host does not let this skill make the request",
        DestinationIpProhibited => "the host does not let this skill reach that address",
        DnsTimeout | DnsError(_) | DestinationNotFound => "the name did not resolve",
        DestinationUnavailable | DestinationIpUnroutable => "the server cannot be reached",
        ConnectionRefused => "the connection was refused",
        ConnectionTerminated | HttpResponseIncomplete => "the connection closed early",
        ConnectionTimeout
        | ConnectionReadTimeout
        | ConnectionWriteTimeout
        | HttpResponseTimeout => "the request timed out",
        ConnectionLimitReached => "too many requests or connections",
        TlsCertificateError => "the server's certificate is not trusted",
        TlsProtocolError | TlsAlertReceived(_) => "the TLS handshake failed",
        HttpRequestBodySize(_) => "the request's body is too large or not of its stated length",
        HttpResponseBodySize(_) => "the response is too large",
        HttpProtocolError => "the exchange broke the HTTP protocol",
        InternalError(Some(reason)) => return reason,
        other => return format!("the request failed with {other:?}"),
    }
    .to_owned()
}
