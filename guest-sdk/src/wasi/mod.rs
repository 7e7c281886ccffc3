//! The real host, in the SDK's types. `testing::host` has the same shape.

pub mod bindings;
pub(crate) mod http;
pub(crate) mod state;

use std::time::Duration;

use bindings::{
    skillhost::skill::host,
    wasi::{config::store, logging::logging},
};

use crate::{Context, Failure, log::Level};

pub fn lower(failure: Failure) -> bindings::Failure {
    match failure {
        Failure::InvalidInput(message) => bindings::Failure::InvalidInput(message),
        Failure::Unavailable(message) => bindings::Failure::Unavailable(message),
        Failure::Failed(message) => bindings::Failure::Failed(message),
    }
}

pub(crate) fn call(task_type: &str, payload: &str) -> Result<String, Failure> {
    host::call(task_type, payload).map_err(|failure| match failure {
        bindings::Failure::InvalidInput(message) => Failure::InvalidInput(message),
        bindings::Failure::Unavailable(message) => Failure::Unavailable(message),
        bindings::Failure::Failed(message) => Failure::Failed(message),
    })
}

pub(crate) fn context() -> Context {
    let context = host::context();
    Context {
        task_id: context.task_id,
        caller: context.caller,
        variant: context.variant_name,
        fallback: context.fallback,
        remaining: Duration::from_millis(context.remaining_ms),
    }
}

pub(crate) fn config(key: &str) -> Result<Option<String>, Failure> {
    store::get(key).map_err(
        |(store::Error::Upstream(reason) | store::Error::Io(reason))| {
            Failure::Unavailable(format!("the setting {key} cannot be read: {reason}"))
        },
    )
}

pub(crate) fn log(level: Level, message: &str) {
    let level = match level {
        Level::Trace => logging::Level::Trace,
        Level::Debug => logging::Level::Debug,
        Level::Info => logging::Level::Info,
        Level::Warn => logging::Level::Warn,
        Level::Error => logging::Level::Error,
    };
    logging::log(level, "", message);
}
