//! Decides whether an instance is valid against a subschema, charging all work to a budget.

use foldhash::HashMap;
use jsonschema::json::{Array, Json, JsonText, JsonTextNode, Node, Object};
use serde_json::Number;

use super::budget::{Budget, LimitExceeded, Limited};
use super::graph::{
    ACCEPT_ALL, ARRAY, Bound, CountRange, Dependency, Graph, INTEGER, INTEGER_LITERAL, Items,
    Keyword, NUMBER, OBJECT, Properties, STRING, SchemaId, Subschema, Types, get_type_bit,
};
use super::node::{decode_string, get_literal, proves_length_within};
use super::number::Decimal;
use super::union::Union;
use super::values::has_unique_items;

/// A result that took fewer steps is cheaper to compute again than to store.
const MIN_MEMOIZED_STEPS: usize = 32;
const MAX_MEMOIZED_RESULTS: usize = 1 << 18;

/// Bounds the memory of [`Evaluator::evaluated`] to 64 MiB.
const MAX_EVALUATED_INDEXES: usize = 1 << 24;

/// In [`Evaluator::evaluated`], stands for every child of the instance.
const ALL_CHILDREN: u32 = u32::MAX;

/// A list of the reference targets that are being evaluated against the current instance.
pub(super) struct ActiveReference<'p> {
    pub target: SchemaId,
    pub parent: Option<&'p ActiveReference<'p>>,
}

/// What subschemas that apply to the same instance inherit from each other.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'p> {
    pub references: Option<&'p ActiveReference<'p>>,
    /// Whether an enclosing `unevaluatedProperties` or `unevaluatedItems` needs the evaluated children.
    pub tracks_evaluated: bool,
}

impl Context<'_> {
    /// Whether following a reference to `target` would recurse without consuming any input.
    pub fn is_cycle(&self, target: SchemaId, budget: &mut Budget) -> Limited<bool> {
        for active in std::iter::successors(self.references, |active| active.parent) {
            budget.spend(1)?;
            if active.target == target {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) struct Evaluator<'e> {
    pub graph: &'e Graph,
    pub budget: &'e mut Budget,
    /// A stack of the indexes of the members or elements that valid subschemas have evaluated.
    pub evaluated: Vec<u32>,
    /// Results by reference target and address of the instance. Without them, a recursive union
    /// takes exponential time.
    memoized: HashMap<(SchemaId, usize), bool>,
    /// Results are memoized after this many steps, which a single pass over the text stays below.
    memoize_after_steps: usize,
    cycle_count: usize,
}

impl<'e> Evaluator<'e> {
    pub fn new(graph: &'e Graph, budget: &'e mut Budget, text_bytes: usize) -> Self {
        Self {
            graph,
            memoize_after_steps: budget.used_steps() + 2 * text_bytes,
            budget,
            evaluated: Vec::new(),
            memoized: HashMap::default(),
            cycle_count: 0,
        }
    }

    #[inline]
    pub fn is_valid(&mut self, id: SchemaId, instance: JsonTextNode<'_>) -> Limited<bool> {
        self.check_subschema(id, instance, Context::default())
    }

    // Most subschemas only state a type, and then cost no call.
    #[inline]
    pub fn check_subschema(
        &mut self,
        id: SchemaId,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
    ) -> Limited<bool> {
        let subschema = &self.graph.subschemas[id];
        self.budget.spend(1 + subschema.keywords.len())?;
        if !self.check_type(subschema.types, instance)? {
            return Ok(false);
        }
        if subschema.keywords.is_empty() {
            return Ok(true);
        }
        self.check_keywords(subschema, instance, context)
    }

    #[inline]
    pub fn check_type(&mut self, types: Types, instance: JsonTextNode<'_>) -> Limited<bool> {
        let own_type = get_type_bit(instance.json_type());
        if types & own_type != 0 {
            return Ok(true);
        }
        if own_type != NUMBER || types & INTEGER_LITERAL == 0 {
            return Ok(false);
        }
        if instance.as_number().is_some_and(|number| !number.is_f64()) {
            return Ok(true);
        }
        let literal = get_literal(instance);
        self.budget.spend(literal.len() / 2)?;
        Ok(!literal
            .iter()
            .any(|byte| matches!(byte, b'.' | b'e' | b'E'))
            || types & INTEGER != 0 && Decimal::parse(literal).is_integer())
    }

    fn check_keywords(
        &mut self,
        subschema: &Subschema,
        instance: JsonTextNode<'_>,
        outer: Context<'_>,
    ) -> Limited<bool> {
        self.budget.enter_subschema()?;
        let context = Context {
            tracks_evaluated: outer.tracks_evaluated
                || matches!(subschema.keywords.last(), Some(Keyword::Unevaluated { .. })),
            ..outer
        };
        let evaluated_start = self.evaluated.len();
        let mut is_valid = true;
        for keyword in &subschema.keywords {
            if !self.check_keyword(keyword, instance, context, evaluated_start)? {
                is_valid = false;
                break;
            }
        }
        if !(is_valid && outer.tracks_evaluated) {
            self.evaluated.truncate(evaluated_start);
        }
        self.budget.leave_subschema();
        Ok(is_valid)
    }

    /// `evaluated_start` is the length that `evaluated` had before the keyword's subschema began.
    #[inline]
    pub fn check_keyword(
        &mut self,
        keyword: &Keyword,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
        evaluated_start: usize,
    ) -> Limited<bool> {
        match (keyword, get_type_bit(instance.json_type())) {
            (Keyword::Values(values), _) => values.contains(instance, self.budget),
            (Keyword::Bounds(bounds), NUMBER) => self.check_bounds(bounds, instance),
            (Keyword::MultipleOf(divisor), NUMBER) => {
                self.budget.spend(8)?;
                Ok(divisor.divides(&self.parse_number(instance)?))
            }
            (Keyword::StringLength(range), STRING) => self.check_string_length(*range, instance),
            (Keyword::Pattern(pattern), STRING) => {
                self.budget.spend_bytes(get_literal(instance).len())?;
                pattern.is_match(&decode_string(instance), self.budget)
            }
            (Keyword::Format(format), STRING) => format.accepts(instance, self.budget),
            (Keyword::ItemCount(range), ARRAY) | (Keyword::PropertyCount(range), OBJECT) => {
                Ok(range.contains(count_children(instance)))
            }
            (Keyword::UniqueItems, ARRAY) => has_unique_items(instance, self.budget),
            (Keyword::Properties(properties), OBJECT) => {
                self.check_properties(properties, instance, context)
            }
            (Keyword::PropertyNames(schema), OBJECT) => {
                Ok(self.find_invalid_key(*schema, instance)?.is_none())
            }
            (Keyword::Dependency(dependency), OBJECT) => {
                self.check_dependency(dependency, instance, context)
            }
            (Keyword::Items(items), ARRAY) => self.check_items(items, instance, context),
            (
                Keyword::Contains {
                    schema,
                    count,
                    marks_evaluated,
                },
                ARRAY,
            ) => {
                let tracks_evaluated = context.tracks_evaluated && *marks_evaluated;
                self.check_contains(*schema, *count, instance, tracks_evaluated)
            }
            (Keyword::Reference(target), _) => self.check_reference(*target, instance, context),
            (Keyword::AllOf(schemas), _) => {
                for schema in schemas {
                    if !self.check_subschema(*schema, instance, context)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Keyword::Union(union), _) => {
                let match_count = self.count_matching_branches(union, instance, context)?;
                Ok(match_count == 1 || match_count > 1 && !union.is_exclusive)
            }
            (Keyword::Not(schema), _) => {
                let context = Context {
                    tracks_evaluated: false,
                    ..context
                };
                Ok(!self.check_subschema(*schema, instance, context)?)
            }
            (
                Keyword::Conditional {
                    condition,
                    then,
                    otherwise,
                },
                _,
            ) => match self.check_subschema(*condition, instance, context)? {
                true => self.check_subschema(*then, instance, context),
                false => self.check_subschema(*otherwise, instance, context),
            },
            (
                Keyword::Unevaluated {
                    properties: Some(schema),
                    ..
                },
                OBJECT,
            )
            | (
                Keyword::Unevaluated {
                    items: Some(schema),
                    ..
                },
                ARRAY,
            ) => self.check_unevaluated(*schema, instance, evaluated_start),
            _ => Ok(true),
        }
    }

    #[inline]
    fn parse_number<'a>(&mut self, instance: JsonTextNode<'a>) -> Limited<Decimal<'a>> {
        let literal = get_literal(instance);
        self.budget.spend(literal.len() / 2)?;
        Ok(Decimal::parse(literal))
    }

    fn check_bounds(&mut self, bounds: &[Bound], instance: JsonTextNode<'_>) -> Limited<bool> {
        let number = instance.as_number();
        if number.as_ref().is_some_and(Number::is_f64) {
            self.budget.spend(get_literal(instance).len() / 2)?;
        }
        let rounded = number.and_then(|number| number.as_f64());
        for bound in bounds {
            // Rounding keeps the order of two numbers, unless it makes them equal.
            let ordering = match rounded.partial_cmp(&bound.limit.rounded) {
                Some(ordering) if ordering.is_ne() => ordering,
                _ => bound.limit.compare_number(&self.parse_number(instance)?),
            };
            if !bound.accepts(ordering) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn check_string_length(
        &mut self,
        range: CountRange,
        instance: JsonTextNode<'_>,
    ) -> Limited<bool> {
        let literal = get_literal(instance);
        if proves_length_within(literal, range.min, range.max) {
            return Ok(true);
        }
        self.budget.spend_bytes(literal.len())?;
        Ok(range.contains(decode_string(instance).chars().count()))
    }

    fn check_properties(
        &mut self,
        properties: &Properties,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
    ) -> Limited<bool> {
        let Some(object) = instance.as_object() else {
            return Ok(true);
        };
        if object.len() < properties.required_count {
            return Ok(false);
        }
        let mut required_count = 0;
        for (index, (key, value)) in object.members().enumerate() {
            self.budget.spend_bytes(key.len())?;
            let mut is_evaluated = false;
            if let Some(property) = properties.named.get(&key) {
                required_count += usize::from(property.is_required);
                if let Some(schema) = property.schema {
                    is_evaluated = true;
                    if !self.is_valid(schema, value)? {
                        return Ok(false);
                    }
                }
            }
            for (pattern, schema) in &properties.patterns {
                if pattern.is_match(&key, self.budget)? {
                    is_evaluated = true;
                    if !self.is_valid(*schema, value)? {
                        return Ok(false);
                    }
                }
            }
            match properties.additional {
                Some(schema) if !is_evaluated && !self.is_valid(schema, value)? => {
                    return Ok(false);
                }
                None if is_evaluated && context.tracks_evaluated => {
                    self.mark_evaluated(index as u32)?;
                }
                _ => {}
            }
        }
        if context.tracks_evaluated && properties.additional.is_some() {
            self.mark_evaluated(ALL_CHILDREN)?;
        }
        Ok(required_count == properties.required_count)
    }

    /// Returns the first key of `instance` that is invalid against `schema`.
    pub fn find_invalid_key(
        &mut self,
        schema: SchemaId,
        instance: JsonTextNode<'_>,
    ) -> Limited<Option<String>> {
        let mut buffer = Default::default();
        for (key, _) in instance.as_object().iter().flat_map(Object::members) {
            self.budget.spend(2 + key.len() / 2)?;
            if !JsonText::with_string_node(&mut buffer, &key, |key| self.is_valid(schema, key))? {
                return Ok(Some(key.into_owned()));
            }
        }
        Ok(None)
    }

    fn check_dependency(
        &mut self,
        dependency: &Dependency,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
    ) -> Limited<bool> {
        if find_member(instance, &dependency.name, self.budget)?.is_none() {
            return Ok(true);
        }
        for name in &dependency.required {
            if find_member(instance, name, self.budget)?.is_none() {
                return Ok(false);
            }
        }
        self.check_subschema(dependency.schema, instance, context)
    }

    fn check_items(
        &mut self,
        items: &Items,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
    ) -> Limited<bool> {
        let Some(array) = instance.as_array() else {
            return Ok(true);
        };
        let mut elements = array.elements();
        for (index, (schema, element)) in items.prefix.iter().zip(&mut elements).enumerate() {
            if !self.is_valid(*schema, element)? {
                return Ok(false);
            }
            if context.tracks_evaluated {
                self.mark_evaluated(index as u32)?;
            }
        }
        if let Some(schema) = items.rest.filter(|schema| *schema != ACCEPT_ALL) {
            for element in elements {
                if !self.is_valid(schema, element)? {
                    return Ok(false);
                }
            }
        }
        if context.tracks_evaluated && items.rest.is_some() {
            self.mark_evaluated(ALL_CHILDREN)?;
        }
        Ok(true)
    }

    fn check_contains(
        &mut self,
        schema: SchemaId,
        range: CountRange,
        instance: JsonTextNode<'_>,
        tracks_evaluated: bool,
    ) -> Limited<bool> {
        let mut match_count = 0;
        for (index, element) in iter_children(instance).enumerate() {
            if !tracks_evaluated && range.max == u64::MAX && range.contains(match_count) {
                break;
            }
            if self.is_valid(schema, element)? {
                match_count += 1;
                if tracks_evaluated {
                    self.mark_evaluated(index as u32)?;
                }
            }
        }
        Ok(range.contains(match_count))
    }

    fn check_reference(
        &mut self,
        target: SchemaId,
        instance: JsonTextNode<'_>,
        outer: Context<'_>,
    ) -> Limited<bool> {
        // The specification leaves such a cycle undefined. It adds no constraint here.
        if outer.is_cycle(target, self.budget)? {
            self.cycle_count += 1;
            return Ok(true);
        }
        let active = ActiveReference {
            target,
            parent: outer.references,
        };
        let context = Context {
            references: Some(&active),
            ..outer
        };
        let (start_steps, start_cycle_count) = (self.budget.used_steps(), self.cycle_count);
        // The keys that `propertyNames` checks are strings that share one address.
        if start_steps < self.memoize_after_steps || instance.is_string() {
            return self.check_subschema(target, instance, context);
        }
        let key = (target, get_literal(instance).as_ptr().addr());
        match self.memoized.get(&key) {
            // A memoized result does not list the evaluated children.
            Some(true) if context.tracks_evaluated => {}
            Some(is_valid) => return Ok(*is_valid),
            None => {}
        }
        let is_valid = self.check_subschema(target, instance, context)?;
        if self.budget.used_steps() - start_steps >= MIN_MEMOIZED_STEPS
            && self.cycle_count == start_cycle_count
        {
            if self.memoized.len() >= MAX_MEMOIZED_RESULTS {
                self.memoized.clear();
            }
            self.memoized.insert(key, is_valid);
        }
        Ok(is_valid)
    }

    /// Counts the valid branches, stopping once further ones cannot change the result.
    pub fn count_matching_branches(
        &mut self,
        union: &Union,
        instance: JsonTextNode<'_>,
        context: Context<'_>,
    ) -> Limited<usize> {
        let max_count = match (union.is_exclusive, context.tracks_evaluated) {
            (true, _) => 2,
            (false, true) => usize::MAX,
            (false, false) => 1,
        };
        let mut match_count = 0;
        for branch in union.select_branches(instance, self.budget)? {
            match_count += usize::from(self.check_subschema(branch, instance, context)?);
            if match_count == max_count {
                break;
            }
        }
        Ok(match_count)
    }

    fn check_unevaluated(
        &mut self,
        schema: SchemaId,
        instance: JsonTextNode<'_>,
        evaluated_start: usize,
    ) -> Limited<bool> {
        let evaluated = self.take_evaluated(instance, evaluated_start)?;
        for (child, is_evaluated) in iter_children(instance).zip(evaluated) {
            if !is_evaluated && !self.is_valid(schema, child)? {
                return Ok(false);
            }
        }
        self.mark_evaluated(ALL_CHILDREN)?;
        Ok(true)
    }

    /// Pops the indexes above `evaluated_start`, and returns a flag for each child of `instance`.
    pub fn take_evaluated(
        &mut self,
        instance: JsonTextNode<'_>,
        evaluated_start: usize,
    ) -> Limited<Vec<bool>> {
        let child_count = count_children(instance);
        self.budget.spend(4 + child_count)?;
        if instance.as_object().is_some() {
            // Iterating over the members decodes their keys.
            for (key, _) in instance.as_object().iter().flat_map(Object::members) {
                self.budget.spend(key.len() / 4)?;
            }
        }
        let is_complete = self.evaluated[evaluated_start..].contains(&ALL_CHILDREN);
        let mut flags = vec![is_complete; child_count];
        for index in self.evaluated.drain(evaluated_start..) {
            if let Some(flag) = flags.get_mut(index as usize) {
                *flag = true;
            }
        }
        Ok(flags)
    }

    fn mark_evaluated(&mut self, index: u32) -> Limited<()> {
        if self.evaluated.len() >= MAX_EVALUATED_INDEXES {
            return Err(LimitExceeded::Memory);
        }
        self.evaluated.push(index);
        Ok(())
    }
}

/// Returns the member `name` of `instance`, if that is an object. The search is linear.
pub(super) fn find_member<'a>(
    instance: JsonTextNode<'a>,
    name: &String,
    budget: &mut Budget,
) -> Limited<Option<JsonTextNode<'a>>> {
    let Some(object) = instance.as_object() else {
        return Ok(None);
    };
    budget.spend(1 + object.len() * (1 + name.len() / 16))?;
    Ok(object.get(name))
}

pub(super) fn count_children(instance: JsonTextNode<'_>) -> usize {
    let member_count = instance.as_object().map(|object| object.len());
    let child_count = member_count.or_else(|| instance.as_array().map(|array| array.len()));
    child_count.unwrap_or(0)
}

/// Iterates over the values of an object or the elements of an array.
fn iter_children(instance: JsonTextNode<'_>) -> impl Iterator<Item = JsonTextNode<'_>> {
    let members = instance.as_object().map(|object| object.members());
    let elements = instance.as_array().map(|array| array.elements());
    let values = members.into_iter().flatten().map(|(_, value)| value);
    values.chain(elements.into_iter().flatten())
}
