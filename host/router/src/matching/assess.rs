//! Whether one provider can take a task, and how well.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use skillhost_contract::agent::AgentStatus;
use skillhost_contract::config::Ladder;
use skillhost_contract::{Constraints, Grant, Name, Result, Status, Version};
use skillhost_registry::Skill;

use super::payload::Verdicts;
use super::provider::{Provider, Tried};
use super::reason::Reason;
use super::target::Target;
use crate::agents::{Offer, Vitals};
use crate::health::{Health, LocalHealth, Standing};
use crate::policy::Policy;

/// Within a tier the least wins, and the strategy chooses among equals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub standing: Standing,
    pub busy: bool,
    pub demoted: bool,
    pub age: Reverse<Option<Version>>,
}

#[derive(Clone)]
pub(crate) struct Fit {
    pub provider: Provider,
    pub health: Arc<Health>,
    pub rank: Rank,
    /// Whether its `max_execution_time_ms` fits `timeout_ms`, where both are known.
    pub in_time: Option<bool>,
}

/// Decides from a snapshot and a time, and changes nothing.
pub(crate) struct Matcher<'a, 't> {
    pub target: &'a Target<'t>,
    pub policy: &'a Policy,
    /// The `[tasks.TYPE]` settings that apply.
    pub routing: &'a Ladder,
    pub local_health: &'a LocalHealth,
    pub tried: &'a [Tried],
    /// Whether the task waits for a provider that has no room for stored tasks.
    pub stored: bool,
    pub now: Instant,
    pub(super) verdicts: Verdicts<'t>,
}

impl Matcher<'_, '_> {
    fn meets(&self, offered: &Constraints) -> Result<(), Reason> {
        let unmet = self
            .target
            .task
            .request
            .constraints
            .as_ref()
            .and_then(|asked| asked.unmet_by(offered));
        unmet.map_or(Ok(()), |key| Err(Reason::Constraint(key.into())))
    }

    fn fit(
        &self,
        provider: Provider,
        health: Arc<Health>,
        time_ms: Option<u64>,
        busy: bool,
        demoted: bool,
    ) -> Fit {
        let task = self.target.task;
        let most = self.policy.config.queue.max_running.get();
        let rank = Rank {
            standing: health.standing(&task.caller.name, self.now),
            busy: busy || (self.stored && !health.has_room(most, self.now)),
            demoted,
            age: Reverse(provider.version()),
        };
        Fit {
            provider,
            health,
            rank,
            in_time: time_ms
                .zip(task.request.timeout_ms)
                .map(|(needs, has)| needs <= has),
        }
    }

    /// Returns the grant of `skill` if its version and constraints match the request.
    fn match_component(&self, skill: &Skill, variant: Option<&Name>) -> Result<Arc<Grant>, Reason> {
        let (target, version) = (self.target, skill.version());
        require(target.takes(skill), || Reason::Retired(skill.status()))?;
        require(target.in_range(version), || Reason::OutOfRange)?;
        require(Some(version.major) == target.major, || {
            Reason::OtherMajor(target.major)
        })?;
        require(skill.component.is_some(), || Reason::NoComponent)?;
        let grant = skill.grant(&self.policy.config, variant).ok_or_else(|| {
            variant
                .cloned()
                .map_or(Reason::NoComponent, Reason::NoVariant)
        })?;
        self.meets(&skill.manifest.runtime_constraints)?;
        let needs_network = target
            .task
            .request
            .constraints
            .as_ref()
            .is_some_and(|asked| asked.network_access == Some(true));
        require(!needs_network || grant.network.is_open(), || {
            Reason::Constraint("network_access".into())
        })?;
        Ok(grant)
    }

    /// Returns a newer version of `skill` that matches the request, whatever its health.
    fn find_newer_match(&self, skill: &Skill, variant: Option<&Name>) -> Option<Version> {
        let newer = self
            .target
            .in_major()
            .take_while(|other| other.version() > skill.version());
        let mut newer = newer.filter(|other| other.name() == skill.name());
        let found = newer.find(|other| {
            self.match_component(other, variant).is_ok()
                && self.fits_payload(Some(other), variant).is_ok()
        });
        Some(found?.version())
    }

    pub fn local(&self, skill: &Arc<Skill>, variant: Option<&Name>) -> Result<Fit, Reason> {
        let (grant, version) = (self.match_component(skill, variant)?, skill.version());
        if !self.routing.fall_back_to_older_versions
            && let Some(newer) = self.find_newer_match(skill, variant)
        {
            return Err(Reason::Superseded(newer));
        }
        let (health, time_ms) = (
            self.local_health.of(skill.name(), version, variant),
            grant.time_ms.value,
        );
        let provider = Provider::Local {
            skill: skill.clone(),
            grant,
        };
        require(
            self.tried
                .iter()
                .all(|tried| *tried != Tried::AllLocal && *tried != provider.tried()),
            || Reason::Tried,
        )?;
        self.fits_payload(Some(skill), variant)?;
        Ok(self.fit(provider, health, Some(time_ms), false, false))
    }

    pub fn remote(&self, offer: &Offer) -> Result<Fit, Reason> {
        let (task, agent, capability) = (self.target.task, &offer.agent, offer.capability());
        require(task.variant().is_none(), || Reason::NotLocal)?;
        let (version, contract) = self.contract_of(capability.version)?;
        let nothing = Constraints::default();
        let described = contract
            .filter(|skill| skill.component.is_none())
            .map(|skill| &skill.manifest.runtime_constraints);
        let offered = capability
            .constraints
            .as_ref()
            .or(described)
            .unwrap_or(&nothing);
        self.meets(offered)?;
        // The host cannot narrow a remote agent, so the agent must say that it keeps to the request.
        if let Some(key) = task
            .request
            .constraints
            .as_ref()
            .and_then(|asked| asked.not_kept_by(offered))
        {
            return Err(Reason::Constraint(key.into()));
        }
        let is_tried =
            |tried: &Tried| matches!(tried, Tried::Node(node) if node == agent.node_id());
        self.fits_payload(contract, None)?;
        require(!self.tried.iter().any(is_tried), || Reason::Tried)?;
        let vitals = agent.vitals(self.now);
        require(vitals.status == AgentStatus::Healthy, || {
            Reason::Unhealthy(vitals.status, vitals.silent_for)
        })?;
        let busy = agent.is_worker() && !agent.has_poll(capability);
        let provider = Provider::Remote {
            agent: agent.clone(),
            capability: offer.index,
            version,
            contract: contract.cloned(),
        };
        Ok(self.fit(
            provider,
            agent.health.clone(),
            offered.max_execution_time_ms.map(Into::into),
            busy,
            self.is_demoted(&vitals, &agent.health),
        ))
    }

    fn is_demoted(&self, vitals: &Vitals, health: &Health) -> bool {
        let routing = &self.policy.config.routing;
        let measured = health.get_success_rate_for(&self.target.task.caller.name, self.now);
        let mut success_rates = measured.into_iter().chain(vitals.reported_success_rate);
        vitals
            .cpu_percent
            .is_some_and(|cpu| cpu > routing.demote_above_cpu_percent)
            || success_rates.any(|rate| rate < routing.demote_below_success_rate)
    }

    /// The version that an agent serves, and the contract that it is held to.
    fn contract_of(
        &self,
        stated: Option<Version>,
    ) -> Result<(Option<Version>, Option<&Arc<Skill>>), Reason> {
        let target = self.target;
        let registered = |skill: &&Arc<Skill>| {
            stated.map_or(Some(skill.version().major) == target.major, |own| {
                own == skill.version()
            })
        };
        let all = || {
            target
                .registered
                .iter()
                .flat_map(|task_type| &task_type.skills)
        };
        // A draft or staged version that the request excludes is not what a bare capability serves.
        let is_served = |skill: &&Arc<Skill>| {
            let is_prerelease = matches!(skill.status(), Status::Draft | Status::Staged);
            stated.is_some() || !is_prerelease || target.in_range(skill.version())
        };
        let mut served = target.in_major().filter(is_served);
        let own = match (served.find(registered), all().find(registered)) {
            (None, Some(barred)) if barred.is_released_to(&target.task.caller) => {
                return Err(Reason::Retired(barred.status()));
            }
            (None, Some(_)) if stated.is_some() => return Err(Reason::OtherMajor(None)),
            (own, _) => own,
        };
        // A version that was never registered is held to the nearest contract below it.
        let nearest = || {
            target
                .in_major()
                .find(|skill| Some(skill.version()) <= stated)
                .or(target.in_major().last())
        };
        let contract = own.or_else(nearest);
        let version = stated.or(contract.map(|skill| skill.version()));
        require(
            version.map_or(target.task.request.version.is_none(), |version| {
                target.in_range(version)
            }),
            || Reason::OutOfRange,
        )?;
        Ok((version, contract))
    }
}

fn require(holds: bool, otherwise: impl FnOnce() -> Reason) -> Result<(), Reason> {
    if holds { Ok(()) } else { Err(otherwise()) }
}
