//! Small schemas that would take 2^60 steps, or the whole stack, to unfold.

use serde_json::{Map, json};

use super::*;

/// Definitions of which each uses the next one twice, ending in a bounded number.
fn chain(length: usize, most: u8, twice: impl Fn(Value) -> Value) -> Value {
    let link = |at: usize| twice(json!({"$ref": format!("#/$defs/{}", at + 1)}));
    let mut all: Map<_, _> = (0..length).map(|at| (at.to_string(), link(at))).collect();
    all.insert(
        length.to_string(),
        json!({"type": "integer", "maximum": most}),
    );
    json!({"$ref": "#/$defs/0", "$defs": all})
}

fn both_required(next: Value) -> Value {
    json!({"type": "object", "properties": {"a": next, "b": next}, "required": ["a", "b"]})
}

#[test]
fn exponentially_many_alternatives_end_as_unproven() {
    let product = |most: u8| {
        let choice = |at| json!({"anyOf": [{"minimum": at}, {"maximum": most}]});
        json!({"allOf": (0..60).map(choice).collect::<Vec<_>>()})
    };
    let doubling = |most| chain(60, most, |next| json!({"anyOf": [next, next]}));
    assert_refused(Side::Input, &product(9), &product(8), "", Verdict::Unproven);
    assert_refused(
        Side::Output,
        &doubling(8),
        &doubling(9),
        "",
        Verdict::Unproven,
    );
}

#[test]
fn a_shared_definition_is_compared_once_though_its_values_are_huge() {
    let [narrow, wide] = [8, 9].map(|most| chain(60, most, both_required));
    assert_allowed(Side::Input, &narrow, &wide);
    assert!(!report(Side::Input, &wide, &narrow).is_compatible());
}

#[test]
fn a_very_deep_schema_is_unproven_and_does_not_overflow_the_stack() {
    let deep = |most| chain(5000, most, |next| json!({"type": "array", "items": next}));
    assert_refused(Side::Input, &deep(9), &deep(8), "", Verdict::Unproven);
}
