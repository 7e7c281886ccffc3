//! Explains why an instance is invalid. Messages never quote a value, which may be huge or private.

use foldhash::HashSet;
use jsonschema::json::{Array, JsonTextNode, Node, Object};

use super::budget::{LimitExceeded, Limited};
use super::evaluate::{ActiveReference, Context, Evaluator, count_children, find_member};
use super::graph::{
    ACCEPT_ALL, CountRange, Dependency, Keyword, Properties, REJECT_ALL, SchemaId, TYPE_NAMES,
    Types,
};
use super::node::{decode_string, get_literal};
use super::number::Decimal;
use super::path::Path;
use super::union::Union;
use crate::Fault;

struct Reporter<'r, 'e> {
    evaluator: &'r mut Evaluator<'e>,
    faults: Vec<Fault>,
    max_faults: usize,
}

/// Returns from one to `max_faults` faults of an `instance` that is invalid against `id`. When the
/// budget runs out, those are the faults found so far.
pub(super) fn list_faults(
    evaluator: &mut Evaluator<'_>,
    id: SchemaId,
    instance: JsonTextNode<'_>,
    max_faults: usize,
) -> Limited<Vec<Fault>> {
    let mut reporter = Reporter {
        evaluator,
        faults: Vec::new(),
        max_faults,
    };
    let result = reporter.report_child(id, instance, &Path::Root);
    let is_retried = |limit: &LimitExceeded| reporter.evaluator.budget.is_retried_after(*limit);
    if let Some(limit) = result.err().filter(is_retried) {
        return Err(limit);
    }
    if reporter.faults.is_empty() {
        reporter.add_fault(&Path::Root, "the value is not valid".into());
    }
    Ok(reporter.faults)
}

impl Reporter<'_, '_> {
    fn is_full(&self) -> bool {
        self.faults.len() >= self.max_faults
    }

    fn add_fault(&mut self, path: &Path<'_>, detail: String) {
        if !self.is_full() {
            self.faults.push(Fault {
                pointer: path.to_pointer(),
                detail: format!("{detail:.500}"),
            });
        }
    }

    fn report_child(
        &mut self,
        id: SchemaId,
        instance: JsonTextNode<'_>,
        path: &Path<'_>,
    ) -> Limited<()> {
        self.report_subschema(id, instance, Context::default(), path)
    }

    fn report_subschema(
        &mut self,
        id: SchemaId,
        instance: JsonTextNode<'_>,
        outer: Context<'_>,
        path: &Path<'_>,
    ) -> Limited<()> {
        if self.is_full() {
            return Ok(());
        }
        let subschema = &self.evaluator.graph.subschemas[id];
        self.evaluator.budget.spend(1 + subschema.keywords.len())?;
        if !self.evaluator.check_type(subschema.types, instance)? {
            self.add_fault(path, describe_types(subschema.types));
            return Ok(());
        }
        self.evaluator.budget.enter_subschema()?;
        let context = Context {
            tracks_evaluated: matches!(
                subschema.keywords.last(),
                Some(Keyword::Unevaluated { .. })
            ),
            ..outer
        };
        let evaluated_start = self.evaluator.evaluated.len();
        let mut has_fault = false;
        for keyword in &subschema.keywords {
            if let Keyword::Unevaluated { properties, items } = keyword {
                // A keyword that fails evaluates nothing, so its children would be blamed as well.
                if !has_fault {
                    self.report_unevaluated(*properties, *items, instance, evaluated_start, path)?;
                }
            } else if !(self.evaluator).check_keyword(
                keyword,
                instance,
                context,
                evaluated_start,
            )? {
                has_fault = true;
                let context = Context {
                    tracks_evaluated: false,
                    ..context
                };
                self.report_keyword(keyword, instance, context, path)?;
            }
        }
        self.evaluator.evaluated.truncate(evaluated_start);
        self.evaluator.budget.leave_subschema();
        Ok(())
    }

    /// Reports a `keyword` that `instance` is known to fail.
    fn report_keyword(
        &mut self,
        keyword: &Keyword,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
        path: &Path<'_>,
    ) -> Limited<()> {
        match keyword {
            Keyword::Properties(properties) => self.report_properties(properties, instance, path),
            Keyword::Dependency(dependency) => {
                self.report_dependency(dependency, instance, context, path)
            }
            Keyword::Union(union) => self.report_union(union, instance, context, path),
            Keyword::PropertyNames(schema) => {
                if let Some(key) = self.evaluator.find_invalid_key(*schema, instance)? {
                    let detail = format!("the key \"{key:.100}\" does not match propertyNames");
                    self.add_fault(path, detail);
                }
                Ok(())
            }
            Keyword::Items(items) => {
                let elements = instance.as_array().map(|array| array.elements());
                for (index, element) in elements.into_iter().flatten().enumerate() {
                    let Some(schema) = items.get_schema(index).filter(|_| !self.is_full()) else {
                        break;
                    };
                    self.report_child(schema, element, &Path::Index(path, index))?;
                }
                Ok(())
            }
            Keyword::Reference(target) => {
                let active = ActiveReference {
                    target: *target,
                    parent: context.references,
                };
                let context = Context {
                    references: Some(&active),
                    ..context
                };
                self.report_subschema(*target, instance, context, path)
            }
            Keyword::AllOf(schemas) => (schemas.iter())
                .try_for_each(|schema| self.report_subschema(*schema, instance, context, path)),
            Keyword::Conditional {
                condition,
                then,
                otherwise,
            } => {
                let holds = (self.evaluator).check_subschema(*condition, instance, context)?;
                let branch = if holds { then } else { otherwise };
                self.report_subschema(*branch, instance, context, path)
            }
            assertion => {
                if !self.is_full() {
                    self.add_fault(path, describe_assertion(assertion, instance));
                }
                Ok(())
            }
        }
    }

    fn report_properties(
        &mut self,
        properties: &Properties,
        instance: JsonTextNode<'_>,
        path: &Path<'_>,
    ) -> Limited<()> {
        let members = || instance.as_object().into_iter().flat_map(|it| it.members());
        let mut required_keys = HashSet::default();
        for (key, _) in members() {
            self.evaluator.budget.spend_bytes(key.len())?;
            if properties.named.get(&key).is_some_and(|it| it.is_required) {
                required_keys.insert(key);
            }
        }
        for (name, property) in properties.named.entries() {
            self.evaluator.budget.spend_bytes(name.len())?;
            if property.is_required && !self.is_full() && !required_keys.contains(name.as_str()) {
                self.add_fault(path, format!("\"{name:.100}\" is a required property"));
            }
        }
        for (key, value) in members() {
            if self.is_full() {
                break;
            }
            let declared = properties.named.get(&key).and_then(|it| it.schema);
            let mut schemas = Vec::from_iter(declared);
            for (pattern, schema) in &properties.patterns {
                if pattern.is_match(&key, self.evaluator.budget)? {
                    schemas.push(*schema);
                }
            }
            match properties.additional.filter(|_| schemas.is_empty()) {
                Some(REJECT_ALL) => self.add_fault(
                    path,
                    format!("Additional properties are not allowed ('{key:.100}' was unexpected)"),
                ),
                additional => schemas.extend(additional),
            }
            for schema in schemas {
                self.report_child(schema, value, &Path::Key(path, &key))?;
            }
        }
        Ok(())
    }

    fn report_dependency(
        &mut self,
        dependency: &Dependency,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
        path: &Path<'_>,
    ) -> Limited<()> {
        for name in &dependency.required {
            if !self.is_full() && find_member(instance, name, self.evaluator.budget)?.is_none() {
                let detail = format!(
                    "\"{name:.100}\" is a required property when \"{:.100}\" is present",
                    dependency.name
                );
                self.add_fault(path, detail);
            }
        }
        self.report_subschema(dependency.schema, instance, context, path)
    }

    /// Reports the faults of the only branch that `instance` can have been meant for, or else the
    /// union as a whole. Reporting every branch would take exponential time.
    fn report_union(
        &mut self,
        union: &Union,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
        path: &Path<'_>,
    ) -> Limited<()> {
        let keyword = if union.is_exclusive { "oneOf" } else { "anyOf" };
        let mut quantity = "more than one";
        if (self.evaluator).count_matching_branches(union, instance, context)? == 0 {
            quantity = "none";
            let mut candidates = Vec::new();
            for branch in union.select_branches(instance, self.evaluator.budget)? {
                let chain = self.evaluator.graph.follow_references(branch);
                let mut has_type = true;
                for subschema in chain {
                    has_type &= self.evaluator.check_type(subschema.types, instance)?;
                }
                candidates.extend(has_type.then_some(branch));
            }
            if let [branch] = candidates[..] {
                return self.report_subschema(branch, instance, context, path);
            }
        }
        let detail = format!("the value is valid under {quantity} of the schemas in '{keyword}'");
        self.add_fault(path, detail);
        Ok(())
    }

    fn report_unevaluated(
        &mut self,
        properties: Option<SchemaId>,
        items: Option<SchemaId>,
        instance: JsonTextNode<'_>,
        evaluated_start: usize,
        path: &Path<'_>,
    ) -> Limited<()> {
        let evaluated = self.evaluator.take_evaluated(instance, evaluated_start)?;
        if let Some(object) = instance.as_object() {
            let schema = properties.unwrap_or(ACCEPT_ALL);
            for ((key, value), _) in object.members().zip(evaluated).filter(|it| !it.1) {
                self.report_child(schema, value, &Path::Key(path, &key))?;
            }
        } else if let Some(array) = instance.as_array() {
            let schema = items.unwrap_or(ACCEPT_ALL);
            let elements = array.elements().enumerate();
            for ((index, element), _) in elements.zip(evaluated).filter(|it| !it.1) {
                self.report_child(schema, element, &Path::Index(path, index))?;
            }
        }
        Ok(())
    }
}

fn describe_types(types: Types) -> String {
    let allowed = TYPE_NAMES.iter().filter(|(_, bits)| types & bits != 0);
    let names = Vec::from_iter(allowed.map(|(name, _)| format!("{name:?}")));
    match names.len() {
        0 => "the schema allows no value here".into(),
        _ => format!("the value is not of type {}", names.join(" or ")),
    }
}

/// Describes the failure of a keyword that has no subschema to blame.
fn describe_assertion(keyword: &Keyword, instance: JsonTextNode<'_>) -> String {
    let describe_count = |range: &CountRange, count: usize, unit: &str| {
        if (count as u64) < range.min {
            format!("has fewer {unit} than the minimum of {}", range.min)
        } else {
            format!("has more {unit} than the maximum of {}", range.max)
        }
    };
    let predicate = match keyword {
        Keyword::Values(values) => format!("is not one of {}", values.description),
        Keyword::Bounds(bounds) => {
            let number = Decimal::parse(get_literal(instance));
            let violated = bounds
                .iter()
                .filter(|bound| !bound.accepts(bound.limit.compare_number(&number)));
            let violated = violated.map(|bound| {
                let (relation, name) = match bound.rejected_ordering.is_lt() {
                    true => ("less than", "minimum"),
                    false => ("greater than", "maximum"),
                };
                let equality = if bound.is_exclusive {
                    " or equal to"
                } else {
                    ""
                };
                format!(
                    "is {relation}{equality} the {name} of {}",
                    bound.limit.literal
                )
            });
            Vec::from_iter(violated).join(" and ")
        }
        Keyword::MultipleOf(divisor) => format!("is not a multiple of {}", divisor.literal),
        Keyword::StringLength(range) => {
            describe_count(range, decode_string(instance).chars().count(), "characters")
        }
        Keyword::ItemCount(range) => describe_count(range, count_children(instance), "items"),
        Keyword::PropertyCount(range) => {
            describe_count(range, count_children(instance), "properties")
        }
        Keyword::Pattern(pattern) => format!("does not match \"{:.400}\"", pattern.source),
        Keyword::Format(format) => format!("is not a valid \"{}\"", format.name),
        Keyword::UniqueItems => "has non-unique elements".into(),
        Keyword::Contains { count, .. } => match count.max {
            u64::MAX => format!(
                "must have at least {} items that match 'contains'",
                count.min
            ),
            max => format!(
                "must have {} to {max} items that match 'contains'",
                count.min
            ),
        },
        Keyword::Not(_) => "is valid under the schema in 'not'".into(),
        _ => "is not valid".into(),
    };
    format!("the value {predicate}")
}
