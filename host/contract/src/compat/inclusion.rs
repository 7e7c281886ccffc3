//! Proves that every value of a narrow schema fits a wide one, or finds the gaps in the proof.

use std::rc::Rc;

use serde_json::{Value, json};

use super::accepts::Fit;
use super::case::Case;
use super::facts::{ARRAY, BOOLEAN, Kinds, NULL, OBJECT, each_kind, kinds_of, type_name};
use super::graph::Id;
use super::prover::{Bounded, Prover};
use super::report::{Topic, Verdict, brief};

pub(super) const MOST_GAPS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// Old payloads, which hold only declared properties, against the new schema.
    Input,
    /// New results against the old schema.
    Output,
    /// Every value, declared or not.
    Exact,
}

pub(super) type Claim = (Vec<Id>, Vec<Id>, Mode);

#[derive(Debug, Clone)]
pub(super) enum Step {
    Key(Rc<str>),
    Index(usize),
}

/// A place where the proof fails, with what is needed to look for an example.
#[derive(Debug, Clone)]
pub(super) struct Gap<'g> {
    pub path: String,
    pub topic: Topic,
    /// The verdict if no example is found.
    pub verdict: Verdict,
    pub detail: String,
    pub narrow: Rc<Case<'g>>,
    pub kind: Kinds,
    pub wide: Option<Rc<Case<'g>>>,
    pub value: Option<Rc<Value>>,
    /// The containers around the place, innermost first.
    pub trail: Vec<(Rc<Case<'g>>, Step)>,
}

/// The values of one kind that fit one narrow case, and the gaps found for them so far.
pub(super) struct Goal<'g> {
    pub narrow: Rc<Case<'g>>,
    pub kind: Kinds,
    pub wide: Option<Rc<Case<'g>>>,
    pub mode: Mode,
    pub gaps: Vec<Gap<'g>>,
}

impl<'g> Goal<'g> {
    /// Notes that the wide schema does what `complaint` says, and the narrow one does not.
    pub fn fail(&mut self, topic: Topic, verdict: Verdict, complaint: &str) -> &mut Gap<'g> {
        let (wide, narrow) = match self.mode {
            Mode::Output => ("old", "new one does not"),
            Mode::Input | Mode::Exact => ("new", "old one did not"),
        };
        self.gaps.truncate(MOST_GAPS);
        self.gaps.push_mut(Gap {
            path: String::new(),
            topic,
            verdict,
            detail: format!("the {wide} schema {complaint}, and the {narrow}"),
            narrow: self.narrow.clone(),
            kind: self.kind,
            wide: self.wide.clone(),
            value: None,
            trail: Vec::new(),
        })
    }
}

impl<'g> Prover<'g> {
    /// No gaps means that a value that fits all of `narrow` fits all of `wide`.
    pub fn gaps(&mut self, narrow: &[Id], wide: &[Id], mode: Mode) -> Bounded<Vec<Gap<'g>>> {
        if self.same(narrow, wide)? || wide.is_empty() && mode != Mode::Input {
            return Ok(Vec::new());
        }
        let claim = (narrow.to_vec(), wide.to_vec(), mode);
        let gaps = match self.claims.get(&claim) {
            Some(gaps) => gaps.clone(),
            None => self.prove(claim)?,
        };
        self.spend(gaps.iter().map(|gap| 8 + gap.trail.len()).sum())?;
        Ok(gaps)
    }

    fn prove(&mut self, claim: Claim) -> Bounded<Vec<Gap<'g>>> {
        let mark = self.assumed.len();
        self.claims.insert(claim.clone(), Vec::new());
        self.assumed.push(claim.clone());
        let gaps = self.deeper(|this| this.find_gaps(&claim.0, &claim.1, claim.2))?;
        if !gaps.is_empty() {
            for unfounded in self.assumed.split_off(mark) {
                self.claims.remove(&unfounded);
            }
            self.claims.insert(claim, gaps.clone());
        }
        Ok(gaps)
    }

    fn find_gaps(&mut self, narrow: &[Id], wide: &[Id], mode: Mode) -> Bounded<Vec<Gap<'g>>> {
        let mut gaps = Vec::new();
        let targets = self.cases(wide)?;
        for case in self.cases(narrow)?.iter() {
            for kind in each_kind(case.kinds) {
                self.spend(targets.len())?;
                let mut goal = Goal {
                    narrow: case.clone(),
                    kind,
                    wide: None,
                    mode,
                    gaps: Vec::new(),
                };
                if !self.settle_by_values(&mut goal, wide)? {
                    self.cover(&mut goal, &targets)?;
                }
                if mode == Mode::Input && kind == OBJECT {
                    self.check_typos(&mut goal, &targets)?;
                }
                gaps.append(&mut goal.gaps);
                gaps.truncate(MOST_GAPS);
            }
        }
        Ok(gaps)
    }

    /// Tries each value where there are only so many. False if that does not decide the goal.
    fn settle_by_values(&mut self, goal: &mut Goal<'g>, wide: &[Id]) -> Bounded<bool> {
        let (narrow, few) = (
            goal.narrow.clone(),
            [json!(null), json!(true), json!(false)],
        );
        let mut values: Vec<&Value> = match narrow.values {
            Some(values) => values.values().collect(),
            None if goal.kind & (NULL | BOOLEAN) != 0 => few.iter().collect(),
            None => return Ok(false),
        };
        values.retain(|value| kinds_of(value) & goal.kind != 0);
        let mut is_decided = true;
        for value in values {
            let fit = self.accepts(wide, value)?;
            if fit == Fit::Yes || self.accepts(&narrow.ids, value)? == Fit::No {
                continue;
            }
            if fit == Fit::Maybe {
                is_decided = false;
                continue;
            }
            let has_kind = (self.cases(wide)?.iter()).any(|it| it.written_kinds() & goal.kind != 0);
            let topic = if has_kind {
                Topic::Values
            } else {
                Topic::Shape
            };
            let complaint = format!("refuses {}", brief(value, 60));
            goal.fail(topic, Verdict::Breaking, &complaint).value = Some(value.clone().into());
            return Ok(true);
        }
        Ok(is_decided)
    }

    /// Looks for one wide case that holds the whole goal, and else keeps the nearest one's gaps.
    fn cover(&mut self, goal: &mut Goal<'g>, targets: &[Rc<Case<'g>>]) -> Bounded<()> {
        let mut candidates: Vec<_> = targets
            .iter()
            .filter(|it| goal.kind & !it.kinds == 0)
            .collect();
        if candidates.is_empty() {
            let overlaps = targets.iter().any(|it| it.kinds & goal.kind != 0);
            let complaint = match overlaps {
                true => "takes only some numbers".into(),
                false if targets.is_empty() => "allows nothing here".into(),
                false => format!("refuses the type {}", type_name(goal.kind)),
            };
            let verdict = if overlaps {
                Verdict::Unproven
            } else {
                Verdict::Breaking
            };
            goal.fail(Topic::Shape, verdict, &complaint);
            return Ok(());
        }
        if candidates.len() > 1 {
            for wide in std::mem::take(&mut candidates) {
                if !self.apart(&goal.narrow, goal.kind, wide, goal.mode)? {
                    candidates.push(wide);
                }
            }
        }
        let mut nearest: Option<Vec<Gap<'g>>> = None;
        for wide in &candidates {
            goal.wide = Some((*wide).clone());
            self.check_case(goal, wide)?;
            if goal.gaps.is_empty() {
                return Ok(());
            }
            let gaps = std::mem::take(&mut goal.gaps);
            nearest = nearest
                .filter(|best| best.len() <= gaps.len())
                .or(Some(gaps));
        }
        let Some(gaps) = nearest else {
            goal.fail(
                Topic::Shape,
                Verdict::Breaking,
                "refuses one of the alternatives",
            );
            return Ok(());
        };
        goal.gaps = gaps;
        // Several cases may hold together what none holds alone.
        if candidates.len() > 1 {
            (goal.gaps.iter_mut()).for_each(|gap| gap.verdict = Verdict::Unproven);
        }
        Ok(())
    }

    fn check_case(&mut self, goal: &mut Goal<'g>, wide: &Case<'g>) -> Bounded<()> {
        self.spend((goal.narrow.weight + wide.weight) * wide.parts.len())?;
        for (id, part) in wide.ids.iter().zip(&wide.parts) {
            self.check_facts(goal, part);
            let kind = goal.kind;
            for rule in part.opaque.iter().filter(|rule| rule.kinds & kind != 0) {
                if !self.has_rule(&goal.narrow, *id, rule)? {
                    let (verdict, complaint) = match rule.keyword {
                        "format" => (
                            Verdict::Breaking,
                            format!(
                                "asserts the format {} (contract.assert_formats)",
                                rule.literal
                            ),
                        ),
                        keyword => (Verdict::Unproven, format!("has this `{keyword}` rule")),
                    };
                    goal.fail(Topic::Rule, verdict, &complaint);
                }
            }
        }
        match goal.kind {
            OBJECT => self.check_members(goal, wide)?,
            ARRAY => self.check_items(goal, wide)?,
            _ => {}
        }
        for rival in &wide.rivals {
            if !self.avoids(&goal.narrow, goal.kind, *rival, goal.mode)? {
                let complaint = "rules out some values by `oneOf` or `not`";
                goal.fail(Topic::Rule, Verdict::Unproven, complaint);
                break;
            }
        }
        Ok(())
    }
}
