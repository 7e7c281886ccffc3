//! Gives each way that a call can fail its code and its message.

use skillhost_contract::{Code, Error, Grant};
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::bindings::skillhost::skill::types::Failure;
use crate::capability::stdio::log_cap;
use crate::journal::{Journal, Stream};
use crate::mask::redact;

/// A limit that the host itself stops a guest at.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Breach {
    #[error("out of time")]
    Time,
    #[error("out of memory")]
    Memory,
    #[error("a table is full")]
    Table,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Starting,
    Calling,
}

/// For a failure that the guest reported.
pub(crate) fn of_failure(failure: &Failure, grant: &Grant, journal: &Journal) -> Error {
    let (code, verb, message) = match failure {
        Failure::InvalidInput(message) => (Code::InvalidInput, "refused the input", message),
        Failure::Unavailable(message) => (
            Code::SkillFailed,
            "lacks something that it depends on",
            message,
        ),
        Failure::Failed(message) => (Code::SkillFailed, "failed", message),
    };
    blame(code, &format!("{verb}: {message}"), grant, journal)
}

/// For a guest that did not return. `own_time` says whose deadline was the earlier: the grant's.
pub(crate) fn of_stop(
    error: &wasmtime::Error,
    phase: Phase,
    own_time: bool,
    grant: &Grant,
    journal: &mut Journal,
) -> Error {
    let backtrace = error.downcast_ref::<WasmBacktrace>();
    let cause = error.root_cause().to_string();
    let Grant {
        memory_mb,
        fuel,
        time_ms,
        resources,
        ..
    } = grant;
    // wasmtime keeps the types of its handle and copy limits private, so only their text tells.
    let too_many_handles = matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || cause.contains("handle limit exceeded");
    let too_much_data = copied_too_much(error);
    let (code, what) = match (error.downcast_ref::<Breach>(), error.downcast_ref::<Trap>()) {
        (Some(Breach::Time), _) if own_time => (
            Code::Timeout,
            format!(
                "ran for more than {} ms (max_execution_time_ms, from {})",
                time_ms.value, time_ms.source
            ),
        ),
        (Some(Breach::Time), _) => (
            Code::Timeout,
            "was still running when the task's time ran out".into(),
        ),
        (Some(Breach::Memory), _) => (
            Code::MemoryExceeded,
            format!(
                "needed more than {} MB (max_memory_mb, from {})",
                memory_mb.value, memory_mb.source
            ),
        ),
        (Some(Breach::Table), _) => (Code::MemoryExceeded, "grew a table past its limit".into()),
        (_, Some(Trap::OutOfFuel)) => (
            Code::FuelExhausted,
            format!(
                "used up its {} fuel (max_fuel, from {})",
                fuel.value, fuel.source
            ),
        ),
        _ if too_many_handles => (
            Code::MemoryExceeded,
            format!(
                "held more than {} handles (limits.resources.max_handles)",
                resources.max_handles
            ),
        ),
        // With no guest frame on the stack, the host was reading what the guest had returned.
        _ if backtrace.is_none() && phase == Phase::Calling && !error.is::<I32Exit>() => (
            Code::InvalidOutput,
            format!(
                "returned more than {} MB (limits.resources.max_output_mb), or something that is not text: {cause}",
                resources.max_output_mb
            ),
        ),
        _ if too_much_data => (
            Code::MemoryExceeded,
            format!(
                "passed the host more than {} MB at once (limits.resources.max_output_mb)",
                resources.max_output_mb
            ),
        ),
        _ => {
            if let Some(backtrace) = backtrace {
                journal.write(
                    Stream::Stderr,
                    format!("{backtrace}\n").as_bytes(),
                    log_cap(grant),
                );
            }
            let what = match error.downcast_ref::<I32Exit>() {
                Some(I32Exit(status)) => {
                    format!("exited with status {status} instead of returning")
                }
                None if memchr::memmem::find(&journal.stderr, b"panicked at").is_some() => {
                    "panicked".into()
                }
                None => format!("trapped: {cause}"),
            };
            (Code::SkillFailed, what)
        }
    };
    blame(code, &what, grant, journal)
}

pub(crate) fn copied_too_much(error: &wasmtime::Error) -> bool {
    error
        .root_cause()
        .to_string()
        .contains("too much data is being copied")
}

fn blame(code: Code, what: &str, grant: &Grant, journal: &Journal) -> Error {
    // The contract's `failure` has no case for depth, so the host carries it up the chain.
    let code = if journal.too_deep && code == Code::SkillFailed {
        Code::MaxDepthExceeded
    } else {
        code
    };
    code.because(format!("{} {:.2000}", grant.id, redact(grant, what)))
}
