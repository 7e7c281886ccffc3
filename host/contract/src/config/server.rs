//! `[server]`: limits of the HTTP listener.

use std::num::NonZeroU32;

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The largest task body. 16: room for an 8 MB payload and its escapes.
    pub max_body_mb: u32,
    /// The request bodies that the host holds in memory, and separately the unread response bodies.
    /// 1,024: four keys at their limit.
    pub max_buffered_mb: NonZeroU32,
    /// The same, for one key. 256: sixteen bodies of `max_body_mb`, or three components.
    pub max_buffered_per_key_mb: NonZeroU32,
    /// How long calls in flight get after SIGTERM. 25 s: inside the 30 s that supervisors give.
    pub drain_ms: u64,
    /// How long a connection may take to send a request, or stay idle. 60 s.
    pub idle_ms: u64,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            max_body_mb: 16,
            max_buffered_mb: const { NonZeroU32::new(1024).unwrap() },
            max_buffered_per_key_mb: const { NonZeroU32::new(256).unwrap() },
            drain_ms: 25_000,
            idle_ms: 60_000,
        }
    }
}
