//! Errors that neither the caller nor the guest caused.

use std::fmt::Display;

use skillhost_contract::{Code, Error};

/// Logs `source`, and returns an `internal` error that contains only `summary`, because `source`
/// may contain host paths or another caller's data.
pub fn log_internal_error(summary: &str, source: impl Display) -> Error {
    tracing::error!(source = %format_args!("{source:#}"), "{summary}");
    Code::Internal.because(format!("{summary}; the cause is in the log"))
}
