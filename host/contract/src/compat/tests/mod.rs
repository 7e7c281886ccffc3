mod defaults;
mod generated;
mod hostile;
mod inputs;
mod random;
mod rules;
mod soundness;

use serde_json::Value;

use super::{Report, Side, Verdict, compare};
use crate::Schema;
use crate::manifest::Contract;

const SIDES: [Side; 2] = [Side::Input, Side::Output];

fn report(side: Side, old: &Value, new: &Value) -> Report {
    let contract = |schema: &Value| Contract {
        input_schema: (side == Side::Input).then(|| schema.clone()),
        output_schema: (side == Side::Output).then(|| schema.clone()),
        ..Contract::default()
    };
    compare(&contract(old), &contract(new))
}

/// Whether the host lets `value` through on this side.
fn passes(side: Side, schema: &Schema, value: &Value) -> bool {
    let text = value.to_string();
    match side {
        Side::Input => schema.check_input(&text).is_ok(),
        Side::Output => schema.check_output(&text).is_ok(),
    }
}

/// The schema that values come from, and the one that they must then pass.
fn source_and_target<T>(side: Side, old: T, new: T) -> [T; 2] {
    match side {
        Side::Input => [old, new],
        Side::Output => [new, old],
    }
}

#[track_caller]
fn assert_allowed(side: Side, old: &Value, new: &Value) {
    assert_ne!(old, new);
    let report = report(side, old, new);
    assert!(report.is_compatible(), "{old}\n{new}\n{report}");
}

#[track_caller]
fn assert_refused(side: Side, old: &Value, new: &Value, path: &str, verdict: Verdict) {
    let report = report(side, old, new);
    let mut changes = report.changes.iter();
    let is_listed = changes.any(|it| (it.side, &*it.path, it.verdict) == (side, path, verdict));
    assert!(
        is_listed && !report.is_compatible(),
        "no {verdict} at {side} {path:?}\n{old}\n{new}\n{report}"
    );
}
