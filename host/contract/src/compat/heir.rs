//! Tells which alternative of a new union an old alternative became.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::case::Case;
use super::facts::{Kinds, OBJECT, type_name};
use super::prover::{Bounded, Prover};
use super::report::brief;

pub(super) fn written_kinds(cases: &[Rc<Case<'_>>]) -> Kinds {
    cases.iter().fold(0, |all, case| all | case.written_kinds())
}

impl<'g> Prover<'g> {
    /// The new alternative that `old` became: not one with another tag, and else the most alike.
    pub fn heir(
        &mut self,
        old: &Case<'g>,
        position: usize,
        new: &[&Case<'g>],
        kind: Kinds,
    ) -> Bounded<Option<usize>> {
        let tags = self.tags(old)?;
        let mut best = None;
        'candidates: for (index, case) in new.iter().enumerate() {
            self.spend(0)?;
            for (name, _) in tags
                .iter()
                .filter(|(name, _)| case.properties.contains(name))
            {
                if self.members_share_nothing(old, case, name, 0)? {
                    continue 'candidates;
                }
            }
            self.spend(old.properties.len() + case.properties.len())?;
            let mut inside = vec![
                [old.item(0), case.item(0)],
                [old.other_keys(), case.other_keys()],
            ];
            for name in old.properties.intersection(&case.properties) {
                inside.push([
                    self.member(&old.parts, name)?,
                    self.member(&case.parts, name)?,
                ]);
            }
            let shared = inside.len() - 2;
            if kind == OBJECT && shared == 0 && !old.properties.is_empty() {
                continue;
            }
            let (mut same_types, mut unchanged) = (0, 0);
            for [was, now] in inside {
                let kinds = [
                    written_kinds(&self.cases(&was)?),
                    written_kinds(&self.cases(&now)?),
                ];
                same_types += usize::from(kinds[0] == kinds[1]);
                unchanged += usize::from(self.same(&was, &now)?);
            }
            let distance =
                std::cmp::Reverse((case.properties.len() - shared, index.abs_diff(position)));
            best = best.max(Some((
                shared,
                old.required == case.required,
                same_types,
                unchanged,
                distance,
                index,
            )));
        }
        Ok(best.map(|(.., index)| index))
    }

    /// The properties that have only one possible value.
    fn tags(&mut self, case: &Case<'g>) -> Bounded<Vec<(&'g str, &'g Value)>> {
        let mut tags = Vec::new();
        for name in &case.properties {
            let ids = self.member(&case.parts, name)?;
            if let [only] = &self.cases(&ids)?[..] {
                let values = only.values.filter(|values| values.len() == 1);
                tags.extend(
                    values
                        .into_iter()
                        .flat_map(BTreeMap::values)
                        .map(|value| (*name, value)),
                );
            }
        }
        Ok(tags)
    }

    pub fn label(&mut self, case: &Case<'g>) -> Bounded<String> {
        let label = match self.tags(case)?.first() {
            Some((name, value)) => format!("whose {name:?} is {value}"),
            None if case.properties.is_empty() => format!("of type {}", type_name(case.kinds)),
            None => format!("with {:?}", case.properties),
        };
        self.spend(25 + label.len() / 16)?;
        Ok(brief(&label, 120))
    }
}
