//! Says what a file is, when it is not a whole component.

use skillhost_contract::{Code, Result, limits};
use wasmparser::Parser;
use wasmtime::Engine;

pub(super) fn require_component(bytes: &[u8]) -> Result<()> {
    if bytes.len() > limits::COMPONENT_BYTES {
        return Err(Code::TooLarge.because(format!(
            "a component may have at most {} MB",
            limits::COMPONENT_BYTES / limits::MB
        )));
    }
    let truncated = || {
        format!(
            "is truncated: it ends after {} bytes. Copy or build it again",
            bytes.len()
        )
    };
    let what = if Parser::is_component(bytes) {
        match Parser::new(0).parse_all(bytes).find_map(Result::err) {
            None => return Ok(()),
            Some(error)
                if ["unexpected end", "too large"]
                    .iter()
                    .any(|sign| error.message().contains(sign)) =>
            {
                truncated()
            }
            Some(error) => format!("is damaged: {error}"),
        }
    } else if Parser::is_core_wasm(bytes) {
        "is a core module, not a component: build it with `skillhost build`, or for the target wasm32-wasip2".into()
    } else if Engine::detect_precompiled(bytes).is_some() {
        "is a precompiled .cwasm, which holds native code and is never accepted: send the .wasm that it was made from".into()
    } else if bytes.is_empty() {
        "is empty".into()
    } else if b"\0asm\x0d\0\x01\0".starts_with(bytes) {
        truncated()
    } else if bytes.starts_with(b"version https://git-lfs.github.com/spec/") {
        "is a Git LFS pointer: install git-lfs and run `git lfs pull`".into()
    } else if bytes.trim_ascii_start().starts_with(b"(") {
        "is WebAssembly text: convert it with `wasm-tools parse`".into()
    } else {
        "is not WebAssembly".into()
    };
    Err(Code::InvalidComponent.because(format!("the component file {what}")))
}
