//! Starts each attempt's trail, and shows trails to those who may see them.

use jiff::Timestamp;
use skillhost_contract::limits::MB;
use skillhost_contract::stored::TaskView;
use skillhost_contract::timeline::{Timeline, Trail, Why};
use skillhost_contract::{Attempt, Grant, Key, Result, Strategy, TaskId, TaskStatus, Usage};

use crate::Router;
use crate::health::Standing;
use crate::matching::{Provider, Shortlist};

/// Why a provider was picked from a shortlist.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    why: Why,
    equals: u32,
}

impl Choice {
    /// With no strategy, the policy skill chose.
    pub fn among(shortlist: &Shortlist, strategy: Option<Strategy>) -> Self {
        let rank = shortlist.fits.first().map(|fit| fit.rank);
        let why = match strategy {
            None => Why::Policy,
            _ if rank.is_some_and(|rank| rank.standing != Standing::Closed) => Why::LastResort,
            _ if rank.is_some_and(|rank| rank.demoted) => Why::Demoted,
            _ if shortlist.fits.len() < 2 => Why::Best,
            Some(Strategy::LeastLoaded) => Why::LeastLoaded,
            Some(Strategy::RoundRobin) => Why::RoundRobin,
            Some(Strategy::Random) => Why::Random,
        };
        Self {
            why,
            equals: shortlist.fits.len() as u32,
        }
    }

    pub fn trail(self, provider: &Provider, started_at: Timestamp, usage: Usage) -> Trail {
        Trail {
            why: self.why,
            equals: self.equals,
            started_at,
            skill: provider.contract().map(|skill| skill.name().clone()),
            version: provider.version(),
            variant: provider.variant().cloned(),
            usage,
            limits: match provider {
                Provider::Local { grant, .. } => Some(limits_of(grant)),
                Provider::Remote { .. } => None,
            },
            logs: None,
            calls: Vec::new(),
            calls_omitted: None,
        }
    }
}

pub(super) fn limits_of(grant: &Grant) -> Usage {
    Usage {
        fuel: grant.fuel.value,
        memory_bytes: grant.memory_mb.value.saturating_mul(MB as u64),
        duration_us: grant.time_ms.value.saturating_mul(1000),
    }
}

impl Router {
    pub async fn timeline(&self, viewer: &Key, id: TaskId) -> Result<Timeline> {
        let (ticket, mut progress, contract) = self.record_of(viewer, id).await?;
        let mut attempts = std::mem::take(&mut progress.attempts);
        self.withhold(viewer, &mut attempts);
        let contract = contract.filter(|_| progress.status == TaskStatus::Escalated);
        Ok(Timeline {
            running_on: progress.running.take().map(|running| running.route_to),
            output_schema: contract.and_then(|skill| skill.manifest.contract.output_schema.clone()),
            task: TaskView {
                attempts,
                ..TaskView::new(&ticket, progress)
            },
        })
    }

    /// A skill's logs, limits and calls are for those who look after it.
    pub(super) fn withhold(&self, viewer: &Key, attempts: &mut [Attempt]) {
        let catalog = self.registry.catalog();
        for Attempt { trail, logs, .. } in attempts {
            let Some(trail) = trail else { continue };
            let id = trail.skill.as_ref().zip(trail.version);
            let skill = id.and_then(|(name, version)| catalog.skill(name, version));
            let kept_from_caller = trail.logs.take();
            if skill.is_some_and(|skill| skill.is_looked_after_by(viewer)) {
                *logs = logs.take().or(kept_from_caller);
            } else {
                (trail.limits, trail.calls, trail.calls_omitted) = Default::default();
            }
            for call in &mut trail.calls {
                self.withhold(viewer, &mut call.attempts);
            }
        }
    }
}
