//! JSON of a caller's own shape that the host parses and keeps, and so must be able to read again.

use serde::Serialize;
use serde_json::Value;

use crate::limits::KEPT_JSON_DEPTH;

/// serde_json reads an object that begins with such a key as something else.
const RESERVED_KEYS: &str = "$serde_json::private::";

/// The reason follows the name of what was checked.
pub fn check(kept: &impl Serialize) -> Result<(), String> {
    let tree = serde_json::to_value(kept).map_err(|error| format!("is not JSON: {error}"))?;
    check_within(&tree, KEPT_JSON_DEPTH)
}

/// How long it is as text.
pub fn bytes(kept: &impl Serialize) -> usize {
    serde_json::to_vec(kept).map_or(0, |text| text.len())
}

fn check_within(value: &Value, levels: usize) -> Result<(), String> {
    let below = |value| check_within(value, levels - 1);
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => {
            Err(format!("is nested more than {KEPT_JSON_DEPTH} deep"))
        }
        Value::Array(items) => items.iter().try_for_each(below),
        Value::Object(members) if members.keys().any(|key| key.starts_with(RESERVED_KEYS)) => Err(
            format!("has a key that starts with {RESERVED_KEYS}, which is reserved"),
        ),
        Value::Object(members) => members.values().try_for_each(below),
        _ => Ok(()),
    }
}
