//! Any schema judges a text as the validator judges its tree.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use skillhost_contract::Schema;
use skillhost_fuzz::schemas;

fn check(bytes: &mut Unstructured) -> Result<()> {
    let document = schemas::document(bytes)?;
    let Ok(schema) = Schema::compile(&document) else {
        return Ok(());
    };
    // The specification leaves the verdict open where a schema applies to one value inside itself.
    if may_apply_itself(&document) || may_apply_itself(&document["$defs"]["node"]) {
        return Ok(());
    }
    let of_trees = jsonschema::validator_for(&document).unwrap();
    for value in schemas::values(bytes) {
        let (text, fits) = (format!("{value:#}"), of_trees.is_valid(&value));
        let checked = schema.check_input(&text);
        let verdicts = [checked.is_ok(), schema.check_output(&text).is_ok()];
        assert_eq!(verdicts, [fits; 2], "{document}\n{value}");
        if let Ok(checked) = checked {
            let filled = checked.text.parse().unwrap();
            assert!(is_within(&value, &filled));
            assert!(of_trees.is_valid(&filled), "{document}\n{filled}");
        }
    }
    Ok(())
}

/// Whether `schema` has a reference that applies to the same value as `schema` itself.
fn may_apply_itself(schema: &Value) -> bool {
    let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| schema[keyword].as_array());
    let dependent = schema["dependentSchemas"].as_object();
    schema.get("$ref").is_some()
        || ["not", "if", "then", "else"]
            .iter()
            .filter_map(|keyword| schema.get(keyword))
            .chain(lists.into_iter().flatten().flatten())
            .chain(dependent.into_iter().flat_map(|schemas| schemas.values()))
            .any(may_apply_itself)
}

/// Whether `filled` differs only by further members.
fn is_within(value: &Value, filled: &Value) -> bool {
    match (value, filled) {
        (Value::Object(own), Value::Object(filled)) => own
            .iter()
            .all(|(key, own)| filled.get(key).is_some_and(|it| is_within(own, it))),
        (Value::Array(own), Value::Array(filled)) => {
            own.len() == filled.len() && own.iter().zip(filled).all(|(a, b)| is_within(a, b))
        }
        _ => value == filled,
    }
}

fuzz_target!(|bytes: &[u8]| {
    check(&mut Unstructured::new(bytes)).ok();
});
