//! One thing that can run a task: a component, or an agent's capability.

use std::sync::Arc;

use skillhost_contract::{Contender, Grant, LOCAL, Name, Version};
use skillhost_registry::Skill;

use crate::agents::Agent;
use crate::retry::Idempotency;

#[derive(Clone)]
pub(crate) enum Provider {
    Local {
        skill: Arc<Skill>,
        grant: Arc<Grant>,
    },
    Remote {
        agent: Arc<Agent>,
        /// Its place among the agent's capabilities.
        capability: usize,
        version: Option<Version>,
        contract: Option<Arc<Skill>>,
    },
}

/// Providers that a task will not go to again.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tried {
    Local(Name, Version, Option<Name>),
    /// The host had no room, which is the same for every component.
    AllLocal,
    Node(Name),
}

impl Provider {
    pub fn tried(&self) -> Tried {
        match self {
            Self::Local { skill, grant } => {
                Tried::Local(skill.name().clone(), skill.version(), grant.variant.clone())
            }
            Self::Remote { agent, .. } => Tried::Node(agent.node_id().clone()),
        }
    }

    pub fn contract(&self) -> Option<&Arc<Skill>> {
        match self {
            Self::Local { skill, .. } => Some(skill),
            Self::Remote { contract, .. } => contract.as_ref(),
        }
    }

    /// Returns what the provider's grant, manifest or registration says about running a task twice.
    pub fn get_idempotency(&self) -> Idempotency {
        let is_declared = match self {
            Self::Local { grant, .. } if !grant.could_have_effects() => return Idempotency::Pure,
            Self::Local { skill, .. } => skill.manifest.idempotent,
            Self::Remote {
                agent,
                capability,
                contract,
                ..
            } => {
                // What a component's manifest says of itself is not true of an agent in its place.
                let is_declared_for_agents =
                    |skill: &Arc<Skill>| skill.manifest.idempotent && skill.component.is_none();
                agent.registration.idempotent
                    || agent.registration.capabilities[*capability].idempotent
                    || contract.as_ref().is_some_and(is_declared_for_agents)
            }
        };
        match is_declared {
            true => Idempotency::Declared,
            false => Idempotency::Undeclared,
        }
    }

    /// Returns the task type of a node's capability, or `None` for a component.
    pub fn get_offered_type(&self) -> Option<&Name> {
        match self {
            Self::Local { .. } => None,
            Self::Remote {
                agent, capability, ..
            } => Some(&agent.registration.capabilities[*capability].task_type),
        }
    }

    pub fn route_to(&self) -> Name {
        match self {
            Self::Local { .. } => Name::fixed(LOCAL),
            Self::Remote { agent, .. } => agent.node_id().clone(),
        }
    }

    pub fn version(&self) -> Option<Version> {
        match self {
            Self::Local { skill, .. } => Some(skill.version()),
            Self::Remote { version, .. } => *version,
        }
    }

    pub fn variant(&self) -> Option<&Name> {
        match self {
            Self::Local { grant, .. } => grant.variant.as_ref(),
            Self::Remote { .. } => None,
        }
    }

    pub fn contender(&self, reason: String) -> Contender {
        let skill = self.contract().map(|skill| skill.name().clone());
        Contender {
            route_to: self.route_to(),
            skill,
            version: self.version(),
            variant: self.variant().cloned(),
            reason,
        }
    }
}
