//! What the registry accepts, and what it says to the rest.

use serde_json::json;

use super::compiling::with_compiled_echo;
use super::handmade;
use crate::harness::{Host, guest, manifest};

#[tokio::test]
async fn a_file_that_is_no_skill_is_refused_as_what_it_is() {
    let (host, cached) = with_compiled_echo().await;
    let mut cwasm = std::fs::read(cached).unwrap();
    // The cache keeps a CRC-32 after wasmtime's own output.
    cwasm.truncate(cwasm.len() - 4);
    let echo = guest("echo");
    for (wasm, saying) in [
        (wat::parse_str("(module)").unwrap(), "a core module"),
        (echo[..echo.len() / 2].to_vec(), "truncated"),
        (echo[..echo.len() - 1].to_vec(), "truncated"),
        (echo[..5].to_vec(), "truncated"),
        (cwasm, "a precompiled .cwasm"),
        (handmade::exporting("run"), "another world: it exports run"),
        (handmade::exporting("invoke"), "another world: its `invoke`"),
        (handmade::importing("acme:db/query"), "acme:db/query"),
        (b"(component)".to_vec(), "WebAssembly text"),
        (b"<html>404</html>".to_vec(), "not WebAssembly"),
        (Vec::new(), "empty"),
    ] {
        host.register(manifest("odd", json!({})), Some(&wasm))
            .await
            .refused(422, "invalid_component", saying);
    }
    host.get("skills/odd/1.0")
        .await
        .refused(404, "not_found", "");
}

#[tokio::test]
async fn a_bad_manifest_is_refused_with_what_to_fix_and_changes_nothing() {
    let host = Host::start().await;
    let schema = |input| json!({"contract": {"input_schema": input, "output_schema": {}}});
    for (fields, saying) in [
        (
            json!({"runtime_constraints": {"max_memroy_mb": 1}}),
            "max_memroy_mb",
        ),
        (
            json!({"runtime_constraints": {"allowed_hosts": ["a.example/v1"]}}),
            "could never match",
        ),
        (json!({"exampels": []}), "exampels"),
        (
            json!({"contract": {}}),
            "contract.input_schema: it is missing",
        ),
        (schema(json!({"type": "text"})), "contract.input_schema"),
        (schema(json!({"$ref": "other.json"})), "other.json"),
        (
            json!({"examples": [{"input": {"a": 1}, "output": {"a": 2}}]}),
            "example 1 failed: /a: expected 2, got 1",
        ),
        (
            json!({"examples": [{"input": 1, "error": "invalid_input"}]}),
            "expected the error invalid_input",
        ),
    ] {
        host.register(manifest("echo", fields), Some(&guest("echo")))
            .await
            .refused(422, "invalid_manifest", saying);
    }
    assert_eq!(host.get("skills").await.ok()["skills"], json!([]));
}

#[tokio::test]
async fn the_same_version_again_is_a_no_op_and_another_component_a_conflict() {
    let (host, text) = (Host::start().await, manifest("echo", json!({})));
    for status in [201, 200] {
        let answer = host.register(&text, Some(&guest("echo"))).await;
        assert_eq!(answer.status, status);
    }
    host.register(&text, Some(&handmade::skill("", "", 8)))
        .await
        .refused(409, "conflict", "raise `version`");
    assert_eq!(host.invoke("echo", json!(1)).await.result(), 1);
}

#[tokio::test]
async fn a_component_is_kept_by_its_hash() {
    let (host, wasm) = (Host::start().await, guest("echo"));
    host.register(manifest("echo", json!({})), Some(&wasm))
        .await
        .ok();
    let hash = ring::digest::digest(&ring::digest::SHA256, &wasm);
    let hex = String::from_iter(hash.as_ref().iter().map(|byte| format!("{byte:02x}")));
    let skill = host.get("skills/echo/1.0").await.ok();
    assert_eq!(skill["component"], format!("sha256:{hex}"));
}

#[tokio::test]
async fn a_manifest_or_component_past_its_size_is_refused() {
    let host = Host::start().await;
    let long = manifest("echo", json!({"description": "x".repeat(1 << 20)}));
    host.register(long, None).await.refused(
        413,
        "too_large",
        "a manifest may have at most 1048576",
    );
    host.register(manifest("echo", json!({})), Some(&vec![0; (64 << 20) + 1]))
        .await
        .refused(413, "too_large", "a component may have at most 67108864");
}

#[tokio::test]
async fn a_component_of_40_mb_is_accepted() {
    let mut wasm = guest("echo");
    // A custom section with no name, whose size is 40 << 20 in LEB128.
    wasm.extend([0, 0x80, 0x80, 0x80, 20]);
    wasm.resize(wasm.len() + (40 << 20), 0);
    let host = Host::start().await;
    host.register(manifest("large", json!({})), Some(&wasm))
        .await
        .ok();
    assert_eq!(host.invoke("large", json!(1)).await.result(), 1);
}
