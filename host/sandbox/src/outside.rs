//! What a guest can reach beyond its instance. The sandbox checks the grant, and then uses these.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use skillhost_contract::state::Change;
use skillhost_contract::tool::client::Notice;
use skillhost_contract::{Name, Origin, Result};

/// Handed to one call. A missing part is simply not there for the guest.
#[derive(Default, Clone)]
pub struct Outside {
    pub http: Option<Arc<dyn Http>>,
    pub state: Option<Arc<dyn State>>,
    pub calls: Option<Arc<dyn Calls>>,
}

pub type HttpBody = UnsyncBoxBody<Bytes, HttpError>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum HttpError {
    #[error("{0} is a private address that the operator has not allowed")]
    PrivateAddress(Origin),
    #[error("the name did not resolve: {0}")]
    Dns(String),
    /// Nothing was sent.
    #[error("could not connect: {0}")]
    Connect(String),
    #[error("the TLS handshake failed: {0}")]
    Tls(String),
    /// The request may have arrived.
    #[error("the connection was lost: {0}")]
    Lost(String),
}

impl HttpError {
    /// Whether the request is known not to have been sent, and so had no side effect.
    pub fn is_unsent(&self) -> bool {
        match self {
            Self::PrivateAddress(_) | Self::Dns(_) | Self::Connect(_) | Self::Tls(_) => true,
            Self::Lost(_) => false,
        }
    }
}

#[async_trait]
pub trait Http: Send + Sync {
    /// Sends one request. It follows no redirect, so that every hop is checked.
    async fn send(&self, request: Request<Bytes>) -> Result<Response<HttpBody>, HttpError>;
}

/// One namespace of keys, with its quota.
#[async_trait]
pub trait State: Send + Sync {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>>;

    /// A page of the keys from `first` on, in order, after skipping some.
    async fn keys(&self, first: String, skip: u64) -> Result<Vec<String>>;

    /// Applies all of the changes in order or none, and gives the last key's new value.
    async fn change(&self, changes: Vec<(String, Change)>) -> Result<Option<Vec<u8>>>;
}

pub struct NestedAnswer {
    pub result: String,
    pub canned: bool,
}

#[async_trait]
pub trait Calls: Send + Sync {
    /// Runs the guest's `nth` call to this task type, within what is left of its time.
    async fn call(
        &self,
        task_type: &Name,
        nth: u32,
        payload: String,
        deadline: Instant,
    ) -> Result<NestedAnswer>;

    /// Passes a notice to the caller's MCP client, where there is one.
    fn notify(&self, _: Notice) {}
}
