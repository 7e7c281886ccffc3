use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

/// A JSON number, kept as the text that it was written in.
///
/// It does no arithmetic: hand [`Number::as_str`] to a decimal or big-integer library, and parse
/// the answer back. Two numbers are equal when their text is, so `1.0` is not `1`.
///
/// It cannot be read inside `#[serde(flatten)]` or an untagged or internally tagged enum, where
/// serde has already turned it into an `f64`. A `serde_json::Value` rounds it too.
///
/// ```
/// let number: skillhost_sdk::Number = serde_json::from_str("0.1000000000000000055")?;
/// assert_eq!(serde_json::to_string(&number)?, "0.1000000000000000055");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone)]
pub struct Number(Box<RawValue>);

impl Number {
    /// The number's text, which may have an exponent.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    fn from_json(json: Box<RawValue>) -> Result<Self, NotANumber> {
        // The text is valid JSON already, so its first character settles its type.
        match json.get().as_bytes() {
            [b'-' | b'0'..=b'9', ..] => Ok(Self(json)),
            _ => Err(NotANumber),
        }
    }
}

/// The text is not a JSON number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NotANumber;

impl fmt::Display for NotANumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("expected a JSON number")
    }
}

impl std::error::Error for NotANumber {}

impl FromStr for Number {
    type Err = NotANumber;

    fn from_str(text: &str) -> Result<Self, NotANumber> {
        Self::from_json(serde_json::from_str(text).map_err(|_| NotANumber)?)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Number {}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Deserialize::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl JsonSchema for Number {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Number".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number"})
    }
}
