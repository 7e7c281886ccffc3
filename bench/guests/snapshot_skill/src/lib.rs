//! The `snapshot` case: a skill that needs regexes before it can do anything.

use regex::{Error, NoExpand, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, init, skill};

const PATTERNS: [(&str, &str); 6] = [
    ("[url]", r"https?://\S+"),
    ("[email]", r"[\w.+-]+@[\w-]+(\.[\w-]+)+"),
    (
        "[iban]",
        r"\b[A-Z]{2}[0-9]{2}( ?[A-Z0-9]{4}){3,7}( ?[A-Z0-9]{1,3})?\b",
    ),
    ("[card]", r"\b[0-9]{4}([ -]?[0-9]{4}){3}\b"),
    ("[address]", r"\b([0-9]{1,3}\.){3}[0-9]{1,3}\b"),
    ("[phone]", r"\+[0-9]{1,3}( ?[0-9]{2,4}){2,4}"),
];

#[derive(Deserialize, Serialize, JsonSchema)]
struct Message {
    text: String,
}

#[init]
fn rules() -> Result<Vec<(&'static str, Regex)>, Error> {
    PATTERNS
        .into_iter()
        .map(|(label, pattern)| Ok((label, Regex::new(pattern)?)))
        .collect()
}

/// Takes personal data out of a text.
#[skill]
fn redact(Message { mut text }: Message) -> Result<Message, Failure> {
    for (label, rule) in rules() {
        text = rule.replace_all(&text, NoExpand(label)).into_owned();
    }
    Ok(Message { text })
}
