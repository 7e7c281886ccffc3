//! Answers: JSON, and RFC 9457 problem documents.

use axum::body::Bytes;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use schemars::JsonSchema;
use serde::Serialize;
use skillhost_contract::{Code, Error};

pub(crate) type Reply<T> = Result<T, Problem>;

pub(crate) struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        // Room for most outcomes, which saves growing the buffer three times on every call.
        let mut body = Vec::with_capacity(512);
        if let Err(error) = serde_json::to_writer(&mut body, &self.0) {
            tracing::error!("a response could not be serialized: {error}");
            return Problem(Code::Internal.because("the response could not be serialized"))
                .into_response();
        }
        let mut response = Response::new(body.into());
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

/// 201.
pub(crate) struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

/// The same body under 200, or under the status `OTHER`.
pub(crate) enum OkOr<const OTHER: u16, T> {
    Ok(T),
    Other(T),
}

impl<const OTHER: u16, T: Serialize> IntoResponse for OkOr<OTHER, T> {
    fn into_response(self) -> Response {
        match self {
            Self::Ok(body) => Json(body).into_response(),
            Self::Other(body) => {
                (StatusCode::from_u16(OTHER).unwrap_or_default(), Json(body)).into_response()
            }
        }
    }
}

/// 200, or 204 for `None`.
pub(crate) struct OrNothing<T>(pub Option<T>);

impl<T: Serialize> IntoResponse for OrNothing<T> {
    fn into_response(self) -> Response {
        match self.0 {
            Some(body) => Json(body).into_response(),
            None => StatusCode::NO_CONTENT.into_response(),
        }
    }
}

/// An empty object.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Done {}

pub(crate) struct MetricsText(pub String);

impl MetricsText {
    pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
}

impl IntoResponse for MetricsText {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, Self::MEDIA_TYPE)], self.0).into_response()
    }
}

pub(crate) struct Wasm(pub Bytes);

impl Wasm {
    pub const MEDIA_TYPE: &str = "application/wasm";
}

impl IntoResponse for Wasm {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, Self::MEDIA_TYPE)], self.0).into_response()
    }
}

pub(crate) struct Database {
    pub length: u64,
    pub body: axum::body::Body,
}

impl Database {
    pub const MEDIA_TYPE: &str = "application/vnd.sqlite3";
}

impl IntoResponse for Database {
    fn into_response(self) -> Response {
        (
            [(CONTENT_TYPE, Self::MEDIA_TYPE)],
            [(CONTENT_LENGTH, self.length)],
            self.body,
        )
            .into_response()
    }
}

pub(crate) struct Problem(pub Error);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let code = self.0.code;
        tracing::debug!(%code, detail = self.0.detail, "a request failed");
        let mut response = (code.status(), Json(self.0)).into_response();
        let headers = response.headers_mut();
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/problem+json"),
        );
        if code.is_transient() {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if code == Code::Unauthorized {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
