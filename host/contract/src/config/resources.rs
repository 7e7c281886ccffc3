//! How much of the machine guests may use.

use std::num::{NonZeroU32, NonZeroU64};

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For a manifest that names none.
    pub default: CallLimits,
    /// Comes before `default` for a Python or JavaScript component.
    pub interpreted: CallLimits,
    /// No skill gets more, whatever it asks for.
    pub ceiling: CallLimits,
    pub resources: ResourceLimits,
}

/// The three limits that a manifest, a variant, the operator and a request can each lower.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallLimits {
    pub max_memory_mb: Option<NonZeroU32>,
    pub max_fuel: Option<NonZeroU64>,
    pub max_execution_time_ms: Option<NonZeroU64>,
}

/// What one call may use of the things that neither fuel nor memory counts.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResourceLimits {
    /// The result, and any one value passed to the host. 16, as for a task's body.
    pub max_output_mb: u32,
    /// stdout, stderr and wasi:logging each. 64: a stack trace fits, and a flood is cut short.
    pub max_log_kb: u32,
    /// Streams, timers, files and other handles held at once. 512: programs hold a dozen or so.
    pub max_handles: u32,
    /// Outbound requests. 100: enough to page through an API.
    pub max_http_requests: u32,
    /// The bodies of all outbound requests and their answers together. 16.
    pub max_http_mb: u32,
    /// The wait for one whole answer. 30 s; the call's own time limit applies too.
    pub max_http_time_ms: u64,
    /// Bytes written to granted directories, each new entry counting as 4 KiB. 64. It is also the
    /// default `quota_mb` of a writable directory.
    pub max_file_write_mb: u32,
    /// Calls to other skills. 100, so that a fan-out cannot multiply without end.
    pub max_nested_calls: u32,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self {
            max_output_mb: 16,
            max_log_kb: 64,
            max_handles: 512,
            max_http_requests: 100,
            max_http_mb: 16,
            max_http_time_ms: 30_000,
            max_file_write_mb: 64,
            max_nested_calls: 100,
        }
    }
}

/// What all calls may use together. A call reserves its whole memory limit while it runs.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    /// Calls running at once. 128.
    pub max_calls: u16,
    /// 4096: 64 calls at the default limit. Idle slots keep at most as much again.
    pub memory_mb: u32,
    /// Slots that only nested calls get, as they never wait for one. 64.
    pub nested_calls: u16,
    /// Memory that only nested calls get, on top of `memory_mb`. 1024.
    pub nested_memory_mb: u32,
    /// Calls waiting for a slot. 1024: one for each connection of a busy client.
    pub max_waiting: u32,
    /// The longest wait for a slot. 2 s: after that a caller is better off being told.
    pub max_wait_ms: u64,
    /// Components kept in memory, each with a file handle; others load from the disk cache. 1024.
    pub max_loaded: usize,
    /// A component that goes uncalled for between this long and twice that is unloaded. 30 s:
    /// loading it again takes milliseconds.
    pub unload_after_ms: NonZeroU32,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            max_calls: 128,
            memory_mb: 4096,
            nested_calls: 64,
            nested_memory_mb: 1024,
            max_waiting: 1024,
            max_wait_ms: 2000,
            max_loaded: 1024,
            unload_after_ms: NonZeroU32::MIN.saturating_add(29_999),
        }
    }
}

/// The limits of the child process that compiles a component.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompileLimits {
    /// 120 s: a Python component takes about 10 s on two cores.
    pub max_time_ms: u64,
    /// 4096: a Python component takes about 600 MB.
    pub max_memory_mb: u32,
    /// Compiles at once. 2: each already uses several cores.
    pub max_parallel: u16,
}

impl Default for CompileLimits {
    fn default() -> Self {
        Self {
            max_time_ms: 120_000,
            max_memory_mb: 4096,
            max_parallel: 2,
        }
    }
}
