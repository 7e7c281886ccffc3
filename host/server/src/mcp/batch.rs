//! JSON-RPC batches, which revision 2025-03-26 requires and later revisions removed.

use std::fmt;

use axum::body::Bytes;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{Request, StatusCode};
use rmcp::ErrorData;
use rmcp::model::ProtocolVersion;
use serde::de::{Deserializer, Error as _, SeqAccess, Visitor};
use serde_json::value::RawValue;
use skillhost_registry::off_the_runtime;
use tokio::sync::mpsc::{self, Sender};
use tokio_util::task::AbortOnDropHandle;

use super::accept::JSON;
use super::message::{
    ClientAnswer, METHOD_HEADER, Message, NAME_HEADER, VERSION_HEADER, format_error,
    format_response, parse_request_id,
};
use super::sse::{self, OutgoingMessage};
use super::{Toolbox, reject_message};

/// Every message of a batch runs at once, on one connection.
const MAX_BATCH_MESSAGES: usize = 100;

pub(super) fn is_batch(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"[")
}

/// Answers the batch in `request` with one array. If a tool sends anything before its result, the
/// response is an event stream that ends with that array.
pub(super) async fn answer_batch(toolbox: Toolbox, request: Request<Bytes>) -> Response {
    let (mut head, body) = request.into_parts();
    let messages = match split_batch(&head, &body) {
        Ok(messages) => messages,
        Err(error) => return reject_message(error),
    };
    for name in [METHOD_HEADER, NAME_HEADER, CONTENT_LENGTH.as_str()] {
        head.headers.remove(name);
    }
    let scope = toolbox.scope.clone();
    let (sender, mut interim_messages) = mpsc::channel(1);
    let responses = messages.into_iter().map(move |message| {
        let request = Request::from_parts(head.clone(), message);
        answer_element(toolbox.clone(), request, sender.clone())
    });
    let responses = join_all(responses);
    let task = AbortOnDropHandle::new(tokio::spawn(async { join_responses(responses.await) }));
    let responses = async {
        task.await.unwrap_or_else(|error| {
            Some(OutgoingMessage {
                json: format_error(None, ErrorData::internal_error(error.to_string(), None)),
                reservations: Vec::new(),
            })
        })
    };
    let Some(first) = interim_messages.recv().await else {
        return match responses.await {
            Some(array) => ([(CONTENT_TYPE, JSON)], array.json).into_response(),
            None => StatusCode::ACCEPTED.into_response(),
        };
    };
    let interim_messages = stream::iter([first])
        .chain(stream::poll_fn(move |context| {
            interim_messages.poll_recv(context)
        }))
        .map(move |json| OutgoingMessage {
            reservations: Vec::from_iter(scope.reserve_result(json.len()).ok()),
            json,
        });
    sse::build_response(interim_messages.chain(stream::once(responses).flat_map(stream::iter)))
}

fn split_batch(head: &Parts, body: &Bytes) -> Result<Vec<Bytes>, ErrorData> {
    struct Elements;
    impl<'de> Visitor<'de> for Elements {
        type Value = Vec<&'de RawValue>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(formatter, "from 1 to {MAX_BATCH_MESSAGES} messages")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
            let mut elements = Vec::new();
            while elements.len() <= MAX_BATCH_MESSAGES
                && let Some(element) = array.next_element()?
            {
                elements.push(element);
            }
            match elements.len() {
                1..=MAX_BATCH_MESSAGES => Ok(elements),
                length => Err(A::Error::invalid_length(length, &self)),
            }
        }
    }

    // A request with no version header is in 2025-03-26.
    let with_batches = [ProtocolVersion::V_2024_11_05, ProtocolVersion::V_2025_03_26];
    for version in head.headers.get_all(VERSION_HEADER) {
        if !with_batches.iter().any(|known| version == known.as_str()) {
            let reason = format!("revision {version:?} has no batches: send one message a request");
            return Err(ErrorData::invalid_request(reason, None));
        }
    }
    let elements = off_the_runtime(body.len(), || {
        let mut deserializer = serde_json::Deserializer::from_slice(body);
        let elements = deserializer.deserialize_seq(Elements)?;
        deserializer.end().map(|()| elements)
    });
    let elements = elements.map_err(|error| {
        let reason = format!("the batch is not valid: {error}");
        match error.is_data() {
            true => ErrorData::invalid_request(reason, None),
            false => ErrorData::parse_error(reason, None),
        }
    })?;
    let slice_element = |element: &RawValue| body.slice_ref(element.get().as_bytes());
    Ok(elements.into_iter().map(slice_element).collect())
}

/// Returns `None` for a notification, a client's response and a cancelled request.
async fn answer_element(
    toolbox: Toolbox,
    request: Request<Bytes>,
    interim_messages: Sender<String>,
) -> Option<OutgoingMessage> {
    let body = request.body();
    let request_id = off_the_runtime(body.len(), || match Message::read(body) {
        Ok(message) if message.method == "initialize" => {
            Err((message.id, "initialize cannot be part of a batch".into()))
        }
        Ok(message) => Ok(message.id),
        Err(_) if ClientAnswer::read(body).is_some() => Ok(None),
        Err(error) => Err((
            parse_request_id(body),
            format!("the batch element is not a JSON-RPC message: {error}"),
        )),
    });
    let request_id = match request_id {
        Ok(request_id) => request_id,
        Err((request_id, reason)) => {
            return Some(OutgoingMessage {
                json: format_error(request_id, ErrorData::invalid_request(reason, None)),
                reservations: Vec::new(),
            });
        }
    };
    let scope = toolbox.scope.clone();
    let response = toolbox.answer_message(request).await;
    let body = sse::read_response(response, interim_messages).await;
    if request_id.is_none() || body.as_ref().is_ok_and(Bytes::is_empty) {
        return None;
    }
    let body_bytes = body.as_ref().map_or(0, Bytes::len);
    let (body, reservations) = match scope.reserve_result(body_bytes) {
        Ok(reservation) => (body, vec![reservation]),
        Err(error) => (Err(error.to_string()), Vec::new()),
    };
    let json = off_the_runtime(body_bytes, || format_response(request_id, body));
    Some(OutgoingMessage { json, reservations })
}

/// Returns `responses` as one JSON array, or `None` if there are none.
fn join_responses(responses: Vec<Option<OutgoingMessage>>) -> Option<OutgoingMessage> {
    let mut array = OutgoingMessage::default();
    for response in responses.into_iter().flatten() {
        let separator = if array.json.is_empty() { '[' } else { ',' };
        array.json.push(separator);
        array.json.push_str(&response.json);
        array.reservations.extend(response.reservations);
    }
    (!array.json.is_empty()).then(|| {
        array.json.push(']');
        array
    })
}
