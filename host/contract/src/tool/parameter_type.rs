//! States the `type` of a tool's parameters. Some clients send an untyped one as JSON text.

use serde_json::Value;

use super::schema::Object;

/// A set of JSON types, with one bit for each of [`TYPE_NAMES`].
type TypeSet = u8;

const TYPE_NAMES: [&str; 7] = [
    "string", "number", "integer", "boolean", "object", "array", "null",
];
const NUMBER: TypeSet = 1 << 1;
const INTEGER: TypeSet = 1 << 2;
const ALL_TYPES: TypeSet = (1 << TYPE_NAMES.len()) - 1;

/// Subschemas to visit for one parameter, which also ends a cycle of references.
const MAX_STEPS: usize = 128;

/// Gives each property of `root` that has no `type` the JSON types that its schema can accept.
pub(super) fn add_parameter_types(root: &mut Object) {
    let document = Value::Object(std::mem::take(root));
    let parameters = document["properties"].as_object().into_iter().flatten();
    let inferred: Vec<(String, TypeSet)> = parameters
        .filter(|(_, schema)| schema.get("type").is_none())
        .map(|(name, schema)| (name.clone(), infer_types(schema, &document, &mut 0)))
        .collect();
    if let Value::Object(document) = document {
        *root = document;
    }
    for (name, types) in inferred {
        root["properties"][name]["type"] = format_types(types);
    }
}

fn infer_types(schema: &Value, document: &Value, step_count: &mut usize) -> TypeSet {
    *step_count += 1;
    if *step_count > MAX_STEPS {
        return ALL_TYPES;
    }
    let mut types = match schema.get("type") {
        Some(Value::Array(names)) => union_types(names, parse_type),
        Some(name) => parse_type(name),
        None => ALL_TYPES,
    };
    if let Some(value) = schema.get("const") {
        types &= get_value_type(value);
    }
    if let Some(Value::Array(values)) = schema.get("enum") {
        types &= union_types(values, get_value_type);
    }
    let mut infer = |subschema: &Value| infer_types(subschema, document, step_count);
    let pointer = schema["$ref"]
        .as_str()
        .and_then(|uri| uri.strip_prefix('#'));
    let target = pointer.and_then(|pointer| document.pointer(pointer));
    for subschema in schema["allOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(target)
    {
        types &= infer(subschema);
    }
    for keyword in ["anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = schema.get(keyword) {
            types &= union_types(branches, &mut infer);
        }
    }
    types
}

/// Stops at the first of `values` that completes the set, so an exhausted step limit ends the walk.
fn union_types(values: &[Value], mut get_types: impl FnMut(&Value) -> TypeSet) -> TypeSet {
    let union = values.iter().try_fold(0, |types, value| {
        Some(types | get_types(value)).filter(|types| *types != ALL_TYPES)
    });
    union.unwrap_or(ALL_TYPES)
}

fn parse_type(name: &Value) -> TypeSet {
    match TYPE_NAMES.iter().position(|known| name == known) {
        Some(index) if 1 << index == NUMBER => NUMBER | INTEGER,
        Some(index) => 1 << index,
        None => ALL_TYPES,
    }
}

fn get_value_type(value: &Value) -> TypeSet {
    parse_type(&Value::from(match value {
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Object(_) => "object",
        Value::Array(_) => "array",
        Value::Null => "null",
    }))
}

/// `type` cannot be empty, so a schema that accepts nothing lists every type.
fn format_types(types: TypeSet) -> Value {
    let mut types = if types == 0 { ALL_TYPES } else { types };
    if types & NUMBER != 0 {
        types &= !INTEGER;
    }
    let names = TYPE_NAMES.into_iter().enumerate();
    let names = names.filter_map(|(index, name)| (types & (1 << index) != 0).then_some(name));
    match Vec::from_iter(names).as_slice() {
        [name] => Value::from(*name),
        names => Value::from(names),
    }
}
