//! What the contract gate and the behaviour gate found.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::Example;
use crate::{Code, Error, Key, KeyId, Name, Version, compat};

/// A real call, stored for the behaviour gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedCall {
    #[serde(flatten)]
    pub example: Example,
    /// Absent in recordings from earlier releases, which only an admin may read.
    #[serde(default)]
    caller: Option<RecordedCaller>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct RecordedCaller {
    id: KeyId,
    group: Name,
}

impl RecordedCall {
    pub fn new(example: Example, caller: &Key) -> Self {
        let caller = RecordedCaller {
            id: caller.id.clone(),
            group: caller.group.clone(),
        };
        Self {
            example,
            caller: Some(caller),
        }
    }

    /// Applies the access rule of the task that was recorded.
    pub fn is_readable_by(&self, reader: &Key) -> bool {
        match &self.caller {
            Some(caller) => reader.may_read_tasks_of(&caller.id, &caller.group),
            None => reader.is_admin(),
        }
    }
}

/// A version, set against its neighbours in the same major.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GateReport {
    /// Empty for the first version of a major, which has nothing to break.
    pub comparisons: Vec<Comparison>,
    pub behavior: Behavior,
    pub cases_compared: usize,
    /// The version to register it as instead, when a gate objects.
    pub use_version: Option<Version>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// `NAME@VERSION`.
    pub earlier: String,
    pub later: String,
    pub changes: Vec<compat::Change>,
    /// The first few cases that the two answer differently.
    pub differences: Vec<Difference>,
    /// Differences in recorded calls that the reader may not see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub redacted_differences: Vec<RedactedDifference>,
    /// Each changes the payload that a provider receives from an unchanged caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub default_changes: Vec<compat::DefaultChange>,
}

/// Recorded calls that differ in the same way, without any of their data.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RedactedDifference {
    /// A JSON pointer into the result, with `*` for an index or an undeclared key. Null if one
    /// version failed and the other did not.
    pub path: Option<String>,
    pub call_count: usize,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Behavior {
    /// There was no case to compare.
    #[default]
    Unverified,
    Unchanged,
    Changed,
    /// It changed, and its author gave a reason.
    Accepted,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub input: Value,
    /// A result, or `{"error": {"code", "message"}}`.
    pub old: Value,
    pub new: Value,
    pub detail: String,
}

impl Comparison {
    pub fn contract(&self) -> compat::Report {
        compat::Report {
            changes: self.changes.clone(),
        }
    }

    pub fn has_behavior_change(&self) -> bool {
        !(self.differences.is_empty()
            && self.redacted_differences.is_empty()
            && self.default_changes.is_empty())
    }
}

impl fmt::Display for RedactedDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_deref() {
            None => f.write_str("only one of the versions fails")?,
            Some("") => f.write_str("the result differs")?,
            Some(path) => write!(f, "{} differs", path.escape_debug())?,
        }
        write!(
            f,
            " in {} of the recorded calls that this key may not read",
            self.call_count
        )
    }
}

impl GateReport {
    pub fn is_compatible(&self) -> bool {
        self.comparisons
            .iter()
            .all(|comparison| comparison.contract().is_compatible())
    }

    /// The error that refuses the version, if a gate does.
    pub fn refusal(&self, id: &str) -> Option<Error> {
        let instead = self.use_version?;
        let mut error = match self.behavior {
            _ if !self.is_compatible() => Code::BreakingChange.because(format!(
                "{id} could break callers of its major version: register it as {instead}.\n{self}"
            )),
            Behavior::Changed => Code::BehaviorChange.because(format!(
                "{id} answers differently under the same major version: register it as {instead}, \
                 or give accept_behavior_change with a reason.\n{self}"
            )),
            _ => return None,
        };
        error.gate = Some(self.clone());
        Some(error)
    }
}

impl fmt::Display for GateReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.comparisons.is_empty() {
            return f.write_str(
                "It is the first version of its major, so there is nothing to compare.",
            );
        }
        for comparison in &self.comparisons {
            writeln!(f, "{} -> {}", comparison.earlier, comparison.later)?;
            if comparison.changes.is_empty() {
                writeln!(f, "  the contract is the same")?;
            } else {
                comparison
                    .contract()
                    .to_string()
                    .lines()
                    .try_for_each(|line| writeln!(f, "  {line}"))?;
            }
            for change in &comparison.default_changes {
                writeln!(f, "  {change}")?;
            }
            for difference in &comparison.redacted_differences {
                writeln!(f, "  {difference}")?;
            }
            for Difference {
                input,
                old,
                new,
                detail,
            } in &comparison.differences
            {
                let [input, old, new] = [input, old, new].map(Value::to_string);
                writeln!(
                    f,
                    "  {detail}\n    input: {input:.500}\n    old:   {old:.500}\n    new:   {new:.500}"
                )?;
            }
        }
        write!(
            f,
            "behaviour: {} ({} cases compared)",
            self.behavior, self.cases_compared
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Role;

    #[test]
    fn recording_without_a_caller_loads_and_only_an_admin_may_read_it() {
        let stored = r#"{"input":{"id":18446744073709551615},"variant":"sandbox","config":{"a":"b"},
            "call_responses":[{"task_type":"tax","payload":{},"result":0.1}]}"#;
        let call: RecordedCall = serde_json::from_str(stored).unwrap();
        assert_eq!(call.example, serde_json::from_str(stored).unwrap());
        assert!(call.is_readable_by(&Key::first_admin()));
        assert!(!call.is_readable_by(&Key::new(Name::fixed("ops"), Role::Operator)));
    }
}
