use serde_json::json;
use serde_json::value::RawValue;

use super::schema;
use crate::json_equality::is_same_json;

#[test]
fn numeric_keywords_use_every_digit() {
    let draft4 = "http://json-schema.org/draft-04/schema#";
    for (rule, valid, invalid) in [
        (json!({"maximum": 100}), "1000.0e-1", "100.000000000000001"),
        (
            json!({"minimum": -0.1}),
            "-0.1000",
            "-0.1000000000000000000000001",
        ),
        (json!({"minimum": 0}), "-0.0", "-1e-99999999999999999999"),
        (json!({"exclusiveMinimum": 0}), "1e-400", "0e5"),
        (
            json!({"exclusiveMaximum": 1}),
            "0.99999999999999999999",
            "1.0",
        ),
        (
            json!({"maximum": u64::MAX}),
            "18446744073709551615.0",
            "18446744073709551616",
        ),
        (json!({"type": "integer"}), "1.50e1", "1.00000000000000001"),
        (json!({"type": "integer"}), "1e300", "1e-400"),
        (json!({"$schema": draft4, "type": "integer"}), "-1", "1.0"),
        (
            json!({"multipleOf": 0.01}),
            "19.99",
            "19.990000000000000001",
        ),
        (
            json!({"multipleOf": 3}),
            "300000000000000000000000000000000000000003",
            "1e300",
        ),
        (json!({"multipleOf": 0.0625}), "1e300", "0.03125"),
        (json!({"const": 0.1}), "1e-1", "0.10000000000000000001"),
        (
            json!({"enum": [[{"a": 1}]]}),
            r#"[{"a":1.0}]"#,
            r#"[{"a":1.00000000000000001}]"#,
        ),
        (
            json!({"uniqueItems": true}),
            "[1,1.00000000000000001]",
            "[10,1e1]",
        ),
    ] {
        let schema = schema(rule.clone());
        assert!(schema.check_input(valid).is_ok(), "{rule} {valid}");
        assert!(schema.check_input(invalid).is_err(), "{rule} {invalid}");
    }
}

#[test]
fn two_requests_are_the_same_only_if_every_number_is_written_alike() {
    let is_same = |left: &str, right: &str| {
        let [left, right] = [left, right].map(|it| RawValue::from_string(it.into()).unwrap());
        is_same_json(&left, &right)
    };
    assert!(is_same(
        r#"{"a":[1.5],"b":"é"}"#,
        r#"{ "b": "\u00e9", "a": [1.5] }"#
    ));
    for (left, right) in [
        (
            "[0.1000000000000000055,0.1000000000000000056]",
            "[0.1000000000000000056,0.1000000000000000055]",
        ),
        ("1.10", "1.1"),
        ("[[1],2]", "[[1,2]]"),
        (r#"{"a":"b"}"#, r#"["a","b"]"#),
        ("1e400", "2e400"),
    ] {
        assert!(!is_same(left, right), "{left} {right}");
    }
}
