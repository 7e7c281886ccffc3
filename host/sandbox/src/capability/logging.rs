//! wasi:logging: into the host's log, beside stderr for the author, and to the caller's MCP client
//! if the manifest says so.

use serde_json::value::to_raw_value;
use skillhost_contract::tool::client::{ClientCall, Log, LogLevel, Notice};
use wasmtime::component::{HasSelf, Linker};

use super::stdio::log_cap;
use crate::bindings::wasi::logging::logging::{self, Level};
use crate::guest::Guest;
use crate::journal::Stream;
use crate::mask::redact;

/// What each line costs beyond its text, so that empty ones cannot flood the host's log.
const LINE_OVERHEAD: usize = 128;

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    logging::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

fn for_a_client(level: Level) -> LogLevel {
    match level {
        Level::Trace | Level::Debug => LogLevel::Debug,
        Level::Info => LogLevel::Info,
        Level::Warn => LogLevel::Warning,
        Level::Error => LogLevel::Error,
        Level::Critical => LogLevel::Critical,
    }
}

impl logging::Host for Guest {
    fn log(&mut self, level: Level, context: String, message: String) {
        let cap = log_cap(&self.grant);
        self.logged_bytes = self
            .logged_bytes
            .saturating_add(context.len() + message.len() + LINE_OVERHEAD);
        if self.logged_bytes > cap {
            self.journal.lock().truncated = true;
            return;
        }
        let (context, text) = (redact(&self.grant, &context), redact(&self.grant, &message));
        if let Some(listener) = self.listener(ClientCall::Log) {
            listener.notify(Notice::Log(Log {
                level: for_a_client(level),
                logger: Some(self.grant.skill.to_string()),
                data: to_raw_value(&text).unwrap_or_default(),
            }));
        }
        // As fields, the guest's words are quoted and cannot pass for lines of the host's own.
        macro_rules! emit {
            ($level:ident) => {{
                tracing::$level!(target: "guest", skill = self.grant.id, task_id = %self.task_id, context, text);
                stringify!($level)
            }};
        }
        let level = match level {
            Level::Trace => emit!(trace),
            Level::Debug => emit!(debug),
            Level::Info => emit!(info),
            Level::Warn => emit!(warn),
            Level::Error | Level::Critical => emit!(error),
        };
        self.journal.lock().write(
            Stream::Stderr,
            format!("[{level}] {context}: {text}\n").as_bytes(),
            cap,
        );
    }
}
