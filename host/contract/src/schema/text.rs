//! Edits and scans of JSON text that need no parsed document.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use crate::Fault;

/// `"key":value`.
pub(super) fn member(key: &str, value: &Value) -> String {
    format!("{}:{value}", Value::from(key))
}

/// Where each `{`, `}` and `:` outside a string is, with where the last string before it starts.
fn punctuation(text: &str) -> impl Iterator<Item = (usize, u8, usize)> {
    let bytes = text.as_bytes();
    let (mut at, mut string) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let byte = *bytes.get(at)?;
            at += 1;
            match byte {
                b'{' | b'}' | b':' => return Some((at - 1, byte, string)),
                b'"' => {
                    string = at - 1;
                    loop {
                        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                        if bytes[at - 1] == b'"' {
                            break;
                        }
                        at += 1;
                    }
                }
                _ => {}
            }
        }
    })
}

/// Adds members to objects, which are counted in the order that they open.
pub(super) fn insert<'a>(text: &'a str, members: &[(usize, &str)]) -> Cow<'a, str> {
    if members.is_empty() {
        return text.into();
    }
    let added: usize = members.iter().map(|(_, member)| member.len() + 1).sum();
    let mut result = String::with_capacity(text.len() + added);
    let mut objects = punctuation(text)
        .filter(|(_, byte, _)| *byte == b'{')
        .enumerate();
    let mut copied = 0;
    for group in members.chunk_by(|a, b| a.0 == b.0) {
        let Some((_, (brace, ..))) = objects.find(|(position, _)| *position == group[0].0) else {
            break;
        };
        result.push_str(&text[copied..=brace]);
        copied = brace + 1;
        for (_, member) in group {
            result.push_str(member);
            result.push(',');
        }
        if text[copied..].trim_start().starts_with('}') {
            result.pop();
        }
    }
    result.push_str(&text[copied..]);
    result.into()
}

/// Finds a key that one object has twice, given how many distinct members all objects have.
pub(super) fn repeated_key(text: &str, distinct_members: usize) -> Option<Fault> {
    // Each member has one colon, so either count rules a repeat out; the first is much faster.
    if memchr::memchr_iter(b':', text.as_bytes()).count() == distinct_members
        || punctuation(text)
            .filter(|(_, byte, _)| *byte == b':')
            .count()
            == distinct_members
    {
        return None;
    }
    let mut open: Vec<HashSet<String>> = Vec::new();
    for (at, byte, string) in punctuation(text) {
        match byte {
            b'{' => open.push(HashSet::new()),
            b'}' => drop(open.pop()),
            _ => {
                let key = serde_json::from_str(&text[string..at]).ok()?;
                if let Some(key) = open.last_mut()?.replace(key) {
                    let detail = format!(
                        "the key \"{key:.100}\" stands twice in one object, at byte {string}"
                    );
                    return Some(Fault {
                        pointer: String::new(),
                        detail,
                    });
                }
            }
        }
    }
    None
}

/// Replaces each `\u` escape of an unpaired surrogate in the JSON text `text` with `\ufffd`, as
/// JavaScript's `toWellFormed` does. Cutting a string by UTF-16 index produces such escapes, and
/// UTF-8 cannot represent them.
pub fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    const ESCAPE_BYTES: usize = 6;
    let parse_escape = |offset: usize| {
        let digits = text
            .get(offset..offset + ESCAPE_BYTES)?
            .strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut result = Cow::Borrowed(text);
    let mut offset = 0;
    while let Some(distance) =
        (text.as_bytes().get(offset..)).and_then(|it| memchr::memchr(b'\\', it))
    {
        offset += distance;
        offset += match parse_escape(offset) {
            Some(0xD800..=0xDBFF)
                if matches!(parse_escape(offset + ESCAPE_BYTES), Some(0xDC00..=0xDFFF)) =>
            {
                2 * ESCAPE_BYTES
            }
            Some(0xD800..=0xDFFF) => {
                (result.to_mut()).replace_range(offset..offset + ESCAPE_BYTES, "\\ufffd");
                ESCAPE_BYTES
            }
            _ => 2,
        };
    }
    result
}
