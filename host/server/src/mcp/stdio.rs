//! The stdio transport: each line becomes one request of the HTTP transport, and each message that
//! comes back a line.
//!
//! Messages pass through as text, so both transports behave alike and no number is rounded.

use std::collections::HashMap;
use std::error::Error;
use std::io;

use axum::body::{Bytes, HttpBody};
use http::{HeaderValue, Method, Request, Response};
use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde::de::IgnoredAny;
use serde_json::Value;
use skillhost_contract::without_bom;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{self, Sender};
use tokio::task::{AbortHandle, JoinSet};

use super::accept::{JSON, JSON_OR_EVENT_STREAM};
use super::batch::is_batch;
use super::message::{
    ClientAnswer, METHOD_HEADER, Message, NAME_HEADER, SESSION_HEADER, STDIO_HEADER,
    VERSION_HEADER, format_error, format_response, parse_request_id, unbroken,
};
use super::sse;

/// Whether the response to a `request` from [`relay`] depends on the skills that are registered.
pub fn needs_catalog(request: &Request<Bytes>) -> bool {
    match request.headers().get(METHOD_HEADER) {
        Some(method) => method.as_bytes().starts_with(b"tools/"),
        None => is_batch(request.body()),
    }
}

/// What `initialize` settled for the requests after it.
#[derive(Default)]
struct Agreed {
    version: Option<String>,
    session: Option<String>,
}

/// Runs until standard input has ended and every request is answered. `send` gives the endpoint's
/// answer, whatever its status, or says why there is none.
pub async fn relay<F, B>(send: impl Fn(Request<Bytes>) -> F) -> io::Result<()>
where
    F: Future<Output = Result<Response<B>, String>> + Send + 'static,
    B: HttpBody<Data = Bytes, Error: Error + Send + Sync> + Send + 'static,
{
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let (mut calls, mut answers) = (JoinSet::new(), JoinSet::new());
    let mut running = HashMap::<RequestId, AbortHandle>::new();
    // Only this loop writes, so a call that is cancelled cannot leave half a line.
    let (early, mut before_answers) = mpsc::channel(1);
    let (mut agreed, mut open) = (Agreed::default(), true);
    while open || !calls.is_empty() {
        tokio::select! {
            Some(ended) = calls.join_next() => {
                let Ok((id, opens, heard)): Result<(Option<RequestId>, _, Result<Heard, String>), _> = ended else { continue };
                // Its last notice may still be in the channel.
                if let Ok(message) = before_answers.try_recv() {
                    write(message).await?;
                }
                if let Some(id) = &id {
                    running.remove(id);
                }
                let session = heard.as_ref().ok().and_then(|heard| heard.session.clone());
                let answer = match heard.map(|heard| heard.body) {
                    // A batch of notifications has no response.
                    Ok(body) if id.is_none() && body.is_empty() => continue,
                    Ok(body) if id.is_none() && is_batch(&body) => unbroken(&String::from_utf8_lossy(&body)),
                    body => format_response(id, body),
                };
                if opens {
                    agreed = Agreed { version: agreed_version(&answer), session };
                }
                write(answer).await?;
            }
            line = lines.next_segment(), if open => {
                let Some(line) = line? else {
                    open = false;
                    continue;
                };
                match read(without_bom(&line).trim_ascii(), &agreed) {
                    Line::Request { id, opens, request } => {
                        let (key, heard) = (id.clone(), hear(send(*request), early.clone()));
                        running.insert(key, calls.spawn(async move { (Some(id), opens, heard.await) }));
                    }
                    Line::Batch(request) => {
                        let response = hear(send(*request), early.clone());
                        calls.spawn(async move { (None, false, response.await) });
                    }
                    Line::Answer(request) => drop(answers.spawn(hear(send(*request), early.clone()))),
                    Line::Cancel(id, request) => match running.remove(&id) {
                        Some(call) => call.abort(),
                        // It may be part of a batch, whose other calls must go on.
                        None => drop(answers.spawn(hear(send(*request), early.clone()))),
                    },
                    Line::Invalid(id, error) => write(format_error(id, error)).await?,
                    Line::Ignored => {}
                }
            }
            Some(message) = before_answers.recv() => write(message).await?,
            Some(_) = answers.join_next() => {}
        }
    }
    Ok(())
}

struct Heard {
    body: Bytes,
    session: Option<String>,
}

/// Gives a request's answer, and passes on the messages that come before it.
async fn hear<B>(
    sent: impl Future<Output = Result<Response<B>, String>>,
    early: Sender<String>,
) -> Result<Heard, String>
where
    B: HttpBody<Data = Bytes, Error: Error + Send + Sync> + 'static,
{
    let response = sent.await?;
    let session = response.headers().get(SESSION_HEADER);
    let session = session.and_then(|value| Some(value.to_str().ok()?.to_owned()));
    let body = sse::read_response(response, early).await?;
    Ok(Heard { body, session })
}

enum Line {
    Request {
        id: RequestId,
        /// Whether it is `initialize`.
        opens: bool,
        request: Box<Request<Bytes>>,
    },
    /// To a request of the server's.
    Answer(Box<Request<Bytes>>),
    Batch(Box<Request<Bytes>>),
    Cancel(RequestId, Box<Request<Bytes>>),
    Invalid(Option<RequestId>, ErrorData),
    /// The server has no use for other notifications.
    Ignored,
}

fn read(line: &[u8], agreed: &Agreed) -> Line {
    if line.is_empty() {
        return Line::Ignored;
    }
    let session_headers = [
        (VERSION_HEADER, agreed.version.as_deref()),
        (SESSION_HEADER, agreed.session.as_deref()),
    ];
    if is_batch(line) {
        return Line::Batch(post(line, session_headers));
    }
    let message = match Message::read(line) {
        Ok(message) => message,
        Err(_) if ClientAnswer::read(line).is_some() => return Line::Answer(post(line, [])),
        Err(error) => return invalid(line, &error),
    };
    if let Some(id) = message.get_cancelled_id() {
        return Line::Cancel(id, post(line, session_headers));
    }
    let Message {
        id: Some(id),
        method,
        params,
        ..
    } = message
    else {
        return Line::Ignored;
    };
    let opens = method == "initialize";
    let version = params.meta.version.as_deref().or(agreed.version.as_deref());
    let request = post(
        line,
        [
            (VERSION_HEADER, version.filter(|_| !opens)),
            (SESSION_HEADER, agreed.session.as_deref().filter(|_| !opens)),
            (METHOD_HEADER, Some(&method)),
            (NAME_HEADER, params.name.as_deref()),
        ],
    );
    Line::Request { id, opens, request }
}

fn post<const N: usize>(
    line: &[u8],
    headers: [(&'static str, Option<&str>); N],
) -> Box<Request<Bytes>> {
    let mut request = Box::new(Request::new(Bytes::copy_from_slice(line)));
    *request.method_mut() = Method::POST;
    let always = [
        ("content-type", Some(JSON)),
        ("accept", Some(JSON_OR_EVENT_STREAM)),
        (STDIO_HEADER, Some("1")),
    ];
    for (name, value) in always.into_iter().chain(headers) {
        if let Some(Ok(value)) = value.map(HeaderValue::from_str) {
            request.headers_mut().insert(name, value);
        }
    }
    request
}

fn invalid(line: &[u8], error: &serde_json::Error) -> Line {
    let reason = format!("the line is not a JSON-RPC request: {error}");
    match serde_json::from_slice::<IgnoredAny>(line) {
        Ok(_) => Line::Invalid(
            parse_request_id(line),
            ErrorData::invalid_request(reason, None),
        ),
        Err(_) => Line::Invalid(None, ErrorData::parse_error(reason, None)),
    }
}

fn agreed_version(answer: &str) -> Option<String> {
    let answer: Value = answer.parse().ok()?;
    Some(answer["result"]["protocolVersion"].as_str()?.to_owned())
}

async fn write(line: String) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    stdout.write_all((line + "\n").as_bytes()).await?;
    stdout.flush().await
}
