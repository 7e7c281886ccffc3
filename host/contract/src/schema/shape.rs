//! The part of a schema that validation leaves alone: which properties it declares, and their
//! defaults.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::budget::{Budget, Limited};
use super::evaluate::Evaluator;
use super::graph::{ACCEPT_ALL, ARRAY, Graph, Keyword, NULL, NameMap, OBJECT, SchemaId, Subschema};
use super::report::list_faults;

/// After this many steps, only values that may get a default are given a shape. The others only
/// need one to find misspelt keys.
const MAX_OPTIONAL_STEPS: usize = 3_000_000;

/// The cost of each entry of a shape, which thereby bounds their memory too.
const ENTRY_STEPS: usize = 8;

/// Shapes refer to each other by index, as a schema may be recursive. The root is the first.
#[derive(Default)]
pub(super) struct Shapes {
    pub shapes: Vec<Shape>,
    /// Describes the first default that its own schema rejects. No such default is ever inserted.
    pub invalid_default: Option<String>,
}

#[derive(Default)]
pub(super) struct Shape {
    /// The shape of each declared property.
    pub properties: NameMap<Option<usize>>,
    pub defaults: Vec<PropertyDefault>,
    /// Whether a valid default, here or at any depth below, can make the value invalid.
    pub may_reject_defaults: bool,
    /// Whether the schema says anything about keys that `properties` does not name.
    pub rules_on_other_keys: bool,
    pub other_keys: Option<usize>,
    pub prefix_items: Vec<Option<usize>>,
    pub items: Option<usize>,
}

pub(super) struct PropertyDefault {
    pub name: String,
    /// `"name":value`, ready to insert.
    pub member: String,
}

/// A subschema that applies to a value: for certain, or as one of several alternatives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Part {
    id: SchemaId,
    certain: bool,
}

struct Builder<'e> {
    graph: &'e Graph,
    budget: &'e mut Budget,
    result: Shapes,
    known: HashMap<Vec<Part>, usize>,
    unbuilt: VecDeque<(usize, Vec<Part>)>,
}

impl Shapes {
    pub fn build(graph: &Graph, budget: &mut Budget) -> Limited<Self> {
        let root = Part {
            id: graph.root,
            certain: true,
        };
        let mut builder = Builder {
            graph,
            budget,
            result: Self::default(),
            known: HashMap::default(),
            unbuilt: VecDeque::new(),
        };
        builder.add_shape(vec![root])?;
        while let Some((index, parts)) = builder.unbuilt.pop_front() {
            builder.result.shapes[index] = builder.build_shape(&parts)?;
        }
        Ok(builder.result)
    }
}

impl<'e> Builder<'e> {
    fn get_subschema(&self, part: &Part) -> &'e Subschema {
        &self.graph.subschemas[part.id]
    }

    /// Follows references and combinators to every subschema that applies in the same place.
    fn expand(&mut self, mut pending: Vec<Part>) -> Limited<Vec<Part>> {
        let (mut parts, mut seen) = (Vec::new(), HashSet::default());
        while let Some(part) = pending.pop() {
            self.budget.spend(2)?;
            if !seen.insert(part) {
                continue;
            }
            parts.push(part);
            for keyword in &self.get_subschema(&part).keywords {
                let (ids, certain) = match keyword {
                    Keyword::Reference(id) => (vec![*id], true),
                    Keyword::AllOf(ids) => (ids.clone(), true),
                    Keyword::Union(union) => {
                        self.budget.spend(union.branches.len())?;
                        let ids = self.list_non_null_branches(&union.branches);
                        let is_sole_branch = ids.len() == 1;
                        (ids, is_sole_branch)
                    }
                    Keyword::Conditional {
                        condition,
                        then,
                        otherwise,
                    } => (vec![*condition, *then, *otherwise], false),
                    Keyword::Dependency(dependency) => (vec![dependency.schema], false),
                    _ => continue,
                };
                let certain = certain && part.certain;
                pending.extend(ids.into_iter().map(|id| Part { id, certain }));
            }
        }
        Ok(parts)
    }

    /// `T or null` is how generators write an optional field: an object there is a T.
    fn list_non_null_branches(&self, branches: &[SchemaId]) -> Vec<SchemaId> {
        let subschemas = &self.graph.subschemas;
        let branches = branches.iter().copied();
        branches
            .filter(|id| subschemas[*id].types != NULL)
            .collect()
    }

    fn add_shape(&mut self, parts: Vec<Part>) -> Limited<Option<usize>> {
        let parts = self.expand(parts)?;
        self.intern(parts)
    }

    fn intern(&mut self, mut parts: Vec<Part>) -> Limited<Option<usize>> {
        let keyword_count = parts.iter().map(|it| self.get_subschema(it).keywords.len());
        self.budget.spend(keyword_count.sum())?;
        let has_structure = |part: &Part| {
            let subschema = self.get_subschema(part);
            subschema.has_undeclared_key_rule
                || subschema.get_properties().is_some()
                || subschema.get_items().is_some()
        };
        let includes_optional = self.budget.used_steps() < MAX_OPTIONAL_STEPS;
        if !(parts.iter()).any(|part| has_structure(part) && (part.certain || includes_optional)) {
            return Ok(None);
        }
        parts.retain(|part| has_structure(part) || self.inspects_members(part));
        if let Some(index) = self.known.get(&parts) {
            return Ok(Some(*index));
        }
        self.budget.spend(4 * ENTRY_STEPS + 2 * parts.len())?;
        let index = self.result.shapes.len();
        self.result.shapes.push(Shape::default());
        self.known.insert(parts.clone(), index);
        self.unbuilt.push_back((index, parts));
        Ok(Some(index))
    }

    /// Whether `part` has a keyword that a new member can violate, however valid its value is.
    fn inspects_members(&self, part: &Part) -> bool {
        (self.get_subschema(part).keywords.iter()).any(|keyword| match keyword {
            Keyword::Values(values) => values.types & (OBJECT | ARRAY) != 0,
            Keyword::Union(union) => self.list_non_null_branches(&union.branches).len() > 1,
            Keyword::Properties(properties) => !properties.patterns.is_empty(),
            Keyword::PropertyCount(range) => range.max != u64::MAX,
            Keyword::UniqueItems
            | Keyword::PropertyNames(_)
            | Keyword::Dependency(_)
            | Keyword::Contains { .. }
            | Keyword::Not(_)
            | Keyword::Conditional { .. }
            | Keyword::Unevaluated { .. } => true,
            Keyword::Bounds(_)
            | Keyword::MultipleOf(_)
            | Keyword::StringLength(_)
            | Keyword::ItemCount(_)
            | Keyword::Pattern(_)
            | Keyword::Format(_)
            | Keyword::Items(_)
            | Keyword::Reference(_)
            | Keyword::AllOf(_) => false,
        })
    }

    fn build_shape(&mut self, parts: &[Part]) -> Limited<Shape> {
        let mut shape = Shape::default();
        self.build_properties(parts, &mut shape)?;
        let item_rules = Vec::from_iter(
            (parts.iter()).filter_map(|part| Some((part, self.get_subschema(part).get_items()?))),
        );
        let prefix_lengths = item_rules.iter().map(|(_, items)| items.prefix.len());
        for index in 0..=prefix_lengths.max().unwrap_or(0) {
            self.budget.spend(1 + item_rules.len())?;
            let schemas = (item_rules.iter()).filter_map(|(part, items)| {
                items.get_schema(index).map(|id| Part { id, ..**part })
            });
            shape.prefix_items.push(self.add_shape(schemas.collect())?);
        }
        shape.items = shape.prefix_items.pop().flatten();
        Ok(shape)
    }

    fn build_properties(&mut self, parts: &[Part], shape: &mut Shape) -> Limited<()> {
        let mut declared = BTreeMap::<&String, Vec<Part>>::new();
        let (mut required, mut additional) = (HashSet::default(), Vec::new());
        let (mut rule_count, mut has_patterns) = (0, false);
        for part in parts {
            let subschema = self.get_subschema(part);
            shape.rules_on_other_keys |= subschema.has_undeclared_key_rule;
            shape.may_reject_defaults |= self.inspects_members(part);
            let Some(properties) = subschema.get_properties() else {
                continue;
            };
            rule_count += 1;
            has_patterns |= !properties.patterns.is_empty();
            additional.extend(properties.additional.map(|id| Part { id, ..*part }));
            for (name, property) in properties.named.entries() {
                self.budget.spend(ENTRY_STEPS + name.len() / 8)?;
                if let Some(id) = property.schema {
                    declared.entry(name).or_default().push(Part { id, ..*part });
                }
                if property.is_required && part.certain {
                    required.insert(name);
                }
            }
        }
        // One part's `additionalProperties` also applies to the properties that another declares.
        shape.may_reject_defaults |=
            rule_count > 1 && additional.iter().any(|part| part.id != ACCEPT_ALL);
        let mut properties = Vec::new();
        for (name, schemas) in declared {
            let expanded = self.expand(schemas.clone())?;
            if !required.contains(name) {
                (shape.defaults).extend(self.find_default(name, &schemas, &expanded)?);
            }
            properties.push((name.clone(), self.intern(expanded)?));
        }
        shape.properties = properties.into_iter().collect();
        shape.defaults.sort_by_key(|default| default.name.len());
        // A key that matches a pattern is not an additional one, and patterns are not followed.
        if !has_patterns {
            shape.other_keys = self.add_shape(additional)?;
        }
        Ok(())
    }

    /// Returns the first default in `expanded`, if it is valid against the property's `schemas`.
    fn find_default(
        &mut self,
        name: &str,
        schemas: &[Part],
        expanded: &[Part],
    ) -> Limited<Option<PropertyDefault>> {
        let mut certain = expanded.iter().filter(|part| part.certain);
        let Some(text) = certain.find_map(|part| self.get_subschema(part).default.as_deref())
        else {
            return Ok(None);
        };
        self.budget.spend(ENTRY_STEPS + text.len())?;
        let Ok(document) = super::parse(text) else {
            return Ok(None);
        };
        let mut evaluator = Evaluator::new(self.graph, self.budget, text.len());
        for schema in schemas.iter().filter(|part| part.certain) {
            if evaluator.is_valid(schema.id, document.root())? {
                continue;
            }
            // Generators write an empty default for any optional field. It means no default.
            let is_placeholder = matches!(text, "null" | "\"\"" | "[]" | "{}");
            if !is_placeholder && self.result.invalid_default.is_none() {
                let faults = list_faults(&mut evaluator, schema.id, document.root(), 1)?;
                self.result.invalid_default = Some(format!(
                    "the default {text:.200} of the property \"{name:.100}\" does not fit its schema: {}",
                    super::summarize_faults(&faults)
                ));
            }
            return Ok(None);
        }
        Ok(Some(PropertyDefault {
            name: name.into(),
            member: format!("{}:{text}", Value::from(name)),
        }))
    }
}
