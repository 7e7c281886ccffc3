//! Generates a bounded, deterministic set of inputs from a schema, for the behaviour gate.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::accepts::Fit;
use super::case::Case;
use super::facts::{ANY, ARRAY, Kinds, NUMBER, OBJECT, STRING, each_kind, float, kinds_of};
use super::graph::{Graph, Id};
use super::prover::{Bounded, Prover};
use super::read::{self, Document};
use crate::manifest::Contract;

/// The limit for the whole input, and for each value inside it.
const MAX_VALUES: usize = 48;

/// How many levels get several values. Each is tried in turn, until one fits the step budget.
const VARIED_DEPTHS: [usize; 4] = [6, 3, 1, 0];

const TYPICAL_STRINGS: [&str; 3] = ["Hello, World 42", "Größe 中文", " a,b\n1,2.5\n"];

const FORMAT_SAMPLES: [(&str, [&str; 2]); 9] = [
    ("date", ["2024-02-29", "1999-12-31"]),
    (
        "date-time",
        ["2024-02-29T13:45:10Z", "1999-12-31T23:59:59-08:00"],
    ),
    ("time", ["13:45:10Z", "23:59:59-08:00"]),
    ("duration", ["PT90M", "P1Y2M3D"]),
    ("email", ["ada@example.com", "Grace.H+tag@example.org"]),
    ("uri", ["https://example.com/a?b=1", "http://example.org/"]),
    ("ipv4", ["192.0.2.1", "203.0.113.255"]),
    ("ipv6", ["2001:db8::1", "2001:db8:0:1::ff"]),
    (
        "uuid",
        [
            "4bf92f35-77b3-4da6-a3ce-929d0e0e4736",
            "00000000-0000-0000-0000-000000000000",
        ],
    ),
];

/// Returns up to 48 inputs for the input schema of `contract`, always in the same order.
///
/// A schema that accepts every value describes no input, and gives none. Rules such as `if` are
/// not evaluated, so the caller must validate each input.
pub fn generate_inputs(contract: &Contract) -> Vec<Value> {
    let mut graph = Graph::new();
    let document = Document::new(&contract.input_schema, contract.assert_formats);
    let Ok(root) = read::add(&mut graph, document) else {
        return Vec::new();
    };
    let generate = |depth| {
        let mut generator = Generator {
            prover: Prover::new(&graph),
            cache: HashMap::new(),
        };
        let is_unconstrained =
            |case: &Rc<Case<'_>>| case.kinds == ANY && case.properties.is_empty();
        if generator
            .prover
            .cases(&[root])?
            .iter()
            .any(is_unconstrained)
        {
            return Ok(Rc::default());
        }
        generator.generate_values(&[root], depth)
    };
    let inputs = VARIED_DEPTHS
        .into_iter()
        .find_map(|depth| generate(depth).ok());
    inputs.unwrap_or_default().to_vec()
}

struct Generator<'g> {
    prover: Prover<'g>,
    /// By schemas and remaining depth.
    cache: HashMap<(Vec<Id>, usize), Rc<[Value]>>,
}

impl<'g> Generator<'g> {
    /// Returns distinct values that may fit `ids`. At `depth` 0 it returns one minimal value.
    fn generate_values(&mut self, ids: &[Id], depth: usize) -> Bounded<Rc<[Value]>> {
        let key = (ids.to_vec(), depth);
        if let Some(values) = self.cache.get(&key) {
            return Ok(values.clone());
        }
        let mut candidates = Vec::new();
        if depth > 0 {
            for case in self.prover.cases(ids)?.iter().take(MAX_VALUES) {
                // `{"properties": ...}` without a `type` is meant for objects.
                let is_object = case.kinds == ANY && !case.properties.is_empty();
                for kind in each_kind(if is_object { OBJECT } else { case.kinds }) {
                    candidates.push(self.generate_candidates(case, kind, depth - 1)?);
                }
            }
        }
        let mut values = Vec::new();
        for candidate in interleave(candidates) {
            if values.len() == MAX_VALUES {
                break;
            }
            if !values.contains(&candidate) && self.prover.accepts(ids, &candidate)? != Fit::No {
                values.push(candidate);
            }
        }
        if values.is_empty() {
            values.extend(self.prover.sample(ids, 0)?);
        }
        Ok(self.cache.entry(key).or_insert(values.into()).clone())
    }

    /// Returns values of `kind`: the schema's `examples`, then typical values, then boundary values.
    fn generate_candidates(
        &mut self,
        case: &Case<'g>,
        kind: Kinds,
        depth: usize,
    ) -> Bounded<Vec<Value>> {
        let get_annotations = |name| {
            case.parts
                .iter()
                .filter_map(move |part| part.annotations.get::<str>(name))
        };
        let examples = get_annotations("examples")
            .filter_map(Value::as_array)
            .flatten();
        let mut candidates: Vec<Value> = examples.take(4).cloned().collect();
        let format = get_annotations("format").find_map(Value::as_str);
        let format_samples = FORMAT_SAMPLES
            .iter()
            .find(|(name, _)| Some(*name) == format);
        match (kind, format_samples) {
            _ if case.values.is_some() => {}
            (OBJECT, _) => candidates.extend(self.generate_objects(case, depth)?),
            (ARRAY, _) => candidates.extend(self.generate_arrays(case, depth)?),
            (STRING, Some((_, samples))) => {
                candidates.extend(samples.map(Value::from));
                return Ok(candidates);
            }
            (STRING, None) => candidates.extend(TYPICAL_STRINGS.map(Value::from)),
            _ if kind & NUMBER != 0 => candidates.extend(generate_numbers(case)),
            _ => {}
        }
        self.charge(&candidates)?;
        if kind != OBJECT || case.values.is_some() || candidates.is_empty() {
            candidates.extend(self.prover.guesses(case, kind, None, 1)?);
        }
        candidates.retain(|candidate| kinds_of(candidate) & kind != 0);
        Ok(candidates)
    }

    /// Returns objects with only the required properties, with one optional property, and with all.
    /// Each object takes the next value of every property, so few objects cover many values.
    fn generate_objects(&mut self, case: &Case<'g>, depth: usize) -> Bounded<Vec<Value>> {
        let mut names: Vec<&str> = case.properties.union(&case.required).copied().collect();
        if names.is_empty() && !case.other_keys().is_empty() {
            names = vec!["key1", "key2"];
        }
        let mut columns = BTreeMap::new();
        for name in names {
            let ids = self.prover.member(&case.parts, name)?;
            let values = self.generate_values(&ids, depth)?;
            if !values.is_empty() {
                columns.insert(name, values);
            }
        }
        let optional: Vec<&str> = (columns.keys().copied())
            .filter(|name| !case.required.contains(name))
            .collect();
        let value_count = columns.values().map(|values| values.len()).max();
        let row_count = value_count.unwrap_or(1).max(optional.len()).min(MAX_VALUES);
        let mut objects = Vec::new();
        for row in 0..row_count {
            let build_object = |optional_names: &[&str]| {
                let members = columns.iter().enumerate().filter(|(_, (name, _))| {
                    case.required.contains(*name) || optional_names.contains(name)
                });
                // The offset gives equal schemas different values, so swapped operands are detected.
                let members = members.map(|(column, (name, values))| {
                    let offset = if row == 0 { 0 } else { column };
                    (
                        (*name).to_owned(),
                        values[(row + offset) % values.len()].clone(),
                    )
                });
                Value::Object(Map::from_iter(members))
            };
            let one_optional = optional.get(row..=row).unwrap_or_default();
            let row_objects = [&[], one_optional, &optional].map(build_object);
            self.charge(&row_objects)?;
            objects.extend(row_objects);
        }
        Ok(objects)
    }

    /// Returns arrays of one and of three items, within the length bounds of `case`.
    fn generate_arrays(&mut self, case: &Case<'g>, depth: usize) -> Bounded<Vec<Value>> {
        let minima = case.bounds(ARRAY).filter(|bound| bound.inside.is_gt());
        let min_length = minima.map(|bound| float(&bound.limit) as usize).max();
        let min_length = min_length.unwrap_or(0).min(MAX_VALUES);
        let mut columns = Vec::new();
        for index in (0..min_length.max(3)).take_while(|index| case.reaches(*index)) {
            let values = self.generate_values(&case.item(index), depth)?;
            if values.is_empty() {
                break;
            }
            columns.push(values);
        }
        let row_count = columns.iter().map(|values| values.len()).max();
        let mut arrays = Vec::new();
        for row in 0..row_count.unwrap_or(0) {
            let length = if row % 2 == 0 {
                columns.len()
            } else {
                min_length.max(1)
            };
            let items = columns.iter().take(length).enumerate();
            let array = items.map(|(index, values)| values[(row + index) % values.len()].clone());
            let array = Value::from_iter(array);
            self.charge(std::slice::from_ref(&array))?;
            arrays.push(array);
        }
        Ok(arrays)
    }

    /// Spends steps in proportion to the size of `values`, which bounds memory use.
    fn charge(&mut self, values: &[Value]) -> Bounded<()> {
        self.prover
            .spend(values.iter().map(|value| value.to_string().len() / 4).sum())
    }
}

/// Returns numbers of several magnitudes, and numbers between the bounds of `case`.
fn generate_numbers(case: &Case<'_>) -> Vec<Value> {
    let limits: Vec<f64> = case
        .bounds(NUMBER)
        .map(|bound| float(&bound.limit))
        .collect();
    let mut numbers = vec![
        json!(1000),
        json!(12),
        json!(250_000),
        json!(0.25),
        json!(1234.567),
    ];
    if let [first, .., last] = limits[..] {
        for fraction in [0.5, 0.2] {
            let inside = first + (last - first) * fraction;
            numbers.extend([json!(inside), json!(inside.round() as i64)]);
        }
    }
    numbers
}

/// Takes one value from each list in turn, so that truncation keeps some of every alternative.
fn interleave(lists: Vec<Vec<Value>>) -> Vec<Value> {
    let mut indexed: Vec<_> = lists
        .into_iter()
        .flat_map(|list| list.into_iter().enumerate())
        .collect();
    indexed.sort_by_key(|(index, _)| *index);
    indexed.into_iter().map(|(_, value)| value).collect()
}
