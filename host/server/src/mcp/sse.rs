//! Writes JSON-RPC messages as server-sent events, and reads them back.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use sse_stream::SseStream;
use tokio::sync::mpsc::Sender;

use super::accept::EVENT_STREAM;
use super::message::Message;
use crate::budget::{Reservation, attach_reservations};

/// The official Python SDK fails a call on a larger event.
pub(super) const MAX_EVENT_BYTES: usize = 1024 * 1024;

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// One line of JSON, with the response budget that it holds until it is sent.
#[derive(Default)]
pub(super) struct OutgoingMessage {
    pub json: String,
    pub reservations: Vec<Reservation>,
}

/// Builds a response with one event for each of `messages`.
pub(super) fn build_response(
    messages: impl Stream<Item = OutgoingMessage> + Send + 'static,
) -> Response {
    let frames = stream::unfold(Box::pin(messages), |mut messages| async {
        let frame = match tokio::time::timeout(KEEP_ALIVE_INTERVAL, messages.next()).await {
            Ok(message) => {
                let OutgoingMessage { json, reservations } = message?;
                attach_reservations(["data: ", &json, "\n\n"].concat().into(), reservations)
            }
            Err(_) => Bytes::from_static(b":\n\n"),
        };
        Some((Ok::<_, Infallible>(frame), messages))
    });
    let headers = [
        ("content-type", EVENT_STREAM),
        ("cache-control", "no-cache"),
        // nginx would otherwise buffer a server request until the call had ended.
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(frames)).into_response()
}

/// Returns the JSON-RPC response in an HTTP `response`, or no bytes if it has none. The
/// notifications and server requests that precede it go to `interim_messages`.
pub(super) async fn read_response<B>(
    response: http::Response<B>,
    interim_messages: Sender<String>,
) -> Result<Bytes, String>
where
    B: HttpBody<Data = Bytes, Error: Error + Send + Sync> + 'static,
{
    let (head, body) = response.into_parts();
    let content_type = head.headers.get(CONTENT_TYPE);
    if !content_type.is_some_and(|value| value.as_bytes().starts_with(EVENT_STREAM.as_bytes())) {
        let body = body.collect().await.map_err(|error| error.to_string())?;
        return Ok(body.to_bytes());
    }
    let mut events = pin!(SseStream::new(body));
    while let Some(event) = events.next().await {
        match event.map_err(|error| error.to_string())?.data {
            Some(data) if Message::read(data.as_bytes()).is_ok() => {
                interim_messages.send(data).await.ok();
            }
            Some(data) => return Ok(data.into()),
            None => {}
        }
    }
    Ok(Bytes::new())
}
