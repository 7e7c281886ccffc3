//! The outside of a JSON-RPC message, read without parsing the arguments within.

use std::borrow::Cow;
use std::io;

use axum::body::Bytes;
use http::HeaderMap;
use rmcp::ErrorData;
use rmcp::model::{JsonRpcVersion2_0, RequestId};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use skillhost_contract::tool::client::{Answers, LogLevel};
use skillhost_contract::{ByName, Json};

pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";
pub(super) const METHOD_HEADER: &str = "mcp-method";
pub(super) const NAME_HEADER: &str = "mcp-name";
pub(super) const SESSION_HEADER: &str = "mcp-session-id";

/// Marks a request from the stdio relay, which cancels a call by disconnecting in every revision,
/// and has no limit on an event's size.
pub(super) const STDIO_HEADER: &str = "skillhost-mcp-stdio";

pub(super) const CALL_METHOD: &str = "tools/call";

pub(super) fn is_from_stdio(headers: &HeaderMap) -> bool {
    headers.contains_key(STDIO_HEADER)
}

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(rename = "jsonrpc")]
    _jsonrpc: JsonRpcVersion2_0,
    /// A notification has none.
    pub id: Option<RequestId>,
    #[serde(borrow)]
    pub method: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "null_as_absent")]
    pub params: Params<'a>,
}

impl<'a> Message<'a> {
    pub fn read(text: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(text).map(|ByName(message)| message)
    }

    /// Returns the id of the request to cancel, if this is `notifications/cancelled`.
    pub fn get_cancelled_id(&self) -> Option<RequestId> {
        let is_cancellation = self.id.is_none() && self.method == "notifications/cancelled";
        self.params.request_id.clone().filter(|_| is_cancellation)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Params<'a> {
    pub name: Option<String>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    /// What `initialize` declares.
    #[serde(borrow)]
    pub capabilities: Option<&'a RawValue>,
    /// With `input_responses`, takes up a call that asked for input.
    pub request_state: Option<String>,
    pub input_responses: Option<Answers>,
    /// The request that a cancellation is for.
    pub request_id: Option<RequestId>,
    #[serde(borrow, rename = "_meta", deserialize_with = "null_as_absent")]
    pub meta: Meta<'a>,
}

/// What each request carries since the revision that did away with `initialize`.
#[derive(Default, Deserialize)]
pub(super) struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<String>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<LogLevel>,
    #[serde(rename = "progressToken")]
    pub progress_token: Option<RequestId>,
    /// Any JSON value, since a malformed trace context must not fail the request.
    #[serde(borrow)]
    traceparent: Option<&'a RawValue>,
    #[serde(borrow)]
    tracestate: Option<&'a RawValue>,
}

impl Meta<'_> {
    pub fn get_traceparent(&self) -> Option<String> {
        serde_json::from_str(self.traceparent?.get()).ok()
    }

    pub fn get_tracestate(&self) -> Option<String> {
        serde_json::from_str(self.tracestate?.get()).ok()
    }
}

/// Returns the `id` of a JSON object that is not a valid message.
pub(super) fn parse_request_id(json: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    let ByName::<Identified>(message) = serde_json::from_slice(json).ok()?;
    Some(message.id)
}

/// A client's answer to a request of the server's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClientAnswer {
    #[serde(rename = "jsonrpc")]
    _jsonrpc: JsonRpcVersion2_0,
    pub id: RequestId,
    pub result: Option<Json>,
    pub error: Option<ErrorData>,
}

impl ClientAnswer {
    pub fn read(body: &[u8]) -> Option<Self> {
        let ByName::<Self>(answer) = serde_json::from_slice(body).ok()?;
        (answer.result.is_some() != answer.error.is_some()).then_some(answer)
    }
}

/// A request of the server's, or with no id, a notification.
pub(super) fn outgoing(id: Option<&str>, method: impl Serialize, params: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Outgoing<'a, M, P> {
        jsonrpc: JsonRpcVersion2_0,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        method: M,
        params: P,
    }
    one_line(&Outgoing {
        jsonrpc: JsonRpcVersion2_0,
        id,
        method,
        params,
    })
}

pub(super) fn one_line(message: &impl Serialize) -> String {
    unbroken(&serde_json::to_string(message).unwrap_or_default())
}

/// A provider may indent its result. In JSON, a line break can only be spacing.
pub(super) fn unbroken(json: &str) -> String {
    json.replace(['\n', '\r'], "")
}

/// Some clients write every field, and rmcp takes that.
fn null_as_absent<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    json: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(json)?.map_or_else(T::default, |ByName(members)| members))
}

#[derive(Serialize)]
pub(super) struct Answer<T> {
    jsonrpc: JsonRpcVersion2_0,
    id: Option<RequestId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorData>,
}

impl<T> Answer<T> {
    pub fn new(id: Option<RequestId>, outcome: Result<T, ErrorData>) -> Self {
        let (result, error) = match outcome {
            Ok(result) => (Some(result), None),
            Err(error) => (None, Some(error)),
        };
        Self {
            jsonrpc: JsonRpcVersion2_0,
            id,
            result,
            error,
        }
    }
}

/// Returns the HTTP response `body` to the request `id` as one line of JSON-RPC. A failure that is
/// not JSON-RPC, such as an invalid token's, becomes an error that the client shows.
pub(super) fn format_response(id: Option<RequestId>, body: Result<Bytes, String>) -> String {
    #[derive(Deserialize)]
    struct Body {
        jsonrpc: Option<IgnoredAny>,
        detail: Option<String>,
    }
    let reason = match body {
        Ok(body) if body.is_empty() => "the host closed the call's stream before its answer".into(),
        Ok(body) => match serde_json::from_slice(&body) {
            Ok(Body {
                jsonrpc: Some(_), ..
            }) => return unbroken(&String::from_utf8_lossy(&body)),
            Ok(Body {
                detail: Some(detail),
                ..
            }) => detail,
            _ => format!("the host answered: {:.500}", String::from_utf8_lossy(&body)),
        },
        Err(reason) => reason,
    };
    format_error(id, ErrorData::internal_error(reason, None))
}

pub(super) fn format_error(id: Option<RequestId>, error: ErrorData) -> String {
    one_line(&Answer::<()>::new(id, Err(error)))
}

/// Returns the length of `value` as JSON, without allocating it.
pub(super) fn count_json_bytes(value: &impl Serialize) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).ok();
    counter.0
}

pub(super) fn is_object(json: &RawValue) -> bool {
    json.get().starts_with('{')
}
