//! The JSON Schema of a WIT type.

use serde_json::{Map, Value, json};

use super::shape::{Case, SOME, Shape, bounds};
use super::write::NOT_FINITE;

const BASE64: &str = "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$";

/// `f32::MAX` as it is printed, which is a little more than its exact value.
const LARGEST_F32: f64 = 3.402_823_5e38;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Input,
    Output,
}

pub(super) fn unit() -> Value {
    json!({"type": "null"})
}

pub(super) fn of(shape: &Shape, side: Side) -> Value {
    match shape {
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Integer { signed, bits } => {
            let (least, greatest) = bounds(*signed, *bits);
            json!({"type": "integer", "minimum": least, "maximum": greatest})
        }
        Shape::F32 | Shape::F64 if side == Side::Output => {
            json!({"anyOf": [{"type": "number"}, names(&NOT_FINITE)]})
        }
        Shape::F32 => json!({"type": "number", "minimum": -LARGEST_F32, "maximum": LARGEST_F32}),
        Shape::F64 => json!({"type": "number", "minimum": f64::MIN, "maximum": f64::MAX}),
        Shape::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Shape::String => json!({"type": "string"}),
        Shape::Bytes => json!({"type": "string", "contentEncoding": "base64", "pattern": BASE64}),
        Shape::List(item) => json!({"type": "array", "items": of(item, side)}),
        Shape::Tuple(items) => {
            let each: Vec<Value> = items.iter().map(|item| of(item, side)).collect();
            json!({"type": "array", "prefixItems": each, "minItems": items.len(), "maxItems": items.len()})
        }
        Shape::Record(fields) => object(fields, side),
        Shape::Option(item) if item.is_option() => {
            json!({"anyOf": [tagged(SOME, of(item, side)), unit()]})
        }
        Shape::Option(item) => json!({"anyOf": [of(item, side), unit()]}),
        Shape::Enum(cases) => names(cases),
        Shape::Flags(flags) => json!({"type": "array", "items": names(flags), "uniqueItems": true}),
        Shape::Variant(cases) => choice(cases, side),
        Shape::Result(cases) => choice(&cases[..], side),
    }
}

pub(super) fn object(fields: &[(String, Shape)], side: Side) -> Value {
    let properties: Map<_, _> = fields
        .iter()
        .map(|(name, shape)| (name.clone(), of(shape, side)))
        .collect();
    let required: Vec<&String> = fields
        .iter()
        .filter(|(_, shape)| side == Side::Output || !shape.is_option())
        .map(|(name, _)| name)
        .collect();
    let mut schema = json!({"type": "object", "properties": properties, "required": required});
    // The function would never see another key. A result stays open, so that a later version of
    // the same major may add to it.
    if side == Side::Input {
        schema["additionalProperties"] = false.into();
    }
    schema
}

fn names(names: &[impl AsRef<str>]) -> Value {
    json!({"type": "string", "enum": names.iter().map(AsRef::as_ref).collect::<Vec<_>>()})
}

fn tagged(tag: &str, payload: Value) -> Value {
    json!({"type": "object", "properties": {tag: payload}, "required": [tag], "additionalProperties": false})
}

fn choice(cases: &[Case], side: Side) -> Value {
    let bare = cases.iter().filter(|(_, payload)| payload.is_none());
    let bare: Vec<&String> = bare.map(|(name, _)| name).collect();
    let choices: Vec<Value> = cases
        .iter()
        .filter_map(|(name, payload)| Some(tagged(name, of(payload.as_ref()?, side))))
        .chain((!bare.is_empty()).then(|| names(&bare)))
        .collect();
    json!({"anyOf": choices})
}
