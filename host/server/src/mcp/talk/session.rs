//! The session of a client that begins with `initialize`.
//!
//! Its id spells out the client's capabilities, so the host keeps nothing for it, it never expires,
//! and any host of a cluster can read it. A client that edits its id misleads only its own calls.

use http::{HeaderMap, HeaderValue};
use uuid::Uuid;

use super::capability::{self, Capabilities};
use crate::mcp::message::{Message, SESSION_HEADER};

const SEPARATOR: &str = "+";

pub(in crate::mcp) struct Session {
    pub id: Uuid,
    pub(super) capabilities: Capabilities,
}

impl Session {
    /// A new session's header, if the message is `initialize`.
    pub fn opened_by(message: &[u8]) -> Option<HeaderValue> {
        let Message { method, params, .. } = Message::read(message).ok()?;
        (method == "initialize").then_some(())?;
        let id = Uuid::new_v4().to_string();
        let mut parts = vec![id.as_str()];
        parts.extend(capability::declared(params.capabilities));
        parts.join(SEPARATOR).try_into().ok()
    }

    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut parts = headers.get(SESSION_HEADER)?.to_str().ok()?.split(SEPARATOR);
        let known = |part| capability::ALL.into_iter().find(|known| *known == part);
        Some(Self {
            id: parts.next()?.parse().ok()?,
            capabilities: parts.filter_map(known).collect(),
        })
    }
}
