//! Answers that the host gives in place of the outside world.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Method, Response, Uri};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{DeserializeFromStr, SerializeDisplay, skip_serializing_none};

use crate::{Code, Name, Origin};

/// An absolute URL, compared by origin, path and query. A query value of `*` matches any.
#[derive(Debug, Clone, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct CannedUrl {
    origin: Origin,
    uri: Uri,
}

impl FromStr for CannedUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = text
            .parse()
            .map_err(|error| format!("not a URL: {error}"))?;
        Ok(Self {
            origin: Origin::of(&uri)?,
            uri,
        })
    }
}

impl fmt::Display for CannedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uri.fmt(f)
    }
}

/// One entry of `http_responses`.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(rename = "CannedResponse")]
pub struct CannedResponse {
    pub url: CannedUrl,
    /// Any method when absent.
    pub method: Option<String>,
    /// 200 when absent.
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Text is sent as it is, and anything else as JSON.
    pub body: Option<Value>,
    pub body_base64: Option<String>,
}

impl CannedResponse {
    pub fn answers(&self, method: &Method, origin: &Origin, uri: &Uri) -> bool {
        self.url.origin == *origin
            && self.url.uri.path() == uri.path()
            && same_query(self.url.uri.query(), uri.query())
            && self
                .method
                .as_ref()
                .is_none_or(|own| own.eq_ignore_ascii_case(method.as_str()))
    }

    pub fn response(&self) -> Result<Response<Vec<u8>>, String> {
        let body = match (&self.body, &self.body_base64) {
            (Some(_), Some(_)) => return Err("give `body` or `body_base64`, not both".into()),
            (Some(Value::String(text)), None) => text.clone().into_bytes(),
            (Some(json), None) => json.to_string().into_bytes(),
            (None, Some(encoded)) => BASE64
                .decode(encoded)
                .map_err(|error| format!("body_base64: {error}"))?,
            (None, None) => Vec::new(),
        };
        let builder = Response::builder().status(self.status.unwrap_or(200));
        let builder = self.headers.iter().fold(builder, |builder, (name, value)| {
            builder.header(name, value)
        });
        let mut response = builder.body(body).map_err(|error| error.to_string())?;
        if self.body.as_ref().is_some_and(|body| !body.is_string()) {
            response
                .headers_mut()
                .entry(CONTENT_TYPE)
                .or_insert(HeaderValue::from_static("application/json"));
        }
        Ok(response)
    }
}

fn same_query(canned: Option<&str>, sent: Option<&str>) -> bool {
    let [canned, sent] =
        [canned, sent].map(|query| Vec::from_iter(query.unwrap_or_default().split('&')));
    canned.len() == sent.len()
        && canned.iter().zip(sent).all(|(canned, sent)| {
            *canned == sent
                || (canned.ends_with("=*") && sent.starts_with(canned.trim_end_matches('*')))
        })
}

impl Serialize for CannedResponse {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for CannedResponse {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let canned = Self::deserialize(deserializer)?;
        match canned.response() {
            Ok(_) => Ok(canned),
            Err(reason) => Err(serde::de::Error::custom(format!(
                "the answer for {}: {reason}",
                canned.url
            ))),
        }
    }
}

/// One entry of an example's `call_responses`.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CannedCall {
    pub task_type: Name,
    /// Any payload when absent.
    pub payload: Option<Value>,
    #[serde(default)]
    pub result: Value,
    /// Fails the call with this code.
    pub error: Option<Code>,
}

impl CannedCall {
    pub fn answers(&self, task_type: &str, payload: &Value) -> bool {
        *self.task_type == *task_type
            && self
                .payload
                .as_ref()
                .is_none_or(|own| jsonschema::json::cmp::equal(own, payload))
    }
}
