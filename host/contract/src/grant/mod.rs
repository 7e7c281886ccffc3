//! What one call may use: the least of what the manifest asks, the variant allows, the operator
//! gives and the request asks.

mod limit;
mod network;
mod report;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use http::HeaderName;

pub use limit::{Execution, Limit, Source};
pub use network::Network;
pub use report::{GrantLine, GrantReport};

use crate::config::{CallLimits, Directory, ResourceLimits, Secret, SkillPolicy};
use crate::manifest::{CannedResponse, Example, SANDBOX};
use crate::tool::client::ClientCall;
use crate::{Config, Constraints, Manifest, Name, Origin, Status, limits};

/// No skill gets more, unless `[limits.ceiling]` says otherwise.
const CEILINGS: [u64; 3] = [512, 100_000_000_000, 60_000];
/// State that is thrown away lives in the host's memory, so it is kept small.
const THROWAWAY_STATE_BYTES: u64 = 16 * limits::MB as u64;

#[derive(Debug, Clone)]
pub struct Grant {
    pub skill: Name,
    /// `NAME@VERSION`, for messages.
    pub id: String,
    pub variant: Option<Name>,
    pub memory_mb: Limit,
    pub fuel: Limit,
    pub time_ms: Limit,
    pub resources: ResourceLimits,
    pub network: Network,
    pub http_responses: Vec<CannedResponse>,
    pub config: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, GrantedSecret>,
    /// Whether `config` and `secrets` are also environment variables, where components written for
    /// other hosts look for them.
    pub environment: bool,
    pub directories: BTreeMap<String, Directory>,
    pub state: Option<StateGrant>,
    pub asks_for_state: bool,
    /// The task types that the manifest declares, and whether each is given.
    pub calls: BTreeMap<Name, bool>,
    /// Those of `calls` that need no permission of the caller's.
    pub delegated_calls: Vec<Name>,
    pub deterministic: bool,
    /// What took away the network, files and secrets, if anything did.
    pub sandboxed_by: Option<Source>,
    /// Why the operator's grants do not apply at all, if they do not.
    pub withheld: Option<Source>,
    /// The author's key, if `[skills.NAME]` gives nothing because it does not name that as `owner`.
    pub missing_owner: Option<Name>,
}

#[derive(Debug, Clone)]
pub struct GrantedSecret {
    pub value: Secret,
    /// Where the host adds it to requests. The guest can read only a secret that has none.
    pub header: Option<SecretHeader>,
}

#[derive(Debug, Clone)]
pub struct SecretHeader {
    pub origin: Origin,
    pub name: HeaderName,
    pub prefix: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StateGrant {
    pub quota_bytes: u64,
    /// False for state that starts empty and is thrown away after the call.
    pub live: bool,
}

impl Grant {
    /// The grant of a version that an admin registered, or `None` if it has no such variant.
    pub fn of(
        manifest: &Manifest,
        execution: Execution,
        variant: Option<&Name>,
        config: &Config,
    ) -> Option<Self> {
        Self::for_author(manifest, execution, variant, config, None)
    }

    /// Returns the grant of a version that the key `author` registered, where `None` is an admin.
    /// The result is `None` if the version has no such variant.
    pub fn for_author(
        manifest: &Manifest,
        execution: Execution,
        variant: Option<&Name>,
        config: &Config,
        author: Option<&Name>,
    ) -> Option<Self> {
        let withheld = (manifest.status == Status::Draft).then_some(Source::Draft);
        let policy = config.skills.get(&manifest.name);
        let missing_owner =
            author.filter(|author| policy.is_none_or(|policy| !policy.owner.contains(author)));
        Self::new(
            manifest,
            execution,
            variant,
            config,
            withheld,
            missing_owner,
        )
    }

    /// The grant of an example: offline and repeatable, with nothing of the operator's.
    pub fn for_example(
        manifest: &Manifest,
        execution: Execution,
        example: &Example,
        config: &Config,
    ) -> Option<Self> {
        let mut grant = Self::new(
            manifest,
            execution,
            example.variant.as_ref(),
            config,
            Some(Source::Example),
            None,
        )?;
        grant.deterministic = true;
        grant
            .http_responses
            .splice(0..0, example.http_responses.iter().cloned());
        grant.calls.values_mut().for_each(|given| *given = true);
        grant.config = example.config.clone();
        if grant.sandboxed_by.is_some() {
            grant
                .config
                .retain(|key, _| !manifest.secrets.contains(key));
        }
        Some(grant)
    }

    fn new(
        manifest: &Manifest,
        execution: Execution,
        variant: Option<&Name>,
        config: &Config,
        withheld: Option<Source>,
        missing_owner: Option<&Name>,
    ) -> Option<Self> {
        let nothing = SkillPolicy::default();
        let policy = config.skills.get(&manifest.name).unwrap_or(&nothing);
        let given = if withheld.is_some() || missing_owner.is_some() {
            &nothing
        } else {
            policy
        };
        let asked = &manifest.runtime_constraints;
        let defaults = execution.defaults(config);
        let [memory_mb, fuel, time_ms] = std::array::from_fn(|index| {
            let configured = |limits: CallLimits| limits.values()[index];
            let mut limit = configured(asked.limits())
                .map_or(defaults[index], |value| Limit::new(value, Source::Manifest));
            limit.lower(
                configured(config.limits.ceiling).or(Some(CEILINGS[index])),
                Source::Ceiling,
            );
            limit
        });
        let secret = |key: &String| {
            let source = given.secrets.get(key)?;
            let header = source.header.clone().zip(source.origin());
            let header = header.map(|(name, origin)| SecretHeader {
                origin,
                name,
                prefix: source.prefix.clone(),
            });
            Some((
                key.clone(),
                GrantedSecret {
                    value: source.value.clone(),
                    header,
                },
            ))
        };
        let quota = given
            .state_quota_mb
            .map(|mb| u64::from(mb.get()) * limits::MB as u64);
        let state = quota
            .or(withheld.map(|_| THROWAWAY_STATE_BYTES))
            .filter(|_| manifest.state);
        let mut grant = Self {
            skill: manifest.name.clone(),
            id: manifest.id(),
            variant: variant.cloned(),
            memory_mb,
            fuel,
            time_ms,
            resources: config.limits.resources,
            network: Network::new(asked, &given.allowed_hosts, withheld),
            http_responses: Vec::new(),
            config: picked(&manifest.config, &given.config),
            secrets: manifest.secrets.iter().filter_map(secret).collect(),
            environment: manifest.export.is_some(),
            directories: picked(&manifest.directories, &given.directories),
            state: state.map(|quota_bytes| StateGrant {
                quota_bytes,
                live: true,
            }),
            asks_for_state: manifest.state,
            calls: manifest
                .calls
                .iter()
                .map(|name| {
                    let free = ClientCall::needs_no_grant(name);
                    (
                        name.clone(),
                        free || given.calls.contains(name) || given.delegated_calls.contains(name),
                    )
                })
                .collect(),
            delegated_calls: given.delegated_calls.clone(),
            deterministic: false,
            sandboxed_by: asked.is_sandboxed().then_some(Source::Manifest),
            withheld,
            missing_owner: missing_owner.cloned(),
        };
        grant.lower(policy.policy().ceilings(), Source::Skill);
        grant
            .memory_mb
            .lower(Some(config.pool.memory_mb.into()), Source::Pool);
        grant
            .time_ms
            .lower(Some(limits::LONGEST_CALL_MS), Source::Ceiling);
        if withheld.is_some() || variant.is_some() {
            grant.isolate_state();
        }
        if let Some(name) = variant {
            let variant = manifest.variant(name)?;
            grant.narrow(&variant.runtime_constraints, Source::Variant);
            if &**name == SANDBOX {
                grant.sandbox(Source::Variant);
            }
            grant.http_responses.clone_from(&variant.http_responses);
            grant.deterministic = variant.deterministic;
        }
        Some(grant)
    }

    /// Takes away whatever `constraints` rule out. It never adds anything.
    pub fn narrow(&mut self, constraints: &Constraints, source: Source) {
        self.lower(constraints.limits(), source);
        self.network.narrow(constraints, source);
        if constraints.is_sandboxed() {
            self.sandbox(source);
        }
    }

    pub fn lower(&mut self, limits: CallLimits, source: Source) {
        for (limit, value) in [&mut self.memory_mb, &mut self.fuel, &mut self.time_ms]
            .into_iter()
            .zip(limits.values())
        {
            limit.lower(value, source);
        }
    }

    /// Swaps the live state, if any, for one that is thrown away.
    pub fn isolate_state(&mut self) {
        if let Some(state) = &mut self.state {
            *state = StateGrant {
                quota_bytes: state.quota_bytes.min(THROWAWAY_STATE_BYTES),
                live: false,
            };
        }
    }

    fn sandbox(&mut self, source: Source) {
        self.sandboxed_by.get_or_insert(source);
        self.network.close(source);
        self.secrets.clear();
        self.directories.clear();
    }

    /// Whether `[skills.NAME]` applies to it.
    pub fn has_operator_grants(&self) -> bool {
        self.withheld.is_none() && self.missing_owner.is_none()
    }

    /// Whether a call could change anything outside its own instance.
    pub fn could_have_effects(&self) -> bool {
        self.network.is_open()
            || self
                .directories
                .values()
                .any(|directory| directory.writable)
            || self.state.is_some_and(|state| state.live)
            || self.granted_calls().next().is_some()
    }

    /// The task types that it may call because the operator says so.
    fn granted_calls(&self) -> impl Iterator<Item = &str> {
        let given = self.calls.iter().filter(|(_, given)| **given);
        given
            .map(|(name, _)| &**name)
            .filter(|name| !ClientCall::needs_no_grant(name))
    }

    /// Why it may not call a task type, if it may not.
    pub fn refuses_call(&self, task_type: &str) -> Option<String> {
        let action = || format!("call {task_type:.128}");
        match self.calls.get(task_type) {
            Some(true) => None,
            Some(false) => Some(self.not_granted(&action(), &self.calls_line(task_type))),
            None => Some(self.not_asked(&action(), &format!("calls: [{task_type:.128}]"))),
        }
    }

    /// Returns the message for a nested call to `task_type` that the key `caller` may not make.
    pub fn explain_missing_delegation(&self, caller: &Name, task_type: &Name) -> String {
        let delegated = Vec::from_iter(
            self.delegated_calls
                .iter()
                .chain([task_type])
                .map(|name| &**name),
        );
        self.not_granted(
            &format!("call {task_type} for the key {caller}, whose may_call does not list it"),
            &format!("delegated_calls = {delegated:?}"),
        )
    }

    /// Returns the `owner` line that `[skills.NAME]` lacks, followed by `separator`, or nothing.
    fn format_owner_line(&self, separator: &str) -> String {
        let line = |owner| format!("owner = \"{owner}\"{separator}");
        self.missing_owner.as_ref().map(line).unwrap_or_default()
    }

    /// The message for something that only a line in `[skills.NAME]` would allow.
    pub fn not_granted(&self, action: &str, line: &str) -> String {
        match self.withheld {
            Some(source) => format!(
                "{} may not {action}: {source} gets no operator grants.",
                self.id
            ),
            None => format!(
                "{} may not {action}: the operator has not granted it.\nAdd to skillhost.toml:\n    {}\n    {}{line}",
                self.id,
                self.table(),
                self.format_owner_line("\n    ")
            ),
        }
    }

    /// The message for something that the manifest would have to ask for first.
    pub fn not_asked(&self, action: &str, line: &str) -> String {
        format!(
            "{} may not {action}: its manifest does not ask for it.\nAdd to the manifest:\n    {line}",
            self.id
        )
    }

    fn table(&self) -> String {
        if self.skill.contains(['.', ':']) {
            format!("[skills.\"{}\"]", self.skill)
        } else {
            format!("[skills.{}]", self.skill)
        }
    }
}

fn picked<T: Clone>(asked: &[String], given: &BTreeMap<String, T>) -> BTreeMap<String, T> {
    asked
        .iter()
        .filter_map(|key| Some((key.clone(), given.get(key)?.clone())))
        .collect()
}
