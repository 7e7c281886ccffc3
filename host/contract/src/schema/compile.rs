//! Compiles a schema document to a [`Graph`], iteratively and within a memory limit.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use referencing::Draft::{Draft4, Draft6, Draft7, Draft201909, Draft202012};
use serde_json::{Map, Value};

use super::budget::Quota;
use super::format::FormatCompiler;
use super::graph::{
    ACCEPT_ALL, ALL_TYPES, Bound, CountRange, Dependency, Graph, INTEGER, Items, Keyword,
    Properties, Property, REJECT_ALL, SchemaId, Subschema, TYPE_NAMES, Types,
};
use super::number::Constant;
use super::path::Path;
use super::pattern::PatternCompiler;
use super::references::{ReferenceResolver, Scope, build_registry};
use super::union::{Union, index_unions};
use super::values::ValueSet;
use crate::limits::MB;

/// The estimated memory of a compiled schema, without its patterns. A dense schema of the largest
/// size that a manifest holds stays below it, unless dynamic references multiply its subschemas.
const MAX_GRAPH_BYTES: usize = 64 * MB;

/// The estimated memory of one subschema, and of one entry of a keyword, besides its text.
const SUBSCHEMA_BYTES: usize = 256;
const ENTRY_BYTES: usize = 48;

type Object = Map<String, Value>;

struct Compiler<'a> {
    subschemas: Vec<Subschema>,
    /// Ids by the addresses of the subschema and of the dynamic anchors in scope.
    ids: HashMap<(*const Value, usize), SchemaId>,
    pending: Vec<(SchemaId, &'a Object, Scope<'a>)>,
    /// The scope of the subschema that is being compiled.
    scope: Scope<'a>,
    references: ReferenceResolver<'a>,
    patterns: PatternCompiler,
    formats: FormatCompiler,
    assert_formats: bool,
    memory: Quota,
}

pub(super) fn compile_graph(document: &Value, assert_formats: bool) -> Result<Graph, String> {
    let registry = build_registry(document)?;
    let mut references = ReferenceResolver::new(&registry);
    let mut compiler = Compiler {
        subschemas: [ALL_TYPES, 0].map(Subschema::with_types).into(),
        ids: HashMap::new(),
        pending: Vec::new(),
        scope: references.enter_root(document)?,
        references,
        patterns: PatternCompiler::new(),
        formats: FormatCompiler::default(),
        assert_formats,
        memory: Quota::new(
            MAX_GRAPH_BYTES,
            "the compiled schema exceeds the limit of 64 MiB",
        ),
    };
    let root = compiler.intern(document, compiler.scope.clone())?;
    while let Some((id, object, scope)) = compiler.pending.pop() {
        compiler.scope = scope;
        compiler.subschemas[id] = compiler.compile_subschema(object).map_err(|reason| {
            match find_pointer(document, object, &Path::Root) {
                Some(pointer) if !pointer.is_empty() => format!("at {pointer:.500}: {reason}"),
                _ => reason,
            }
        })?;
    }
    let mut graph = Graph {
        subschemas: compiler.subschemas,
        root,
    };
    index_unions(&mut graph);
    Ok(graph)
}

impl<'a> Compiler<'a> {
    /// Returns the id of `schema`, and queues it for compilation if it is new.
    fn intern(&mut self, schema: &'a Value, scope: Scope<'a>) -> Result<SchemaId, String> {
        let object = match schema {
            Value::Bool(false) => return Ok(REJECT_ALL),
            Value::Bool(true) => return Ok(ACCEPT_ALL),
            Value::Object(object) if object.is_empty() => return Ok(ACCEPT_ALL),
            Value::Object(object) => object,
            other => return Err(format!("{:.100} is not a schema", other.to_string())),
        };
        let key = (schema as _, Rc::as_ptr(&scope.dynamic_anchors).addr());
        if let Some(id) = self.ids.get(&key) {
            return Ok(*id);
        }
        self.memory.spend(SUBSCHEMA_BYTES)?;
        let id = self.subschemas.len();
        self.subschemas.push(Subschema::with_types(ALL_TYPES));
        self.ids.insert(key, id);
        self.pending.push((id, object, scope));
        Ok(id)
    }

    fn add_child(&mut self, schema: &'a Value) -> Result<SchemaId, String> {
        self.memory.spend(size_of::<SchemaId>())?;
        let scope = self.references.enter_subschema(&self.scope, schema)?;
        self.intern(schema, scope)
    }

    fn add_optional(&mut self, schema: Option<&'a Value>) -> Result<Option<SchemaId>, String> {
        schema.map(|schema| self.add_child(schema)).transpose()
    }

    fn add_children(&mut self, schemas: &'a [Value]) -> Result<Vec<SchemaId>, String> {
        (schemas.iter().map(|schema| self.add_child(schema))).collect()
    }

    fn copy_text(&mut self, text: &str) -> Result<String, String> {
        self.memory.spend(ENTRY_BYTES + text.len())?;
        Ok(text.into())
    }

    fn compile_subschema(&mut self, object: &'a Object) -> Result<Subschema, String> {
        let mut subschema = Subschema::with_types(ALL_TYPES);
        if let Some(default) = object.get("default") {
            subschema.default = Some(self.copy_text(&default.to_string())?.into());
        }
        let mut keywords = Vec::new();
        // Up to draft 7, `$ref` replaces the keywords beside it.
        if self.scope.draft <= Draft7 && object.contains_key("$ref") {
            self.compile_references(object, &mut keywords)?;
        } else {
            subschema.types = self.parse_types(object)?;
            self.compile_assertions(object, &mut keywords)?;
            self.compile_object_keywords(object, &mut keywords)?;
            self.compile_array_keywords(object, &mut keywords)?;
            self.compile_references(object, &mut keywords)?;
            self.compile_combinators(object, &mut keywords)?;
        }
        subschema.keywords = keywords.into();
        subschema.has_undeclared_key_rule = [
            "additionalProperties",
            "unevaluatedProperties",
            "patternProperties",
        ]
        .iter()
        .any(|keyword| object.contains_key(*keyword));
        Ok(subschema)
    }

    fn parse_types(&self, object: &Object) -> Result<Types, String> {
        let names = match object.get("type") {
            None => return Ok(ALL_TYPES),
            Some(Value::Array(names)) => names.as_slice(),
            Some(name) => std::slice::from_ref(name),
        };
        let mut types = 0;
        for name in names {
            let known = TYPE_NAMES.iter().find(|(known, _)| name == known);
            types |= known.ok_or_else(|| describe_unknown_type(name))?.1;
        }
        Ok(match self.scope.draft {
            Draft4 => types & !INTEGER,
            _ => types,
        })
    }

    fn compile_assertions(
        &mut self,
        object: &'a Object,
        keywords: &mut Vec<Keyword>,
    ) -> Result<(), String> {
        let constant = object.get("const").filter(|_| self.scope.draft >= Draft6);
        let allowed = get_typed(object, "enum", "an array", Value::as_array)?;
        for values in [
            constant.map(std::slice::from_ref),
            allowed.map(Vec::as_slice),
        ] {
            let Some(values) = values else { continue };
            let text_bytes: usize = values.iter().map(|value| value.to_string().len()).sum();
            (self.memory).spend(2 * (text_bytes + ENTRY_BYTES * values.len()))?;
            keywords.push(Keyword::Values(ValueSet::new(values).into()));
        }
        let bounds = self.parse_bounds(object)?;
        if !bounds.is_empty() {
            keywords.push(Keyword::Bounds(bounds));
        }
        let get_divisor = |value: &Value| {
            Some(Constant::new(value.as_number()?)).filter(|divisor| divisor.is_positive())
        };
        let divisor = get_typed(object, "multipleOf", "a positive number", get_divisor)?;
        keywords.extend(divisor.map(|divisor| Keyword::MultipleOf(divisor.into())));
        keywords.extend(parse_range(object, "minLength", "maxLength")?.map(Keyword::StringLength));
        keywords.extend(parse_range(object, "minItems", "maxItems")?.map(Keyword::ItemCount));
        let property_count = parse_range(object, "minProperties", "maxProperties")?;
        keywords.extend(property_count.map(Keyword::PropertyCount));
        if let Some(source) = get_typed(object, "pattern", "a string", Value::as_str)? {
            self.memory.spend(source.len())?;
            keywords.push(Keyword::Pattern(self.patterns.compile(source)?));
        }
        if self.assert_formats {
            keywords.extend(self.formats.compile_format(object)?.map(Keyword::Format));
        }
        if self.scope.draft == Draft7 {
            keywords.extend(self.formats.compile_content(object)?.map(Keyword::Format));
        }
        if object.get("uniqueItems") == Some(&Value::Bool(true)) {
            keywords.push(Keyword::UniqueItems);
        }
        Ok(())
    }

    fn parse_bounds(&self, object: &Object) -> Result<Vec<Bound>, String> {
        let mut bounds = Vec::new();
        for (inclusive, exclusive, rejected_ordering) in [
            ("minimum", "exclusiveMinimum", Ordering::Less),
            ("maximum", "exclusiveMaximum", Ordering::Greater),
        ] {
            // In draft 4, the exclusive keyword is a flag on the other one.
            let keywords: &[_] = match self.scope.draft {
                Draft4 => {
                    let flag = get_typed(object, exclusive, "a boolean", Value::as_bool)?;
                    &[(inclusive, flag == Some(true))]
                }
                _ => &[(inclusive, false), (exclusive, true)],
            };
            for &(keyword, is_exclusive) in keywords {
                let limit = get_typed(object, keyword, "a number", Value::as_number)?;
                bounds.extend(limit.map(|limit| Bound {
                    limit: Constant::new(limit),
                    rejected_ordering,
                    is_exclusive,
                }));
            }
        }
        Ok(bounds)
    }

    fn compile_object_keywords(
        &mut self,
        object: &'a Object,
        keywords: &mut Vec<Keyword>,
    ) -> Result<(), String> {
        let mut named = BTreeMap::<String, Property>::new();
        for (name, schema) in get_members(object, "properties")? {
            named.entry(self.copy_text(name)?).or_default().schema = Some(self.add_child(schema)?);
        }
        for name in self.parse_names(object.get("required"), "required")? {
            named.entry(name).or_default().is_required = true;
        }
        let mut patterns = Vec::new();
        for (source, schema) in get_members(object, "patternProperties")? {
            self.memory.spend(source.len())?;
            patterns.push((self.patterns.compile(source)?, self.add_child(schema)?));
        }
        let additional = self.add_optional(object.get("additionalProperties"))?;
        if !named.is_empty() || !patterns.is_empty() || additional.is_some() {
            keywords.push(Keyword::Properties(Box::new(Properties {
                required_count: named.values().filter(|it| it.is_required).count(),
                named: named.into_iter().collect(),
                patterns,
                additional,
            })));
        }
        let key_schema = (object.get("propertyNames")).filter(|_| self.scope.draft >= Draft6);
        keywords.extend(self.add_optional(key_schema)?.map(Keyword::PropertyNames));
        let dependency_keywords: &[_] = match self.scope.draft >= Draft201909 {
            true => &["dependencies", "dependentRequired", "dependentSchemas"],
            false => &["dependencies"],
        };
        for keyword in dependency_keywords {
            for (name, rule) in get_members(object, keyword)? {
                let schema = self.add_optional(Some(rule).filter(|rule| !rule.is_array()))?;
                keywords.push(Keyword::Dependency(Box::new(Dependency {
                    name: self.copy_text(name)?,
                    required: self.parse_names(Some(rule).filter(|it| it.is_array()), keyword)?,
                    schema: schema.unwrap_or(ACCEPT_ALL),
                })));
            }
        }
        Ok(())
    }

    fn parse_names(&mut self, list: Option<&Value>, keyword: &str) -> Result<Vec<String>, String> {
        let error = || format!("{keyword} must be an array of strings");
        let Some(list) = list else {
            return Ok(Vec::new());
        };
        (list.as_array().ok_or_else(error)?.iter())
            .map(|name| self.copy_text(name.as_str().ok_or_else(error)?))
            .collect()
    }

    fn compile_array_keywords(
        &mut self,
        object: &'a Object,
        keywords: &mut Vec<Keyword>,
    ) -> Result<(), String> {
        let draft = self.scope.draft;
        let (prefix, rest) = match object.get("items") {
            Some(Value::Array(prefix)) => (Some(prefix), object.get("additionalItems")),
            rest if draft >= Draft202012 => {
                let prefix = get_typed(object, "prefixItems", "an array", Value::as_array)?;
                (prefix, rest)
            }
            rest => (None, rest),
        };
        if prefix.is_some() || rest.is_some() {
            keywords.push(Keyword::Items(Items {
                prefix: self.add_children(prefix.map_or(&[], Vec::as_slice))?,
                rest: self.add_optional(rest)?,
            }));
        }
        if let Some(schema) = object.get("contains").filter(|_| draft >= Draft6) {
            let get_limit = |keyword| match draft >= Draft201909 {
                true => parse_count(object, keyword),
                false => Ok(None),
            };
            keywords.push(Keyword::Contains {
                schema: self.add_child(schema)?,
                count: CountRange {
                    min: get_limit("minContains")?.unwrap_or(1),
                    max: get_limit("maxContains")?.unwrap_or(u64::MAX),
                },
                marks_evaluated: draft >= Draft202012,
            });
        }
        Ok(())
    }

    fn compile_references(
        &mut self,
        object: &'a Object,
        keywords: &mut Vec<Keyword>,
    ) -> Result<(), String> {
        let reference_keywords: &[_] = match self.scope.draft {
            Draft201909 => &["$ref", "$recursiveRef"],
            draft if draft >= Draft202012 => &["$ref", "$dynamicRef"],
            _ => &["$ref"],
        };
        for keyword in reference_keywords {
            if let Some(reference) = get_typed(object, keyword, "a string", Value::as_str)? {
                self.memory.spend(reference.len())?;
                let (target, scope) = self.references.resolve(&self.scope, keyword, reference)?;
                keywords.push(Keyword::Reference(self.intern(target, scope)?));
            }
        }
        Ok(())
    }

    fn compile_combinators(
        &mut self,
        object: &'a Object,
        keywords: &mut Vec<Keyword>,
    ) -> Result<(), String> {
        for keyword in ["allOf", "anyOf", "oneOf"] {
            if let Some(schemas) = get_typed(object, keyword, "an array", Value::as_array)? {
                let branches = self.add_children(schemas)?;
                keywords.push(match keyword {
                    "allOf" => Keyword::AllOf(branches),
                    _ => Keyword::Union(Box::new(Union {
                        branches,
                        is_exclusive: keyword == "oneOf",
                        discriminator: None,
                    })),
                });
            }
        }
        keywords.extend(self.add_optional(object.get("not"))?.map(Keyword::Not));
        if let Some(condition) = object.get("if").filter(|_| self.scope.draft >= Draft7) {
            keywords.push(Keyword::Conditional {
                condition: self.add_child(condition)?,
                then: (self.add_optional(object.get("then"))?).unwrap_or(ACCEPT_ALL),
                otherwise: (self.add_optional(object.get("else"))?).unwrap_or(ACCEPT_ALL),
            });
        }
        if self.scope.draft >= Draft201909 {
            let properties = self.add_optional(object.get("unevaluatedProperties"))?;
            let items = self.add_optional(object.get("unevaluatedItems"))?;
            if properties.is_some() || items.is_some() {
                keywords.push(Keyword::Unevaluated { properties, items });
            }
        }
        Ok(())
    }
}

/// Returns the value of `keyword`. The meta-schema does not cover a subschema under an unknown
/// keyword, which a reference may still point to, so the type is checked here too.
fn get_typed<'a, T>(
    object: &'a Object,
    keyword: &str,
    expected: &str,
    convert: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let convert = |value| convert(value).ok_or_else(|| format!("{keyword} must be {expected}"));
    object.get(keyword).map(convert).transpose()
}

fn get_members<'a>(
    object: &'a Object,
    keyword: &str,
) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>, String> {
    let members = get_typed(object, keyword, "an object", Value::as_object)?;
    Ok(members.into_iter().flatten())
}

fn parse_count(object: &Object, keyword: &str) -> Result<Option<u64>, String> {
    get_typed(object, keyword, "a non-negative integer", |value| {
        let float = value.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0);
        value.as_u64().or(float.map(|float| float as u64))
    })
}

fn parse_range(object: &Object, min: &str, max: &str) -> Result<Option<CountRange>, String> {
    let (min, max) = (parse_count(object, min)?, parse_count(object, max)?);
    Ok(min.or(max).map(|_| CountRange {
        min: min.unwrap_or(0),
        max: max.unwrap_or(u64::MAX),
    }))
}

pub(super) fn describe_unknown_type(name: &Value) -> String {
    format!(
        "{:.100} is not a type: use array, boolean, integer, null, number, object or string",
        name.to_string()
    )
}

/// Returns the JSON pointer of `target` within `value`, comparing addresses.
fn find_pointer(value: &Value, target: &Object, path: &Path<'_>) -> Option<String> {
    match value {
        Value::Object(object) if std::ptr::eq(object, target) => Some(path.to_pointer()),
        Value::Object(object) => (object.iter())
            .find_map(|(key, member)| find_pointer(member, target, &Path::Key(path, key))),
        Value::Array(elements) => (elements.iter().enumerate())
            .find_map(|(index, element)| find_pointer(element, target, &Path::Index(path, index))),
        _ => None,
    }
}
