//! Looks for a whole value that shows a gap. It guesses, and the host's own check decides.

use serde_json::{Map, Value, json};

use super::accepts::Fit;
use super::case::Case;
use super::facts::{ARRAY, BOOLEAN, Kinds, NULL, OBJECT, STRING, each_kind, float, kinds_of};
use super::graph::Id;
use super::inclusion::{Gap, Step};
use super::prover::{Bounded, Prover};
use super::read::Document;
use super::report::Side;
use crate::schema::{Options, Schema};

const MOST_DEPTH: usize = 12;
const MOST_SIZE: f64 = 5_000.0;

/// Between them, these match most patterns that people write.
const TEXTS: [&str; 12] = [
    "a",
    "",
    "A",
    "1",
    "AA",
    "AAA",
    "12345",
    "a b",
    "a-1",
    "a@example.com",
    "2000-01-01",
    "https://example.com",
];

/// The host's checks for the narrow and the wide schema, compiled when first needed.
pub(super) struct Judges<'a> {
    side: Side,
    schemas: [Document<'a>; 2],
    compiled: Option<[Option<Schema>; 2]>,
}

impl<'a> Judges<'a> {
    pub fn new(side: Side, narrow: Document<'a>, wide: Document<'a>) -> Self {
        Self {
            side,
            schemas: [narrow, wide],
            compiled: None,
        }
    }

    fn confirm(&mut self, value: &Value) -> bool {
        let compile = || {
            self.schemas.map(|document| {
                let options = Options {
                    assert_formats: document.assert_formats,
                    ..Options::default()
                };
                Schema::compile_with(document.schema, options).ok()
            })
        };
        let [Some(narrow), Some(wide)] = self.compiled.get_or_insert_with(compile) else {
            return false;
        };
        let text = value.to_string();
        let accepts = |schema: &Schema| match self.side {
            Side::Input => schema.check_input(&text).is_ok(),
            Side::Output => schema.check_output(&text).is_ok(),
        };
        accepts(narrow) && !accepts(wide)
    }
}

impl<'g> Prover<'g> {
    pub fn example(
        &mut self,
        gap: &Gap<'g>,
        roots: [Id; 2],
        judges: &mut Judges<'_>,
    ) -> Bounded<Option<Value>> {
        let guesses = match &gap.value {
            Some(value) => vec![Value::clone(value)],
            None => self.guesses(&gap.narrow, gap.kind, gap.wide.as_deref(), 0)?,
        };
        for guess in guesses {
            // Else a value that breaks for another reason would be shown for this one.
            if let Some(wide) = &gap.wide
                && self.accepts(&wide.ids, &guess)? == Fit::Yes
            {
                continue;
            }
            let mut whole = Some(guess);
            for (container, step) in &gap.trail {
                let Some(inner) = whole else { break };
                whole = self.around(inner, container, step)?;
            }
            let Some(whole) = whole else { continue };
            let fits = [
                self.accepts(&roots[..1], &whole)?,
                self.accepts(&roots[1..], &whole)?,
            ];
            if fits[0] != Fit::No && judges.confirm(&whole) {
                return Ok(Some(whole));
            }
        }
        Ok(None)
    }

    fn around(
        &mut self,
        inner: Value,
        container: &Case<'g>,
        step: &Step,
    ) -> Bounded<Option<Value>> {
        Ok(match step {
            Step::Key(name) => self.object(container, 0, 0)?.map(|mut members| {
                members.insert(name.to_string(), inner);
                members.into()
            }),
            Step::Index(index) => {
                let minima = container.bounds(ARRAY).filter(|it| it.inside.is_gt());
                let length = minima.fold(index + 1, |most, it| most.max(float(&it.limit) as usize));
                self.array(container, length, 0)?.map(|mut items| {
                    items[*index] = inner;
                    items.into()
                })
            }
        })
    }

    /// A small value that may fit all of `ids`.
    pub fn sample(&mut self, ids: &[Id], depth: usize) -> Bounded<Option<Value>> {
        Ok(self.samples(ids, 1, depth)?.pop())
    }

    fn samples(&mut self, ids: &[Id], wanted: usize, depth: usize) -> Bounded<Vec<Value>> {
        let mut found = Vec::new();
        let cases = self.cases(ids)?;
        // Scalars come first, as they end a recursive type.
        for kinds in [!(OBJECT | ARRAY | NULL), NULL, OBJECT | ARRAY] {
            for case in cases.iter().filter(|_| depth < MOST_DEPTH) {
                self.spend(0)?;
                for kind in each_kind(case.kinds & kinds) {
                    for guess in self.guesses(case, kind, None, depth + 1)? {
                        if !found.contains(&guess) && self.accepts(ids, &guess)? != Fit::No {
                            found.push(guess);
                        }
                        if found.len() >= wanted {
                            return Ok(found);
                        }
                    }
                }
            }
        }
        Ok(found)
    }

    /// Values of `kind` at the edges of `case` and of `other`. Only depth 0 gets the larger ones.
    pub fn guesses(
        &mut self,
        case: &Case<'g>,
        kind: Kinds,
        other: Option<&Case<'g>>,
        depth: usize,
    ) -> Bounded<Vec<Value>> {
        let mut guesses: Vec<Value> = Vec::new();
        let theirs = other.into_iter().flat_map(|other| other.bounds(kind));
        let limits: Vec<f64> = theirs
            .chain(case.bounds(kind))
            .map(|it| float(&it.limit))
            .take(8)
            .collect();
        let edges = limits
            .iter()
            .flat_map(|limit| [*limit, limit + 1.0, limit - 1.0]);
        let sizes = edges
            .clone()
            .filter(|size| (0.0..=MOST_SIZE).contains(size));
        let mut sizes: Vec<usize> = sizes.map(|size| size as usize).chain([0]).collect();
        sizes.sort_unstable();
        sizes.dedup();
        match (case.values, kind) {
            (Some(values), _) => guesses.extend(values.values().take(64).cloned()),
            (None, NULL) => guesses.push(Value::Null),
            (None, BOOLEAN) => guesses.extend([json!(true), json!(false)]),
            (None, STRING) => {
                guesses.extend(TEXTS.map(Value::from));
                for letter in ["a", "A", "1"] {
                    guesses.extend(sizes.iter().map(|size| json!(letter.repeat(*size))));
                }
            }
            (None, ARRAY) => {
                for size in sizes
                    .into_iter()
                    .chain([1, 2].into_iter().filter(|_| depth == 0))
                {
                    if depth > 0 && !case.bounds(ARRAY).all(|it| it.allows(&size.into())) {
                        continue;
                    }
                    guesses.extend(self.array(case, size, depth)?.map(Value::from));
                    if depth > 0 {
                        break;
                    }
                }
            }
            (None, OBJECT) => {
                let larger = [case.required.len() + 1, case.properties.len()];
                for size in sizes
                    .into_iter()
                    .chain(larger.into_iter().filter(|_| depth == 0))
                {
                    guesses.extend(self.object(case, size, depth)?.map(Value::from));
                }
            }
            (None, _) => {
                let divisor = case
                    .parts
                    .iter()
                    .find_map(|it| it.facts.multiple_of.as_ref());
                let step = divisor.map_or(1.0, float);
                let near = edges.chain([1.0, 0.0, -1.0, 7.0, 1001.0]);
                let near = near.flat_map(|it| {
                    [
                        (it / step).ceil() * step,
                        (it / step).floor() * step,
                        it + 0.5,
                        it,
                    ]
                });
                let whole = |it: f64| it.fract() == 0.0 && it.abs() < 9e18;
                guesses.extend(near.map(|it| {
                    if whole(it) {
                        json!(it as i64)
                    } else {
                        json!(it)
                    }
                }));
                guesses.push(json!(1.0));
            }
        }
        for notes in case.parts.iter().map(|part| &part.annotations).take(16) {
            let examples = notes.get("examples").and_then(Value::as_array);
            guesses.extend(
                examples
                    .into_iter()
                    .flatten()
                    .take(4)
                    .chain(notes.get("default"))
                    .cloned(),
            );
        }
        guesses.retain(|guess| kinds_of(guess) & kind != 0);
        self.spend(guesses.iter().map(|it| it.to_string().len() / 4 + 1).sum())?;
        Ok(guesses)
    }

    fn array(
        &mut self,
        case: &Case<'g>,
        length: usize,
        depth: usize,
    ) -> Bounded<Option<Vec<Value>>> {
        let is_unique = case.parts.iter().any(|part| part.facts.unique_items);
        let (mut items, mut choices) = (Vec::new(), Vec::new());
        let positions = case.positions();
        for index in 0..length {
            if index <= positions {
                choices = self.samples(
                    &case.item(index),
                    if is_unique { length.min(32) } else { 1 },
                    depth,
                )?;
            }
            let Some(item) = choices.iter().find(|it| !is_unique || !items.contains(*it)) else {
                return Ok(None);
            };
            self.spend(item.to_string().len())?;
            items.push(item.clone());
        }
        Ok(Some(items))
    }

    /// The required members, and optional ones up to `size`.
    fn object(
        &mut self,
        case: &Case<'g>,
        size: usize,
        depth: usize,
    ) -> Bounded<Option<Map<String, Value>>> {
        let mut members = Map::new();
        for name in case
            .required
            .iter()
            .chain(case.properties.difference(&case.required))
        {
            let is_required = case.required.contains(name);
            if !is_required && members.len() >= size {
                break;
            }
            let ids = self.member(&case.parts, name)?;
            match self.sample(&ids, depth)? {
                Some(value) => members.extend([((*name).into(), value)]),
                None if is_required => return Ok(None),
                None => {}
            }
        }
        for index in (members.len()..size).filter(|_| !case.is_record()) {
            let name = format!("k{index}");
            let ids = self.member(&case.parts, &name)?;
            members.extend(self.sample(&ids, depth)?.map(|value| (name, value)));
        }
        Ok(Some(members))
    }
}
