//! Schemas and values made from a fuzzer's bytes, with few enough names that they often meet.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use serde_json::{Map, Value, json};

const NAMES: [&str; 4] = ["a", "b", "ab", "c/~\""];
const TYPES: [&str; 7] = [
    "object", "array", "string", "integer", "number", "boolean", "null",
];
const PATTERNS: [&str; 3] = ["^a", "b$", "."];

/// A schema with one definition. Either may refer to that, or to the root.
pub fn document(bytes: &mut Unstructured) -> Result<Value> {
    let mut root = keywords(bytes, 3)?;
    root.insert("$defs".into(), json!({"node": schema(bytes, 1)?}));
    Ok(root.into())
}

fn schema(bytes: &mut Unstructured, depth: u8) -> Result<Value> {
    Ok(match bytes.int_in_range(0..=15)? {
        14 => true.into(),
        15 => false.into(),
        _ => keywords(bytes, depth)?.into(),
    })
}

fn keywords(bytes: &mut Unstructured, depth: u8) -> Result<Map<String, Value>> {
    let count = bytes.int_in_range(0..=3)?;
    (0..count).map(|_| keyword(bytes, depth)).collect()
}

fn keyword(bytes: &mut Unstructured, depth: u8) -> Result<(String, Value)> {
    let kind = bytes.int_in_range(0..=if depth == 0 { 12 } else { 19 })?;
    let below = |bytes: &mut Unstructured| schema(bytes, depth - 1);
    let name = *bytes.choose(&NAMES)?;
    let (choices, value): (&[&str], Value) = match kind {
        0 | 1 => (&["type"], json!(bytes.choose(&TYPES)?)),
        2 => (&["type"], json!([bytes.choose(&TYPES[..6])?, "null"])),
        3 => (&["const", "default"], value(bytes, 1)?),
        4 => (&["enum"], json!([value(bytes, 1)?, value(bytes, 0)?])),
        5 => (
            &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
            number(bytes)?,
        ),
        6 => (&["multipleOf"], json!(bytes.choose(&[0.1, 0.5, 1., 2.])?)),
        7 => (
            &[
                "minLength",
                "maxLength",
                "minItems",
                "maxItems",
                "minProperties",
                "maxProperties",
                "minContains",
                "maxContains",
            ],
            json!(bytes.int_in_range(0..=2)?),
        ),
        8 => (&["pattern"], json!(bytes.choose(&PATTERNS)?)),
        9 => (&["uniqueItems"], json!(true)),
        10 => (&["required"], json!([name])),
        11 => (
            &["dependentRequired"],
            json!({name: [bytes.choose(&NAMES)?]}),
        ),
        12 => (&["$ref"], json!(bytes.choose(&["#/$defs/node", "#"])?)),
        13 | 14 => (
            &["properties"],
            json!({name: below(bytes)?, *bytes.choose(&NAMES)?: below(bytes)?}),
        ),
        15 => (
            &["patternProperties", "dependentSchemas"],
            json!({name: below(bytes)?}),
        ),
        16 => (&["items", "additionalProperties"], below(bytes)?),
        17 => (
            &[
                "not",
                "if",
                "then",
                "else",
                "contains",
                "propertyNames",
                "unevaluatedItems",
                "unevaluatedProperties",
            ],
            below(bytes)?,
        ),
        _ => (
            &["anyOf", "oneOf", "allOf", "prefixItems"],
            json!([below(bytes)?, below(bytes)?]),
        ),
    };
    Ok((bytes.choose(choices)?.to_string(), value))
}

/// Adds, changes or removes one keyword, of this schema or of one inside it.
pub fn edit(bytes: &mut Unstructured, schema: &mut Value) -> Result<()> {
    let Some(keywords) = schema.as_object_mut() else {
        *schema = self::schema(bytes, 1)?;
        return Ok(());
    };
    let action = bytes.int_in_range(0..=3)?;
    if action == 0 || keywords.is_empty() {
        keywords.extend([keyword(bytes, 1)?]);
        return Ok(());
    }
    let names = Vec::from_iter(keywords.keys().cloned());
    let name = bytes.choose(&names)?;
    let mut inside = match (name.as_str(), &mut keywords[name]) {
        ("properties" | "$defs", Value::Object(all)) => Vec::from_iter(all.values_mut()),
        ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => Vec::from_iter(all),
        ("items" | "additionalProperties" | "not" | "contains" | "if", one) => vec![one],
        _ => Vec::new(),
    };
    if action == 1 || inside.is_empty() {
        keywords.remove(name);
        return Ok(());
    }
    let index = bytes.choose_index(inside.len())?;
    edit(bytes, inside[index])
}

fn number(bytes: &mut Unstructured) -> Result<Value> {
    Ok(match bytes.int_in_range(0..=9)? {
        0..=5 => json!(bytes.int_in_range(-1..=4)?),
        6 | 7 => json!(bytes.choose(&[-0.0, 0.3, 0.5, 1.0, 1.5, 1e300])?),
        // Where a float no longer holds every integer.
        8 => json!((1_u64 << 53) + bytes.int_in_range(0..=2)?),
        _ => json!(2_f64.powi(53)),
    })
}

pub fn value(bytes: &mut Unstructured, depth: u8) -> Result<Value> {
    let length = bytes.int_in_range(0..=3)?;
    Ok(
        match bytes.int_in_range(0..=if depth == 0 { 3 } else { 6 })? {
            0 => json!([None, Some(true), Some(false), None][length]),
            1 => json!(["", "a", "b", "ab"][length]),
            2 | 3 => number(bytes)?,
            4 => (0..length)
                .map(|_| value(bytes, depth - 1))
                .collect::<Result<_>>()?,
            _ => (0..length)
                .map(|_| Ok((*bytes.choose(&NAMES)?, value(bytes, depth - 1)?)))
                .collect::<Result<_>>()?,
        },
    )
}

/// Values from the rest of the bytes, after a few plain ones.
pub fn values(bytes: &mut Unstructured) -> Vec<Value> {
    let mut values = Vec::from_iter(
        json!([null, true, 0, 1, 1.5, "", "a", [], [0], [0, 0], {}, {"a": 0}, {"a": "a", "b": {}}])
            .as_array()
            .into_iter()
            .flatten()
            .cloned(),
    );
    while !bytes.is_empty() {
        values.extend(value(bytes, 3));
    }
    values
}
