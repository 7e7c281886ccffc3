//! The part of the inclusion proof that enters objects and arrays.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::case::Case;
use super::graph::{Id, NOTHING, Node};
use super::inclusion::{Goal, MOST_GAPS, Mode, Step};
use super::prover::{Bounded, Prover};
use super::report::{Topic, Verdict, segment};

/// Stands for any key that neither schema names.
const OTHER_KEY: &str = "other";

impl<'g> Prover<'g> {
    pub fn check_items(&mut self, goal: &mut Goal<'g>, wide: &Case<'g>) -> Bounded<()> {
        let narrow = goal.narrow.clone();
        let rest = narrow.positions().max(wide.positions());
        for index in (0..=rest).take_while(|index| narrow.reaches(*index)) {
            self.spend(narrow.parts.len() + wide.parts.len())?;
            let path = if index == rest {
                "/*".into()
            } else {
                format!("/{index}")
            };
            let schemas = [narrow.item(index), wide.item(index)];
            self.descend(goal, schemas, goal.mode, &path, Step::Index(index))?;
        }
        Ok(())
    }

    pub fn check_members(&mut self, goal: &mut Goal<'g>, wide: &Case<'g>) -> Bounded<()> {
        let narrow = goal.narrow.clone();
        for name in wide.required.difference(&narrow.required) {
            goal.fail(Topic::Required, Verdict::Breaking, "requires it")
                .path = segment(name);
        }
        let conditional = self.conditional_names(&narrow)?;
        let declared = narrow
            .properties
            .iter()
            .chain(&narrow.required)
            .chain(&conditional);
        let names: BTreeSet<&str> = declared.chain(&wide.properties).copied().collect();
        let is_map = narrow.properties.is_empty() && narrow.rules_on_other_keys();
        for name in names {
            let ours = self.member(&narrow.parts, name)?;
            let is_conditional = conditional.contains(name);
            let is_sent = narrow.names(name) || is_conditional || is_map || !ours.is_empty();
            if is_sent || goal.mode != Mode::Input {
                // A condition may declare properties inside the member that `ours` does not.
                let mode = if is_conditional && goal.mode == Mode::Input {
                    Mode::Exact
                } else {
                    goal.mode
                };
                let schemas = [ours, self.member(&wide.parts, name)?];
                self.descend(goal, schemas, mode, &segment(name), Step::Key(name.into()))?;
            }
        }
        if goal.mode != Mode::Input || narrow.properties.is_empty() || narrow.rules_on_other_keys()
        {
            for part in &wide.parts {
                self.check_other_keys(goal, part)?;
            }
        }
        Ok(())
    }

    /// Compares the rules for keys that neither case names.
    fn check_other_keys(&mut self, goal: &mut Goal<'g>, wide: &Node) -> Bounded<()> {
        let narrow = goal.narrow.clone();
        let patterns = wide
            .pattern_properties
            .iter()
            .map(|(pattern, id)| (Some(pattern), *id));
        for (pattern, theirs) in patterns.chain(wide.other_keys.map(|id| (None, id))) {
            self.spend(narrow.weight)?;
            let promise = |part: &&Node| {
                let mut own = part.pattern_properties.keys();
                match pattern {
                    Some(_) if part.pattern_properties.is_empty() => part.other_keys,
                    Some(pattern) => part.pattern_properties.get(pattern).copied(),
                    None => (part.other_keys)
                        .filter(|_| own.all(|it| wide.pattern_properties.contains_key(it))),
                }
            };
            let schemas = [
                narrow.parts.iter().filter_map(promise).collect(),
                vec![theirs],
            ];
            let before = goal.gaps.len();
            self.descend(goal, schemas, goal.mode, "/*", Step::Key(OTHER_KEY.into()))?;
            if pattern.is_some()
                || narrow
                    .parts
                    .iter()
                    .any(|it| !it.pattern_properties.is_empty())
            {
                (goal.gaps.iter_mut().skip(before)).for_each(|gap| gap.verdict = Verdict::Unproven);
            }
        }
        Ok(())
    }

    fn descend(
        &mut self,
        goal: &mut Goal<'g>,
        [narrow, wide]: [Vec<Id>; 2],
        mode: Mode,
        path: &str,
        step: Step,
    ) -> Bounded<()> {
        let room = MOST_GAPS.saturating_sub(goal.gaps.len());
        for mut gap in self.gaps(&narrow, &wide, mode)?.into_iter().take(room) {
            gap.path.insert_str(0, path);
            gap.trail.push((goal.narrow.clone(), step.clone()));
            goal.gaps.push(gap);
        }
        Ok(())
    }

    /// The properties that `if` and the dependency keywords declare.
    fn conditional_names(&mut self, case: &Case<'g>) -> Bounded<BTreeSet<&'g str>> {
        let (mut names, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut nodes = case.parts.clone();
        while let Some(node) = nodes.pop() {
            self.spend(node.weight)?;
            for rule in &node.opaque {
                pending.extend(rule.schemas.iter().filter(|_| rule.in_place));
                if rule.keyword.starts_with("dependent") {
                    let listed = rule.literal.as_array().into_iter().flatten();
                    names.extend(
                        listed
                            .filter_map(Value::as_str)
                            .filter(|it| !case.names(it)),
                    );
                }
            }
            while let Some(id) = pending.pop() {
                if seen.insert(id) {
                    let node = self.node(id);
                    let declared = node.properties.keys().chain(&node.facts.required);
                    names.extend(declared.map(String::as_str));
                    pending.extend(node.in_place());
                    nodes.push(node);
                }
            }
        }
        Ok(names)
    }

    /// Where a schema has properties and no rule on other keys, the host refuses a key that is one
    /// edit from a property. That may be a key which the old schema invited.
    pub fn check_typos(&mut self, goal: &mut Goal<'g>, wide: &[Rc<Case<'g>>]) -> Bounded<()> {
        let narrow = goal.narrow.clone();
        let has_patterns = narrow
            .parts
            .iter()
            .any(|it| !it.pattern_properties.is_empty());
        let others = narrow.other_keys();
        let invites_any = has_patterns || !others.is_empty() && !others.contains(&NOTHING);
        let undeclared: Vec<_> = narrow.required.difference(&narrow.properties).collect();
        if !invites_any && undeclared.is_empty() || wide.iter().any(|it| it.rules_on_other_keys()) {
            return Ok(());
        }
        self.spend(wide.iter().map(|case| case.weight).sum())?;
        let names: BTreeSet<&str> = wide.iter().flat_map(|it| &it.properties).copied().collect();
        let longest = names.iter().max_by_key(|name| name.len());
        let mut risk = longest
            .filter(|_| invites_any)
            .map(|name| format!("{name}_"));
        for key in undeclared.into_iter().filter(|key| !names.contains(*key)) {
            // The old schema refused the same keys beside its own properties.
            for name in names
                .iter()
                .filter(|name| !narrow.is_record() || !narrow.names(name))
            {
                self.spend(name.len() * key.len() / 16)?;
                if strsim::osa_distance(name, key) == 1 {
                    risk = Some((*key).into());
                }
            }
        }
        if let Some(key) = risk {
            let complaint = "makes the host refuse a key that looks like a mistyped property";
            let ours = self.member(&narrow.parts, &key)?;
            let value = self.sample(&ours, 0)?.map(Rc::new);
            let gap = goal.fail(Topic::Rule, Verdict::Unproven, complaint);
            (gap.path, gap.wide, gap.value) = (segment(&key), None, value);
            gap.trail.push((narrow, Step::Key(key.into())));
        }
        Ok(())
    }
}
