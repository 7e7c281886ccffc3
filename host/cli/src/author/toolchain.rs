//! Makes sure that Rust can build for Wasm. The build script uses this too.

use std::io::{Error, Result};
use std::path::Path;
use std::process::Command;

pub const TARGET: &str = "wasm32-wasip2";

/// Adds a target with rustup, if the toolchain that applies in `directory` lacks it.
pub fn require_target(target: &str, directory: &Path) -> Result<()> {
    let libraries = Command::new("rustc")
        .current_dir(directory)
        .args(["--print", "target-libdir", "--target", target])
        .output();
    let libraries = libraries.map_err(|error| {
        Error::other(format!(
            "rustc could not be run ({error}): install Rust from https://rustup.rs"
        ))
    })?;
    if Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir() {
        return Ok(());
    }
    eprintln!("Adding the Rust target {target}");
    match Command::new("rustup")
        .current_dir(directory)
        .args(["target", "add", target])
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        _ => Err(Error::other(format!(
            "the Rust target {target} is missing, and `rustup target add {target}` did not add it"
        ))),
    }
}
