//! Floating-point results that WebAssembly leaves to the processor.

use serde_json::{Value, json};

use crate::harness::Host;

/// Evaluates `expression`, of type `i32`, in a deterministic variant. `$input` is a parameter, so
/// that the compiler cannot fold the expression.
async fn evaluate_expression(expression: &str, input: u32) -> Value {
    let component = wat::parse_str(format!(
        r#"(component
          (core module $guest (func (export "evaluate") (param $input i32) (result i32) {expression}))
          (core instance $guest (instantiate $guest))
          (func (export "evaluate") (param "input" u32) (result u32)
            (canon lift (core func $guest "evaluate"))))"#
    ));
    let manifest = json!({
        "name": "evaluate",
        "version": "1.0",
        "export": "evaluate",
        "variants": {"fixed": {"deterministic": true}},
    });
    let host = Host::start().await;
    host.register(manifest.to_string(), Some(&component.unwrap()))
        .await
        .ok();
    let request = json!({"task_type": "evaluate", "variant": "fixed", "payload": {"input": input}});
    host.post("invoke", request).await.result()
}

#[tokio::test]
async fn arithmetic_on_a_nan_with_a_payload_yields_the_canonical_nan() {
    let scalar =
        "(i32.reinterpret_f32 (f32.add (f32.reinterpret_i32 (local.get $input)) (f32.const 1)))";
    let vector = "(i32x4.extract_lane 0 (f32x4.sqrt (i32x4.splat (local.get $input))))";
    for expression in [scalar, vector] {
        assert_eq!(
            evaluate_expression(expression, 0xffc0_1234).await,
            0x7fc0_0000,
            "{expression}"
        );
    }
}

#[tokio::test]
async fn relaxed_simd_truncation_of_nan_yields_the_deterministic_result() {
    // The native x86-64 instruction yields `i32::MIN`.
    let expression =
        "(i32x4.extract_lane 0 (i32x4.relaxed_trunc_f32x4_s (i32x4.splat (local.get $input))))";
    assert_eq!(evaluate_expression(expression, f32::NAN.to_bits()).await, 0);
}
