//! Regular expressions. jq uses Oniguruma's Perl syntax, which is translated here for fancy-regex.

use std::{cell::RefCell, collections::HashMap, mem, rc::Rc};

use fancy_regex::{Captures, Regex, RegexBuilder};
use jaq_core::{
    Bind, Cv, ValT, ValX,
    box_iter::then,
    native::{bome, v},
};

use super::{Data, NativeFilter};
use crate::{
    error::{Error, Result, type_error, unsupported_error},
    value::{Value, path::get_child},
};

const MAX_CACHED_PATTERNS: usize = 16;
/// Perl's `\Z`: the end of the text, or the position before its final line feed.
const END_BEFORE_NEWLINE: &str = r"(?=\n?\z)";
/// Word characters to Oniguruma, except inside a class, but not to fancy-regex.
const LATIN_1_NUMERALS: [char; 6] = ['²', '³', '¹', '¼', '½', '¾'];
/// Oniguruma's POSIX classes match Unicode, and fancy-regex's only ASCII.
const POSIX_CLASSES: [(&str, &str); 10] = [
    ("[:alnum:]", r"\p{Alphabetic}\p{Nd}"),
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:ascii:]", r"\x00-\x7f"),
    ("[:blank:]", r"\t\p{Zs}"),
    ("[:cntrl:]", r"\p{Cc}"),
    ("[:digit:]", r"\d"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:space:]", r"\s"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];

thread_local! {
    /// Compiled patterns, by their translation and flags. Compiling costs far more than matching.
    static CACHE: RefCell<HashMap<(String, String), Rc<Regex>>> = RefCell::default();
}

pub fn list_filters() -> Vec<NativeFilter> {
    vec![
        ("_match", v(3), |(mut context, input)| {
            let (is_test, flags, pattern) =
                (context.pop_var(), context.pop_var(), context.pop_var());
            bome(match_pattern(&input, &pattern, &flags, is_test.as_bool()))
        }),
        (
            "_substitute",
            [Bind::Var(()), Bind::Fun(())].into(),
            |arguments| {
                then(substitute_matches(arguments), |results| {
                    Box::new(results.into_iter().map(Ok))
                })
            },
        ),
    ]
}

/// `_substitute($matches; replacement)`. Result `n` has output `n` of `replacement`, which is given
/// the named groups of a match, in place of each match.
fn substitute_matches((mut context, input): Cv<'_, Data>) -> ValX<'_, Vec<Value>, Value> {
    let (replacement, replacement_context) = context.pop_fun();
    let matches = context.pop_var();
    let [offset, length, captures, name, string] =
        ["offset", "length", "captures", "name", "string"].map(Value::from);
    let mut characters = input.require_str()?.chars();
    let mut position = 0;
    let mut results = Vec::new();
    for found in matches.require_array()? {
        let start = get_child(found, &offset)?.require_f64()? as usize;
        let length = get_child(found, &length)?.require_f64()? as usize;
        let gap = String::from_iter(characters.by_ref().take(start - position));
        characters.by_ref().take(length).for_each(drop);
        position = start + length;
        let mut groups = Vec::new();
        for group in get_child(found, &captures)?.require_array()? {
            groups.push((get_child(group, &name)?, get_child(group, &string)?));
        }
        let groups = Value::from_map(groups.into_iter().filter(|(name, _)| name.as_bool()))?;
        for (index, text) in replacement
            .run((replacement_context.clone(), groups))
            .enumerate()
        {
            results.resize(results.len().max(index + 1), Value::Null);
            let addition = (Value::from(gap.as_str()) + text?)?;
            results[index] = (mem::take(&mut results[index]) + addition)?;
        }
    }
    if results.is_empty() {
        return Ok(vec![input.clone()]);
    }
    let results = results
        .into_iter()
        .map(|result| result + characters.as_str().into());
    Ok(results.collect::<Result<_>>()?)
}

/// Returns whether `pattern` matches if `is_test`, and otherwise an array of match objects.
fn match_pattern(input: &Value, pattern: &Value, flags: &Value, is_test: bool) -> Result {
    let Value::String(text) = input else {
        return Err(type_error(
            input,
            "cannot be matched, as it is not a string",
        ));
    };
    let pattern = pattern.require_str()?;
    let flags = match flags {
        Value::Null => "",
        other => other.require_str()?,
    };
    let regex = compile_pattern(pattern, flags, text.ends_with('\n'))?;
    if (flags.contains('i') || pattern.contains("(?i"))
        && (needs_full_case_folding(text, pattern) || needs_full_case_folding(pattern, text))
    {
        let problem = "it compares a letter such as `ß` with several letters, ignoring case";
        return Err(create_pattern_error(pattern, problem));
    }
    if (pattern.contains(r"\b") || pattern.contains(r"\B")) && text.contains(LATIN_1_NUMERALS) {
        let problem = "it looks for a word boundary in a text with a character such as `²`";
        return Err(create_pattern_error(pattern, problem));
    }
    let convert_error = |error| create_pattern_error(pattern, error);
    if is_test {
        return Ok(regex.is_match(text.as_str()).map_err(convert_error)?.into());
    }
    let mut matches = Vec::new();
    let mut cursor = Cursor::default();
    let mut start = 0;
    while start <= text.len() {
        let boundary = text.ceil_char_boundary(start);
        let captures = regex.captures_from_pos(text.as_str(), boundary);
        let Some(captures) = captures.map_err(convert_error)? else {
            break;
        };
        let range = captures.get(0).map_or(0..0, |whole| whole.range());
        if start < boundary && range.end == boundary {
            // jq resumes inside the character, and reports this match once for each of its bytes.
            let problem = "it matches the empty string around a non-ASCII character";
            return Err(create_pattern_error(pattern, problem));
        }
        matches.push(build_match(&regex, &captures, text, &mut cursor));
        if !flags.contains('g') {
            break;
        }
        start = range.end + usize::from(range.is_empty());
    }
    Ok(matches.into_iter().collect())
}

/// Whether `left` has a letter whose uppercase form is several letters that occur in `right`.
/// Oniguruma matches the two if it ignores case, and fancy-regex does not.
fn needs_full_case_folding(left: &str, right: &str) -> bool {
    let expansions = left
        .chars()
        .filter(|c| !c.is_ascii())
        .map(char::to_uppercase);
    (expansions.filter(|uppercase| uppercase.len() > 1))
        .any(|uppercase| right.to_ascii_uppercase().contains(&uppercase.to_string()))
}

fn create_pattern_error(pattern: &str, problem: impl std::fmt::Display) -> Error {
    unsupported_error(format_args!("the regex `{pattern}`: {problem}"))
}

/// Converts byte offsets to code point offsets, in time proportional to the distance between calls.
#[derive(Default)]
struct Cursor {
    byte_offset: usize,
    code_point_offset: usize,
}

impl Cursor {
    fn seek(&mut self, text: &str, byte_offset: usize) -> usize {
        if byte_offset < self.byte_offset {
            self.code_point_offset -= text[byte_offset..self.byte_offset].chars().count();
        } else {
            self.code_point_offset += text[self.byte_offset..byte_offset].chars().count();
        }
        self.byte_offset = byte_offset;
        self.code_point_offset
    }
}

/// Builds a match object, with its fields in jq's order.
fn build_match(
    regex: &Regex,
    captures: &Captures<'_, str>,
    text: &str,
    cursor: &mut Cursor,
) -> Value {
    // jq reports every group of an empty match as empty, even one inside a lookahead.
    let empty_match = captures.get(0).filter(|whole| whole.as_str().is_empty());
    let mut describe_group = |index| match captures.get(index).map(|g| empty_match.unwrap_or(g)) {
        Some(group) => [
            ("offset", cursor.seek(text, group.start()).into()),
            ("length", group.as_str().chars().count().into()),
            ("string", group.as_str().into()),
        ],
        None => [
            ("offset", (-1.0).into()),
            ("length", 0.0.into()),
            ("string", Value::Null),
        ],
    };
    let [offset, length, string] = describe_group(0);
    let groups = (regex.capture_names().enumerate().skip(1)).map(|(index, name)| {
        let [offset, length, string] = describe_group(index);
        let name = ("name", name.map_or(Value::Null, Value::from));
        Value::from_fields(if length.1 == 0.0.into() {
            [offset, string, length, name]
        } else {
            [offset, length, string, name]
        })
    });
    Value::from_fields([offset, length, string, ("captures", groups.collect())])
}

fn compile_pattern(pattern: &str, flags: &str, has_final_newline: bool) -> Result<Rc<Regex>> {
    if flags.contains(|flag| !"gixnspml".contains(flag)) {
        return Err(Error::str(format_args!(
            "{flags} is not a valid modifier string"
        )));
    }
    if flags.contains('l') {
        return Err(unsupported_error("the regex flag `l`"));
    }
    let key = (translate_pattern(pattern, has_final_newline)?, flags.into());
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(&key) {
            return Ok(Rc::clone(regex));
        }
        let regex = RegexBuilder::new(&key.0)
            .case_insensitive(flags.contains('i'))
            .ignore_whitespace(flags.contains('x'))
            .dot_matches_new_line(flags.contains(['m', 'p']))
            .find_not_empty(flags.contains('n'))
            .build()
            .map_err(|error| create_pattern_error(pattern, error))?;
        if cache.len() == MAX_CACHED_PATTERNS {
            cache.clear();
        }
        Ok(Rc::clone(cache.entry(key).or_insert(Rc::new(regex))))
    })
}

/// Translates the syntax that the two engines interpret differently, or rejects it. `$` needs a slow
/// lookahead only for a text that `has_final_newline`.
fn translate_pattern(pattern: &str, has_final_newline: bool) -> Result<String> {
    let reject = |syntax: &str| create_pattern_error(pattern, format_args!("it uses `{syntax}`"));
    let mut translated = String::new();
    let mut is_in_class = false;
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let token_length = match first {
            '\\' => rest.ceil_char_boundary(2),
            '[' if is_in_class && rest.starts_with("[:") => {
                rest.find(":]").map_or(1, |end| end + 2)
            }
            // A `]` at the start of a class is a literal.
            '[' if !is_in_class => (["[^]", "[]"].iter())
                .find(|opening| rest.starts_with(**opening))
                .map_or(1, |opening| opening.len()),
            _ => first.len_utf8(),
        };
        let (token, remainder) = rest.split_at(token_length);
        let replacement = match (token, is_in_class) {
            (r"\h" | r"\H" | r"\u" | r"\U" | r"\v" | r"\Q" | r"\N" | r"\O", _) => {
                return Err(reject(token));
            }
            (r"\<" | r"\>", _) => &token[1..],
            // Oniguruma reads such an escape as one byte of UTF-8.
            (r"\x", _) if remainder.starts_with(|c: char| c.to_digit(16) > Some(7)) => {
                return Err(reject(r"\x80` to `\xff"));
            }
            ("(", false) if remainder.starts_with("?P") => return Err(reject("(?P")),
            (r"\w", false) => r"[\w²³¹¼½¾]",
            (r"\W", false) => r"[^\w²³¹¼½¾]",
            ("-", true)
                if [r"\w", r"\d", r"\s"]
                    .iter()
                    .any(|class| translated.ends_with(class)) =>
            {
                r"\-"
            }
            (r"\Z", false) => END_BEFORE_NEWLINE,
            ("$", false) if has_final_newline => r"(?:$|(?=\n\z))",
            ("{", false) if remainder.starts_with(',') => r"\{",
            ("[", true) => r"\[",
            ("&", true) => r"\x26",
            ("~", true) => r"\x7e",
            (" ", true) => r"\x20",
            ("#", true) => r"\x23",
            ("-", true) if remainder.starts_with('-') => return Err(reject("--")),
            (_, true) if first == '[' => (POSIX_CLASSES.iter())
                .find_map(|(name, class)| (*name == token).then_some(*class))
                .ok_or_else(|| reject(token))?,
            _ => token,
        };
        translated.push_str(replacement);
        is_in_class = first == '[' || is_in_class && first != ']';
        rest = remainder;
    }
    Ok(translated)
}
