//! The contract gate: whether a new contract keeps the promises of an old one.
//!
//! Each side is read into a [`graph`] and passed over twice. [`inclusion`] proves that every old
//! payload fits the new input schema, and every new result the old output schema. [`diff`] lists
//! what was edited, and refuses the edits that break typed callers even when every value fits.
//!
//! `jsonschema::canonical` also proves inclusion, but it is experimental, gives neither a path nor
//! a value, and cannot assume that callers send only declared properties.

mod accepts;
mod case;
mod defaults;
mod diff;
mod example;
mod facts;
mod graph;
mod heir;
mod inclusion;
mod inputs;
mod members;
mod overlap;
mod prover;
mod read;
mod report;
mod rules;
#[cfg(test)]
mod tests;
mod written;

use serde_json::Value;

use crate::manifest::Contract;
pub use defaults::{DefaultChange, find_default_changes};
use example::Judges;
use graph::Graph;
use inclusion::{Gap, MOST_GAPS, Mode};
pub use inputs::generate_inputs;
use prover::{Prover, TooComplex};
use read::Document;
use report::Topic;
pub use report::{Change, Report, Side, Verdict};

/// Compares two valid contracts. A missing schema accepts everything.
pub fn compare(old: &Contract, new: &Contract) -> Report {
    let sides = [
        (Side::Input, &old.input_schema, &new.input_schema),
        (Side::Output, &old.output_schema, &new.output_schema),
    ];
    let assert_formats = [old.assert_formats, new.assert_formats];
    let mut changes = Vec::new();
    for (side, old, new) in sides {
        let [old, new] = [(old, assert_formats[0]), (new, assert_formats[1])]
            .map(|(schema, assert_formats)| Document::new(schema, assert_formats));
        if old != new {
            changes.extend(compare_side(side, old, new));
        }
    }
    changes.sort_by_key(|change| change.verdict == Verdict::Allowed);
    Report { changes }
}

fn compare_side(side: Side, old: Document<'_>, new: Document<'_>) -> Vec<Change> {
    let unproven = |detail: String| Change::new(side, "", Verdict::Unproven, detail);
    let mut graph = Graph::new();
    let roots = read::add(&mut graph, old).and_then(|old| Ok((old, read::add(&mut graph, new)?)));
    let (old_root, new_root) = match roots {
        Ok(roots) => roots,
        Err(reason) => return vec![unproven(reason)],
    };
    let (mode, narrow, wide, mut judges) = match side {
        Side::Input => (Mode::Input, old_root, new_root, Judges::new(side, old, new)),
        Side::Output => (
            Mode::Output,
            new_root,
            old_root,
            Judges::new(side, new, old),
        ),
    };
    let mut prover = Prover::new(&graph);
    let mut changes = Vec::new();
    let listed = prover.diff(side, old_root, new_root, &mut changes);
    prover.refuel();
    let gaps = prover.gaps(&[narrow], &[wide], mode);
    if gaps.as_ref().map_or(true, |gaps| gaps.len() >= MOST_GAPS) {
        changes.retain(|(topic, change)| !awaits_proof(*topic, change));
    }
    prover.refuel();
    for gap in gaps.iter().flatten() {
        let example = prover.example(gap, [narrow, wide], &mut judges);
        record(&mut changes, side, gap, example.unwrap_or_default());
    }
    let mut changes: Vec<_> = changes.into_iter().map(|(_, change)| change).collect();
    if let Err(TooComplex) = listed.and(gaps) {
        let detail = "the schemas are too large, deep or branching to compare";
        changes.push(unproven(detail.into()));
    }
    changes
}

/// The diff lists an edited rule as allowed, and leaves it to the proof to say otherwise.
fn awaits_proof(topic: Topic, change: &Change) -> bool {
    change.verdict == Verdict::Allowed && topic != Topic::Annotation
}

/// Adds a gap, unless the diff has already refused the edit behind it.
fn record(changes: &mut Vec<(Topic, Change)>, side: Side, gap: &Gap<'_>, example: Option<Value>) {
    changes.retain(|(topic, change)| !(change.path == gap.path && awaits_proof(*topic, change)));
    let known = changes.iter_mut().find(|(topic, change)| {
        let is_same_edit = *topic == gap.topic && *topic != Topic::Rule;
        change.path == gap.path && (is_same_edit || change.detail == gap.detail)
    });
    if let Some((_, change)) = known {
        if change.example.is_none() && example.is_some() {
            change.verdict = Verdict::Breaking;
            change.example = example;
        }
        return;
    }
    let verdict = match example {
        Some(_) => Verdict::Breaking,
        None => gap.verdict,
    };
    let change = Change::new(side, &gap.path, verdict, gap.detail.clone());
    changes.push((gap.topic, Change { example, ..change }));
}
