//! Changes to input defaults.

use serde_json::{Value, json};

use crate::Manifest;
use crate::compat::find_default_changes;

/// Compares two manifests, each given as its input schema and its variants.
fn list_changes(old: [Value; 2], new: [Value; 2]) -> Vec<String> {
    let [old, new] = [old, new].map(|[schema, variants]| {
        let manifest = json!({"name": "tax", "version": "1.0", "variants": variants, "contract": {"input_schema": schema}});
        Manifest::parse(manifest.to_string().as_bytes()).unwrap()
    });
    let changes = find_default_changes(&old, &new);
    changes.iter().map(ToString::to_string).collect()
}

fn list_schema_changes(old: Value, new: Value) -> Vec<String> {
    list_changes([old, json!({})], [new, json!({})])
}

#[test]
fn changed_added_and_removed_defaults_are_found_behind_references() {
    let build_schema = |rate: &Value| {
        json!({
            "properties": {"lines": {"items": {"$ref": "#/$defs/line"}}},
            "$defs": {"line": {"properties": {"rate": {"$ref": "#/$defs/rate"}}}, "rate": rate},
        })
    };
    let low = json!({"type": "number", "default": 0.2});
    let high = json!({"type": ["number", "null"], "default": 0.9});
    let absent = json!({"type": "number"});
    for (old, new, expected) in [
        (&low, &high, "0.2 to 0.9"),
        (&absent, &low, "none to 0.2"),
        (&low, &absent, "0.2 to none"),
    ] {
        assert_eq!(
            list_schema_changes(build_schema(old), build_schema(new)),
            [format!(
                "the default of /lines/*/rate changed from {expected}"
            )]
        );
    }
}

#[test]
fn defaults_that_cannot_affect_an_existing_caller_are_no_change() {
    let old = json!({"required": ["id"], "properties": {
        "id": {"default": 1}, "rate": {"default": 2}, "note": {"type": "string"},
    }});
    let new = json!({"required": ["id"], "properties": {
        "id": {"default": 5}, "rate": {"default": 2.0}, "added": {"default": true},
        "note": {"type": ["string", "null"], "default": null},
    }});
    assert_eq!(list_schema_changes(old, new), [] as [&str; 0]);
}

#[test]
fn changed_variant_default_is_found() {
    let build = |rate| {
        [
            json!({}),
            json!({"reduced": {"input_defaults": {"rate": rate}}}),
        ]
    };
    assert_eq!(
        list_changes(build(5), build(7)),
        ["the default of /rate in the variant reduced changed from 5 to 7"]
    );
}

#[test]
fn changed_default_is_found_when_the_diff_exceeds_its_budget() {
    let build_schema = |default: u8| {
        let choice = json!({"anyOf": [{"minProperties": 0}, {"maxProperties": 99}]});
        json!({"allOf": vec![choice; 40], "properties": {"rate": {"default": default}}})
    };
    assert_eq!(
        list_schema_changes(build_schema(1), build_schema(2)),
        ["the defaults changed from [1] to [2]"]
    );
}
