//! Finds the names in `skillhost.toml` that match nothing on the host.
//!
//! They are warnings, not errors, because a key or a skill can be configured before it is created.

use std::collections::BTreeSet;
use std::sync::Arc;

use skillhost_contract::config::{Ladder, SkillPolicy, Tier};
use skillhost_contract::tool::client::ClientCall;
use skillhost_contract::{Config, Key, Manifest, Name, Status};
use skillhost_registry::{Catalog, Keyring};
use skillhost_router::Router;

pub(super) fn warn_of_unmatched_names(router: &Router) {
    let (config, registry) = (router.config(), router.registry());
    let agents = router.list_agents(&Key::first_admin()).agents;
    let capabilities = agents.into_iter().flat_map(|agent| agent.capabilities);
    let checker = NameChecker {
        catalog: &registry.catalog(),
        keyring: registry.keyring(),
        agent_task_types: capabilities
            .map(|capability| capability.task_type)
            .collect(),
    };
    for name in config.keys.keys() {
        checker.check_key(&format!("keys.{name}"), name);
    }
    for (name, source) in &config.git {
        checker.check_key(&format!("git.{name}.key"), &source.key);
    }
    for (name, policy) in &config.skills {
        checker.check_skill(name, policy);
        warn_of_missing_owner(checker.catalog, &config, name, policy);
    }
    for (name, routing) in &config.tasks {
        checker.check_routing(name, routing);
    }
}

/// Warns if `policy` grants nothing to a version of the skill `name` because `owner` is not its author.
fn warn_of_missing_owner(
    catalog: &Catalog,
    config: &Arc<Config>,
    name: &Name,
    policy: &SkillPolicy,
) {
    let summary = policy.summary();
    let has_grants = summary
        .as_object()
        .is_some_and(|items| items.keys().any(|key| key != "owner"));
    let missing_owner = catalog
        .versions(name)
        .filter(|skill| {
            skill.component.is_some() && matches!(skill.status(), Status::Active | Status::Staged)
        })
        .find_map(|skill| {
            Some((
                skill.manifest.id(),
                skill.grant(config, None)?.missing_owner.clone()?,
            ))
        });
    if let Some((id, owner)) = missing_owner.filter(|_| has_grants) {
        tracing::warn!(
            "the grants of skills.{name} do not apply to {id}: set owner = \"{owner}\" there to give them to that key's versions"
        );
    }
}

struct NameChecker<'a> {
    catalog: &'a Catalog,
    keyring: &'a Keyring,
    /// Provided by the agents and workers of any group.
    agent_task_types: BTreeSet<Name>,
}

fn log_unmatched(setting: &str, reason: String) {
    tracing::warn!("the setting {setting} matches nothing: {reason}");
}

impl NameChecker<'_> {
    fn check_key(&self, setting: &str, name: &Name) {
        if self.keyring.named(name).is_none() {
            log_unmatched(setting, format!("there is no key named {name}"));
        }
    }

    fn check_task_type(&self, setting: &str, name: &Name) {
        if self.catalog.task_type(name).is_none() && !self.agent_task_types.contains(name) {
            log_unmatched(setting, format!("no skill or agent provides {name}"));
        }
    }

    fn check_skill(&self, name: &Name, policy: &SkillPolicy) {
        let table = format!("skills.{name}");
        for owner in &policy.owner {
            self.check_key(&format!("{table}.owner"), owner);
        }
        for (field, task_types) in [
            ("calls", &policy.calls),
            ("delegated_calls", &policy.delegated_calls),
        ] {
            for task_type in task_types
                .iter()
                .filter(|name| ClientCall::of(name).is_none())
            {
                self.check_task_type(&format!("{table}.{field}"), task_type);
            }
        }
        let manifests: Vec<&Manifest> = self
            .catalog
            .versions(name)
            .map(|skill| &skill.manifest)
            .collect();
        if manifests.is_empty() {
            let provider = self
                .catalog
                .task_type(name)
                .and_then(|task_type| task_type.skills.first());
            let reason = match provider {
                Some(skill) => format!(
                    "{name} is a task type; use the skill's name, {}",
                    skill.name()
                ),
                None => format!("there is no skill named {name}"),
            };
            return log_unmatched(&table, reason);
        }
        let check_requested =
            |field: &str, granted: Vec<&String>, get_requested: fn(&Manifest) -> &[String]| {
                for item in granted {
                    if !manifests
                        .iter()
                        .any(|manifest| get_requested(manifest).contains(item))
                    {
                        let reason = format!("no version of {name} lists {item} in `{field}`");
                        log_unmatched(&format!("{table}.{field}"), reason);
                    }
                }
            };
        check_requested("config", policy.config.keys().collect(), |manifest| {
            &manifest.config
        });
        check_requested("secrets", policy.secrets.keys().collect(), |manifest| {
            &manifest.secrets
        });
        check_requested(
            "directories",
            policy.directories.keys().collect(),
            |manifest| &manifest.directories,
        );
    }

    fn check_routing(&self, name: &Name, routing: &Ladder) {
        let table = format!("tasks.{name}");
        self.check_task_type(&table, name);
        if let Some(policy) = &routing.policy {
            self.check_task_type(&format!("{table}.policy"), policy);
        }
        let Some(task_type) = self.catalog.task_type(name) else {
            return;
        };
        for tier in &routing.order {
            if let Tier::Local(Some(variant)) = tier
                && !task_type
                    .skills
                    .iter()
                    .any(|skill| skill.manifest.variant(variant).is_some())
            {
                let reason = format!("no version of {name} has the variant {variant}");
                log_unmatched(&format!("{table}.order"), reason);
            }
        }
    }
}
