//! Both ends of the compiler process. Nothing in wasmtime bounds a compile's time or memory.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, setpriority_process, setrlimit};
use skillhost_contract::config::CompileLimits;
use skillhost_contract::limits::MB;
use skillhost_contract::{Code, Error, Result};
use tokio::io::AsyncWriteExt;

use crate::internal_error::log_internal_error;

/// The compiler's first argument. Its memory limit in MB and its time limit in ms follow.
pub const COMPILE_COMMAND: &str = "internal-compile";

/// The exit code for a component that wasmtime refuses.
const REFUSED: u8 = 3;

/// The exit code when the engine or the seccomp filter cannot be set up.
const SETUP_FAILED: u8 = 4;

pub(super) async fn compile(program: &Path, limits: CompileLimits, wasm: &[u8]) -> Result<Vec<u8>> {
    let mut child = tokio::process::Command::new(program)
        .args([
            COMPILE_COMMAND,
            &limits.max_memory_mb.to_string(),
            &limits.max_time_ms.to_string(),
        ])
        // The environment holds secrets, and the child works on untrusted input.
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(convert_process_error)?;
    let finished = async {
        if let Some(mut stdin) = child.stdin.take() {
            // A child that stops reading has died, and its exit status says why.
            stdin.write_all(wasm).await.ok();
        }
        child.wait_with_output().await
    };
    let refuse = |reason: String| Err(Code::InvalidComponent.because(reason));
    let Ok(output) =
        tokio::time::timeout(Duration::from_millis(limits.max_time_ms), finished).await
    else {
        return refuse(format!(
            "the component took more than {} ms to compile (compile.max_time_ms)",
            limits.max_time_ms
        ));
    };
    let output = output.map_err(convert_process_error)?;
    let said = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(code) if code == i32::from(REFUSED) => {
            refuse(format!("the component is not valid: {:.1000}", said.trim()))
        }
        Some(code) if code == i32::from(SETUP_FAILED) => Err(log_internal_error(
            "the compiler process could not be set up",
            said.trim(),
        )),
        _ => refuse(format!(
            "the compiler stopped ({}), most likely at its limit of {} MB (compile.max_memory_mb): {:.300}",
            output.status,
            limits.max_memory_mb,
            said.trim()
        )),
    }
}

/// A shortage of processes, memory or descriptors is transient, and any other error is internal.
fn convert_process_error(error: std::io::Error) -> Error {
    const SUMMARY: &str = "the compiler could not be run";
    match Errno::from_io_error(&error) {
        Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE) => {
            Code::Overloaded.because(format!("{SUMMARY}: {error}"))
        }
        _ => log_internal_error(SUMMARY, error),
    }
}

/// Creates the engine, and then gives up access to everything but the standard streams.
fn create_confined_engine() -> wasmtime::Result<wasmtime::Engine> {
    let engine = crate::engine::for_compiling()?;
    #[cfg(target_os = "linux")]
    super::seccomp::confine_process()
        .map_err(|error| wasmtime::format_err!("cannot install the seccomp filter: {error}"))?;
    Ok(engine)
}

/// Compiles standard input to standard output, after limiting and confining this process.
pub fn compile_in_this_process(max_memory_mb: u64, max_time_ms: u64) -> std::io::Result<ExitCode> {
    let limit = |resource, value| {
        setrlimit(
            resource,
            Rlimit {
                current: Some(value),
                maximum: Some(value),
            },
        )
    };
    limit(Resource::Core, 0)?;
    // A stricter limit that was inherited stays in force.
    limit(Resource::Data, max_memory_mb.saturating_mul(MB as u64)).ok();
    // Calls come first.
    setpriority_process(None, 10).ok();
    // The host keeps the time limit; this ends a child that has outlived its host.
    std::thread::Builder::new().spawn(move || {
        std::thread::sleep(Duration::from_millis(max_time_ms.saturating_add(1000)));
        std::process::exit(1)
    })?;
    // The seccomp filter denies spawning threads, and reading the cgroup's CPU limit.
    rayon::ThreadPoolBuilder::new()
        .build_global()
        .map_err(std::io::Error::other)?;
    let engine = match create_confined_engine() {
        Ok(engine) => engine,
        Err(error) => {
            eprintln!("{error:#}");
            return Ok(SETUP_FAILED.into());
        }
    };

    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    match engine.precompile_component(&wasm) {
        Ok(native) => {
            let mut stdout = std::io::stdout();
            stdout.write_all(&native)?;
            stdout.flush()?;
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => {
            eprintln!("{error:#}");
            Ok(REFUSED.into())
        }
    }
}
