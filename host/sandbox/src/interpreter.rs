//! Tells a component that carries an interpreter by the marks that its toolchain leaves.

use skillhost_contract::grant::Execution;
use wasmparser::{Parser, Payload};

/// An author who forges a mark gets only limits that the manifest could have asked for.
pub fn execution_of(wasm: &[u8]) -> Execution {
    let is_mark = |payload| match payload {
        Payload::CustomSection(section) => {
            section.name() == "producers"
                && memchr::memmem::find(section.data(), b"ComponentizeJS").is_some()
        }
        // componentize-py does not name itself among the producers.
        Payload::ExportSection(exports) => exports
            .into_iter()
            .map_while(Result::ok)
            .any(|export| export.name.starts_with("libcomponentize_py_runtime")),
        _ => false,
    };
    let mut payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    match payloads.any(is_mark) {
        true => Execution::Interpreted,
        false => Execution::Compiled,
    }
}
