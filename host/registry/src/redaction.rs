//! Locates a difference between two results without revealing their data.

use std::collections::BTreeSet;

use serde_json::Value;
use skillhost_contract::manifest::first_difference;

/// The property names that an output schema declares. Any other key in a result may be a caller's
/// data, as in a map from email addresses to salaries.
pub(crate) struct DeclaredKeys<'a>(BTreeSet<&'a str>);

impl<'a> DeclaredKeys<'a> {
    pub fn collect(schema: Option<&'a Value>) -> Self {
        let (mut keys, mut pending) = (BTreeSet::new(), Vec::from_iter(schema));
        while let Some(value) = pending.pop() {
            let properties = value["properties"].as_object().into_iter().flatten();
            keys.extend(properties.map(|(name, _)| name.as_str()));
            pending.extend(
                value
                    .as_object()
                    .into_iter()
                    .flat_map(|object| object.values()),
            );
            pending.extend(value.as_array().into_iter().flatten());
        }
        Self(keys)
    }

    /// Returns the JSON pointer to the first difference between `old` and `new`, with `*` in place
    /// of each array index and each undeclared key.
    pub fn locate_difference(&self, old: &Value, new: Option<&Value>) -> String {
        let differs = |old, new| first_difference(old, new, "").is_some();
        let child = match (old, new) {
            (Value::Object(old), Some(Value::Object(new))) => old
                .iter()
                .map(|(key, old)| (self.0.get(key.as_str()), old, new.get(key)))
                .find(|(_, old, new)| differs(*old, *new)),
            (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => old
                .iter()
                .zip(new)
                .map(|(old, new)| (None, old, Some(new)))
                .find(|(_, old, new)| differs(*old, *new)),
            _ => None,
        };
        child.map_or_else(String::new, |(key, old, new)| {
            let segment = key.unwrap_or(&"*").replace('~', "~0").replace('/', "~1");
            format!("/{segment}{}", self.locate_difference(old, new))
        })
    }
}
