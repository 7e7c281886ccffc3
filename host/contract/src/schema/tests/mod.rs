mod defaults;
mod differential;
mod numbers;
mod patterns;
mod work_limits;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

fn schema(value: Value) -> Schema {
    Schema::compile(&value).unwrap()
}

fn tax() -> Schema {
    schema(
        json!({"type": "object", "required": ["income"], "properties": {
            "income": {"type": "number", "minimum": 0},
            "rate": {"type": "number", "maximum": 0.45},
            "currency": {"enum": ["CNY", "USD"], "default": "CNY"},
            "exchange_rate": {"type": "number"},
        }}),
    )
}

fn pointers(error: &Error) -> Vec<&str> {
    error
        .errors
        .iter()
        .map(|fault| fault.pointer.as_str())
        .collect()
}

#[test]
fn numbers_arrive_as_sent_beside_a_default() {
    let sent = r#"{"income": 9007199254740993, "rate": 0.1000000000000000055}"#;
    let expected =
        r#"{"currency":"CNY","income": 9007199254740993, "rate": 0.1000000000000000055}"#;
    assert_eq!(tax().check_input(sent).unwrap().text, expected);
}

#[test]
fn every_fault_has_its_pointer() {
    let error = tax()
        .check_input(r#"{"income": -1, "rate": 2, "currency": "GBP"}"#)
        .unwrap_err();
    let mut found = pointers(&error);
    found.sort_unstable();
    assert_eq!(
        (error.code, found),
        (Code::InvalidInput, vec!["/currency", "/income", "/rate"])
    );
}

#[test]
fn defaults_cannot_multiply_a_payload_without_bound() {
    let member = limits::DEFAULTS_BYTES / 16;
    let default = "x".repeat(member - r#""a":"","#.len());
    let schema = schema(json!({"items": {"properties": {"a": {"default": default}}}}));
    let objects = |count| json!(vec![json!({}); count]).to_string();
    schema.check_input(&objects(16)).unwrap();
    for count in [17, 100_000] {
        let error = schema.check_input(&objects(count)).unwrap_err();
        assert_eq!(error.code, Code::TooLarge);
    }
}

#[test]
fn a_default_cannot_satisfy_required() {
    let schema = schema(json!({"required": ["a"], "properties": {"a": {"default": 1}}}));
    assert!(schema.check_input("{}").is_err());
}

#[test]
fn defaults_follow_references_arrays_and_optional_objects_but_not_alternatives() {
    let schema = schema(json!({
        "properties": {
            "tree": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
            "either": {"anyOf": [{"properties": {"a": {"default": 1}}}, {"properties": {"b": {"default": 2}}}]},
        },
        "$defs": {"node": {"properties": {"n": {"default": 0}, "kids": {"items": {"$ref": "#/$defs/node"}}}}},
    }));
    let filled = schema
        .check_input(r#"{"x": "{:\"{", "either": {}, "tree": {"kids": [{ }, {"n": 5}]}}"#)
        .unwrap();
    assert_eq!(
        filled.text,
        r#"{"x": "{:\"{", "either": {}, "tree": {"n":0,"kids": [{"n":0 }, {"n": 5}]}}"#
    );
    assert!(!filled.all_declared);
}

#[test]
fn a_likely_typo_is_refused_with_the_key_that_was_meant() {
    for typo in [
        "exchage_rate",
        "exchagne_rate",
        "Exchange_rate",
        "exchange-rate",
    ] {
        let error = tax()
            .check_input(&format!(r#"{{"income": 1, "{typo}": 7}}"#))
            .unwrap_err();
        assert_eq!(pointers(&error), [format!("/{typo}")]);
        assert!(
            error.detail.contains(r#"did you mean "exchange_rate""#),
            "{error}"
        );
    }
}

#[test]
fn other_undeclared_keys_pass() {
    for fine in [
        r#"{"income": 1, "rates": 7}"#,
        r#"{"income": 1, "exchange_rate": 7, "exchange_rates": 7}"#,
        r#"{"income": 1, "exchg_rate": 7}"#,
        r#"{"income": 1, "exchange_rates": 7}"#,
        r#"{"income": 1, "exchange2_rate": 7}"#,
    ] {
        assert!(!tax().check_input(fine).unwrap().all_declared, "{fine}");
    }
    let open = schema(json!({"properties": {"exchange_rate": {}}, "additionalProperties": true}));
    assert!(open.check_input(r#"{"exchage_rate": 7}"#).is_ok());
}

#[test]
fn a_repeated_key_cannot_carry_a_value_past_the_check() {
    for sent in [
        r#"{"income": -1, "income": 1}"#,
        r#"{"a": "x:y", "income": -1, "\u0069ncome": 1}"#,
    ] {
        assert!(
            tax()
                .check_input(sent)
                .unwrap_err()
                .detail
                .contains(r#""income" stands twice"#)
        );
        assert_eq!(
            tax().check_output(sent).unwrap_err().code,
            Code::InvalidOutput
        );
    }
}

#[test]
fn the_draft_comes_from_the_schema_keyword() {
    let draft4 = json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": true});
    assert!(schema(draft4).check_input("0").is_err());
    for uri in [
        "http://json-schema.org/draft-06/schema#",
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2019-09/schema",
    ] {
        let tuple =
            schema(json!({"$schema": uri, "items": [{"type": "string", "format": "email"}]}));
        assert!(
            tuple.check_input(r#"["a", 1]"#).is_ok() && tuple.check_input("[1]").is_err(),
            "{uri}"
        );
    }
    assert!(
        schema(json!({"prefixItems": [{"type": "string"}]}))
            .check_input("[1]")
            .is_err()
    );
}

#[test]
fn a_reference_is_never_fetched_and_a_bad_schema_says_where() {
    assert!(Schema::compile(&json!({"$ref": "file:///etc/hostname"})).is_err());
    let error = Schema::compile(&json!({"properties": {"a": {"type": "int"}}})).unwrap_err();
    assert!(error.contains("/properties/a/type"), "{error}");
}

#[test]
fn look_ahead_patterns_work() {
    let schema = schema(json!({"pattern": "^(?!admin)"}));
    assert!(schema.check_input(r#""user""#).is_ok() && schema.check_input(r#""admin""#).is_err());
}

#[test]
fn a_number_too_large_to_check_is_refused_as_that() {
    let error = schema(json!(true)).check_input("[1e400]").unwrap_err();
    assert!(error.detail.contains("beyond ±1.8e308"), "{error}");
}

#[test]
fn depth_is_limited_as_stated() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let any = schema(json!(true));
    assert!(any.check_input(&nested(limits::JSON_DEPTH)).is_ok());
    assert!(
        any.check_input(&nested(limits::JSON_DEPTH + 1))
            .unwrap_err()
            .detail
            .contains("127 deep")
    );
}

#[test]
fn a_variants_defaults_never_replace_what_was_sent() {
    let defaults = json!({"a": 1, "b": 2});
    assert_eq!(
        with_defaults(r#"{"b": 0.10}"#, defaults.as_object().unwrap()),
        r#"{"a":1,"b": 0.10}"#
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = r#"[a{}:"\\ ]{0,4}"#;
    prop_oneof![
        any::<i64>().prop_map(Value::from),
        text.prop_map(Value::from)
    ]
    .prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text, inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn fill(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(fill),
        Value::Object(members) => {
            members.values_mut().for_each(fill);
            members.entry("a").or_insert(json!(7));
        }
        _ => {}
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn filling_the_text_equals_filling_the_tree(mut value in any_json()) {
        let this = json!({"$ref": "#"});
        let schema = schema(json!({"properties": {"a": {"$ref": "#", "default": 7}}, "additionalProperties": this, "items": this}));
        let text = format!("{value:#}");
        let filled: Value = serde_json::from_str(&schema.check_input(&text).unwrap().text).unwrap();
        fill(&mut value);
        prop_assert_eq!(filled, value);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_strings_length_is_in_characters_however_they_are_written(
        characters in prop::collection::vec(prop::sample::select(vec!["a", "é", "😀", r"\n", r"\\", r"\u00e9", r"\ud83d\ude00"]), 0..40),
        min in 0..45_usize,
        max in 0..500_usize,
    ) {
        let (text, length) = (format!("\"{}\"", characters.concat()), characters.len());
        let fits = |rules| schema(rules).check_output(&text).is_ok();
        prop_assert_eq!(fits(json!({"minLength": min})), min <= length);
        prop_assert_eq!(fits(json!({"maxLength": min})), length <= min);
        prop_assert_eq!(fits(json!({"minLength": min, "maxLength": max})), (min..=max).contains(&length));
        let pattern = format!("^[aé😀\\n\\\\]{{{length}}}$");
        prop_assert_eq!(fits(json!({"pattern": pattern})), true);
    }
}

#[test]
fn a_result_is_taken_as_written_without_the_space_around_it() {
    let take = |text: &str| schema(json!({})).take_output(text.into());
    assert_eq!(
        take(" \r\n[1.50, \" \"]\t\n").unwrap().get(),
        r#"[1.50, " "]"#
    );
    for text in ["", "\u{c}1", "1 2", "\u{feff}1", "[1,]"] {
        assert_eq!(take(text).unwrap_err().code, Code::InvalidOutput);
    }
}

#[test]
fn a_similar_key_is_only_a_hint_for_a_payload_that_is_invalid_anyway() {
    let schema = schema(json!({"required": ["country"], "properties": {"country": {}}}));
    let error = schema.check_input(r#"{"contry": "NO"}"#).unwrap_err();
    assert!(
        error.detail.contains(r#"did you mean "country""#),
        "{error}"
    );
}

#[test]
fn a_union_reports_the_faults_of_the_branch_that_the_tag_selects() {
    let branch = |kind, rule| json!({"properties": {"kind": {"const": kind}, "size": rule}});
    let branches = [
        branch("box", json!({"type": "integer"})),
        branch("shirt", json!({"enum": ["S", "M"]})),
    ];
    let schema = schema(json!({"oneOf": branches}));
    let error = (schema.check_input(r#"{"size": 1, "kind": "shirt"}"#)).unwrap_err();
    assert_eq!(pointers(&error), ["/size"]);
    assert!(error.detail.contains(r#"not one of "S", "M""#), "{error}");
}

#[test]
fn a_dynamic_reference_resolves_to_the_outermost_anchor_of_each_path() {
    let list = |id: &str, item_type: &str| {
        let item = json!({"$dynamicAnchor": "item", "type": item_type});
        json!({"$id": id, "$ref": "list", "$defs": {"item": item}})
    };
    let schema = schema(json!({
        "$id": "https://example.com/root",
        "properties": {"names": list("names", "string"), "counts": list("counts", "integer")},
        "$defs": {"list": {
            "$id": "list",
            "items": {"$dynamicRef": "#item"},
            "$defs": {"item": {"$dynamicAnchor": "item"}},
        }},
    }));
    assert!(
        schema
            .check_input(r#"{"names": ["a"], "counts": [1]}"#)
            .is_ok()
    );
    let error = (schema.check_input(r#"{"names": [1], "counts": ["a"]}"#)).unwrap_err();
    assert_eq!(pointers(&error), ["/names/0", "/counts/0"]);
}

#[test]
fn an_embedded_schema_is_checked_and_read_in_its_own_draft() {
    let embed = |flag: Value| {
        json!({"items": {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "minimum": 0,
            "exclusiveMinimum": flag,
        }})
    };
    let schema = schema(embed(json!(true)));
    assert!(schema.check_input("[1]").is_ok() && schema.check_input("[0]").is_err());
    assert!(Schema::compile(&embed(json!(0))).is_err());
}

#[test]
fn nullable_accepts_null_and_nothing_else_new() {
    for rule in [
        json!({"type": "string"}),
        json!({"type": "string", "enum": ["a"]}),
        json!({"const": "a"}),
        json!({"$ref": "#/$defs/text"}),
        json!({"allOf": [{"$ref": "#/$defs/text"}]}),
        json!({"anyOf": [{"type": "string"}, {"type": "array"}]}),
        json!({"oneOf": [{"type": "string", "nullable": true}, {"type": "array"}]}),
    ] {
        let mut document = json!({"items": rule, "$defs": {"text": {"type": "string"}}});
        document["items"]["nullable"] = json!(true);
        let schema = schema(document);
        assert!(schema.check_output(r#"["a", null]"#).is_ok(), "{rule}");
        assert!(schema.check_output("[1]").is_err(), "{rule}");
    }
    let data = json!({"const": {"type": "string", "nullable": true}});
    assert_eq!(*expand_nullable(&data), data);
}

#[test]
fn only_unpaired_surrogates_are_replaced() {
    for (text, expected) in [
        (r#""ab\ud83d""#, r#""ab\ufffd""#),
        (
            r#""\uDE00\ud83d\ud83d\ude00""#,
            r#""\ufffd\ufffd\ud83d\ude00""#,
        ),
        (r#""é\\ud83d\n\u00e9""#, r#""é\\ud83d\n\u00e9""#),
        (r#""\é\u12"#, r#""\é\u12"#),
    ] {
        assert_eq!(replace_lone_surrogates(text), expected);
    }
}
