//! The host's log, on stderr.

use std::io::IsTerminal;

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Pretty,
    Json,
}

/// `RUST_LOG` chooses what is logged, in place of `level`.
pub(super) fn start(format: LogFormat, level: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        // Reporting a failed write would panic, and a log on a full disk fails every write.
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Pretty => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}

/// Logs errors to stderr, for a command that does a host's work in its own process. The cause of an
/// `internal` error is only in the log.
pub fn start_error_log() {
    let logger = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::ERROR)
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    // This fails only if a logger is already installed.
    logger.try_init().ok();
}
