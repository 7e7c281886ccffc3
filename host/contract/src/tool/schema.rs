//! Fits a contract's schemas to what tool-calling clients take. Many refuse a whole list of tools
//! for one schema that they dislike.

use serde_json::{Map, Value, json};

use super::parameter_type::add_parameter_types;
use super::portable::convert_schema;
use super::{INPUT_FIELD, RESULT_FIELD};
use crate::schema::expand_nullable;

pub type Object = Map<String, Value>;

/// Keywords that say nothing about which values fit.
const ANNOTATIONS: [&str; 6] = [
    "$schema",
    "$id",
    "$comment",
    "title",
    "description",
    "examples",
];

/// Keywords that model APIs refuse at the root of an input.
const NOT_AT_ROOT: [&str; 8] = [
    "oneOf",
    "anyOf",
    "allOf",
    "not",
    "enum",
    "const",
    "$ref",
    "$dynamicRef",
];

pub(super) const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub fn takes_anything(schema: &Value) -> bool {
    schema.as_object().map_or(*schema == true, |schema| {
        schema.keys().all(|key| ANNOTATIONS.contains(&key.as_str()))
    })
}

/// Whether a tool's arguments cannot be the payload itself.
pub fn wraps_input(schema: &Value) -> bool {
    let is_object = match schema.get("type") {
        Some(named) => named == "object",
        None => schema.get("properties").is_some() || takes_anything(schema),
    };
    !is_object || NOT_AT_ROOT.iter().any(|key| schema.get(key).is_some())
}

/// Whether a result may be something other than an object.
pub fn wraps_output(schema: &Value) -> bool {
    (schema["type"] != "object" || schema["nullable"] == true) && !takes_anything(schema)
}

/// A schema that cannot be converted is exported as one that accepts anything.
pub fn input(schema: &Value) -> Object {
    let portable = convert_schema(&expand_nullable(schema)).unwrap_or(Value::Bool(true));
    let mut root = rooted(&portable, wraps_input(schema).then_some(INPUT_FIELD));
    add_parameter_types(&mut root);
    visit(&mut root, &mut |schema| {
        // It would oblige clients to copy arguments into headers, and the host to compare them.
        schema.remove("x-mcp-header");
        add_array_items(schema);
    });
    root
}

/// OpenAI's API and VS Code reject an array schema that has no `items` object.
fn add_array_items(schema: &mut Object) {
    let is_array = match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|name| name == "array"),
        name => name.is_some_and(|name| name == "array"),
    };
    if schema.get("items") == Some(&Value::Bool(false)) {
        let tuple = schema.get("prefixItems").and_then(Value::as_array);
        let tuple_length = tuple.map_or(0, Vec::len) as u64;
        let max_items = schema.get("maxItems").and_then(Value::as_u64);
        let max_items = max_items.map_or(tuple_length, |count| count.min(tuple_length));
        schema.insert("maxItems".into(), max_items.into());
    }
    if schema.get("items").map_or(is_array, Value::is_boolean) {
        schema.insert("items".into(), json!({}));
    }
}

/// Clients check each result against this, with validators that read some keywords differently from
/// the host, which has checked it already. So those are left out, and where that could refuse a
/// good result, the tool states no output schema.
pub fn output(schema: &Value) -> Option<Object> {
    let dialect = schema.get("$schema").and_then(Value::as_str);
    if takes_anything(schema) || dialect.is_some_and(|dialect| dialect.contains("draft-04")) {
        return None;
    }
    let mut root = rooted(
        &expand_nullable(schema),
        wraps_output(schema).then_some(RESULT_FIELD),
    );
    root.remove("$schema");
    root.remove("$id");
    let (mut loosened, mut negates, mut portable) = (false, false, true);
    visit(&mut root, &mut |schema| {
        for key in ["format", "nullable", "id"] {
            schema.remove(key);
        }
        for key in ["pattern", "multipleOf"] {
            loosened |= schema.remove(key).is_some();
        }
        let has = |key: &str| schema.contains_key(key);
        negates |= ["oneOf", "not", "if", "maxContains"].into_iter().any(has);
        let reference = schema.get("$ref").and_then(Value::as_str);
        portable &= !(has("$id")
            || has("patternProperties")
            || (has("prefixItems") && has("items"))
            || schema.get("items").is_some_and(Value::is_array)
            || schema
                .get("enum")
                .is_some_and(|values| *values == json!([]))
            || reference.is_some_and(|target| !is_pointer(target)));
    });
    (portable && !(loosened && negates)).then_some(root)
}

/// The schema with `type: object` at its root: as it is, or as the one field of an object.
fn rooted(schema: &Value, field: Option<&str>) -> Object {
    let mut root = as_object(schema.clone());
    if let Some(field) = field {
        root = wrapped(root, field);
    }
    root.insert("type".into(), "object".into());
    let properties = root.entry("properties").or_insert_with(|| json!({}));
    for property in properties
        .as_object_mut()
        .into_iter()
        .flat_map(Map::values_mut)
    {
        *property = as_object(property.take()).into();
    }
    root
}

fn wrapped(mut inner: Object, field: &str) -> Object {
    visit(&mut inner, &mut |schema| {
        let Some(Value::String(target)) = schema.get_mut("$ref") else {
            return;
        };
        let first = target.split('/').nth(1).unwrap_or_default();
        if is_pointer(target) && !DEFINITIONS.contains(&first) {
            target.insert_str(1, &format!("/properties/{field}"));
        }
    });
    let hoisted = DEFINITIONS.into_iter().chain(["$schema", "$id"]);
    let mut root: Object = hoisted.filter_map(|key| inner.remove_entry(key)).collect();
    root.insert("properties".into(), json!({field: inner}));
    root.insert("required".into(), json!([field]));
    root.insert("additionalProperties".into(), false.into());
    root
}

fn is_pointer(reference: &str) -> bool {
    reference == "#" || reference.starts_with("#/")
}

/// `true` and `false` are schemas too, but not to every client.
fn as_object(schema: Value) -> Object {
    match schema {
        Value::Object(schema) => schema,
        Value::Bool(false) => Object::from_iter([("not".into(), json!({}))]),
        _ => Object::new(),
    }
}

/// How a keyword's value holds subschemas.
pub(super) enum Subschemas {
    Named,
    Listed,
    Single,
}

/// Returns `None` if the `value` of `keyword` is only data.
pub(super) fn classify_keyword(keyword: &str, value: &Value) -> Option<Subschemas> {
    match (keyword, value) {
        (
            "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
            | "definitions",
            Value::Object(_),
        ) => Some(Subschemas::Named),
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(_)) => {
            Some(Subschemas::Listed)
        }
        (
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "contentSchema"
            | "not"
            | "if"
            | "then"
            | "else",
            _,
        ) => Some(Subschemas::Single),
        _ => None,
    }
}

/// Visits a schema and all within it, and nothing that is only data or a field's name.
pub(super) fn visit(schema: &mut Object, edit: &mut impl FnMut(&mut Object)) {
    edit(schema);
    for (keyword, value) in schema {
        let below: Vec<&mut Value> = match (classify_keyword(keyword, value), value) {
            (Some(Subschemas::Named), Value::Object(named)) => named.values_mut().collect(),
            (Some(Subschemas::Listed), Value::Array(listed)) => listed.iter_mut().collect(),
            (Some(_), one) => vec![one],
            (None, _) => continue,
        };
        for schema in below.into_iter().filter_map(Value::as_object_mut) {
            visit(schema, edit);
        }
    }
}
