//! Finds the changes to input defaults, which alter the payload that an unchanged caller's
//! provider receives.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::facts::identity;
use super::graph::Graph;
use super::prover::Prover;
use super::read::{self, Document};
use super::report::{Side, brief, segment};
use crate::{Manifest, Name};

const MAX_REPORTED_CHANGES: usize = 50;

/// A default that was changed, added or removed for an existing optional property.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DefaultChange {
    /// A JSON pointer into the payload, with `*` for any item or key. Empty if the schemas are
    /// too complex to locate the change: `old` and `new` then list all defaults.
    pub path: String,
    /// Set if the default is in this variant's `input_defaults`.
    pub variant: Option<Name>,
    /// Null if there was no default.
    pub old: Value,
    /// Null if there is no default.
    pub new: Value,
}

impl DefaultChange {
    /// Returns `None` if `old` equals `new`. A default of `null` equals no default, because schema
    /// generators write it for every optional field.
    pub(super) fn compare(
        path: &str,
        variant: Option<&Name>,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Option<Self> {
        let [old, new] = [old, new].map(|default| default.unwrap_or(&Value::Null));
        (identity(old) != identity(new)).then(|| Self {
            path: path.into(),
            variant: variant.cloned(),
            old: old.clone(),
            new: new.clone(),
        })
    }
}

impl fmt::Display for DefaultChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str("the defaults")?,
            path => write!(f, "the default of {}", path.escape_debug())?,
        }
        if let Some(variant) = &self.variant {
            write!(f, " in the variant {variant}")?;
        }
        let [old, new] = [&self.old, &self.new].map(|default| match default {
            Value::Null => "none".into(),
            value => brief(value, 120),
        });
        write!(f, " changed from {old} to {new}")
    }
}

/// Compares the defaults of the input schemas, and of the variants that both manifests have.
pub fn find_default_changes(old: &Manifest, new: &Manifest) -> Vec<DefaultChange> {
    let [old_document, new_document] =
        [old, new].map(|manifest| Document::new(&manifest.contract.input_schema, false));
    let mut changes = compare_schema_defaults(old_document, new_document);
    // The derived variant `sandbox` exists even if only one manifest declares it.
    for name in BTreeSet::from_iter(old.variants.keys().chain(new.variants.keys())) {
        let Some((old_variant, new_variant)) = old.variant(name).zip(new.variant(name)) else {
            continue;
        };
        let (old_defaults, new_defaults) =
            (&old_variant.input_defaults, &new_variant.input_defaults);
        for key in BTreeSet::from_iter(old_defaults.keys().chain(new_defaults.keys())) {
            let (old, new) = (old_defaults.get(key), new_defaults.get(key));
            changes.extend(DefaultChange::compare(&segment(key), Some(name), old, new));
        }
    }
    changes.truncate(MAX_REPORTED_CHANGES);
    changes
}

fn compare_schema_defaults(old: Document<'_>, new: Document<'_>) -> Vec<DefaultChange> {
    if old == new {
        return Vec::new();
    }
    let mut graph = Graph::new();
    let old_root = read::add(&mut graph, old);
    let old_node_count = graph.nodes.len();
    // The contract gate refuses a changed schema that cannot be read.
    let (Ok(old_root), Ok(new_root)) = (old_root, read::add(&mut graph, new)) else {
        return Vec::new();
    };
    let diff = Prover::new(&graph).diff(Side::Input, old_root, new_root, &mut Vec::new());
    let diff = diff.unwrap_or_default();
    if diff.is_complete || !diff.changes.is_empty() {
        return diff.changes;
    }
    // The step budget ran out, so compare the defaults without their paths.
    let (old_nodes, new_nodes) = graph.nodes.split_at(old_node_count);
    let [old_defaults, new_defaults] = [old_nodes, new_nodes].map(|nodes| {
        let defaults = nodes
            .iter()
            .filter_map(|node| node.annotations.get("default"));
        let mut defaults: Vec<Value> = defaults.cloned().collect();
        defaults.sort_by_cached_key(identity);
        Value::Array(defaults)
    });
    Vec::from_iter(DefaultChange::compare(
        "",
        None,
        Some(&old_defaults),
        Some(&new_defaults),
    ))
}
