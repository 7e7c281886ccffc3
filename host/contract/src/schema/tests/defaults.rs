use serde_json::json;

use super::schema;

#[test]
fn an_invalid_default_is_reported_and_never_inserted() {
    let schema = schema(json!({"properties": {
        "rate": {"type": "number", "default": "20%"},
        "unit": {"default": "kg"},
    }}));
    let reason = schema.check_defaults().unwrap_err();
    assert!(
        reason.contains(r#""20%" of the property "rate""#),
        "{reason}"
    );
    assert_eq!(schema.check_input("{}").unwrap().text, r#"{"unit":"kg"}"#);
}

#[test]
fn an_empty_default_is_inserted_only_where_it_is_valid() {
    let schema = schema(json!({"properties": {
        "a": {"type": "string", "default": null},
        "b": {"type": ["string", "null"], "default": null},
        "c": {"minLength": 1, "default": ""},
    }}));
    assert_eq!(schema.check_defaults(), Ok(()));
    assert_eq!(schema.check_input("{}").unwrap().text, r#"{"b":null}"#);
}

#[test]
fn a_default_is_left_out_only_of_the_objects_that_it_would_invalidate() {
    for rule in [
        json!({"not": {"required": ["a", "b"]}}),
        json!({"dependentSchemas": {"a": {"properties": {"b": false}}}}),
        json!({"if": {"required": ["a"]}, "then": {"properties": {"b": {"const": 0}}}}),
        json!({"allOf": [{"anyOf": [{"properties": {"a": false}}, {"properties": {"b": false}}]}]}),
    ] {
        let mut item = rule.clone();
        item["properties"] = json!({"a": {}, "b": {"default": 1}, "c": {"default": 2}});
        let schema = schema(json!({"items": item}));
        let filled = schema.check_input(r#"[{},{"a":0},{}]"#).unwrap().text;
        let expected = r#"[{"b":1,"c":2},{"c":2,"a":0},{"b":1,"c":2}]"#;
        assert_eq!(filled, expected, "{rule}");
    }
}

#[test]
fn a_default_does_not_make_the_elements_of_a_unique_array_equal() {
    let schema =
        schema(json!({"uniqueItems": true, "items": {"properties": {"a": {"default": 1}}}}));
    let payload = r#"[{"a":1},{}]"#;
    assert_eq!(schema.check_input(payload).unwrap().text, payload);
}
