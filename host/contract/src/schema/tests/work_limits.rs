use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Map, Value, json};

use super::schema;
use crate::Schema;
use crate::schema::Options;

/// Returns a schema of `length` definitions, each made by `link` from a reference to the next.
fn build_chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let reference = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let links = (0..length).map(|index| (index.to_string(), link(reference(index + 1))));
    let definitions = Map::from_iter(links.chain([(length.to_string(), last)]));
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

#[test]
fn only_a_long_validation_leaves_the_calling_thread() {
    static BLOCKING_COUNT: AtomicUsize = AtomicUsize::new(0);
    let options = Options {
        run_blocking: |work| {
            BLOCKING_COUNT.fetch_add(1, Ordering::Relaxed);
            work();
        },
        ..Options::default()
    };
    let schema = Schema::compile_with(&json!({"pattern": r"^(?:(?=.*!).)*$"}), options).unwrap();
    for (length, expected_count) in [(10, 0), (700, 1)] {
        let payload = json!("a".repeat(length) + "!").to_string();
        schema.check_input(&payload).unwrap();
        assert_eq!(BLOCKING_COUNT.load(Ordering::Relaxed), expected_count);
    }
}

#[test]
fn a_long_chain_of_references_compiles_and_fails_at_a_limit() {
    let schema = schema(build_chain(10_000, |next| next, json!({})));
    let error = schema.check_output("1").unwrap_err();
    assert!(error.detail.contains("limit"), "{error}");
}

#[test]
fn subschemas_that_double_at_each_level_fail_at_the_work_limit() {
    let link = |next| json!({"allOf": [next, next], "unevaluatedProperties": true});
    let schema = schema(build_chain(60, link, json!({})));
    let error = schema.check_input("{}").unwrap_err();
    assert!(error.detail.contains("work limit"), "{error}");
}

#[test]
fn dynamic_anchors_that_double_the_scopes_at_each_level_fail_compilation() {
    let definitions = (0..40).flat_map(|level| {
        ["a", "b"].map(|side| {
            let next =
                ["a", "b"].map(|side| json!({"$ref": format!("{side}{}", (level + 1) % 40)}));
            let id = format!("{side}{level}");
            let resource =
                json!({"$id": id, "$dynamicAnchor": format!("n{level}"), "prefixItems": next});
            (id, resource)
        })
    });
    let document =
        json!({"$id": "https://example.com/", "$ref": "a0", "$defs": Map::from_iter(definitions)});
    let error = Schema::compile(&document).unwrap_err();
    assert!(error.contains("limit of 64 MiB"), "{error}");
}

#[test]
fn patterns_that_expand_without_bound_fail_compilation() {
    for pattern in [
        "^((a{1000}){1000}){1000}$".into(),
        "^(?=a)(?:(?:b{0}){60000}){60000}$".into(),
        r"\cA".repeat(10_000),
        r"\p{L}".repeat(10_000),
        format!("(?i){}", r"[\s\S]".repeat(1000)),
    ] {
        let error = Schema::compile(&json!({"pattern": pattern})).unwrap_err();
        assert!(error.contains("total limit"), "{error}");
    }
}

#[test]
fn an_error_stays_small_whatever_the_keys() {
    let schema = schema(json!({"additionalProperties": {"items": {"type": "string"}}}));
    let payload = json!({"k".repeat(100_000): vec![0; 100]}).to_string();
    let error = schema.check_input(&payload).unwrap_err();
    assert_eq!(error.errors.len(), 50);
    assert!(error.errors.iter().all(|fault| fault.pointer.len() < 300));
}
