//! What the gate found, as data and as a diff to read.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub side: Side,
    /// A JSON pointer into the value, with `*` for any item or key. The whole value is "".
    pub path: String,
    pub verdict: Verdict,
    pub detail: String,
    /// A whole payload or result that the validator accepts under one schema and not the other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Input,
    Output,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Allowed,
    Breaking,
    /// Refused as well: it may be safe, but the gate cannot show it.
    Unproven,
}

/// What a change is about, so that an edit which both passes find is reported once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    Shape,
    Required,
    Values,
    Rule,
    Annotation,
}

impl Report {
    pub fn is_compatible(&self) -> bool {
        self.changes.iter().all(Change::is_allowed)
    }
}

impl Change {
    pub(super) fn new(side: Side, path: &str, verdict: Verdict, detail: String) -> Self {
        Self {
            side,
            path: path.into(),
            verdict,
            detail,
            example: None,
        }
    }

    fn is_allowed(&self) -> bool {
        self.verdict == Verdict::Allowed
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.changes.is_empty() {
            return f.write_str("no changes to the contract");
        }
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|change| change.is_allowed());
        let lines: Vec<_> = changes.iter().map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<8}  {}", self.verdict, self.side)?;
        if !self.path.is_empty() {
            // A property's name may hold a line break or a terminal escape.
            write!(f, " {}", self.path.escape_debug())?;
        }
        write!(f, ": {}", self.detail)?;
        if self.verdict == Verdict::Unproven {
            f.write_str("; the gate cannot prove this safe")?;
        }
        match &self.example {
            Some(example) => write!(f, "; for example {}", brief(example, 400)),
            None => Ok(()),
        }
    }
}

pub(super) fn brief(text: &impl ToString, most_chars: usize) -> String {
    let text = text.to_string();
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// One step of a path.
pub(super) fn segment(name: &str) -> String {
    let name = format!("{name:.200}");
    jsonschema::paths::Location::new().join(&name).to_string()
}
