//! Reads a schema into the graph, giving each keyword the meaning that the validator gives it.

use std::collections::{BTreeMap, HashMap};

use jsonschema::Draft::{self, Draft4, Draft6, Draft7, Draft201909, Draft202012};
use referencing::{Registry, Resolver};
use serde_json::{Map, Value, json};

use super::facts::{
    ANY, ARRAY, BOUNDS, Bound, INTEGER, Kinds, OBJECT, PLAIN_INTEGER, STRING, TYPES, identity,
};
use super::graph::{ANYTHING, Facts, Graph, Id, NOTHING, Node, Opaque};
use crate::schema::{ASSERTED_FORMATS, expand_nullable};

const BASE: &str = "json-schema:///";

const ANNOTATIONS: &str = "title description default examples example format deprecated readOnly \
    writeOnly $comment contentEncoding contentMediaType contentSchema discriminator externalDocs \
    markdownDescription enumNames";

/// These only give a place to what `$ref` finds.
const LOCATORS: &str = "$schema $id id $anchor $dynamicAnchor $recursiveAnchor $defs definitions";

/// A root schema, with the option that changes its meaning.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Document<'a> {
    pub schema: &'a Value,
    pub assert_formats: bool,
}

impl<'a> Document<'a> {
    /// A missing `schema` accepts every value.
    pub fn new(schema: &'a Option<Value>, assert_formats: bool) -> Self {
        Self {
            schema: schema.as_ref().unwrap_or(&Value::Bool(true)),
            assert_formats,
        }
    }
}

/// The keywords of a schema object that have not been read yet.
type Keywords<'a> = BTreeMap<&'a str, &'a Value>;

struct Reader<'a, 'g> {
    graph: &'g mut Graph,
    draft: Draft,
    known: HashMap<*const Value, Id>,
    unread: Vec<(Id, &'a Map<String, Value>, Resolver<'a>)>,
    /// The resolver of the node being read.
    scope: Resolver<'a>,
    has_dynamic_refs: bool,
    assert_formats: bool,
}

/// Adds a schema and returns its root, or says why the gate cannot follow it.
pub(super) fn add(graph: &mut Graph, document: Document<'_>) -> Result<Id, String> {
    let schema = &*expand_nullable(document.schema);
    let draft = Draft202012.detect(schema);
    if ![Draft4, Draft6, Draft7, Draft201909, Draft202012].contains(&draft) {
        return Err("a schema names a `$schema` that is not a standard draft".into());
    }
    let registry = Registry::new().draft(draft).add(BASE, schema);
    let registry = registry.and_then(|it| it.prepare()).map_err(unresolved)?;
    let mut reader = Reader {
        graph,
        draft,
        known: HashMap::new(),
        unread: Vec::new(),
        scope: registry.resolver(referencing::uri::from_str(BASE).map_err(unresolved)?),
        has_dynamic_refs: false,
        assert_formats: document.assert_formats,
    };
    let root = reader.child(schema)?;
    let mut bases = Vec::new();
    while let Some((id, object, scope)) = reader.unread.pop() {
        if bases.len() < 2 && !bases.contains(&scope.base_uri()) {
            bases.push(scope.base_uri());
        }
        reader.scope = scope;
        reader.graph.nodes[id] = reader.node(object)?;
    }
    // Within one resource, a dynamic reference has only one place to go.
    if reader.has_dynamic_refs && bases.len() > 1 {
        return Err("a schema changed that has dynamic references across several `$id`s".into());
    }
    if graph.loops_in_place() {
        return Err("a schema changed that refers to itself without entering the value".into());
    }
    Ok(root)
}

fn unresolved(error: referencing::Error) -> String {
    format!("a reference cannot be followed: {:.200}", error.to_string())
}

fn is_among(words: &str, keyword: &str) -> bool {
    words.split(' ').any(|word| word == keyword)
}

impl<'a> Reader<'a, '_> {
    fn intern(&mut self, schema: &'a Value, scope: Resolver<'a>) -> Result<Id, String> {
        if self.draft.detect(schema) != self.draft {
            return Err("a schema changed that mixes drafts".into());
        }
        Ok(match schema {
            Value::Bool(false) => NOTHING,
            Value::Object(object) if !object.is_empty() => {
                *self.known.entry(schema).or_insert_with(|| {
                    self.unread.push((self.graph.nodes.len(), object, scope));
                    self.graph.nodes.push(Node::default());
                    self.graph.nodes.len() - 1
                })
            }
            _ => ANYTHING,
        })
    }

    fn child(&mut self, schema: &'a Value) -> Result<Id, String> {
        let resource = self.draft.create_resource_ref(schema);
        let scope = self.scope.in_subresource(resource).map_err(unresolved)?;
        self.intern(schema, scope)
    }

    fn one(&mut self, schema: Option<&'a Value>) -> Result<Option<Id>, String> {
        schema.map(|schema| self.child(schema)).transpose()
    }

    fn list(&mut self, schemas: Option<&'a Value>) -> Result<Vec<Id>, String> {
        let schemas = schemas.and_then(Value::as_array).into_iter().flatten();
        schemas.map(|schema| self.child(schema)).collect()
    }

    fn map(&mut self, schemas: Option<&'a Value>) -> Result<BTreeMap<String, Id>, String> {
        let schemas = schemas.and_then(Value::as_object).into_iter().flatten();
        let entry = |(name, schema): (&String, _)| Ok((name.clone(), self.child(schema)?));
        schemas.map(entry).collect()
    }

    /// Takes a keyword if the draft has it.
    fn since(&self, first: Draft, keywords: &mut Keywords<'a>, name: &str) -> Option<&'a Value> {
        (self.draft >= first).then(|| keywords.remove(name))?
    }

    fn node(&mut self, object: &'a Map<String, Value>) -> Result<Node, String> {
        let is_annotation = |name: &str| name.starts_with("x-") || is_among(ANNOTATIONS, name);
        let mut keywords: Keywords<'a> = object.iter().map(|(k, v)| (k.as_str(), v)).collect();
        keywords.retain(|name, _| !is_among(LOCATORS, name));
        if self.draft <= Draft7 && keywords.contains_key("$ref") {
            keywords.retain(|name, _| *name == "$ref" || is_annotation(name));
        }
        let keywords = &mut keywords;
        let mut node = Node {
            facts: self.facts(keywords),
            all: self.references(keywords)?,
            any_of: self.list(keywords.remove("anyOf"))?,
            one_of: self.list(keywords.remove("oneOf"))?,
            not: self.one(keywords.remove("not"))?,
            properties: self.map(keywords.remove("properties"))?,
            pattern_properties: self.map(keywords.remove("patternProperties"))?,
            other_keys: self.one(keywords.remove("additionalProperties"))?,
            ..Node::default()
        };
        node.all.extend(self.list(keywords.remove("allOf"))?);
        self.items(keywords, &mut node)?;
        self.opaque(keywords, &mut node)?;
        for (name, value) in keywords {
            match is_annotation(name) {
                true => node.annotations.insert((*name).into(), (*value).clone()),
                false => node.facts.unknown.insert((*name).into(), (*value).clone()),
            };
        }
        node.weight = node.measure();
        Ok(node)
    }

    fn references(&mut self, keywords: &mut Keywords<'a>) -> Result<Vec<Id>, String> {
        let dynamic = match self.draft {
            Draft201909 => keywords.remove("$recursiveRef").map(|_| "#"),
            Draft202012 => keywords.remove("$dynamicRef").and_then(Value::as_str),
            _ => None,
        };
        self.has_dynamic_refs |= dynamic.is_some();
        let fixed = keywords.remove("$ref").and_then(Value::as_str);
        let follow = |uri| {
            let (schema, scope, draft) = self.scope.lookup(uri).map_err(unresolved)?.into_inner();
            match draft == self.draft {
                true => self.intern(schema, scope),
                false => Err("a schema changed that mixes drafts".into()),
            }
        };
        fixed.into_iter().chain(dynamic).map(follow).collect()
    }

    fn facts(&self, keywords: &mut Keywords<'a>) -> Facts {
        let list = |value: &'a Value| {
            (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice)
        };
        let kinds = |name: &Value| match TYPES.iter().find(|(known, _)| name == known) {
            Some((_, INTEGER)) if self.draft == Draft4 => PLAIN_INTEGER,
            Some((_, kinds)) => *kinds,
            None => 0,
        };
        let entry = |value: &Value| (identity(value), value.clone());
        let listed = keywords.remove("enum").map(list);
        let mut values: Option<BTreeMap<_, _>> = listed.map(|all| all.iter().map(entry).collect());
        if let Some(only) = self.since(Draft6, keywords, "const").map(entry) {
            let is_listed = values.is_none_or(|values| values.contains_key(&only.0));
            values = Some(is_listed.then_some(only).into_iter().collect());
        }
        let required = keywords.remove("required").into_iter().flat_map(list);
        Facts {
            types: (keywords.remove("type"))
                .map(|names| list(names).iter().fold(0, |all, name| all | kinds(name))),
            values,
            bounds: bounds(keywords),
            multiple_of: (keywords.remove("multipleOf")).and_then(|it| it.as_number().cloned()),
            pattern: (keywords.remove("pattern")).and_then(|it| Some(it.as_str()?.into())),
            unique_items: keywords.remove("uniqueItems").is_some_and(|it| it == true),
            required: required.filter_map(Value::as_str).map(Into::into).collect(),
            unknown: BTreeMap::new(),
        }
    }

    fn items(&mut self, keywords: &mut Keywords<'a>, node: &mut Node) -> Result<(), String> {
        let (prefix, rest) = match keywords.remove("items") {
            Some(list) if list.is_array() => (Some(list), keywords.remove("additionalItems")),
            rest => (self.since(Draft202012, keywords, "prefixItems"), rest),
        };
        node.prefix_items = self.list(prefix)?;
        node.items = self.one(rest)?;
        Ok(())
    }

    fn opaque(&mut self, keywords: &mut Keywords<'a>, node: &mut Node) -> Result<(), String> {
        let rule = |keyword, kinds: Kinds, literal, schemas| Opaque {
            keyword,
            kinds,
            literal,
            schemas,
            in_place: keyword == "if" || keyword == "dependentSchemas",
            reads_siblings: keyword.starts_with("unevaluated"),
        };
        if let Some(condition) = self.since(Draft7, keywords, "if") {
            let mut schemas = vec![self.child(condition)?];
            for branch in ["then", "else"] {
                schemas.push(self.one(keywords.remove(branch))?.unwrap_or(ANYTHING));
            }
            node.opaque.push(rule("if", ANY, Value::Null, schemas));
        }
        let dependent = [
            keywords.remove("dependencies"),
            self.since(Draft201909, keywords, "dependentRequired"),
            self.since(Draft201909, keywords, "dependentSchemas"),
        ];
        let dependent = dependent.into_iter().filter_map(|map| map?.as_object());
        for (name, needs) in dependent.flatten() {
            node.opaque.push(match needs.as_array() {
                Some(names) => {
                    let names = std::iter::once(json!(name)).chain(names.iter().cloned());
                    rule("dependentRequired", OBJECT, names.collect(), vec![])
                }
                None => rule(
                    "dependentSchemas",
                    OBJECT,
                    json!([name]),
                    vec![self.child(needs)?],
                ),
            });
        }
        if let Some(schema) = self.one(self.since(Draft6, keywords, "contains"))? {
            let counts = ["minContains", "maxContains"];
            let counts = counts.map(|name| self.since(Draft201909, keywords, name));
            (node.opaque).push(rule("contains", ARRAY, json!(counts), vec![schema]));
        }
        if let Some(schema) = self.one(self.since(Draft6, keywords, "propertyNames"))? {
            (node.opaque).push(rule("propertyNames", OBJECT, Value::Null, vec![schema]));
        }
        // The keyword is not removed, so the diff also lists it as an annotation.
        if let Some(format) = keywords.get("format").and_then(|format| format.as_str())
            && self.assert_formats
            && ASSERTED_FORMATS.contains(&format)
            && node.kinds() & STRING != 0
        {
            node.opaque
                .push(rule("format", STRING, json!(format), vec![]));
        }
        // Only in this draft does the validator check them.
        if self.draft == Draft7 {
            let content = ["contentEncoding", "contentMediaType"].map(|name| keywords.remove(name));
            if content != [None, None] {
                let keyword = "contentEncoding or contentMediaType";
                (node.opaque).push(rule(keyword, STRING, json!(content), vec![]));
            }
        }
        for (keyword, kinds) in [
            ("unevaluatedProperties", OBJECT),
            ("unevaluatedItems", ARRAY),
        ] {
            let Some(schema) = self.one(self.since(Draft201909, keywords, keyword))? else {
                continue;
            };
            if kinds == OBJECT && node.in_place().next().is_none() {
                node.other_keys.get_or_insert(schema);
            } else {
                // What counts as evaluated differs between drafts.
                let draft = json!(self.draft == Draft202012);
                node.opaque.push(rule(keyword, kinds, draft, vec![schema]));
            }
        }
        Ok(())
    }
}

fn bounds(keywords: &mut Keywords<'_>) -> Vec<Bound> {
    let mut bounds: Vec<Bound> = Vec::new();
    for (keyword, kinds, inside) in BOUNDS {
        match keywords.remove(keyword) {
            Some(Value::Number(limit)) => bounds.push(Bound {
                keyword,
                kinds,
                inside,
                exclusive: keyword.starts_with("exclusive"),
                limit: limit.clone(),
            }),
            // Draft 4 writes an exclusive bound as a flag beside the plain one.
            Some(Value::Bool(true)) => {
                for plain in bounds.iter_mut().filter(|bound| bound.inside == inside) {
                    (plain.keyword, plain.exclusive) = (keyword, true);
                }
            }
            _ => {}
        }
    }
    bounds
}
