//! Regular expressions whose memory is limited per schema, and whose matching is charged to a budget.
//!
//! A pattern that has a small DFA runs on it. The rest (lookarounds, backreferences, Unicode classes
//! and long repetitions) run on a backtracking matcher that counts its steps, which no regex crate
//! does: fancy-regex limits backtracks, but not the text that it scans between them.

mod matcher;
mod program;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use jsonschema_regex::{RepeatedClass, Search};
use regex_automata::Input;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;

use super::budget::{Budget, LimitExceeded, Limited, Quota};
use crate::limits::MB;
use program::{ClassCache, Program};

const MAX_PATTERN_BYTES: usize = 64 * 1024;

/// The memory of all compiled patterns of one schema.
const MAX_COMPILED_BYTES: usize = 16 * MB;

/// The time to parse them, in steps of about one byte of a pattern.
const MAX_PARSE_STEPS: usize = 8_000_000;

/// Limits on one DFA and on the intermediate forms that it is built from.
const MAX_DFA_BYTES: usize = 64 * 1024;
const MAX_NFA_BYTES: usize = 32 * 1024;
const MAX_DETERMINIZATION_BYTES: usize = 32 * 1024;

/// Building a DFA takes time in proportion to its alphabet. Once the alphabets of a schema add up
/// to this size, its remaining patterns run on the backtracking matcher.
const MAX_TOTAL_ALPHABET_SIZE: usize = 2048;

pub(super) struct Pattern {
    pub source: String,
    engine: Engine,
}

enum Engine {
    RepeatedClass(RepeatedClass),
    Dfa(Box<dense::DFA<Vec<u32>>>),
    Backtracking(Program),
}

impl Pattern {
    pub fn is_match(&self, text: &str, budget: &mut Budget) -> Limited<bool> {
        budget.spend(2 + text.len() / 4)?;
        match &self.engine {
            Engine::RepeatedClass(class) => Ok(class.is_match(text)),
            Engine::Dfa(dfa) => {
                // Only a DFA with quit bytes or without an unanchored start state can fail.
                let found = dfa.try_search_fwd(&Input::new(text).earliest(true));
                Ok(found.map_err(|_| LimitExceeded::Steps)?.is_some())
            }
            Engine::Backtracking(program) => matcher::is_match(program, text, budget),
        }
    }
}

/// Compiles each distinct pattern of a schema once.
pub(super) struct PatternCompiler {
    compiled: HashMap<String, Arc<Pattern>>,
    classes: ClassCache,
    memory: Quota,
    parse_steps: Quota,
    total_alphabet_size: usize,
}

impl PatternCompiler {
    pub fn new() -> Self {
        Self {
            compiled: HashMap::new(),
            classes: ClassCache::default(),
            memory: Quota::new(
                MAX_COMPILED_BYTES,
                "the schema's compiled patterns exceed the total limit of 16 MiB: replace long repetition counts with maxLength",
            ),
            parse_steps: Quota::new(
                MAX_PARSE_STEPS,
                "the schema's patterns exceed the total limit on compilation work",
            ),
            total_alphabet_size: 0,
        }
    }

    pub fn compile(&mut self, source: &str) -> Result<Arc<Pattern>, String> {
        if let Some(pattern) = self.compiled.get(source) {
            return Ok(pattern.clone());
        }
        let engine = self
            .build_engine(source)
            .map_err(|reason| format!("cannot compile the pattern \"{source:.200}\": {reason}"))?;
        let pattern = Arc::new(Pattern {
            source: source.into(),
            engine,
        });
        self.compiled.insert(source.into(), pattern.clone());
        Ok(pattern)
    }

    fn build_engine(&mut self, source: &str) -> Result<Engine, String> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(format!("it is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        self.parse_steps.spend(estimate_parse_steps(source))?;
        let source = escape_class_hyphens(source);
        let translated = jsonschema_regex::to_rust_regex(&source)
            .map_err(|()| describe_syntax_error(&source))?;
        let has_unicode_class = source.contains(r"\p") || source.contains(r"\P");
        let translated = match jsonschema_regex::search_form(&source, &translated) {
            Some(Search::RepeatedClass(class)) => {
                let is_large = has_unicode_class || !source.is_ascii() || source.contains(r"\u");
                self.memory.spend(if is_large { 12 * 1024 } else { 512 })?;
                return Ok(Engine::RepeatedClass(class));
            }
            Some(Search::Collapsed(collapsed)) => collapsed.into(),
            None => translated,
        };
        if !has_unicode_class && let Some(dfa) = self.build_dfa(&source) {
            self.memory.spend(dfa.memory_usage())?;
            return Ok(Engine::Dfa(dfa.into()));
        }
        Program::compile(&translated, &mut self.classes, &mut self.memory).map(Engine::Backtracking)
    }

    /// Returns `None` if `source` is not a regular language, or its DFA is too large.
    fn build_dfa(&mut self, source: &str) -> Option<dense::DFA<Vec<u32>>> {
        if self.total_alphabet_size >= MAX_TOTAL_ALPHABET_SIZE {
            return None;
        }
        self.total_alphabet_size += 4;
        let nfa_config = thompson::Config::new()
            .which_captures(thompson::WhichCaptures::None)
            .nfa_size_limit(Some(MAX_NFA_BYTES));
        let nfa = thompson::Compiler::new()
            .configure(nfa_config)
            .build(&jsonschema_regex::to_standard_regex(source).ok()?)
            .ok()?;
        self.total_alphabet_size += nfa.byte_classes().alphabet_len();
        let dfa_config = dense::Config::new()
            .start_kind(StartKind::Unanchored)
            .dfa_size_limit(Some(MAX_DFA_BYTES))
            .determinize_size_limit(Some(MAX_DETERMINIZATION_BYTES));
        let dfa = dense::Builder::new()
            .configure(dfa_config)
            .build_from_nfa(&nfa);
        dfa.ok()
    }
}

/// Returns an upper estimate of the work of parsing `source`, in steps of about one byte.
fn estimate_parse_steps(source: &str) -> usize {
    let count = |needles: &[&str]| -> usize {
        let counts = needles.iter().map(|needle| source.matches(needle).count());
        counts.sum()
    };
    let unicode_class_count = count(&[r"\p", r"\P"]);
    // The translation parses the pattern again for each of these escapes, and compares groups in pairs.
    let pass_count = 1 + count(&[r"\c", r"\0", r"\b", r"\k"]) + count(&["(?"]) / 16;
    let ignores_case = source.split("(?").skip(1).any(|group| {
        let mut flags = group.bytes().take_while(u8::is_ascii_alphabetic);
        flags.any(|flag| flag == b'i')
    });
    // Case folding visits every code point of a class.
    let folded_class_count = match ignores_case {
        true => {
            unicode_class_count
                + count(&[r"\S", r"\W", r"\D", r"\u", r"\x"])
                + count_wide_ranges(source)
        }
        false => 0,
    };
    // The translation expands `.` and `\s` to long classes.
    let translated_bytes = source.len() + 16 * count(&[".", r"\s", r"\S"]);
    100 + translated_bytes * pass_count + 2_000 * unicode_class_count + 100_000 * folded_class_count
}

/// Counts the class ranges in `source` that may end at a character beyond ASCII.
fn count_wide_ranges(source: &str) -> usize {
    let range_ends = source
        .split('-')
        .skip(1)
        .filter_map(|rest| rest.chars().next());
    range_ends.filter(|end| !end.is_ascii()).count()
}

fn describe_syntax_error(source: &str) -> String {
    match regex_syntax::ast::parse::Parser::new().parse(source) {
        Err(error) => format!("{}, at byte {}", error.kind(), error.span().start.offset),
        Ok(_) => "it is not an ECMA-262 regular expression".into(),
    }
}

/// Escapes each hyphen beside a class escape, as in `[\w-.]`. JavaScript reads such a hyphen as a
/// literal (ECMA-262, annex B), and other engines as an invalid range.
pub fn escape_class_hyphens(pattern: &str) -> Cow<'_, str> {
    let bytes = pattern.as_bytes();
    let is_class_escape = |index: usize| {
        matches!(
            bytes.get(index..index + 2),
            Some([b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W'])
        )
    };
    let mut escaped = Cow::Borrowed(pattern);
    let (mut index, mut is_in_class, mut follows_class_escape) = (0, false, false);
    while let Some(&byte) = bytes.get(index) {
        match byte {
            b'[' => is_in_class = true,
            b']' => is_in_class = false,
            b'-' if is_in_class
                && bytes.get(index + 1) != Some(&b']')
                && (follows_class_escape
                    || is_class_escape(index + 1) && !ends_range(bytes, index)) =>
            {
                let offset = index + escaped.len() - pattern.len();
                escaped.to_mut().insert(offset, '\\');
            }
            _ => {}
        }
        follows_class_escape = is_class_escape(index);
        index += if byte == b'\\' { 2 } else { 1 };
    }
    escaped
}

/// Whether the hyphen at `index` is the upper end of a range, as in `[+--\d]`.
fn ends_range(pattern: &[u8], index: usize) -> bool {
    pattern[..index].ends_with(b"-") && !pattern[..index].ends_with(br"\-")
}
