//! Schemas of every draft in one form, with each `$ref` resolved to an index.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Number, Value};

use super::facts::{ANY, Bound, Kinds};

pub(super) type Id = usize;

/// The schemas `true` and `false`.
pub(super) const ANYTHING: Id = 0;
pub(super) const NOTHING: Id = 1;

pub(super) struct Graph {
    pub nodes: Vec<Node>,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub facts: Facts,
    /// `$ref` and `allOf`.
    pub all: Vec<Id>,
    pub any_of: Vec<Id>,
    pub one_of: Vec<Id>,
    pub not: Option<Id>,
    pub properties: BTreeMap<String, Id>,
    pub pattern_properties: BTreeMap<String, Id>,
    pub other_keys: Option<Id>,
    pub prefix_items: Vec<Id>,
    pub items: Option<Id>,
    pub opaque: Vec<Opaque>,
    pub annotations: BTreeMap<String, Value>,
    /// The cost of reading this node alone, in steps.
    pub weight: usize,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Facts {
    pub types: Option<Kinds>,
    /// `enum` and `const`, by identity.
    pub values: Option<BTreeMap<String, Value>>,
    pub bounds: Vec<Bound>,
    pub multiple_of: Option<Number>,
    pub pattern: Option<String>,
    pub unique_items: bool,
    pub required: BTreeSet<String>,
    /// Keywords that mean nothing in the schema's draft, though they may to its author.
    pub unknown: BTreeMap<String, Value>,
}

/// A rule that is proven only by finding the same rule on the other side.
#[derive(Debug)]
pub(super) struct Opaque {
    pub keyword: &'static str,
    pub kinds: Kinds,
    /// All of the rule that is not a subschema.
    pub literal: Value,
    pub schemas: Vec<Id>,
    /// Whether the subschemas apply to the value itself, and not to its parts.
    pub in_place: bool,
    /// Whether the rule depends on the keywords beside it.
    pub reads_siblings: bool,
}

impl Node {
    pub fn kinds(&self) -> Kinds {
        self.facts.types.unwrap_or(ANY)
    }

    /// Text is charged by its length, so that long names and values cannot outrun the budget.
    pub fn measure(&self) -> usize {
        let facts = &self.facts;
        let names = self.properties.keys().chain(self.pattern_properties.keys());
        let names = names.chain(&facts.required).chain(&facts.pattern);
        let literals = self.opaque.iter().map(|rule| &rule.literal);
        let literals = literals.chain(facts.unknown.values());
        let bytes = (names.map(String::len)).chain(literals.map(|it| it.to_string().len()));
        let lists = self.in_place().count() / 8 + self.prefix_items.len();
        lists + bytes.map(|bytes| 1 + bytes / 64).sum::<usize>()
    }

    /// The subschemas that apply to the same value as this one.
    pub fn in_place(&self) -> impl Iterator<Item = Id> {
        let opaque = self.opaque.iter().filter(|rule| rule.in_place);
        let combined = self.all.iter().chain(&self.any_of).chain(&self.one_of);
        combined
            .chain(&self.not)
            .chain(opaque.flat_map(|rule| &rule.schemas))
            .copied()
    }

    pub fn item(&self, index: usize) -> Option<Id> {
        self.prefix_items.get(index).copied().or(self.items)
    }

    pub fn rules_on_other_keys(&self) -> bool {
        self.other_keys.is_some()
            || !self.pattern_properties.is_empty()
            || (self.opaque.iter()).any(|rule| rule.keyword == "unevaluatedProperties")
    }

    /// The subschemas that must be the same for the nodes to be, or `None` if the nodes differ.
    pub fn pair_with(&self, other: &Self) -> Option<Vec<(Id, Id)>> {
        let alike = self.facts == other.facts
            && self.properties.keys().eq(other.properties.keys())
            && (self.pattern_properties.keys()).eq(other.pattern_properties.keys())
            && self.opaque.len() == other.opaque.len()
            && (self.opaque.iter().zip(&other.opaque)).all(|(a, b)| a.resembles(b));
        let [ours, theirs] = [self, other].map(Self::subschemas);
        let lists = ours.into_iter().zip(theirs);
        let mut pairs = Vec::new();
        for (ours, theirs) in lists {
            if !alike || ours.len() != theirs.len() {
                return None;
            }
            pairs.extend(ours.into_iter().zip(theirs));
        }
        Some(pairs)
    }

    fn subschemas(&self) -> [Vec<Id>; 10] {
        let opaque = self.opaque.iter().flat_map(|rule| &rule.schemas);
        [
            self.all.clone(),
            self.any_of.clone(),
            self.one_of.clone(),
            self.not.into_iter().collect(),
            self.properties.values().copied().collect(),
            self.pattern_properties.values().copied().collect(),
            self.other_keys.into_iter().collect(),
            self.prefix_items.clone(),
            self.items.into_iter().collect(),
            opaque.copied().collect(),
        ]
    }
}

impl Opaque {
    /// Whether the rules are the same if their subschemas are.
    pub fn resembles(&self, other: &Self) -> bool {
        self.keyword == other.keyword
            && self.literal == other.literal
            && self.schemas.len() == other.schemas.len()
    }
}

impl Graph {
    pub fn new() -> Self {
        let mut nothing = Node::default();
        nothing.facts.types = Some(0);
        Self {
            nodes: vec![Node::default(), nothing],
        }
    }

    /// Whether a schema applies itself to the same value, which no draft gives a meaning.
    pub fn loops_in_place(&self) -> bool {
        let mut users = vec![0_usize; self.nodes.len()];
        for id in self.nodes.iter().flat_map(Node::in_place) {
            users[id] += 1;
        }
        let mut unused: Vec<Id> = (0..users.len()).filter(|id| users[*id] == 0).collect();
        while let Some(id) = unused.pop() {
            for id in self.nodes[id].in_place() {
                users[id] -= 1;
                if users[id] == 0 {
                    unused.push(id);
                }
            }
        }
        users.iter().any(|count| *count > 0)
    }
}
