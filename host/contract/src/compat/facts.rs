//! What a schema says about a value without looking inside it.

use std::cmp::Ordering;
use std::fmt;

use serde_json::{Number, Value};

/// A set of JSON types.
pub(super) type Kinds = u8;

pub(super) const NULL: Kinds = 1;
pub(super) const BOOLEAN: Kinds = 1 << 1;
/// Draft 4 takes `1` for an integer, and not `1.0`.
pub(super) const PLAIN_INTEGER: Kinds = 1 << 2;
pub(super) const INTEGER: Kinds = PLAIN_INTEGER | 1 << 3;
pub(super) const FRACTION: Kinds = 1 << 4;
pub(super) const NUMBER: Kinds = INTEGER | FRACTION;
pub(super) const STRING: Kinds = 1 << 5;
pub(super) const ARRAY: Kinds = 1 << 6;
pub(super) const OBJECT: Kinds = 1 << 7;
pub(super) const ANY: Kinds = Kinds::MAX;

pub(super) const TYPES: [(&str, Kinds); 7] = [
    ("object", OBJECT),
    ("array", ARRAY),
    ("string", STRING),
    ("number", NUMBER),
    ("integer", INTEGER),
    ("boolean", BOOLEAN),
    ("null", NULL),
];

/// Splits a set into its JSON types, all numbers staying together.
pub(super) fn each_kind(kinds: Kinds) -> impl Iterator<Item = Kinds> {
    let each = [OBJECT, ARRAY, STRING, NUMBER, BOOLEAN, NULL].into_iter();
    each.map(move |kind| kind & kinds).filter(|kind| *kind != 0)
}

pub(super) fn type_name(kinds: Kinds) -> String {
    let name = |kind: Kinds| {
        let narrowest = TYPES.iter().rfind(|(_, all)| kind & !all == 0);
        narrowest.map(|(name, _)| *name)
    };
    let names: Vec<_> = each_kind(kinds).filter_map(name).collect();
    match kinds {
        ANY => "any".into(),
        0 => "nothing".into(),
        _ => names.join(" or "),
    }
}

/// A whole number has two kinds, as `enum` takes it with or without a fraction.
pub(super) fn kinds_of(value: &Value) -> Kinds {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if float(number).fract() == 0.0 => INTEGER,
        Value::Number(_) => FRACTION,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// Text that two values share exactly when `enum` takes one for the other.
pub(super) fn identity(value: &Value) -> String {
    jsonschema::canonical::json::to_string(value).unwrap_or_else(|_| value.to_string())
}

pub(super) fn float(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

/// Exact, though 64-bit integers that differ may be the same float.
fn order(left: &Number, right: &Number) -> Ordering {
    let whole = |number: &Number| number.as_i128().unwrap_or(float(number) as i128);
    let roughly = float(left).partial_cmp(&float(right));
    roughly
        .unwrap_or(Ordering::Equal)
        .then(whole(left).cmp(&whole(right)))
}

/// A limit on a number, or on the size of a string, an array or an object.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Bound {
    pub keyword: &'static str,
    pub kinds: Kinds,
    /// Where allowed values lie, seen from the limit.
    pub inside: Ordering,
    pub exclusive: bool,
    pub limit: Number,
}

pub(super) const BOUNDS: [(&str, Kinds, Ordering); 10] = [
    ("minimum", NUMBER, Ordering::Greater),
    ("maximum", NUMBER, Ordering::Less),
    ("exclusiveMinimum", NUMBER, Ordering::Greater),
    ("exclusiveMaximum", NUMBER, Ordering::Less),
    ("minLength", STRING, Ordering::Greater),
    ("maxLength", STRING, Ordering::Less),
    ("minItems", ARRAY, Ordering::Greater),
    ("maxItems", ARRAY, Ordering::Less),
    ("minProperties", OBJECT, Ordering::Greater),
    ("maxProperties", OBJECT, Ordering::Less),
];

impl Bound {
    pub fn allows(&self, measure: &Number) -> bool {
        match order(measure, &self.limit) {
            Ordering::Equal => !self.exclusive,
            side => side == self.inside,
        }
    }

    pub fn accepts(&self, value: &Value) -> bool {
        kinds_of(value) & self.kinds == 0
            || match value {
                Value::Number(number) => self.allows(number),
                Value::String(text) => self.allows(&text.chars().count().into()),
                Value::Array(items) => self.allows(&items.len().into()),
                Value::Object(members) => self.allows(&members.len().into()),
                Value::Null | Value::Bool(_) => true,
            }
    }

    /// Whether every value of `kind` within this bound is within `other`.
    pub fn implies(&self, other: &Self, kind: Kinds) -> bool {
        self.kinds == other.kinds
            && self.inside == other.inside
            && (other.allows(&self.limit)
                || self.exclusive && order(&self.limit, &other.limit).is_eq()
                || kind & FRACTION == 0 && self.last_integer().is_some_and(|n| other.allows(&n)))
    }

    /// Whether no value is within both bounds.
    pub fn excludes(&self, other: &Self) -> bool {
        self.kinds == other.kinds
            && self.inside != other.inside
            && !(self.allows(&other.limit) && other.allows(&self.limit))
    }

    /// The allowed integer nearest to the limit, where floats are exact enough to tell.
    fn last_integer(&self) -> Option<Number> {
        let limit = Some(float(&self.limit)).filter(|limit| limit.abs() < 1e15)? as i64;
        let inward = self.inside as i64;
        let near = [limit - inward, limit, limit + inward].map(Number::from);
        near.into_iter().find(|number| self.allows(number))
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.keyword, self.limit)
    }
}
