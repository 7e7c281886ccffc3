//! Single edits and their verdicts.

use serde_json::json;

use super::*;

fn record(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

#[test]
fn edits_that_break_typed_callers_are_refused_on_both_sides_at_any_depth() {
    let text = json!({"type": "string"});
    let optional = |schema: Value| record(json!({"id": text, "to": schema}), &[]);
    let required = record(json!({"id": text, "to": text}), &["to"]);
    let absent = record(json!({"id": text}), &[]);
    let renamed = record(json!({"id": text, "recipient": text}), &[]);
    let typed = |name: Value| optional(json!({"type": name}));
    let listed = |values: &[&str]| optional(json!({"enum": values}));
    let edits = [
        (absent.clone(), required.clone()),
        (required.clone(), absent.clone()),
        (typed(json!("string")), required.clone()),
        (required, typed(json!("string"))),
        (typed(json!("string")), typed(json!("array"))),
        (typed(json!("integer")), typed(json!("number"))),
        (typed(json!("number")), typed(json!("integer"))),
        (typed(json!(["string", "null"])), typed(json!("string"))),
        (typed(json!("integer")), typed(json!(["number", "null"]))),
        (listed(&["a", "b"]), listed(&["a"])),
        (typed(json!("string")), absent),
        (typed(json!("string")), renamed),
    ];
    let nested = |item: &Value| {
        let list = json!({"type": "array", "items": {"$ref": "#/$defs/item"}});
        json!({"type": "object", "properties": {"list": list}, "$defs": {"item": item}})
    };
    for (old, new) in &edits {
        for side in SIDES {
            assert_refused(side, old, new, "/to", Verdict::Breaking);
            let (old, new) = (nested(old), nested(new));
            assert_refused(side, &old, &new, "/list/*/to", Verdict::Breaking);
        }
    }
}

#[test]
fn a_description_a_default_and_an_optional_property_are_allowed() {
    let old = record(json!({"to": {"type": "string"}}), &[]);
    for properties in [
        json!({"to": {"type": "string", "description": "Who gets it"}}),
        json!({"to": {"type": "string", "default": "me"}}),
        json!({"to": {"type": "string"}, "copies": {"type": "integer"}}),
    ] {
        for side in SIDES {
            assert_allowed(side, &old, &record(properties.clone(), &[]));
        }
    }
}

#[test]
fn adding_null_is_allowed_in_the_input_and_breaking_in_the_output() {
    let address = record(json!({"city": {"type": "string"}}), &["city"]);
    let null_schema = json!({"type": "null"});
    for (old, new) in [
        (
            json!({"type": "string"}),
            json!({"type": ["string", "null"]}),
        ),
        (json!({"enum": ["a"]}), json!({"enum": ["a", null]})),
        (address.clone(), json!({"anyOf": [address, null_schema]})),
        (address.clone(), json!({"oneOf": [null_schema, address]})),
    ] {
        let [old, new] = [old, new].map(|schema| record(json!({"to": schema}), &["to"]));
        assert_allowed(Side::Input, &old, &new);
        assert_refused(Side::Output, &old, &new, "/to", Verdict::Breaking);
    }
}

#[test]
fn adding_null_does_not_hide_a_narrower_bound() {
    let new = json!({"type": ["string", "null"], "maxLength": 3});
    assert_refused(
        Side::Input,
        &json!({"type": "string"}),
        &new,
        "",
        Verdict::Breaking,
    );
}

#[test]
fn assert_formats_narrows_only_a_schema_with_a_known_string_format() {
    let is_compatible = |side, schema: &Value, flags: [bool; 2]| {
        let [old, new] = flags.map(|assert_formats| Contract {
            input_schema: (side == Side::Input).then(|| schema.clone()),
            output_schema: (side == Side::Output).then(|| schema.clone()),
            assert_formats,
        });
        compare(&old, &new).is_compatible()
    };
    let date = record(json!({"day": {"type": "string", "format": "date"}}), &[]);
    assert!(!is_compatible(Side::Input, &date, [false, true]));
    assert!(is_compatible(Side::Input, &date, [true, false]));
    assert!(is_compatible(Side::Output, &date, [false, true]));
    assert!(!is_compatible(Side::Output, &date, [true, false]));
    for schema in [
        json!({"type": "string"}),
        json!({"type": "string", "format": "password"}),
        json!({"type": "integer", "format": "uint32"}),
    ] {
        assert!(
            is_compatible(Side::Input, &schema, [false, true]),
            "{schema}"
        );
    }
}

#[test]
fn an_enum_may_grow_only_in_the_input() {
    let (old, new) = (json!({"enum": ["a"]}), json!({"enum": ["a", "b"]}));
    assert_allowed(Side::Input, &old, &new);
    assert_refused(Side::Output, &old, &new, "", Verdict::Breaking);
}

#[test]
fn schemas_that_refer_to_each_other_are_followed() {
    let tree = |longest: u8| {
        let leaves = json!({"type": "array", "items": {"$ref": "#/$defs/leaf"}});
        let name = json!({"type": "string", "maxLength": longest});
        let mut root = record(json!({"leaves": leaves}), &[]);
        root["$defs"] = json!({"leaf": record(json!({"name": name, "tree": {"$ref": "#"}}), &[])});
        root
    };
    for side in SIDES {
        let [old, new] = source_and_target(side, tree(5), tree(9));
        assert_allowed(side, &old, &new);
        assert_refused(side, &new, &old, "/leaves/*/name", Verdict::Breaking);
    }
}

#[test]
fn a_break_below_the_first_round_of_a_recursion_is_found() {
    let link = |most: u8, next: Value| {
        record(
            json!({"n": {"type": "integer", "maximum": most}, "next": next}),
            &[],
        )
    };
    let old = link(9, json!({"$ref": "#"}));
    let unrolled = |most| link(9, link(9, link(most, json!({"$ref": "#"}))));
    assert_allowed(Side::Input, &old, &unrolled(9));
    assert_refused(
        Side::Input,
        &old,
        &unrolled(8),
        "/next/next/n",
        Verdict::Breaking,
    );
}

#[test]
fn an_unknown_keyword_is_unproven_only_when_it_differs() {
    let weight = |unit: &str, title: &str| {
        record(
            json!({"weight": {"type": "number", "unit": unit, "title": title}}),
            &[],
        )
    };
    let (old, new) = (weight("kg", "Weight"), weight("lb", "Weight"));
    for side in SIDES {
        assert_allowed(side, &old, &weight("kg", "Mass"));
        assert_refused(side, &old, &new, "/weight", Verdict::Unproven);
        assert!(
            report(side, &old, &new)
                .to_string()
                .contains("cannot prove")
        );
    }
}
