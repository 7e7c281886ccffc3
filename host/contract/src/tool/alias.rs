//! Aliases for property names that model APIs reject, such as `ids[]` or `größe`.
//!
//! An alias is the name's valid characters, `__` and 8 hexadecimal digits of its hash. It depends only
//! on the name, and the hash keeps it distinct from other keys, so it maps back at any depth.

use std::collections::HashMap;

use memchr::{memchr2, memmem};
use serde_json::Value;

use crate::Digest;

const MAX_NAME_BYTES: usize = 64;
const SEPARATOR: &str = "__";
const HASH_DIGITS: usize = 8;

/// Returns the alias of `name`, or `None` if it matches `^[a-zA-Z0-9_.-]{1,64}$`.
pub(super) fn make_alias(name: &str) -> Option<String> {
    let is_valid = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_valid) {
        return None;
    }
    let stem = name.replace(|c| !is_valid(c), "_");
    let stem = stem.trim_matches('_');
    let stem_bytes = MAX_NAME_BYTES - SEPARATOR.len() - HASH_DIGITS;
    let hash = Digest::of(name).hex();
    Some(format!(
        "{stem:.stem_bytes$}{SEPARATOR}{hash:.HASH_DIGITS$}"
    ))
}

/// The aliases of one schema's property names.
pub(super) struct Aliases<'a> {
    names_by_alias: HashMap<String, &'a str>,
}

impl<'a> Aliases<'a> {
    /// Collects from every `properties` object in `schema`, since `$ref` can point anywhere in it.
    pub fn from_schema(schema: &'a Value) -> Self {
        let (mut names_by_alias, mut pending) = (HashMap::new(), vec![schema]);
        while let Some(value) = pending.pop() {
            let properties = value.get("properties").and_then(Value::as_object);
            for (name, _) in properties.into_iter().flatten() {
                names_by_alias.extend(make_alias(name).map(|alias| (alias, name.as_str())));
            }
            match value {
                Value::Object(members) => pending.extend(members.values()),
                Value::Array(items) => pending.extend(items),
                _ => {}
            }
        }
        Self { names_by_alias }
    }

    pub fn is_empty(&self) -> bool {
        self.names_by_alias.is_empty()
    }

    /// Returns the alias of `name` if it has one, and otherwise `name`.
    pub fn export_name(&self, name: &str) -> String {
        let alias = make_alias(name).filter(|alias| self.names_by_alias.contains_key(alias));
        alias.unwrap_or_else(|| name.to_owned())
    }

    /// Returns an instance `value`, such as a `default`, with its keys exported.
    pub fn export_value(&self, value: &Value) -> Value {
        match value {
            Value::Object(members) => (members.iter())
                .map(|(name, member)| (self.export_name(name), self.export_value(member)))
                .collect(),
            Value::Array(items) => items.iter().map(|item| self.export_value(item)).collect(),
            scalar => scalar.clone(),
        }
    }
}

/// Returns the JSON text `arguments` with each key that is an alias in `schema` replaced by its name,
/// or `None` if there is no such key. All other bytes stay as they are.
pub(super) fn restore_names(schema: &Value, arguments: &str) -> Option<String> {
    let bytes = arguments.as_bytes();
    // Most calls end here, without a walk of the schema. `\u005f` is an escaped underscore.
    memmem::find(bytes, SEPARATOR.as_bytes()).or_else(|| memmem::find(bytes, br"\u005"))?;
    let aliases = Some(Aliases::from_schema(schema)).filter(|aliases| !aliases.is_empty())?;
    let (mut restored, mut copied_bytes, mut offset) = (String::new(), 0, 0);
    while let Some(distance) = arguments[offset..].find('"') {
        let start = offset + distance;
        offset = find_string_end(bytes, start)?;
        if arguments[offset..].trim_ascii_start().starts_with(':')
            && let Ok(key) = serde_json::from_str::<String>(&arguments[start..offset])
            && let Some(name) = aliases.names_by_alias.get(&key)
        {
            restored.push_str(&arguments[copied_bytes..start]);
            restored.push_str(&Value::from(*name).to_string());
            copied_bytes = offset;
        }
    }
    (copied_bytes > 0).then(|| restored + &arguments[copied_bytes..])
}

/// Returns the offset after the closing quote of the JSON string that opens at `start`.
fn find_string_end(json: &[u8], start: usize) -> Option<usize> {
    let mut offset = start + 1;
    loop {
        offset += memchr2(b'"', b'\\', json.get(offset..)?)?;
        if json[offset] == b'"' {
            return Some(offset + 1);
        }
        offset += 2;
    }
}
