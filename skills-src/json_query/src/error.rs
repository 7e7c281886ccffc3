//! Run-time errors, worded as in jq because a query can read them with `catch`.

use std::fmt::Display;

use crate::value::Value;

pub type Error = jaq_core::Error<Value>;
pub type Result<T = Value> = std::result::Result<T, Error>;

const UNSUPPORTED_PREFIX: &str = "json_query does not support ";
/// The most bytes of a value that an error message quotes.
const MAX_EXCERPT_BYTES: usize = 29;

/// An error where jq may have a result. `try` and `?` do not catch it, because the query would then
/// return a different value than in jq.
pub fn unsupported_error(feature: impl Display) -> Error {
    Error::str(format_args!("{UNSUPPORTED_PREFIX}{feature}"))
}

pub fn is_unsupported_error(error: &Value) -> bool {
    matches!(error, Value::String(text) if text.starts_with(UNSUPPORTED_PREFIX))
}

pub fn type_error(value: &Value, problem: &str) -> Error {
    Error::str(format_args!("{} {problem}", describe_value(value)))
}

pub fn operand_error(left: &Value, right: &Value, problem: &str) -> Error {
    let (left, right) = (describe_value(left), describe_value(right));
    Error::str(format_args!("{left} and {right} {problem}"))
}

/// Formats the type of `value` and an excerpt of its JSON, as in `string ("abc")`.
pub fn describe_value(value: &Value) -> String {
    let mut excerpt = value.to_string();
    if excerpt.len() > MAX_EXCERPT_BYTES {
        let closing = excerpt.pop().filter(|last| "\"]}".contains(*last));
        let length = MAX_EXCERPT_BYTES - "...".len() - usize::from(closing.is_some());
        excerpt.truncate(excerpt.floor_char_boundary(length));
        excerpt.push_str("...");
        excerpt.extend(closing);
    }
    format!("{} ({excerpt})", value.type_name())
}
