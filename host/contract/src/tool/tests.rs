use std::collections::HashMap;

use serde_json::{Value, json};

use super::*;
use crate::Schema;

fn fits(schema: Object, value: Value) -> bool {
    let schema = Schema::compile(&schema.into()).unwrap();
    schema.check_output(&value.to_string()).is_ok()
}

#[test]
fn every_task_type_has_a_valid_tool_name_of_its_own() {
    let mut tails = vec![String::new()];
    for length in 0..5 {
        let longest = tails.iter().filter(|tail| tail.len() == length);
        let longer = longest.flat_map(|tail| "a_-.:".chars().map(move |c| format!("{tail}{c}")));
        tails.extend(longer.collect::<Vec<_>>());
    }
    let mut taken = HashMap::new();
    for start in [1, 60, 123].map(|length| "a".repeat(length)) {
        for tail in &tails {
            let task_type: Name = format!("{start}{tail}").parse().unwrap();
            let tool = name_of(&task_type);
            let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
            assert!(tool.len() <= 64 && tool.chars().all(allowed), "{tool}");
            assert_eq!(
                spelt_by(&tool),
                (!is_hashed(&tool)).then(|| task_type.clone())
            );
            assert_eq!(taken.insert(tool, task_type), None);
        }
    }
}

#[test]
fn tool_names_never_change() {
    for (task_type, tool) in [
        ("calculate_tax", "calculate_tax"),
        ("finance.analyze.v2", "finance__analyze__v2"),
        ("a:b", "_a_b_6783a31eabf68ccc0660"),
    ] {
        assert_eq!(name_of(&Name::fixed(task_type)), tool);
    }
}

#[test]
fn a_wrapped_schema_keeps_the_meaning_of_its_references() {
    let tree = json!({
        "type": "array",
        "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/leaf"}]},
        "$defs": {"leaf": {"const": {"$ref": "#"}}},
    });
    let leaf = json!({"$ref": "#"});
    assert!(fits(schema::input(&tree), json!({"input": [[leaf], leaf]})));
    assert!(!fits(
        schema::input(&tree),
        json!({"input": [{"input": []}]})
    ));
    assert!(fits(
        schema::output(&tree).unwrap(),
        json!({"result": [[leaf]]})
    ));
}

#[test]
fn an_input_root_is_a_plain_object_whose_properties_are_objects() {
    for schema in [
        json!(true),
        json!(false),
        json!({"type": ["object", "null"]}),
        json!({"properties": {"a": true, "b": false}}),
        json!({"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "object"}}}),
    ] {
        let root = schema::input(&schema);
        assert_eq!(root["type"], "object");
        assert!(!root.contains_key("oneOf") && !root.contains_key("$ref"));
        assert!(
            root["properties"]
                .as_object()
                .unwrap()
                .values()
                .all(Value::is_object)
        );
    }
}

#[test]
fn an_output_schema_never_refuses_what_the_contract_allows() {
    let either = json!({"oneOf": [{"pattern": "^a"}, {"pattern": "^b"}]});
    assert_eq!(schema::output(&either), None);
    let named =
        json!({"type": "object", "properties": {"format": {"type": "string", "format": "date"}}});
    assert_eq!(
        schema::output(&named).unwrap()["properties"],
        json!({"format": {"type": "string"}})
    );
}

#[test]
fn an_exported_schema_keeps_the_meaning_of_earlier_drafts_and_of_every_reference() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "pair": {"items": [{"type": "integer"}, {"$id": "#word", "type": "string"}], "additionalItems": false},
            "by_pointer": {"$ref": "#/properties/pair/items/0", "minimum": 100},
            "by_anchor": {"$ref": "#word"},
            "by_encoded_name": {"$ref": "#/definitions/a%20b"},
            "by_base_uri": {
                "$id": "https://schemas.test/nested",
                "allOf": [{"$ref": "#/definitions/a"}],
                "definitions": {"a": {"type": "null"}},
            },
        },
        "definitions": {"a b": {"type": "boolean"}, "a": {"type": "string"}},
    });
    let exported = schema::input(&schema);
    for (name, valid, invalid) in [
        ("pair", json!([1, "a"]), json!([1, "a", 2])),
        ("pair", json!([1]), json!(["a"])),
        ("by_pointer", json!(1), json!("a")),
        ("by_anchor", json!("a"), json!(1)),
        ("by_encoded_name", json!(true), json!(1)),
        ("by_base_uri", json!(null), json!("a")),
    ] {
        assert!(fits(exported.clone(), json!({name: valid})), "{name}");
        assert!(!fits(exported.clone(), json!({name: invalid})), "{name}");
    }
}

#[test]
fn removing_a_pattern_never_makes_an_exported_schema_stricter() {
    let (a, b) = (json!({"pattern": "^(?=a)"}), json!({"pattern": "^(?=b)"}));
    let schema = json!({"properties": {
        "one": {"oneOf": [a, b]},
        "not": {"not": b},
        "map": {"patternProperties": {"^(?!b)": true}, "additionalProperties": false},
    }});
    let arguments = json!({"one": "a", "not": "a", "map": {"a": 1}});
    assert!(fits(schema::input(&schema), arguments));
}

#[test]
fn only_patterns_that_every_engine_parses_are_exported() {
    let is_exported = |pattern: &str| {
        let exported = schema::input(&json!({"properties": {"a": {"pattern": pattern}}}));
        exported["properties"]["a"].get("pattern").is_some()
    };
    for pattern in [
        r"^(?:a|b)+?\d{2}$",
        r"\(?=",
        r"[(?=*+]",
        r"[\w-]\\1",
        "größe",
    ] {
        assert!(is_exported(pattern), "{pattern}");
    }
    for pattern in [
        "(?!a)",
        "(?<=a)",
        "(?i)a",
        r"(a)\1",
        r"\p{L}",
        r"[\w-.]",
        "a++",
        "[[:alpha:]]",
    ] {
        assert!(!is_exported(pattern), "{pattern}");
    }
}

#[test]
fn only_keys_that_are_aliases_are_restored() {
    let schema = json!({"properties": {"ids[]": {}, "ids()": {}}});
    let alias = alias::make_alias("ids[]").unwrap();
    assert_eq!(alias::make_alias(&alias), None);
    assert_ne!(alias::make_alias("ids()").unwrap(), alias);
    let arguments = r#"{"a\\": "ALIAS", "b": "\"ALIAS\":", "c": [{"KEY" : 1.10}], "ids__": 1}"#
        .replace("ALIAS", &alias);
    for key in [alias.clone(), alias.replace('_', r"\u005f")] {
        let restored = alias::restore_names(&schema, &arguments.replace("KEY", &key));
        assert_eq!(restored, Some(arguments.replace("KEY", "ids[]")));
    }
}

#[test]
fn an_untyped_parameter_lists_the_types_that_it_accepts() {
    let all_types = json!(["string", "number", "boolean", "object", "array", "null"]);
    for (parameter, expected) in [
        (json!(true), all_types.clone()),
        (json!({"$ref": "#/$defs/cycle"}), all_types),
        (json!({"enum": ["a", null]}), json!(["string", "null"])),
        (
            json!({"anyOf": [{"$ref": "#/$defs/list"}, {"type": "null"}]}),
            json!(["array", "null"]),
        ),
        (
            json!({"allOf": [{"type": "number"}, {"type": "integer"}]}),
            json!("integer"),
        ),
    ] {
        let definitions =
            json!({"list": {"type": "array"}, "cycle": {"allOf": [{"$ref": "#/$defs/cycle"}]}});
        let exported =
            schema::input(&json!({"properties": {"a": parameter}, "$defs": definitions}));
        assert_eq!(exported["properties"]["a"]["type"], expected);
    }
}

#[test]
fn a_nullable_property_or_result_accepts_null_in_the_tool_schemas() {
    let note = json!({"type": "string", "nullable": true});
    let contract = json!({"type": "object", "nullable": true, "properties": {"note": note}});
    let (input, output) = (schema::input(&contract), schema::output(&contract).unwrap());
    assert_eq!(
        input["properties"]["note"]["type"],
        json!(["string", "null"])
    );
    assert!(fits(output.clone(), json!({"result": {"note": null}})));
    assert!(fits(output, json!({"result": null})));
}
