//! `[mcp]`.

use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    /// Host names, beside loopback, that a request's `Host` and `Origin` may have. None, so that a
    /// web page cannot reach the host under a name of its own.
    pub allowed_hosts: Vec<String>,
    /// One key's calls that wait for their client's answer. 8: each holds a slot of the pool, and a
    /// person answers one at a time.
    pub max_waiting: usize,
}

impl Default for Mcp {
    fn default() -> Self {
        Self {
            allowed_hosts: Vec::new(),
            max_waiting: 8,
        }
    }
}
