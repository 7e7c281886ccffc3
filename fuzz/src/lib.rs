//! What several fuzz targets share.

pub mod schemas;

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Parses a text, and asserts that the value prints as something that parses to the same.
pub fn printed_back<T>(text: &str) -> Option<T>
where
    T: FromStr<Err: Debug> + Display + PartialEq + Debug,
{
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    Some(value)
}

/// Asserts that a value comes back from the store as it went in, and gives its JSON.
pub fn stored_back<T: Serialize + DeserializeOwned>(value: &T) -> String {
    let json = serde_json::to_string(value).unwrap();
    let again: T = serde_json::from_str(&json).expect(&json);
    assert_eq!(serde_json::to_string(&again).unwrap(), json);
    json
}
