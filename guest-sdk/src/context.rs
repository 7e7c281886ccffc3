use std::time::Duration;

use crate::host;

/// The call that is running.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Context {
    /// The same on every attempt at one task: use it to deduplicate side effects.
    pub task_id: String,
    /// The name of the key that asked for the task.
    pub caller: String,
    /// The variant that is running, if any.
    pub variant: Option<String>,
    /// True once an earlier provider has failed.
    pub fallback: bool,
    /// The time that was left when [`context()`] was called.
    pub remaining: Duration,
}

/// Asks the host about the call that is running.
pub fn context() -> Context {
    host::context()
}
