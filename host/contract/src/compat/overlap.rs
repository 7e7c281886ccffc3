//! Shows that two cases share no value, which `oneOf` and `not` need.

use super::accepts::Fit;
use super::case::Case;
use super::facts::{Kinds, OBJECT};
use super::graph::Id;
use super::inclusion::Mode;
use super::prover::{Bounded, Prover};

/// How far into an object to look for a tag.
const TAG_DEPTH: usize = 3;

impl<'g> Prover<'g> {
    /// Whether a value of `kind` that fits `case` is sure not to fit `rival`.
    pub fn avoids(&mut self, case: &Case<'g>, kind: Kinds, rival: Id, mode: Mode) -> Bounded<bool> {
        let mut apart = true;
        for other in self.cases(&[rival])?.iter() {
            apart = apart && self.apart(case, kind, other, mode)?;
        }
        if apart {
            return Ok(true);
        }
        for own in &case.rivals {
            if self.same(&[*own], &[rival])? {
                return Ok(true);
            }
        }
        for own in &case.rivals {
            if self.gaps(&[rival], &[*own], Mode::Exact)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn apart(
        &mut self,
        case: &Case<'g>,
        kind: Kinds,
        other: &Case<'g>,
        mode: Mode,
    ) -> Bounded<bool> {
        let lacks_a_key = mode != Mode::Exact
            && kind == OBJECT
            && case.is_record()
            && other.required.iter().any(|name| !case.names(name));
        self.spend(other.required.len())?;
        Ok(lacks_a_key || self.share_nothing(case, kind, other, TAG_DEPTH)?)
    }

    fn share_nothing(
        &mut self,
        a: &Case<'g>,
        kinds: Kinds,
        b: &Case<'g>,
        depth: usize,
    ) -> Bounded<bool> {
        let kinds = kinds & b.kinds;
        self.spend(a.parts.len() * b.parts.len() / 4)?;
        let mut bounds = a.bounds(kinds).filter(|bound| kinds & !bound.kinds == 0);
        if kinds == 0 || bounds.any(|ours| b.bounds(kinds).any(|theirs| ours.excludes(theirs))) {
            return Ok(true);
        }
        if let (Some(ours), Some(theirs)) = (a.values, b.values) {
            self.spend(ours.len())?;
            return Ok(!ours.keys().any(|value| theirs.contains_key(value)));
        }
        if let Some((values, other)) = (a.values.zip(Some(b))).or(b.values.zip(Some(a))) {
            for value in values.values() {
                if self.accepts(&other.ids, value)? != Fit::No {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        if kinds == OBJECT && depth > 0 {
            for name in a.required.union(&b.required) {
                if self.members_share_nothing(a, b, name, depth - 1)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn members_share_nothing(
        &mut self,
        a: &Case<'g>,
        b: &Case<'g>,
        name: &str,
        depth: usize,
    ) -> Bounded<bool> {
        let (ours, theirs) = (self.member(&a.parts, name)?, self.member(&b.parts, name)?);
        let (ours, theirs) = (self.cases(&ours)?, self.cases(&theirs)?);
        for a in ours.iter() {
            for b in theirs.iter() {
                if !self.share_nothing(a, a.kinds, b, depth)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
