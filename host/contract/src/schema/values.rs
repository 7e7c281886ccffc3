//! `const`, `enum` and `uniqueItems`, with numbers compared by their exact value.

use std::borrow::Cow;

use foldhash::{HashSet, HashSetExt};
use jsonschema::json::{Array, JsonTextNode, Node};
use serde_json::Value;

use super::budget::{Budget, Limited};
use super::graph::{STRING, Types, get_type_bit};
use super::node::{decode_string, get_literal};
use crate::json_equality::{NumberEquality, encode_canonical, write_canonical};

/// Error messages list the allowed values up to about this length.
const MAX_DESCRIPTION_BYTES: usize = 400;

/// The fixed cost of encoding and hashing one value.
const ENCODING_STEPS: usize = 8;

/// Comparing each pair of a few short strings is faster than hashing them.
const MAX_PAIRWISE_ITEMS: usize = 8;
const MAX_PAIRWISE_BYTES: usize = 64;

pub(super) struct ValueSet {
    pub types: Types,
    pub strings: HashSet<String>,
    /// The canonical encodings of all other values.
    encodings: HashSet<Vec<u8>>,
    /// The usual spelling of each number, boolean and null, which spares encoding them.
    scalar_literals: HashSet<Vec<u8>>,
    /// The first values, as a comma-separated list.
    pub description: String,
}

impl ValueSet {
    pub fn new(values: &[Value]) -> Self {
        let mut set = Self {
            types: 0,
            strings: HashSet::new(),
            encodings: HashSet::new(),
            scalar_literals: HashSet::new(),
            description: String::new(),
        };
        for (index, value) in values.iter().enumerate() {
            set.types |= get_type_bit(value.json_type());
            if let Some(string) = value.as_str() {
                set.strings.insert(string.into());
            } else {
                let literal = value.to_string();
                (set.encodings).extend(encode_canonical(&literal, NumberEquality::Value));
                if !value.is_object() && !value.is_array() {
                    set.scalar_literals.insert(literal.into());
                }
            }
            if set.description.len() < MAX_DESCRIPTION_BYTES {
                let separator = if index == 0 { "" } else { ", " };
                set.description += &format!("{separator}{:.200}", value.to_string());
            } else if !set.description.ends_with('…') {
                set.description += ", …";
            }
        }
        set
    }

    pub fn contains(&self, instance: JsonTextNode<'_>, budget: &mut Budget) -> Limited<bool> {
        let own_type = get_type_bit(instance.json_type());
        if own_type & self.types == 0 {
            return Ok(false);
        }
        let literal = get_literal(instance);
        budget.spend_bytes(literal.len())?;
        match own_type {
            STRING => Ok(self.strings.contains(&*decode_string(instance))),
            _ if self.scalar_literals.contains(literal) => Ok(true),
            _ => Ok(self.encodings.contains(&encode_value(instance, budget)?)),
        }
    }
}

fn encode_value(instance: JsonTextNode<'_>, budget: &mut Budget) -> Limited<Vec<u8>> {
    let byte_count = get_literal(instance).len();
    budget.spend(ENCODING_STEPS + 2 * byte_count)?;
    let mut encoding = Vec::with_capacity(byte_count + 8);
    write_canonical(instance, NumberEquality::Value, &mut encoding);
    Ok(encoding)
}

/// Whether the elements of `instance` are distinct. Any value but an array passes.
pub(super) fn has_unique_items(instance: JsonTextNode<'_>, budget: &mut Budget) -> Limited<bool> {
    let Some(array) = instance.as_array().filter(|array| array.len() > 1) else {
        return Ok(true);
    };
    let is_plain_string = |element: JsonTextNode<'_>| {
        let literal = get_literal(element);
        element.is_string() && literal.len() <= MAX_PAIRWISE_BYTES && !literal.contains(&b'\\')
    };
    if array.len() <= MAX_PAIRWISE_ITEMS && array.elements().all(is_plain_string) {
        budget.spend(ENCODING_STEPS * array.len())?;
        let literals = || array.elements().map(get_literal);
        return Ok((literals().enumerate())
            .all(|(index, literal)| literals().take(index).all(|other| other != literal)));
    }
    let mut strings: HashSet<Cow<'_, str>> = HashSet::new();
    let mut encodings = HashSet::new();
    for element in array.elements() {
        let is_new = if element.is_string() {
            budget.spend(ENCODING_STEPS + get_literal(element).len() / 8)?;
            strings.insert(decode_string(element))
        } else {
            encodings.insert(encode_value(element, budget)?)
        };
        if !is_new {
            return Ok(false);
        }
    }
    Ok(true)
}
