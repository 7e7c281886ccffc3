//! A grant as an operator reads it: each value, and where it came from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grant, Source};
use crate::tool::client::ClientCall;
use crate::{HostRule, Manifest, Name, limits};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GrantLine {
    /// The key in the manifest, such as `max_fuel` or `secrets`.
    pub item: String,
    pub value: String,
    /// False when the manifest asks for something that the call does not get.
    pub granted: bool,
    /// Where the value comes from, or what would give it.
    pub source: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GrantReport {
    pub skill: String,
    pub variant: Option<Name>,
    pub lines: Vec<GrantLine>,
}

impl Grant {
    /// Sets what `manifest` asks for against what this grant holds. It never shows a value of
    /// `config` or `secrets`.
    pub fn report(&self, manifest: &Manifest) -> GrantReport {
        let asked = &manifest.runtime_constraints;
        let limits = [
            ("max_memory_mb", self.memory_mb),
            ("max_fuel", self.fuel),
            ("max_execution_time_ms", self.time_ms),
        ];
        let mut lines = Vec::new();
        for ((item, limit), asked) in limits.into_iter().zip(asked.limits().values()) {
            let cut = asked.filter(|asked| *asked > limit.value && limit.source != Source::Variant);
            let source = match limit.source {
                Source::Skill => self.table(),
                other => other.to_string(),
            };
            let source = cut.map_or(source.clone(), |asked| {
                format!("{source} lowers it from {asked}")
            });
            lines.push(GrantLine {
                item: item.into(),
                value: limit.value.to_string(),
                granted: cut.is_none(),
                source,
            });
        }

        let mut add = |item: &str,
                       value: &str,
                       given: Option<String>,
                       removed_by: Option<Source>,
                       fix: String| {
            let granted = given.is_some();
            let source = match (given, removed_by.or(self.withheld)) {
                (Some(source), _) => source,
                (None, Some(source @ (Source::Draft | Source::Example))) => {
                    format!("{source} gets no operator grants")
                }
                (None, Some(source)) => format!("{source} rules it out"),
                (None, None) => format!(
                    "add to {}: {}{fix}",
                    self.table(),
                    self.format_owner_line(" and ")
                ),
            };
            lines.push(GrantLine {
                item: item.into(),
                value: value.into(),
                granted,
                source,
            });
        };
        let from = |detail: String| format!("{}{detail}", self.table());

        let network = &self.network;
        let hosts = if asked.allowed_hosts.is_some() {
            asked.allowed_hosts.as_deref()
        } else {
            Some(&*network.given)
        };
        for rule in hosts
            .into_iter()
            .flatten()
            .filter(|_| asked.asks_for_network())
        {
            let overlapping = |rules: &[HostRule]| -> Vec<String> {
                rules
                    .iter()
                    .filter(|other| other.overlaps(rule))
                    .map(ToString::to_string)
                    .collect()
            };
            let unlisted = network
                .lists
                .iter()
                .find(|(_, rules)| overlapping(rules).is_empty());
            let removed_by = network.closed_by.or(unlisted.map(|(source, _)| *source));
            let entries = Some(overlapping(&network.given))
                .filter(|entries| !entries.is_empty() && removed_by.is_none());
            let given = entries.map(|entries| from(format!(" allows {}", entries.join(", "))));
            add(
                "allowed_hosts",
                &rule.to_string(),
                given,
                removed_by,
                self.hosts_line(rule),
            );
        }
        if asked.asks_for_network() && hosts.is_none_or(<[_]>::is_empty) {
            add(
                "network_access",
                "true",
                None,
                network.closed_by,
                self.hosts_line(&"https://HOST"),
            );
        }
        for key in &manifest.config {
            let given = self.config.contains_key(key).then(|| self.table());
            add(
                "config",
                key,
                given,
                None,
                format!("config.{key:?} = \"VALUE\""),
            );
        }
        for key in &manifest.secrets {
            let given = self.secrets.get(key).map(|secret| match &secret.header {
                Some(header) => from(format!(
                    ", sent by the host as {} to {}",
                    header.name, header.origin
                )),
                None => self.table(),
            });
            add(
                "secrets",
                key,
                given,
                self.sandboxed_by,
                format!("secrets.{key:?} = {{ env = \"VARIABLE\" }}"),
            );
        }
        for path in &manifest.directories {
            let given = self
                .directories
                .get(path)
                .map(|directory| from(format!(", {}", directory.describe_access())));
            add(
                "directories",
                path,
                given,
                self.sandboxed_by,
                format!("directories.{path:?} = {{ path = \"HOST_PATH\" }}"),
            );
        }
        if manifest.state {
            let given = self.state.map(|state| match state.live {
                true => from(format!(", {} MB", state.quota_bytes / limits::MB as u64)),
                false => "thrown away after each call".into(),
            });
            add("state", "true", given, None, "state_quota_mb = 16".into());
        }
        for (task_type, given) in &self.calls {
            add(
                "calls",
                task_type,
                given.then(|| match ClientCall::needs_no_grant(task_type) {
                    true => Source::Manifest.to_string(),
                    false if self.delegated_calls.contains(task_type) => {
                        from(", for any caller".into())
                    }
                    false => self.table(),
                }),
                None,
                self.calls_line(task_type),
            );
        }
        GrantReport {
            skill: self.id.clone(),
            variant: self.variant.clone(),
            lines,
        }
    }

    /// The operator's `calls` as it would stand with one more entry.
    pub(super) fn calls_line(&self, added: &str) -> String {
        let given = self.granted_calls();
        format!("calls = {:?}", given.chain([added]).collect::<Vec<_>>())
    }
}
