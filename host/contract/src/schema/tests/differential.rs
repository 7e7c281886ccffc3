//! Compares verdicts with those of the jsonschema crate, on seeded random schemas and values.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::Schema;

const NAMES: [&str; 3] = ["a", "b", "ab"];

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(Vec::from_iter(words.split(' '))).unwrap()
}

fn generate_value(rng: &mut Rng, depth: u32) -> Value {
    let length = rng.usize(..4);
    match rng.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => json!([null, true, 0.5, 2.0])[length].clone(),
        1 => json!(rng.i8(-1..4)),
        2 => json!(NAMES[length % 3]),
        3 | 4 => (0..length)
            .map(|_| generate_value(rng, depth - 1))
            .collect(),
        _ => (0..length)
            .map(|_| (NAMES[rng.usize(..3)], generate_value(rng, depth - 1)))
            .collect(),
    }
}

/// `may_refer` is true below a keyword that enters the instance, where a reference is no cycle.
fn generate_schema(rng: &mut Rng, depth: u32, may_refer: bool) -> Value {
    if rng.u8(..12) == 0 {
        return json!(rng.bool());
    }
    let mut schema = Map::new();
    for _ in 0..rng.u8(1..5) {
        let name = NAMES[rng.usize(..3)];
        let child = |rng: &mut Rng| generate_schema(rng, depth - 1, true);
        let in_place = |rng: &mut Rng| generate_schema(rng, depth - 1, may_refer);
        let (keywords, value) = match rng.u8(..if depth == 0 { 9 } else { 20 }) {
            0 => (
                "type",
                json!(pick(rng, "object array string integer number null")),
            ),
            1 => ("const default default", generate_value(rng, 1)),
            2 => ("enum", json!([generate_value(rng, 1), name])),
            3 => (
                "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
                json!(rng.u8(1..3)),
            ),
            4 => (
                "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains",
                json!(rng.u8(..3)),
            ),
            5 => ("pattern", json!(pick(rng, "^a b$ ^(?!ab)"))),
            6 => ("required", json!([name])),
            7 if may_refer => ("$ref", json!(pick(rng, "# #/$defs/shared"))),
            7 | 8 => ("uniqueItems", json!(true)),
            9 | 10 => (
                "properties properties patternProperties",
                json!({name: child(rng), "b": child(rng)}),
            ),
            11 | 12 => (
                "items additionalProperties contains propertyNames",
                child(rng),
            ),
            13 => ("unevaluatedItems unevaluatedProperties", child(rng)),
            14 => ("prefixItems", json!([child(rng)])),
            15 => ("dependentSchemas", json!({name: in_place(rng)})),
            16 => ("not if if then else", in_place(rng)),
            17 => {
                let branches = (0..3).map(|_| {
                    let tag = json!({"const": NAMES[rng.usize(..3)]});
                    json!({"properties": {name: tag}, "allOf": [in_place(rng)]})
                });
                ("anyOf oneOf", branches.collect())
            }
            _ => ("allOf anyOf oneOf", json!([in_place(rng), in_place(rng)])),
        };
        schema.insert(pick(rng, keywords).into(), value);
    }
    schema.into()
}

#[test]
fn verdicts_equal_those_of_jsonschema_and_defaults_keep_a_payload_valid() {
    let mut rng = Rng::with_seed(7);
    let (mut verdict_counts, mut filled_count) = ([0; 2], 0);
    for _ in 0..1500 {
        let draft = pick(
            &mut rng,
            "draft/2020-12 draft/2020-12 draft/2019-09 draft-07 draft-06",
        );
        let document = json!({
            "$schema": format!("https://json-schema.org/{draft}/schema"),
            "allOf": [generate_schema(&mut rng, 3, false)],
            "$defs": {"shared": generate_schema(&mut rng, 1, false)},
        });
        let Ok(reference) = jsonschema::validator_for(&document) else {
            assert!(Schema::compile(&document).is_err(), "{document}");
            continue;
        };
        let schema = Schema::compile(&document).unwrap();
        for _ in 0..30 {
            let value = generate_value(&mut rng, 3);
            let text = value.to_string();
            let checked = schema.check_input(&text);
            assert_eq!(
                checked.is_ok(),
                reference.is_valid(&value),
                "{document}\n{text}"
            );
            verdict_counts[usize::from(checked.is_ok())] += 1;
            match checked {
                Ok(checked) if checked.text != text => {
                    filled_count += 1;
                    let filled = checked.text.parse().unwrap();
                    assert!(reference.is_valid(&filled), "{document}\n{text}\n{filled}");
                }
                Ok(_) => {}
                Err(error) => {
                    for fault in &error.errors {
                        let is_specific = fault.detail != "the value is not valid";
                        let exists = value.pointer(&fault.pointer).is_some();
                        assert!(is_specific && exists, "{document}\n{text}\n{fault:?}");
                    }
                }
            }
        }
    }
    assert!(verdict_counts.iter().all(|count| *count > 5000) && filled_count > 50);
}
