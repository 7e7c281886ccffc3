//! Who is calling, and what they may do.

use std::convert::Infallible;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use wildmatch::WildMatch;

use crate::agent::Capability;
use crate::{Code, Name, Result};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Everything.
    Admin,
    /// Runs the service: statuses, default majors, metrics, grants and other callers' tasks.
    Operator,
    /// Registers skills and looks after its own.
    Author,
    /// Calls and provides tasks, as every role may.
    Agent,
}

/// The identity of a key. No two keys ever share one, whatever their names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId(Arc<str>);

impl KeyId {
    pub fn generate() -> Self {
        Self(Uuid::new_v4().to_string().into())
    }
}

impl FromStr for KeyId {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl Deref for KeyId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// An API key, without its token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Key {
    /// Never part of a request or a response: a key that is read from JSON is a new one.
    #[serde(skip, default = "KeyId::generate")]
    pub id: KeyId,
    /// A label, which another key may have once this one is revoked.
    pub name: Name,
    pub role: Role,
    #[serde(default = "default_group")]
    pub group: Name,
    /// Patterns of task types; all when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_call: Option<Vec<String>>,
    /// Patterns of task types; when absent, all for an admin and none for anyone else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_provide: Option<Vec<String>>,
}

fn default_group() -> Name {
    Name::fixed("default")
}

impl Key {
    pub fn new(name: Name, role: Role) -> Self {
        Self {
            id: KeyId::generate(),
            name,
            role,
            group: default_group(),
            may_call: None,
            may_provide: None,
        }
    }

    /// The key that the first start makes, and that commands with no server run as.
    pub fn first_admin() -> Self {
        Self {
            id: KeyId("admin".into()),
            ..Self::new(Name::fixed("admin"), Role::Admin)
        }
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// Whether this key has the role, as an admin has every one.
    pub fn acts_as(&self, role: Role) -> bool {
        self.role == role || self.is_admin()
    }

    pub fn require(&self, role: Role, action: &str) -> Result<()> {
        if self.acts_as(role) {
            return Ok(());
        }
        Err(Code::Forbidden.because(format!(
            "the key {} has the role {}, and it takes the role {role} to {action}",
            self.name, self.role
        )))
    }

    /// Refuses a node in a group that is not this key's to use.
    pub fn require_group(&self, group: &Name) -> Result<()> {
        if self.sees_group(group) {
            return Ok(());
        }
        Err(Code::Forbidden.because(format!(
            "the key {} is in the group {}, not {group}",
            self.name, self.group
        )))
    }

    pub fn require_provider_of(&self, capabilities: &[Capability]) -> Result<()> {
        match capabilities
            .iter()
            .find(|one| !self.may_provide(&one.task_type))
        {
            Some(barred) => Err(Code::Forbidden.because(format!(
                "the key {} may not provide {} (may_provide)",
                self.name, barred.task_type
            ))),
            None => Ok(()),
        }
    }

    pub fn sees_group(&self, group: &str) -> bool {
        self.is_admin() || *self.group == *group
    }

    pub fn may_read_tasks_of(&self, caller: &KeyId, group: &Name) -> bool {
        self.sees_group(group) && (self.id == *caller || self.acts_as(Role::Operator))
    }

    pub fn may_call(&self, task_type: &str) -> bool {
        self.may_call
            .as_deref()
            .is_none_or(|patterns| listed(patterns, task_type))
    }

    pub fn may_provide(&self, task_type: &str) -> bool {
        self.may_provide
            .as_deref()
            .map_or(self.is_admin(), |patterns| listed(patterns, task_type))
    }
}

fn listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern == name || (pattern.contains('*') && WildMatch::new(pattern).matches(name))
    })
}

/// A new key. This is the only time that its token is shown.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct IssuedKey {
    pub token: String,
    pub key: Key,
}

/// A request for a new token for the same key.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KeyRotation {
    /// How long the previous token stays valid. 0 when absent, and at most 30 days.
    pub grace_ms: u64,
}

/// A request to make another key the owner of a skill.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnerChange {
    /// The name of a key with the role `author` or `admin`.
    pub key: Name,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeyList {
    pub keys: Vec<Key>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_calls_everything_and_provides_nothing_until_its_lists_say_otherwise() {
        let mut key = Key::new(Name::fixed("bot"), Role::Agent);
        assert!(key.may_call("a") && !key.may_provide("a"));
        assert!(Key::first_admin().may_provide("a"));
        key.may_call = Some(vec!["finance.*".into()]);
        assert!(key.may_call("finance.analyze") && !key.may_call("finance_analyze"));
    }
}
