//! `format`, and draft 7's `contentEncoding` and `contentMediaType`, which jsonschema checks.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::json::{JsonText, JsonTextNode};
use jsonschema::{Draft, Validator};
use serde_json::{Map, Value, json};

use super::budget::{Budget, Limited};
use super::node::get_literal;

/// The formats of draft 2020-12 but for `idn-email` and `idn-hostname`. Any other is an annotation.
pub(crate) const ASSERTED_FORMATS: [&str; 17] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "iri",
    "iri-reference",
    "json-pointer",
    "regex",
    "relative-json-pointer",
    "time",
    "uri",
    "uri-reference",
    "uri-template",
    "uuid",
];

const ENCODINGS: [&str; 5] = ["base16", "base32", "base32hex", "base64", "base64url"];

pub(super) struct Format {
    /// The names that it checks, for error messages.
    pub name: String,
    validator: Validator<JsonText>,
}

impl Format {
    /// `instance` must be a string.
    pub fn accepts(&self, instance: JsonTextNode<'_>, budget: &mut Budget) -> Limited<bool> {
        let byte_count = get_literal(instance).len();
        budget.spend(8 + byte_count)?;
        if self.name == "regex" {
            // Each named group is compared with all others.
            budget.spend((byte_count / 16).saturating_pow(2))?;
        }
        Ok(self.validator.is_valid(instance))
    }
}

/// Compiles each distinct format of a schema once.
#[derive(Default)]
pub(super) struct FormatCompiler(HashMap<String, Arc<Format>>);

impl FormatCompiler {
    pub fn compile_format(
        &mut self,
        schema: &Map<String, Value>,
    ) -> Result<Option<Arc<Format>>, String> {
        let name = get_known_name(schema, "format", &ASSERTED_FORMATS);
        name.map(|name| self.compile(name.into(), Draft::Draft202012, &json!({"format": name})))
            .transpose()
    }

    pub fn compile_content(
        &mut self,
        schema: &Map<String, Value>,
    ) -> Result<Option<Arc<Format>>, String> {
        let encoding = get_known_name(schema, "contentEncoding", &ENCODINGS);
        let is_decodable = encoding.is_some() || !schema.contains_key("contentEncoding");
        let media_type = get_known_name(schema, "contentMediaType", &["application/json"]);
        let (name, keywords) = match (encoding, media_type.filter(|_| is_decodable)) {
            (None, None) => return Ok(None),
            (Some(name), None) => (name.into(), json!({"contentEncoding": name})),
            (None, Some(name)) => (name.into(), json!({"contentMediaType": name})),
            (Some(encoding), Some(media_type)) => (
                format!("{media_type} in {encoding}"),
                json!({"contentEncoding": encoding, "contentMediaType": media_type}),
            ),
        };
        self.compile(name, Draft::Draft7, &keywords).map(Some)
    }

    fn compile(
        &mut self,
        name: String,
        draft: Draft,
        schema: &Value,
    ) -> Result<Arc<Format>, String> {
        if let Some(format) = self.0.get(&name) {
            return Ok(format.clone());
        }
        let validator = jsonschema::options_for::<JsonText>()
            .offline()
            .with_draft(draft)
            .should_validate_formats(true)
            .build(schema)
            .map_err(|error| error.to_string())?;
        let entry = self.0.entry(name.clone());
        Ok(entry.or_insert(Format { name, validator }.into()).clone())
    }
}

fn get_known_name<'a>(
    schema: &'a Map<String, Value>,
    keyword: &str,
    known_names: &[&str],
) -> Option<&'a str> {
    let name = schema.get(keyword)?.as_str()?;
    known_names.contains(&name).then_some(name)
}
