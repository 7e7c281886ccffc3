//! A JSON value with jq's semantics, for jaq's evaluator.

pub mod json;
mod number;
mod operators;
pub mod path;

use std::{cmp::Ordering, iter, rc::Rc};

use indexmap::IndexMap;
use jaq_core::{ValX, box_iter::BoxIter, path::Opt, val::Range};

use crate::error::{Error, Result, describe_value, type_error, unsupported_error};
pub use number::Number;

pub type Object = IndexMap<Rc<String>, Value, foldhash::fast::FixedState>;

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Rc<String>),
    Array(Rc<Vec<Value>>),
    Object(Rc<Object>),
}

impl Value {
    pub fn from_fields<const N: usize>(fields: [(&str, Self); N]) -> Self {
        let fields = fields.map(|(key, value)| (Rc::new(key.to_owned()), value));
        Self::Object(Rc::new(fields.into_iter().collect()))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// Returns a string's content, or the JSON of any other value.
    pub fn to_text(&self) -> String {
        match self {
            Self::String(text) => String::clone(text),
            other => other.to_string(),
        }
    }

    pub fn require_str(&self) -> Result<&str> {
        match self {
            Self::String(text) => Ok(text),
            other => Err(type_error(other, "is not a string")),
        }
    }

    pub fn require_f64(&self) -> Result<f64> {
        match self {
            Self::Number(number) => Ok(number.to_f64()),
            other => Err(type_error(other, "number required")),
        }
    }

    pub fn require_array(&self) -> Result<&[Self]> {
        match self {
            Self::Array(items) => Ok(items),
            other => Err(type_error(other, "is not an array")),
        }
    }

    fn is_nan(&self) -> bool {
        matches!(self, Self::Number(number) if number.to_f64().is_nan())
    }

    fn type_order(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) => 2,
            Self::String(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    fn iteration_error(&self) -> Error {
        Error::str(format_args!("Cannot iterate over {}", describe_value(self)))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.compare(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => left.cmp(right),
            (Self::Object(left), Self::Object(right)) => compare_objects(left, right),
            _ => self.type_order().cmp(&other.type_order()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// `nan < nan` is true in jq. That is no total order, so sorting must use `cmp`.
    fn lt(&self, other: &Self) -> bool {
        self.cmp(other).is_lt() || self.is_nan() && other.is_nan()
    }

    fn ge(&self, other: &Self) -> bool {
        !self.lt(other)
    }
}

/// Compares the sorted keys, then the values in that order.
fn compare_objects(left: &Object, right: &Object) -> Ordering {
    let [left_keys, right_keys] = [left, right].map(|object| {
        let mut keys: Vec<_> = object.keys().collect();
        keys.sort_unstable();
        keys
    });
    left_keys.cmp(&right_keys).then_with(|| {
        let left_values = left_keys.iter().map(|key| &left[*key]);
        left_values.cmp(right_keys.iter().map(|key| &right[*key]))
    })
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(Number::Float(value))
    }
}

impl From<isize> for Value {
    fn from(value: isize) -> Self {
        Self::Number(Number::from_integer(value as i64))
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::from(value as f64)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(Rc::new(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::from(text.to_owned())
    }
}

impl From<Range<Self>> for Value {
    fn from(range: Range<Self>) -> Self {
        Self::from_fields([
            ("start", range.start.unwrap_or_default()),
            ("end", range.end.unwrap_or_default()),
        ])
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self::Array(Rc::new(items.into_iter().collect()))
    }
}

/// `rewrite` replaces every assignment operator, so jaq's update methods have no caller.
fn reject_update<'a>() -> ValX<'a, Value> {
    Err(unsupported_error("this assignment").into())
}

impl jaq_core::ValT for Value {
    fn from_num(text: &str) -> Result {
        let number = Number::parse(text).map(Self::Number);
        number.ok_or_else(|| type_error(&text.into(), "cannot be parsed as a number"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> Result {
        let entries = entries.into_iter().map(|(key, value)| match key {
            Self::String(key) => Ok((key, value)),
            other => Err(Error::str(format_args!(
                "Cannot use {} as object key",
                describe_value(&other)
            ))),
        });
        Ok(Self::Object(Rc::new(entries.collect::<Result<_>>()?)))
    }

    fn key_values(self) -> BoxIter<'static, Result<(Self, Self)>> {
        match self {
            Self::Array(items) => Box::new(
                (0..items.len()).map(move |index| Ok((index.into(), items[index].clone()))),
            ),
            Self::Object(object) => Box::new(
                Rc::unwrap_or_clone(object)
                    .into_iter()
                    .map(|(key, value)| Ok((Self::String(key), value))),
            ),
            other => Box::new(iter::once(Err(other.iteration_error()))),
        }
    }

    fn values(self) -> BoxIter<'static, Result> {
        match self {
            Self::Array(items) => Box::new((0..items.len()).map(move |i| Ok(items[i].clone()))),
            Self::Object(object) => Box::new((0..object.len()).map(move |i| Ok(object[i].clone()))),
            other => Box::new(iter::once(Err(other.iteration_error()))),
        }
    }

    fn index(self, key: &Self) -> Result {
        path::get_child(&self, key)
    }

    fn range(self, range: Range<&Self>) -> Result {
        path::get_child(&self, &(range.start.cloned()..range.end.cloned()).into())
    }

    fn map_values<'a, I>(self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        reject_update()
    }

    fn map_index<'a, I>(self, _: &Self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        reject_update()
    }

    fn map_range<'a, I>(self, _: Range<&Self>, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        reject_update()
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    fn into_string(self) -> Self {
        match self {
            Self::String(_) => self,
            other => other.to_string().into(),
        }
    }
}

impl jaq_std::ValT for Value {
    fn into_seq<S: FromIterator<Self>>(self) -> std::result::Result<S, Self> {
        match self {
            Self::Array(items) => Ok(Rc::unwrap_or_clone(items).into_iter().collect()),
            other => Err(other),
        }
    }

    /// jq has no integer type.
    fn is_int(&self) -> bool {
        false
    }

    fn as_isize(&self) -> Option<isize> {
        self.as_f64().map(|number| number as isize)
    }

    fn as_f64(&self) -> Option<f64> {
        self.require_f64().ok()
    }

    fn is_utf8_str(&self) -> bool {
        matches!(self, Self::String(_))
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.require_str().ok().map(str::as_bytes)
    }

    fn as_sub_str(&self, bytes: &[u8]) -> Self {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        String::from_utf8_lossy(bytes.as_ref()).into_owned().into()
    }
}
