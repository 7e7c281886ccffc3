//! Whether one value fits a subschema.
//!
//! The validator has no budget and answers only for a whole schema. This visits all that the
//! validator might, so a value that it finishes is also safe to give to the validator.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::facts::{INTEGER, identity, kinds_of};
use super::graph::{Id, Node};
use super::prover::{Bounded, Prover};

/// Ordered so that `min` is "and" and `max` is "or".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}

impl<'g> Prover<'g> {
    pub fn accepts(&mut self, ids: &[Id], value: &Value) -> Bounded<Fit> {
        let fits = self.each(ids, value)?;
        Ok(fits.into_iter().min().unwrap_or(Fit::Yes))
    }

    fn each(&mut self, ids: &[Id], value: &Value) -> Bounded<Vec<Fit>> {
        let mut fits = Vec::new();
        for id in ids {
            let node = self.node(*id);
            fits.push(self.deeper(|this| {
                let fit = this.fits_facts(node, value)?;
                let fit = fit.min(this.fits_combinators(node, value)?);
                Ok(fit.min(this.fits_inside(node, value)?))
            })?);
        }
        Ok(fits)
    }

    fn fits_facts(&mut self, node: &Node, value: &Value) -> Bounded<Fit> {
        let facts = &node.facts;
        self.spend(node.weight + value.as_str().map_or(0, str::len) / 64)?;
        let kinds = kinds_of(value);
        let mut fits = kinds & node.kinds() != 0 && facts.bounds.iter().all(|b| b.accepts(value));
        if let Some(values) = &facts.values {
            fits &= values.contains_key(&self.identity(value)?);
        }
        match (value, &facts.pattern, &facts.multiple_of) {
            (Value::String(_), Some(rule), _) => {
                fits &= self.passes("pattern", json!(rule), value)?
            }
            (Value::Number(_), _, Some(of)) => {
                fits &= self.passes("multipleOf", json!(of), value)?
            }
            (Value::Object(members), ..) => {
                fits &= facts.required.iter().all(|name| members.contains_key(name));
            }
            (Value::Array(items), ..) if facts.unique_items => {
                let mut seen = HashSet::new();
                for item in items {
                    fits &= seen.insert(self.identity(item)?);
                }
            }
            _ => {}
        }
        let depends_on_spelling = kinds == INTEGER && kinds & !node.kinds() != 0;
        Ok(match fits && depends_on_spelling {
            true => Fit::Maybe,
            false => fits.into(),
        })
    }

    fn identity(&mut self, value: &Value) -> Bounded<String> {
        let identity = identity(value);
        self.spend(identity.len() / 8)?;
        Ok(identity)
    }

    fn fits_combinators(&mut self, node: &Node, value: &Value) -> Bounded<Fit> {
        let mut fit = self.accepts(&node.all, value)?;
        fit = fit.min((self.each(&node.any_of, value)?.into_iter().max()).unwrap_or(Fit::Yes));
        let mut branches = self.each(&node.one_of, value)?;
        branches.sort_by(|a, b| b.cmp(a));
        fit = fit.min(branches.first().copied().unwrap_or(Fit::Yes));
        let unwanted = self.each(node.not.as_slice(), value)?;
        for other in unwanted.iter().chain(branches.get(1)) {
            fit = fit.min(match other {
                Fit::Yes => Fit::No,
                Fit::Maybe => Fit::Maybe,
                Fit::No => Fit::Yes,
            });
        }
        Ok(fit)
    }

    fn fits_inside(&mut self, node: &'g Node, value: &Value) -> Bounded<Fit> {
        let mut fit = Fit::Yes;
        let items = value.as_array().into_iter().flatten();
        let members = value.as_object().into_iter().flatten();
        for (index, item) in items.clone().enumerate() {
            self.spend(0)?;
            fit = fit.min(self.accepts(node.item(index).as_slice(), item)?);
        }
        for (name, member) in members.clone() {
            let ids = self.member(&[node], name)?;
            fit = fit.min(self.accepts(&ids, member)?);
        }
        // Opaque rules are visited only to charge for what the validator would do.
        for rule in (node.opaque.iter()).filter(|rule| rule.kinds & kinds_of(value) != 0) {
            fit = fit.min(Fit::Maybe);
            if rule.in_place {
                self.each(&rule.schemas, value)?;
                continue;
            }
            if rule.reads_siblings {
                self.each(&node.in_place().collect::<Vec<_>>(), value)?;
            }
            for part in items.clone().chain(members.clone().map(|(_, it)| it)) {
                self.each(&rule.schemas, part)?;
            }
        }
        Ok(fit)
    }
}
