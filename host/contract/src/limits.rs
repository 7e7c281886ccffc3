//! The fixed limits on what a caller may send.

use std::time::Duration;

/// One mebibyte: what `_mb` means in every setting.
pub const MB: usize = 1 << 20;

/// Large enough for any hand-written or generated schema, small enough to parse on a request.
pub const MANIFEST_BYTES: usize = MB;

/// Python components with a few libraries reach 40 MB.
pub const COMPONENT_BYTES: usize = 64 * MB;

/// The deepest nesting that serde_json, and so a Rust skill, can read.
pub const JSON_DEPTH: usize = 127;

/// For a manifest, a registration or a task's constraints, which records and answers wrap further.
pub const KEPT_JSON_DEPTH: usize = 64;

/// All of a stored task's request but its payload.
pub const TASK_SETTINGS_BYTES: usize = 16 * 1024;

/// What a schema's defaults may add to one payload.
pub const DEFAULTS_BYTES: usize = 16 * MB;

/// Every request body but a task or a registration.
pub const CONTROL_BODY_BYTES: usize = 256 * 1024;

/// A day: longer than any call should be, and far from overflowing a clock.
pub const LONGEST_CALL_MS: u64 = 86_400_000;

/// The most that a `wait_ms` holds a request open for.
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The entries on one page of tasks, calls or nodes, given the request's `limit`.
pub fn page_size(limit: Option<usize>) -> usize {
    limit.unwrap_or(50).clamp(1, 500)
}

/// The distinct components of one sync, which are held in memory until it commits.
pub const SYNC_BYTES: usize = 1024 * MB;

/// The manifests of one sync: room for tens of thousands.
pub const SYNC_INDEX_BYTES: usize = 64 * MB;
