//! Flattens references and combinators into cases, of which a value must fit at least one.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::facts::{ANY, Bound, Kinds, kinds_of};
use super::graph::{ANYTHING, Id, Node};
use super::prover::{Bounded, Prover};

pub(super) type Cases<'g> = Rc<[Rc<Case<'g>>]>;

/// One way to fit a schema: one branch taken from each `anyOf` and `oneOf`.
#[derive(Debug, Clone, Default)]
pub(super) struct Case<'g> {
    /// A value fits all of these, their combinators aside,
    pub ids: Vec<Id>,
    pub parts: Vec<&'g Node>,
    /// and none of these: `not`, and the other branches of a `oneOf`.
    pub rivals: Vec<Id>,
    pub kinds: Kinds,
    /// The shortest list of values among the parts.
    pub values: Option<&'g BTreeMap<String, Value>>,
    pub properties: BTreeSet<&'g str>,
    pub required: BTreeSet<&'g str>,
    /// Whether a part has a subschema that applies only to some values.
    pub is_conditional: bool,
    pub weight: usize,
}

/// A case with schemas still to add and branches still to take.
#[derive(Clone, Default)]
struct Unfinished<'g> {
    case: Case<'g>,
    pending: Vec<Id>,
    choices: Vec<(&'g [Id], bool)>,
}

impl<'g> Case<'g> {
    pub fn bounds(&self, kind: Kinds) -> impl Iterator<Item = &'g Bound> {
        let all = self.parts.iter().flat_map(|part| &part.facts.bounds);
        all.filter(move |bound| bound.kinds & kind != 0)
    }

    pub fn positions(&self) -> usize {
        let lengths = self.parts.iter().map(|part| part.prefix_items.len());
        lengths.max().unwrap_or(0)
    }

    pub fn item(&self, index: usize) -> Vec<Id> {
        let schemas = self.parts.iter().filter_map(|part| part.item(index));
        schemas.filter(|id| *id != ANYTHING).collect()
    }

    /// Whether an array can be long enough to have this index.
    pub fn reaches(&self, index: usize) -> bool {
        let maxima = self.parts.iter().flat_map(|part| &part.facts.bounds);
        (maxima.filter(|bound| bound.keyword == "maxItems"))
            .all(|it| it.allows(&(index + 1).into()))
    }

    pub fn other_keys(&self) -> Vec<Id> {
        self.parts.iter().filter_map(|it| it.other_keys).collect()
    }

    pub fn rules_on_other_keys(&self) -> bool {
        self.parts.iter().any(|part| part.rules_on_other_keys())
    }

    pub fn names(&self, name: &str) -> bool {
        self.properties.contains(name) || self.required.contains(name)
    }

    /// Whether callers, who send only what is declared, use no keys but the named ones.
    pub fn is_record(&self) -> bool {
        !self.properties.is_empty() && !self.rules_on_other_keys() && !self.is_conditional
    }

    /// The types as the author wrote them, which may be more than the listed values have.
    pub fn written_kinds(&self) -> Kinds {
        let types = self.parts.iter().filter_map(|part| part.facts.types);
        types.reduce(|a, b| a & b).unwrap_or(self.kinds)
    }

    fn add(&mut self, id: Id, node: &'g Node) {
        self.ids.push(id);
        self.parts.push(node);
        self.rivals.extend(node.not);
        self.kinds &= node.kinds();
        if let Some(values) = &node.facts.values {
            self.kinds &= values.values().fold(0, |all, value| all | kinds_of(value));
            self.values = (self.values.filter(|known| known.len() < values.len())).or(Some(values));
        }
        (self.properties).extend(node.properties.keys().map(String::as_str));
        (self.required).extend(node.facts.required.iter().map(String::as_str));
        let conditional = ["if", "dependentSchemas", "dependentRequired"];
        self.is_conditional |= (node.opaque.iter()).any(|it| conditional.contains(&it.keyword));
        self.weight += 1 + node.weight;
    }
}

impl<'g> Prover<'g> {
    /// The cases of a value that fits all of `ids`.
    pub fn cases(&mut self, ids: &[Id]) -> Bounded<Cases<'g>> {
        self.spend(ids.len())?;
        if let Some(cases) = self.cases.get(ids) {
            return Ok(cases.clone());
        }
        let mut first = Unfinished::default();
        (first.case.kinds, first.pending) = (ANY, ids.to_vec());
        let (mut unfinished, mut cases) = (vec![first], Vec::new());
        while let Some(mut next) = unfinished.pop() {
            self.add_pending(&mut next)?;
            if next.case.kinds == 0 {
                continue;
            }
            let Some((branches, exclusive)) = next.choices.pop() else {
                cases.push(Rc::new(next.case));
                continue;
            };
            for (taken, id) in branches.iter().enumerate().rev() {
                let mut branch = next.clone();
                branch.pending.push(*id);
                if exclusive {
                    branch.case.rivals.extend(&branches[..taken]);
                    branch.case.rivals.extend(&branches[taken + 1..]);
                }
                let size = branch.case.parts.len() + branch.case.properties.len();
                self.spend(16 + size + branch.case.required.len() + branch.case.rivals.len() / 4)?;
                unfinished.push(branch);
            }
        }
        let cases: Cases<'g> = cases.into();
        self.cases.insert(ids.to_vec(), cases.clone());
        Ok(cases)
    }

    fn add_pending(&mut self, next: &mut Unfinished<'g>) -> Bounded<()> {
        while let Some(id) = next.pending.pop() {
            self.spend(next.case.ids.len() / 16)?;
            if next.case.ids.contains(&id) {
                continue;
            }
            let node = self.node(id);
            self.spend(node.weight + node.facts.values.as_ref().map_or(0, BTreeMap::len))?;
            next.case.add(id, node);
            next.pending.extend(&node.all);
            let choices = [(&node.any_of[..], false), (&node.one_of[..], true)];
            (next.choices).extend(choices.into_iter().filter(|(all, _)| !all.is_empty()));
        }
        Ok(())
    }

    /// The schemas that apply to the member `name` of an object that fits `parts`.
    pub fn member(&mut self, parts: &[&'g Node], name: &str) -> Bounded<Vec<Id>> {
        self.spend(parts.len() + name.len() / 64)?;
        let mut ids = Vec::new();
        for part in parts {
            let before = ids.len();
            ids.extend(part.properties.get(name));
            for (pattern, id) in &part.pattern_properties {
                if self.passes("pattern", json!(pattern), &json!(name))? {
                    ids.push(*id);
                }
            }
            if ids.len() == before {
                ids.extend(part.other_keys);
            }
        }
        ids.retain(|id| *id != ANYTHING);
        ids.dedup();
        Ok(ids)
    }
}
