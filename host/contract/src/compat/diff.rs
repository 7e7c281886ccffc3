//! Lists the edits between two schemas, and refuses those that are always breaking.
//!
//! A caller's generated types change with a type, a `required` list, an enum or a property, even
//! where every value would still fit.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::rc::Rc;

use serde_json::Value;

use super::accepts::Fit;
use super::case::Case;
use super::defaults::DefaultChange;
use super::facts::{ARRAY, Kinds, NULL, OBJECT, identity, type_name};
use super::graph::{ANYTHING, Id};
use super::heir::written_kinds;
use super::prover::{Bounded, Prover, STEPS};
use super::report::{Change, Side, Topic, Verdict, brief, segment};
use super::written::{Class, written};

/// For refusals and for allowed changes, each.
const MOST_LISTED: usize = 200;

type Pair = [Vec<Id>; 2];

struct Diff<'p, 'g> {
    prover: &'p mut Prover<'g>,
    side: Side,
    changes: &'p mut Vec<(Topic, Change)>,
    /// A definition is listed at the shortest path that reaches it, and only there.
    seen: HashSet<Pair>,
    pending: VecDeque<(Pair, String)>,
    /// Whether the pair in hand differs only in annotations.
    is_same: bool,
    defaults: DefaultsDiff,
}

#[derive(Default)]
pub(super) struct DefaultsDiff {
    pub changes: Vec<DefaultChange>,
    /// False if the step budget ran out before every property was compared.
    pub is_complete: bool,
}

impl Prover<'_> {
    pub fn diff(
        &mut self,
        side: Side,
        old: Id,
        new: Id,
        changes: &mut Vec<(Topic, Change)>,
    ) -> Bounded<DefaultsDiff> {
        let mut diff = Diff {
            prover: self,
            side,
            changes,
            seen: HashSet::new(),
            pending: VecDeque::new(),
            is_same: false,
            defaults: DefaultsDiff::default(),
        };
        diff.enter([vec![old], vec![new]], String::new())?;
        // Annotations are listed with what is left of the budget, as they must never use it up.
        let mut annotated = VecDeque::new();
        while let Some((pair, path)) = diff.pending.pop_front() {
            match diff.prover.same(&pair[0], &pair[1])? {
                true => annotated.push_back((pair, path)),
                false => diff.place(&pair, &path)?,
            }
        }
        (diff.pending, diff.is_same) = (annotated, true);
        diff.prover.steps = STEPS / 10;
        while let Some((pair, path)) = diff.pending.pop_front() {
            if diff.place(&pair, &path).is_err() {
                return Ok(diff.defaults);
            }
        }
        diff.defaults.is_complete = true;
        Ok(diff.defaults)
    }
}

impl<'g> Diff<'_, 'g> {
    fn note(&mut self, path: &str, topic: Topic, verdict: Verdict, detail: String) {
        let is_allowed = verdict == Verdict::Allowed;
        let entry = (topic, Change::new(self.side, path, verdict, detail));
        let alike =
            (self.changes.iter()).filter(|(_, it)| (it.verdict == Verdict::Allowed) == is_allowed);
        let is_real = !self.is_same || topic == Topic::Annotation;
        if is_real && alike.count() < MOST_LISTED && !self.changes.contains(&entry) {
            self.changes.push(entry);
        }
    }

    fn enter(&mut self, pair: Pair, path: String) -> Bounded<()> {
        self.prover.spend(8 + path.len() / 16)?;
        if self.seen.insert(pair.clone()) {
            self.pending.push_back((pair, path));
        }
        Ok(())
    }

    fn place(&mut self, pair: &Pair, path: &str) -> Bounded<()> {
        let (old, new) = (self.prover.cases(&pair[0])?, self.prover.cases(&pair[1])?);
        let [old_kinds, new_kinds] = [&old, &new].map(|cases| written_kinds(cases));
        let [was, now] = [old_kinds, new_kinds].map(type_name);
        if old.is_empty() || new.is_empty() && path.ends_with("/*") {
            return Ok(());
        }
        // A caller's existing values and generated types stay valid for a nullable input.
        let adds_null =
            self.side == Side::Input && was != now && type_name(old_kinds | NULL) == now;
        let is_compatible_type = was == now || adds_null;
        if adds_null {
            self.note(
                path,
                Topic::Rule,
                Verdict::Allowed,
                "also accepts null".into(),
            );
        }
        if !is_compatible_type {
            let detail = format!("the type changed from {was} to {now}");
            self.note(path, Topic::Shape, Verdict::Breaking, detail);
        } else if !self.is_same {
            self.values(pair, [&old, &new], path)?;
        }
        self.keywords([&old, &new], is_compatible_type, path)?;
        for kind in [OBJECT, ARRAY] {
            let [old, new] = [&old, &new].map(|cases| {
                let of_kind = cases.iter().filter(|case| case.kinds & kind != 0);
                of_kind.map(Rc::as_ref).collect::<Vec<_>>()
            });
            if !old.is_empty() && !new.is_empty() {
                self.alternatives(&old, &new, kind, path)?;
            }
        }
        Ok(())
    }

    fn values(&mut self, pair: &Pair, cases: [&[Rc<Case<'g>>]; 2], path: &str) -> Bounded<()> {
        let edits = [
            (0, "removed", Verdict::Breaking),
            (1, "added", Verdict::Allowed),
        ];
        for (from, edit, verdict) in edits {
            let mut lost = Vec::new();
            for value in cases[from]
                .iter()
                .filter_map(|it| it.values)
                .flat_map(BTreeMap::values)
            {
                if self.prover.accepts(&pair[1 - from], value)? == Fit::No
                    && self.prover.accepts(&pair[from], value)? != Fit::No
                {
                    lost.push(value.to_string());
                }
            }
            if !lost.is_empty() {
                let detail = format!("{edit} the enum value {}", brief(&lost.join(", "), 120));
                self.note(path, Topic::Values, verdict, detail);
            }
        }
        Ok(())
    }

    fn keywords(
        &mut self,
        cases: [&[Rc<Case<'g>>]; 2],
        is_one_type: bool,
        path: &str,
    ) -> Bounded<()> {
        let mut texts: BTreeMap<_, [BTreeSet<String>; 2]> = BTreeMap::new();
        for (version, cases) in cases.into_iter().enumerate() {
            let ids: BTreeSet<Id> = cases.iter().flat_map(|case| &case.ids).copied().collect();
            self.prover
                .spend(cases.iter().map(|case| case.ids.len()).sum())?;
            for id in ids {
                for (class, keyword, text) in written(self.prover.node(id)) {
                    self.prover.spend(4 + (keyword.len() + text.len()) / 16)?;
                    texts.entry((class, keyword)).or_default()[version].insert(text);
                }
            }
        }
        for ((class, keyword), [old, new]) in texts.iter().filter(|(_, [old, new])| old != new) {
            let [was, now] =
                [old - new, new - old].map(|it| brief(&Vec::from_iter(it).join(", "), 60));
            let keyword = brief(&keyword.escape_debug(), 60);
            let edit = match (was.is_empty(), now.is_empty()) {
                (true, _) => format!("added {keyword} {now}"),
                (_, true) => format!("removed {keyword} {was}"),
                _ => format!("{keyword} changed from {was} to {now}"),
            };
            self.prover.spend(MOST_LISTED / 8)?;
            match class {
                Class::Unknown => self.note(
                    path,
                    Topic::Rule,
                    Verdict::Unproven,
                    edit + ", an unknown keyword",
                ),
                Class::Rule if is_one_type => self.note(path, Topic::Rule, Verdict::Allowed, edit),
                Class::Annotation if is_one_type => {
                    self.note(path, Topic::Annotation, Verdict::Allowed, edit)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Compares each old alternative with the new one that is most like it.
    fn alternatives(
        &mut self,
        old: &[&Case<'g>],
        new: &[&Case<'g>],
        kind: Kinds,
        path: &str,
    ) -> Bounded<()> {
        let mut paired = BTreeSet::new();
        for (index, case) in old.iter().enumerate() {
            let heir = match (old.len(), new.len()) {
                (1, 1) => Some(0),
                _ if self.is_same => Some(index).filter(|index| *index < new.len()),
                _ => self.prover.heir(case, index, new, kind)?,
            };
            paired.extend(heir);
            match heir {
                Some(heir) if kind == OBJECT => self.members(case, new[heir], path)?,
                Some(heir) => self.items(case, new[heir], path)?,
                None => {
                    let detail = format!("removed the alternative {}", self.prover.label(case)?);
                    self.note(path, Topic::Shape, Verdict::Breaking, detail);
                }
            }
        }
        for index in (0..new.len()).filter(|index| !paired.contains(index)) {
            let detail = format!("added the alternative {}", self.prover.label(new[index])?);
            self.note(path, Topic::Rule, Verdict::Allowed, detail);
        }
        Ok(())
    }

    fn members(&mut self, old: &Case<'g>, new: &Case<'g>, path: &str) -> Bounded<()> {
        let names = [old, new].map(|case| case.properties.iter().chain(&case.required));
        for name in names.into_iter().flatten().collect::<BTreeSet<_>>() {
            let path = format!("{path}{}", segment(name));
            self.prover.spend(MOST_LISTED / 8 + path.len() / 16)?;
            let declared = [old, new].map(|case| case.properties.contains(name));
            let required = [old, new].map(|case| case.required.contains(name));
            let refusal = match (declared, required) {
                ([true, false], [true, _]) => {
                    Some((Topic::Required, "removed or renamed a required property"))
                }
                ([true, false], _) => Some((Topic::Shape, "removed or renamed the property")),
                ([false, _], [false, true]) => Some((Topic::Required, "added a required property")),
                (_, [false, true]) => Some((Topic::Required, "the property became required")),
                (_, [true, false]) => Some((Topic::Required, "the property is no longer required")),
                _ => None,
            };
            if let Some((topic, detail)) = refusal {
                self.note(&path, topic, Verdict::Breaking, detail.into());
            } else if declared == [false, true] {
                let detail = if required[1] {
                    "declared the property"
                } else {
                    "added an optional property"
                };
                self.note(&path, Topic::Rule, Verdict::Allowed, detail.into());
            }
            if declared == [true, true] {
                let pair = [
                    self.prover.member(&old.parts, name)?,
                    self.prover.member(&new.parts, name)?,
                ];
                // The default of a required property is never applied.
                if !required[0] {
                    self.compare_defaults(&pair, &path)?;
                }
                self.enter(pair, path)?;
            }
        }
        let others = [old, new].map(Case::other_keys);
        // Opening or closing an object changes the type of nothing.
        if others
            .iter()
            .all(|ids| ids.iter().any(|id| *id != ANYTHING))
            || old.properties.is_empty() && new.properties.is_empty()
        {
            self.enter(others, format!("{path}/*"))?;
        }
        for (pattern, was) in old.parts.iter().flat_map(|part| &part.pattern_properties) {
            self.prover.spend(new.parts.len())?;
            if let Some(now) = new
                .parts
                .iter()
                .find_map(|part| part.pattern_properties.get(pattern))
            {
                self.enter([vec![*was], vec![*now]], format!("{path}/*"))?;
            }
        }
        Ok(())
    }

    fn compare_defaults(&mut self, pair: &Pair, path: &str) -> Bounded<()> {
        let [old, new] = [self.list_defaults(&pair[0])?, self.list_defaults(&pair[1])?];
        // Several subschemas of one property can each have a default.
        for index in 0..old.len().max(new.len()) {
            let [old, new] = [&old, &new].map(|defaults| defaults.get(index).copied());
            if let Some(change) = DefaultChange::compare(path, None, old, new) {
                self.defaults.changes.push(change);
                break;
            }
        }
        Ok(())
    }

    /// Lists the distinct defaults of the schemas `ids`, outermost first.
    fn list_defaults(&mut self, ids: &[Id]) -> Bounded<Vec<&'g Value>> {
        let (mut defaults, mut identities) = (Vec::new(), HashSet::new());
        for case in self.prover.cases(ids)?.iter() {
            self.prover.spend(case.parts.len())?;
            for default in case
                .parts
                .iter()
                .filter_map(|part| part.annotations.get("default"))
            {
                let text = identity(default);
                self.prover.spend(text.len() / 16)?;
                if identities.insert(text) {
                    defaults.push(default);
                }
            }
        }
        Ok(defaults)
    }

    fn items(&mut self, old: &Case<'g>, new: &Case<'g>, path: &str) -> Bounded<()> {
        let rest = old.positions().max(new.positions());
        for index in (0..=rest).take_while(|index| old.reaches(*index) && new.reaches(*index)) {
            self.prover.spend(old.parts.len() + new.parts.len())?;
            let step = if index == rest {
                "*".into()
            } else {
                index.to_string()
            };
            self.enter([old.item(index), new.item(index)], format!("{path}/{step}"))?;
        }
        Ok(())
    }
}
