//! Checks JSON text against a schema, with exact numbers and deterministic limits on the work.
//!
//! The jsonschema crates parse the text, resolve references, translate patterns and check formats.
//! Evaluation is this module's own, because theirs rounds numbers and cannot be bounded in time,
//! stack or memory. The tests compare the two on random schemas.

mod budget;
mod compile;
mod dialect;
mod evaluate;
mod format;
mod graph;
mod node;
mod number;
mod path;
mod pattern;
mod references;
mod report;
mod shape;
#[cfg(test)]
mod tests;
mod text;
mod typo;
mod union;
mod values;
mod walk;

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use foldhash::HashSet;
use jsonschema::json::{JsonText, JsonTextDocument, JsonTextNode, Node, Object};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub use budget::{MAX_INLINE_TEXT_BYTES, RunBlocking};
pub use dialect::expand_nullable;
pub(crate) use format::ASSERTED_FORMATS;
pub(crate) use node::{decode_string, get_literal};
pub(crate) use number::Decimal;
pub use pattern::escape_class_hyphens;
pub use text::replace_lone_surrogates;

use crate::{Code, Error, Fault, Json, Result, limits};
use budget::{Budget, LimitExceeded, Limited, run_limited};
use evaluate::Evaluator;
use graph::Graph;
use shape::Shapes;
use walk::{Insertion, Walk};

/// More faults than this help nobody, and an error should be smaller than what caused it.
const MAX_FAULTS: usize = 50;

pub struct Schema {
    graph: Graph,
    /// Built on first use, since only an input schema needs them.
    shapes: OnceLock<Result<Shapes>>,
    run_blocking: RunBlocking,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether `format` is an assertion. By default it is an annotation.
    pub assert_formats: bool,
    /// Runs each validation that takes more than a few milliseconds. By default, directly.
    pub run_blocking: RunBlocking,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            assert_formats: false,
            run_blocking: |work| work(),
        }
    }
}

/// A payload that fits its schema.
#[derive(Debug)]
pub struct Checked<'a> {
    /// The text that came in, with the defaults added.
    pub text: Cow<'a, str>,
    /// Whether the schema declares every field that the payload uses.
    pub all_declared: bool,
}

/// How errors describe a payload or a result.
struct Subject {
    code: Code,
    name: &'static str,
    schema_name: &'static str,
}

const PAYLOAD: Subject = Subject {
    code: Code::InvalidInput,
    name: "the payload",
    schema_name: "the input schema",
};

const RESULT: Subject = Subject {
    code: Code::InvalidOutput,
    name: "the result",
    schema_name: "the output schema",
};

impl fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Schema").finish_non_exhaustive()
    }
}

impl Schema {
    /// Compiles a schema of any draft from 4 to 2020-12, the default. Nothing is ever fetched.
    pub fn compile(schema: &Value) -> Result<Self, String> {
        Self::compile_with(schema, Options::default())
    }

    pub fn compile_with(schema: &Value, options: Options) -> Result<Self, String> {
        dialect::check_against_meta_schema(schema, options.run_blocking)?;
        Ok(Self {
            graph: compile::compile_graph(&expand_nullable(schema), options.assert_formats)?,
            shapes: OnceLock::new(),
            run_blocking: options.run_blocking,
        })
    }

    /// Fails if the default of a property does not fit that property's schema. Such a schema still
    /// checks payloads, and never inserts that default.
    pub fn check_defaults(&self) -> Result<(), String> {
        let shapes = self.get_shapes().map_err(|error| error.detail.clone())?;
        shapes.invalid_default.clone().map_or(Ok(()), Err)
    }

    /// Checks a payload, refuses misspelt keys, and then fills in the defaults.
    pub fn check_input<'a>(&self, text: &'a str) -> Result<Checked<'a>> {
        let shapes = &self.get_shapes()?.shapes;
        let document = PAYLOAD.parse(text)?;
        let checked = run_limited(text.len(), self.run_blocking, |budget| {
            let mut walk = Walk::run(document.root(), shapes, budget)?;
            let faults = self.list_faults(text, document.root(), walk.members, budget)?;
            if walk.has_misspelt_key || !faults.is_empty() {
                walk.typos.extend(faults);
                return Ok(Err(PAYLOAD.describe_faults(walk.typos)));
            }
            if walk.default_bytes > limits::DEFAULTS_BYTES {
                return Ok(Err(Code::TooLarge.because(format!(
                    "the input schema's defaults would add more than {} bytes to the payload",
                    limits::DEFAULTS_BYTES
                ))));
            }
            if walk.may_reject_defaults {
                let candidates = std::mem::take(&mut walk.defaults);
                self.select_defaults(text, &candidates, &mut walk.defaults, budget)?;
            }
            Ok(Ok(Checked {
                text: text::insert(text, &walk.defaults),
                all_declared: walk.all_declared,
            }))
        });
        checked.map_err(|limit| PAYLOAD.describe_limit(limit))?
    }

    /// Checks a result, which is passed on exactly as its provider wrote it.
    pub fn check_output(&self, text: &str) -> Result<()> {
        let document = RESULT.parse(text)?;
        let faults = run_limited(text.len(), self.run_blocking, |budget| {
            let members = Walk::run(document.root(), &[], budget)?.members;
            self.list_faults(text, document.root(), members, budget)
        });
        match faults.map_err(|limit| RESULT.describe_limit(limit))? {
            faults if faults.is_empty() => Ok(()),
            faults => Err(RESULT.describe_faults(faults)),
        }
    }

    /// As [`Self::check_output`], and gives the text as JSON without reading it again. Unpaired
    /// surrogates are replaced, as by [`replace_lone_surrogates`].
    #[expect(unsafe_code)]
    pub fn take_output(&self, mut text: String) -> Result<Json> {
        if let Err(error) = self.check_output(&text) {
            let Cow::Owned(repaired) = replace_lone_surrogates(&text) else {
                return Err(error);
            };
            self.check_output(&repaired)?;
            text = repaired;
        }
        text.truncate(text.trim_ascii_end().len());
        text.drain(..text.len() - text.trim_ascii_start().len());
        // SAFETY: the check has read it as one JSON value, by serde_json's rules, and the space
        // around that value is gone.
        Ok(unsafe { RawValue::from_string_unchecked(text) })
    }

    fn get_shapes(&self) -> Result<&Shapes> {
        if let Some(shapes) = self.shapes.get() {
            return shapes.as_ref().map_err(Clone::clone);
        }
        let build = |budget: &mut Budget| Shapes::build(&self.graph, budget);
        let has_defaults = || self.graph.subschemas.iter().any(|it| it.default.is_some());
        let shapes = match run_limited(0, self.run_blocking, build) {
            Ok(shapes) => Ok(shapes),
            Err(limit @ LimitExceeded::Threads) => return Err(PAYLOAD.describe_limit(limit)),
            Err(_) if !has_defaults() => Ok(Shapes::default()),
            Err(limit) => {
                let detail =
                    format!("the schema is too complex to find and check its defaults: {limit}");
                Err(Code::InvalidManifest.because(detail))
            }
        };
        (self.shapes.get_or_init(|| shapes).as_ref()).map_err(Clone::clone)
    }

    fn list_faults(
        &self,
        text: &str,
        root: JsonTextNode<'_>,
        distinct_members: usize,
        budget: &mut Budget,
    ) -> Limited<Vec<Fault>> {
        // The check would see one value of a repeated key, and the reader might see the other.
        if let Some(fault) = text::repeated_key(text, distinct_members) {
            return Ok(vec![fault]);
        }
        let mut evaluator = Evaluator::new(&self.graph, budget, text.len());
        match evaluator.is_valid(self.graph.root, root)? {
            true => Ok(Vec::new()),
            false => report::list_faults(&mut evaluator, self.graph.root, root, MAX_FAULTS),
        }
    }

    /// Appends to `selected` the `candidates` with which `text` stays valid. A default that a `not`,
    /// a `oneOf` or the like forbids beside the payload's own members is found by bisection.
    fn select_defaults<'s>(
        &self,
        text: &str,
        candidates: &[Insertion<'s>],
        selected: &mut Vec<Insertion<'s>>,
        budget: &mut Budget,
    ) -> Limited<()> {
        let previous_count = selected.len();
        selected.extend_from_slice(candidates);
        let filled = text::insert(text, selected);
        budget.spend(16 + filled.len() / 2)?;
        if let Ok(document) = parse(&filled) {
            let mut evaluator = Evaluator::new(&self.graph, budget, filled.len());
            if evaluator.is_valid(self.graph.root, document.root())? {
                return Ok(());
            }
        }
        drop(filled);
        selected.truncate(previous_count);
        if candidates.len() > 1 {
            let (first, second) = candidates.split_at(candidates.len() / 2);
            self.select_defaults(text, first, selected, budget)?;
            self.select_defaults(text, second, selected, budget)?;
        }
        Ok(())
    }
}

impl Subject {
    fn parse<'a>(&self, text: &'a str) -> Result<JsonTextDocument<'a>> {
        parse(text).map_err(|reason| self.code.because(format!("{} {reason}", self.name)))
    }

    fn describe_limit(&self, limit: LimitExceeded) -> Error {
        let code = match limit {
            LimitExceeded::Threads => Code::Overloaded,
            _ => self.code,
        };
        code.because(format!(
            "{} cannot be checked against {}: {limit}",
            self.name, self.schema_name
        ))
    }

    fn describe_faults(&self, mut faults: Vec<Fault>) -> Error {
        faults.truncate(MAX_FAULTS);
        let mut error = self.code.because(format!(
            "{} does not fit {}: {}",
            self.name,
            self.schema_name,
            summarize_faults(&faults)
        ));
        error.errors = faults;
        error
    }
}

/// Adds the fields that an object leaves out. Any other text is returned as it is.
pub fn with_defaults<'a>(text: &'a str, defaults: &Map<String, Value>) -> Cow<'a, str> {
    let Some(document) = (!defaults.is_empty()).then(|| parse(text).ok()).flatten() else {
        return text.into();
    };
    let Some(object) = document.root().as_object() else {
        return text.into();
    };
    let keys = object.members().map(|(key, _)| key);
    let present = HashSet::from_iter(keys.filter(|key| defaults.contains_key(&**key)));
    let absent = (defaults.iter()).filter(|(key, _)| !present.contains(key.as_str()));
    let members: Vec<String> = absent
        .map(|(key, value)| text::member(key, value))
        .collect();
    let insertions: Vec<_> = members.iter().map(|member| (0, member.as_str())).collect();
    text::insert(text, &insertions)
}

fn parse(text: &str) -> Result<JsonTextDocument<'_>, String> {
    JsonText::parse(text.as_bytes()).map_err(|error| match error.to_string() {
        reason if reason.starts_with("recursion limit") => {
            format!("is nested more than {} deep", limits::JSON_DEPTH)
        }
        reason if reason.starts_with("number out of range") => {
            format!("has a number beyond ±1.8e308, which no schema can check ({reason})")
        }
        reason if reason.contains("hex escape") && replace_lone_surrogates(text) != text => format!(
            "has an unpaired UTF-16 surrogate at line {} column {}: a string was probably cut inside a character",
            error.line(),
            error.column()
        ),
        reason => format!("is not JSON: {reason}"),
    })
}

fn summarize_faults(faults: &[Fault]) -> String {
    let describe = |fault: &Fault| match fault.pointer.as_str() {
        "" => fault.detail.clone(),
        pointer => format!("{pointer:.200}: {}", fault.detail),
    };
    Vec::from_iter(faults.iter().take(10).map(describe)).join("; ")
}
