//! Messages for the host's log.

use std::fmt::Display;

use crate::host;

/// How much a message matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Each step.
    Trace,
    /// Detail for the skill's author.
    Debug,
    /// An ordinary event.
    Info,
    /// A problem that the skill worked around.
    Warn,
    /// A problem that it could not.
    Error,
}

/// Logs at [`Level::Trace`].
pub fn trace(message: impl Display) {
    host::log(Level::Trace, &message.to_string());
}

/// Logs at [`Level::Debug`].
pub fn debug(message: impl Display) {
    host::log(Level::Debug, &message.to_string());
}

/// Logs at [`Level::Info`].
pub fn info(message: impl Display) {
    host::log(Level::Info, &message.to_string());
}

/// Logs at [`Level::Warn`].
pub fn warn(message: impl Display) {
    host::log(Level::Warn, &message.to_string());
}

/// Logs at [`Level::Error`].
pub fn error(message: impl Display) {
    host::log(Level::Error, &message.to_string());
}
