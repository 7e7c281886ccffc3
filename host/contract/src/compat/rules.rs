//! The part of the inclusion proof that checks a value's own rules, without entering it.

use serde_json::{Number, json};

use super::case::Case;
use super::facts::{ARRAY, Bound, FRACTION, Kinds, NUMBER, STRING, kinds_of};
use super::graph::{Id, NOTHING, Node, Opaque};
use super::inclusion::Goal;
use super::prover::{Bounded, Prover};
use super::report::{Topic, Verdict, brief};

impl<'g> Prover<'g> {
    pub fn check_facts(&self, goal: &mut Goal<'g>, wide: &Node) {
        let (narrow, kind, wide) = (goal.narrow.clone(), goal.kind, &wide.facts);
        let mut facts = narrow.parts.iter().map(|part| &part.facts);
        if let Some(allowed) = &wide.values {
            let ours = narrow.values.map(|values| values.iter());
            let listed =
                |(id, value)| kinds_of(value) & kind == 0 || allowed.contains_key::<String>(id);
            if !ours.is_some_and(|mut values| values.all(listed)) {
                goal.fail(
                    Topic::Values,
                    Verdict::Unproven,
                    "allows only listed values",
                );
            }
        }
        for bound in wide.bounds.iter().filter(|bound| bound.kinds & kind != 0) {
            if !keeps(&narrow, kind, bound) {
                goal.fail(Topic::Rule, Verdict::Breaking, &format!("has {bound}"));
            }
        }
        match (&wide.pattern, &wide.multiple_of) {
            (Some(pattern), _) if kind == STRING && !facts.any(|it| it.pattern == wide.pattern) => {
                let complaint = format!("has the pattern {}", brief(&json!(pattern), 60));
                goal.fail(Topic::Rule, Verdict::Unproven, &complaint);
            }
            (_, Some(divisor)) if kind & NUMBER != 0 => {
                let one = (kind & FRACTION == 0).then(|| Number::from(1));
                let mut ours = facts.filter_map(|it| it.multiple_of.as_ref()).chain(&one);
                if !ours.any(|ours| is_multiple(ours, divisor)) {
                    let complaint = format!("has multipleOf {divisor}");
                    goal.fail(Topic::Rule, Verdict::Unproven, &complaint);
                }
            }
            _ if kind == ARRAY
                && wide.unique_items
                && narrow.reaches(1)
                && !facts.any(|it| it.unique_items) =>
            {
                goal.fail(Topic::Rule, Verdict::Breaking, "has uniqueItems");
            }
            _ => {}
        }
    }

    /// Whether `case` has the rule that the wide node `owner` has.
    pub fn has_rule(&mut self, case: &Case<'g>, owner: Id, rule: &Opaque) -> Bounded<bool> {
        for (id, part) in case.ids.iter().zip(&case.parts) {
            self.spend(part.opaque.len())?;
            for own in part.opaque.iter().filter(|own| own.resembles(rule)) {
                let same = match rule.reads_siblings {
                    true => self.same(&[*id], &[owner])?,
                    false => self.same(&own.schemas, &rule.schemas)?,
                };
                if same {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Whether every value of `kind` that fits `case` is within `bound`.
fn keeps(case: &Case<'_>, kind: Kinds, bound: &Bound) -> bool {
    let is_closed =
        |part: &&&Node| part.other_keys == Some(NOTHING) && part.pattern_properties.is_empty();
    let extreme = match bound.keyword {
        "minLength" | "minItems" => Some(0),
        "minProperties" => Some(case.required.len()),
        "maxProperties" => case
            .parts
            .iter()
            .find(is_closed)
            .map(|it| it.properties.len()),
        "maxItems" => Some(case.positions()).filter(|end| case.item(*end).contains(&NOTHING)),
        _ => None,
    };
    extreme.is_some_and(|size| bound.allows(&size.into()))
        || case.bounds(kind).any(|own| own.implies(bound, kind))
}

/// Compares the numbers as the decimals that their authors wrote: 0.1 is a multiple of 0.01.
fn is_multiple(number: &Number, divisor: &Number) -> bool {
    let decimal = |number: &Number| {
        let text = number.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        Some((
            digits,
            10_u128.checked_pow(fraction.len().try_into().ok()?)?,
        ))
    };
    let remainder = || {
        let ((a, a_scale), (b, b_scale)) = (decimal(number)?, decimal(divisor)?);
        a.checked_mul(b_scale)?.checked_rem(b.checked_mul(a_scale)?)
    };
    number == divisor || remainder() == Some(0)
}
