//! Converts an input schema of any draft to the subset of draft 2020-12 that model APIs accept.
//!
//! The result may accept more than the contract, which the host still validates each call against.

use std::collections::HashMap;

use referencing::{Draft, Registry, Resolver};
use serde_json::{Value, json};

use super::alias::Aliases;
use super::schema::{DEFINITIONS, Object, Subschemas, classify_keyword, visit};

const BASE_URI: &str = "json-schema:///";

/// Subschemas that one conversion may visit. Targets of `$ref` that contain each other are each
/// copied, so the output could otherwise be many times the input.
const MAX_SUBSCHEMAS: usize = 100_000;

/// Keywords that only identify a schema. Every reference is rewritten to a JSON pointer.
const IDENTIFIERS: [&str; 7] = [
    "$schema",
    "$id",
    "id",
    "$anchor",
    "$dynamicAnchor",
    "$recursiveAnchor",
    "$vocabulary",
];

/// What is kept beside `$ref` up to draft 7, which ignores all of its siblings.
const REF_SIBLINGS: [&str; 6] = [
    "$ref",
    "$defs",
    "definitions",
    "title",
    "description",
    "default",
];

/// Converts `schema`. Returns `None` if a reference cannot be resolved, or it is too large.
pub(super) fn convert_schema(schema: &Value) -> Option<Value> {
    let draft = Draft::Draft202012.detect(schema);
    let registry = Registry::new().draft(draft).add(BASE_URI, schema).ok()?;
    let registry = registry.prepare().ok()?;
    let resolver = registry.resolver(referencing::uri::from_str(BASE_URI).ok()?);
    let mut converter = Converter {
        aliases: Aliases::from_schema(schema),
        pointers: list_stable_pointers(schema),
        root: schema,
        pending_targets: Vec::new(),
        subschema_count: 0,
        is_loosened: false,
    };
    let mut root = converter.convert_subschema(schema, &resolver, draft)?;
    while let Some((name, target, resolver, draft)) = converter.pending_targets.pop() {
        let converted = converter.convert_resolved(target, &resolver, draft)?;
        let definitions = root.as_object_mut()?.entry("$defs").or_insert(json!({}));
        definitions.as_object_mut()?.insert(name, converted);
    }
    if let Some(root) = root.as_object_mut().filter(|_| converter.is_loosened) {
        visit(root, &mut remove_negations);
    }
    Some(root)
}

/// Maps the addresses of the root and of its definitions to pointers that the conversion keeps valid.
fn list_stable_pointers(root: &Value) -> HashMap<*const Value, String> {
    let mut pointers = HashMap::from([(std::ptr::from_ref(root), "#".to_owned())]);
    for keyword in DEFINITIONS {
        let definitions = root.get(keyword).and_then(Value::as_object);
        for (name, definition) in definitions.into_iter().flatten() {
            if (name.chars()).all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
                pointers.insert(definition, format!("#/{keyword}/{name}"));
            }
        }
    }
    pointers
}

struct Converter<'a> {
    root: &'a Value,
    aliases: Aliases<'a>,
    /// The exported `$ref` of each target, by the target's address.
    pointers: HashMap<*const Value, String>,
    /// Targets that are still to be copied to `$defs`, each with its name there.
    pending_targets: Vec<(String, &'a Value, Resolver<'a>, Draft)>,
    subschema_count: usize,
    /// Whether a constraint was removed.
    is_loosened: bool,
}

impl<'a> Converter<'a> {
    fn convert_subschema(
        &mut self,
        schema: &'a Value,
        parent: &Resolver<'a>,
        parent_draft: Draft,
    ) -> Option<Value> {
        let draft = parent_draft.detect(schema);
        let resolver = parent.in_subresource(draft.create_resource_ref(schema));
        self.convert_resolved(schema, &resolver.ok()?, draft)
    }

    /// `resolver` already has the base URI of `schema`.
    fn convert_resolved(
        &mut self,
        schema: &'a Value,
        resolver: &Resolver<'a>,
        draft: Draft,
    ) -> Option<Value> {
        self.subschema_count += 1;
        if self.subschema_count > MAX_SUBSCHEMAS {
            return None;
        }
        let Value::Object(keywords) = schema else {
            return Some(self.export_names(schema));
        };
        let ignores_siblings = draft <= Draft::Draft7 && keywords.contains_key("$ref");
        let mut converted = Object::new();
        for (keyword, value) in keywords {
            let keyword = keyword.as_str();
            if IDENTIFIERS.contains(&keyword)
                || (ignores_siblings && !REF_SIBLINGS.contains(&keyword))
            {
                continue;
            }
            if let ("$ref" | "$dynamicRef" | "$recursiveRef", Some(reference)) =
                (keyword, value.as_str())
            {
                converted.insert(
                    "$ref".into(),
                    self.export_reference(reference, resolver)?.into(),
                );
                continue;
            }
            let mut convert = |subschema| self.convert_subschema(subschema, resolver, draft);
            let value = match (classify_keyword(keyword, value), value) {
                (Some(Subschemas::Named), Value::Object(named)) => (named.iter())
                    .map(|(name, subschema)| Some((name.clone(), convert(subschema)?)))
                    .collect::<Option<Value>>()?,
                (Some(Subschemas::Listed), Value::Array(listed)) => {
                    listed.iter().map(convert).collect::<Option<Value>>()?
                }
                (Some(_), subschema) => convert(subschema)?,
                (None, _) => match keyword {
                    "const" | "enum" | "default" | "examples" => self.aliases.export_value(value),
                    "required" | "dependentRequired" => self.export_names(value),
                    _ => value.clone(),
                },
            };
            converted.insert(keyword.into(), value);
        }
        upgrade_keywords(&mut converted);
        self.rename_properties(&mut converted);
        self.is_loosened |= remove_unsupported_patterns(&mut converted);
        Some(converted.into())
    }

    /// A target outside the root's definitions is copied to `$defs`, since its own location may change.
    fn export_reference(&mut self, reference: &str, resolver: &Resolver<'a>) -> Option<String> {
        let (target, resolver, draft) = resolver.lookup(reference).ok()?.into_inner();
        let mut name = format!("ref_{}", self.pointers.len());
        while self.root["$defs"].get(&name).is_some() {
            name.push('_');
        }
        let pointer = self.pointers.entry(target).or_insert_with(|| {
            let pointer = format!("#/$defs/{name}");
            self.pending_targets.push((name, target, resolver, draft));
            pointer
        });
        Some(pointer.clone())
    }

    /// Exports the strings of a `value` that holds only property names, such as `required`.
    fn export_names(&self, value: &Value) -> Value {
        match value {
            Value::String(name) => self.aliases.export_name(name).into(),
            Value::Array(names) => names.iter().map(|name| self.export_names(name)).collect(),
            Value::Object(named) => (named.iter())
                .map(|(name, names)| (self.aliases.export_name(name), self.export_names(names)))
                .collect(),
            other => other.clone(),
        }
    }

    fn rename_properties(&mut self, schema: &mut Object) {
        if self.aliases.is_empty() {
            return;
        }
        // It describes the original names.
        self.is_loosened |= schema.remove("propertyNames").is_some();
        for keyword in ["properties", "dependentSchemas", "dependencies"] {
            let Some(Value::Object(named)) = schema.get_mut(keyword) else {
                continue;
            };
            for (name, mut subschema) in std::mem::take(named) {
                let exported_name = self.aliases.export_name(&name);
                if let Some(subschema) = subschema.as_object_mut()
                    && keyword == "properties"
                    && exported_name != name
                {
                    append_description(subschema, &format!("The field `{name}`."));
                }
                named.insert(exported_name, subschema);
            }
        }
    }
}

/// Rewrites the forms of earlier drafts that are not valid in draft 2020-12.
fn upgrade_keywords(schema: &mut Object) {
    if let Some(Value::Array(tuple)) = schema.get_mut("items") {
        let tuple = std::mem::take(tuple);
        schema.remove("items");
        if !tuple.is_empty() {
            schema.insert("prefixItems".into(), tuple.into());
        }
        if let Some(rest) = schema.remove("additionalItems") {
            schema.insert("items".into(), rest);
        }
    }
    schema.remove("additionalItems");
    for (exclusive, inclusive) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) {
            schema.remove(exclusive);
            if is_exclusive && let Some(bound) = schema.remove(inclusive) {
                schema.insert(exclusive.into(), bound);
            }
        }
    }
    // Draft 4 does not define it, so there it can have any type.
    if schema
        .get("examples")
        .is_some_and(|examples| !examples.is_array())
    {
        schema.remove("examples");
    }
}

/// Returns whether it removed any. A removed `pattern` is stated in the description.
fn remove_unsupported_patterns(schema: &mut Object) -> bool {
    let mut is_loosened = false;
    if let Some(Value::String(pattern)) = schema.get("pattern")
        && !is_portable_pattern(pattern)
    {
        let sentence = format!("Must match the regular expression `{pattern}`.");
        append_description(schema, &sentence);
        schema.remove("pattern");
        is_loosened = true;
    }
    if let Some(Value::Object(named)) = schema.get("patternProperties")
        && !named.keys().all(|pattern| is_portable_pattern(pattern))
    {
        schema.remove("patternProperties");
        schema.remove("additionalProperties");
        is_loosened = true;
    }
    is_loosened
}

/// Whether `pattern` keeps to the syntax that ECMA-262, Python and RE2-style engines share: no
/// lookaround, inline flag, named group, backreference, Unicode property or possessive quantifier.
fn is_portable_pattern(pattern: &str) -> bool {
    let (mut characters, mut in_class) = (pattern.chars(), false);
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        let is_portable = match character {
            '\\' => match characters.next() {
                // A class cannot start a range, as in `[\w-.]`.
                Some('d' | 'D' | 's' | 'S' | 'w' | 'W') => {
                    !in_class || !rest[1..].starts_with('-') || rest[1..].starts_with("-]")
                }
                Some('x' | 'u') => !rest[1..].starts_with('{'),
                Some(escaped) => !escaped.is_ascii_alphanumeric() || "bBfnrtv".contains(escaped),
                None => false,
            },
            // Engines disagree on `[]`, `[^]` and nested classes.
            '[' if in_class => false,
            '[' => {
                in_class = true;
                !rest.starts_with(']') && !rest.starts_with("^]")
            }
            ']' => {
                in_class = false;
                true
            }
            '(' if !in_class => !rest.starts_with('?') || rest.starts_with("?:"),
            '*' | '+' | '?' | '}' if !in_class => !rest.starts_with('+'),
            _ => true,
        };
        if !is_portable {
            return false;
        }
    }
    true
}

/// Under these keywords, a subschema that accepts more can make its parent accept less.
fn remove_negations(schema: &mut Object) {
    for keyword in [
        "not",
        "if",
        "then",
        "else",
        "maxContains",
        "unevaluatedItems",
        "unevaluatedProperties",
    ] {
        schema.remove(keyword);
    }
    if let Some(branches) = schema.remove("oneOf") {
        schema.entry("anyOf").or_insert(branches);
    }
}

fn append_description(schema: &mut Object, sentence: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(description) => format!("{description} {sentence}"),
        None => sentence.to_owned(),
    };
    schema.insert("description".into(), description.into());
}
