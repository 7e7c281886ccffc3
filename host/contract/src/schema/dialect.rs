//! Checks a schema against the meta-schema of its draft, and translates OpenAPI 3.0's `nullable`.

use std::borrow::Cow;
use std::sync::OnceLock;

use referencing::Draft;
use serde_json::{Map, Value, json};

use super::budget::{RunBlocking, run_limited};
use super::compile::{compile_graph, describe_unknown_type};
use super::evaluate::Evaluator;
use super::graph::Graph;
use super::report::list_faults;

/// Checks `schema`, and each embedded schema that names another draft, against its meta-schema.
pub(super) fn check_against_meta_schema(
    schema: &Value,
    run_blocking: RunBlocking,
) -> Result<(), String> {
    if schema.is_boolean() || check_single_draft(schema, run_blocking).is_ok() {
        return Ok(());
    }
    let mut pending = vec![schema.clone()];
    while let Some(mut schema) = pending.pop() {
        let draft = Draft::default().detect(&schema);
        visit_subschemas(&mut schema, draft, &mut |subschema, own_draft| {
            if own_draft != draft {
                pending.push(std::mem::take(subschema).into());
            }
        });
        check_single_draft(&schema, run_blocking)?;
    }
    Ok(())
}

fn check_single_draft(schema: &Value, run_blocking: RunBlocking) -> Result<(), String> {
    let graph = get_meta_schema(schema)?;
    let text = schema.to_string();
    let document = super::parse(&text).map_err(|reason| format!("the schema {reason}"))?;
    let faults = run_limited(text.len(), run_blocking, |budget| {
        let mut evaluator = Evaluator::new(graph, budget, text.len());
        match evaluator.is_valid(graph.root, document.root())? {
            true => Ok(Vec::new()),
            false => list_faults(&mut evaluator, graph.root, document.root(), 1),
        }
    });
    let faults = faults.map_err(|limit| format!("the schema is too complex: {limit}"))?;
    let Some(fault) = faults.first() else {
        return Ok(());
    };
    let pointer = &fault.pointer;
    // The meta-schema's own fault speaks only of an `anyOf`.
    let is_type = pointer.ends_with("/type") && !pointer.ends_with("/properties/type");
    Err(match schema.pointer(pointer) {
        Some(name) if is_type && !name.is_array() => {
            format!("at {pointer}: {}", describe_unknown_type(name))
        }
        Some(value) if !pointer.is_empty() => {
            let value = format!("{:.100}", value.to_string());
            format!(
                "at {pointer}: {}",
                fault.detail.replacen("the value", &value, 1)
            )
        }
        _ => fault.detail.replacen("the value", "the schema", 1),
    })
}

fn get_meta_schema(schema: &Value) -> Result<&'static Graph, String> {
    static GRAPHS: [OnceLock<Result<Graph, String>>; 5] = [const { OnceLock::new() }; 5];
    let (index, uri) = match Draft::default().detect(schema) {
        Draft::Draft4 => (0, "http://json-schema.org/draft-04/schema#"),
        Draft::Draft6 => (1, "http://json-schema.org/draft-06/schema#"),
        Draft::Draft7 => (2, "http://json-schema.org/draft-07/schema#"),
        Draft::Draft201909 => (3, "https://json-schema.org/draft/2019-09/schema"),
        Draft::Draft202012 => (4, "https://json-schema.org/draft/2020-12/schema"),
        _ => {
            return Err(format!(
                "$schema is {:.200}, which is not draft 4, 6, 7, 2019-09 or 2020-12",
                schema["$schema"].to_string()
            ));
        }
    };
    // The referencing crate bundles the meta-schemas.
    let compile = || compile_graph(&json!({"$schema": uri, "$ref": uri}), false);
    let graph = GRAPHS[index].get_or_init(compile);
    graph.as_ref().map_err(Clone::clone)
}

/// Rewrites each `nullable: true` of OpenAPI 3.0 to the standard keywords that also accept `null`.
pub fn expand_nullable(schema: &Value) -> Cow<'_, Value> {
    if !contains_nullable(schema) {
        return Cow::Borrowed(schema);
    }
    let mut expanded = schema.clone();
    let mut references = Vec::new();
    visit_subschemas(&mut expanded, Draft::default(), &mut |subschema, draft| {
        references.extend(
            subschema
                .get("$ref")
                .and_then(Value::as_str)
                .map(String::from),
        );
        // Up to draft 7, the keywords beside `$ref` are ignored, in OpenAPI too.
        let is_ignored = draft <= Draft::Draft7 && subschema.contains_key("$ref");
        if subschema.get("nullable") == Some(&Value::Bool(true)) && !is_ignored {
            subschema.remove("nullable");
            allow_null(subschema);
        }
    });
    // A reference into a combinator that has moved would lose its target.
    let is_broken =
        |pointer| schema.pointer(pointer).is_some() && expanded.pointer(pointer).is_none();
    match (references.iter().filter_map(|it| it.strip_prefix('#'))).any(is_broken) {
        true => Cow::Borrowed(schema),
        false => Cow::Owned(expanded),
    }
}

fn contains_nullable(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            value["nullable"] == true || members.values().any(contains_nullable)
        }
        Value::Array(elements) => elements.iter().any(contains_nullable),
        _ => false,
    }
}

fn allow_null(schema: &mut Map<String, Value>) {
    if let Some(name) = schema.get_mut("type").filter(|name| name.is_string()) {
        *name = json!([name.take()]);
    }
    let is_sole_union = ["$ref", "allOf", "oneOf", "not", "const"]
        .iter()
        .all(|keyword| !schema.contains_key(*keyword));
    if !is_sole_union {
        let moved: Map<_, _> = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"]
            .iter()
            .filter_map(|keyword| schema.remove_entry(*keyword))
            .collect();
        schema.insert("anyOf".into(), json!([moved]));
    }
    for (keyword, null) in [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({"type": "null"})),
    ] {
        if let Some(Value::Array(list)) = schema.get_mut(keyword)
            && !list.contains(&null)
        {
            list.push(null);
        }
    }
}

/// Calls `visit` on every object in `value` that may be a schema, parents first. That includes
/// objects under unknown keywords, such as OpenAPI's `components`.
fn visit_subschemas(
    value: &mut Value,
    outer_draft: Draft,
    visit: &mut impl FnMut(&mut Map<String, Value>, Draft),
) {
    let draft = outer_draft.detect(value);
    let schema = match value {
        Value::Object(schema) => schema,
        Value::Array(list) => {
            return (list.iter_mut()).for_each(|schema| visit_subschemas(schema, draft, visit));
        }
        _ => return,
    };
    visit(schema, draft);
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("const" | "enum" | "default" | "example" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "dependencies" | "dependentSchemas" | "$defs"
                | "definitions",
                Value::Object(schemas),
            ) => (schemas.values_mut()).for_each(|schema| visit_subschemas(schema, draft, visit)),
            (_, value) => visit_subschemas(value, draft, visit),
        }
    }
}
