//! Inputs generated for the behaviour gate.

use serde_json::json;

use super::*;
use crate::compat::generate_inputs;

fn generate_for(schema: &Value) -> Vec<Value> {
    generate_inputs(&Contract {
        input_schema: Some(schema.clone()),
        ..Contract::default()
    })
}

#[test]
fn generated_inputs_are_valid_repeatable_and_cover_enums_bounds_and_omitted_properties() {
    let schema = json!({"type": "object", "required": ["rate", "day"], "properties": {
        "rate": {"type": "number", "minimum": 0, "maximum": 0.45},
        "day": {"type": "string", "format": "date"},
        "currency": {"enum": ["CNY", "USD", "EUR"]},
        "lines": {"type": "array", "items": {"type": "integer"}},
    }});
    let inputs = generate_for(&schema);
    assert_eq!(inputs, generate_for(&schema));
    let validator = Schema::compile(&schema).unwrap();
    assert!(
        inputs
            .iter()
            .all(|input| passes(Side::Input, &validator, input))
    );
    for (name, expected) in [
        ("currency", json!("CNY")),
        ("currency", json!("USD")),
        ("currency", json!("EUR")),
        ("currency", Value::Null),
        ("rate", json!(0)),
        ("rate", json!(0.45)),
        ("day", json!("2024-02-29")),
    ] {
        assert!(
            inputs.iter().any(|input| input[name] == expected),
            "{name}: {expected}"
        );
    }
    assert!(inputs.iter().any(|input| input["lines"][2].is_number()));
}

#[test]
fn wide_recursive_schema_gives_a_bounded_number_of_inputs() {
    let properties = (0..60).map(|index| (format!("child{index}"), json!({"$ref": "#"})));
    let schema = json!({"type": "object", "properties": Value::from_iter(properties)});
    assert!((1..=48).contains(&generate_for(&schema).len()));
}

#[test]
fn unconstrained_and_unsatisfiable_schemas_give_no_inputs() {
    let infinite = json!({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}});
    for schema in [json!({}), json!({"title": "Any"}), json!(false), infinite] {
        assert_eq!(generate_for(&schema), [] as [Value; 0], "{schema}");
    }
}
