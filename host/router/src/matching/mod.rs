//! Chooses a provider: by capability, then constraints, then health and load, then the strategy.

mod assess;
mod explain;
mod payload;
mod provider;
mod reason;
mod target;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use skillhost_contract::config::Tier;
use skillhost_contract::{Name, Strategy};

pub(crate) use assess::{Fit, Matcher};
pub(crate) use explain::near_misses;
pub(crate) use payload::Refuser;
pub(crate) use provider::{Provider, Tried};
pub(crate) use target::{Target, check_output};

use crate::Router;
use crate::health::Standing;
use crate::policy::Policy;
use crate::task::Task;

/// The least loaded of a few is nearly as good as the least loaded of thousands.
const SAMPLE: usize = 4;

/// Pools up to this size are compared in full.
const SMALL_POOL: usize = 16;

/// The most that a custom policy is shown.
const LONGEST_SHORTLIST: usize = 100;

const MOST_TURNS: usize = 65_536;

/// Whose turn it is in each task type, for `round_robin`.
#[derive(Default)]
pub(crate) struct Turns(papaya::HashMap<Name, AtomicUsize, foldhash::fast::RandomState>);

impl Turns {
    /// Gives the turn, and then moves it on by `step`.
    pub fn take(&self, task_type: &Name, step: usize) -> usize {
        let turns = self.0.pin();
        // Agents' task types come and go, and a turn that is forgotten only starts again.
        if !turns.contains_key(task_type) && turns.len() >= MOST_TURNS {
            turns.clear();
        }
        turns
            .get_or_insert_with(task_type.clone(), AtomicUsize::default)
            .fetch_add(step, Ordering::Relaxed)
    }

    pub fn keep(&self, exists: impl Fn(&Name) -> bool) {
        self.0.pin().retain(|task_type, _| exists(task_type));
    }
}

/// The providers that are equally good, for the strategy to choose from.
#[derive(Default)]
pub(crate) struct Shortlist {
    pub fits: Vec<Fit>,
}

impl Shortlist {
    fn consider(&mut self, assessed: Result<Fit, reason::Reason>, wanted: impl Fn(&Fit) -> bool) {
        match assessed {
            Err(_) => {}
            Ok(fit)
                if !wanted(&fit) || self.fits.first().is_some_and(|best| best.rank < fit.rank) => {}
            Ok(fit) => {
                self.fits.retain(|best| best.rank == fit.rank);
                self.fits.push(fit);
            }
        }
    }

    /// Whether nothing further down a list could be better, but for its version.
    fn is_ideal(&self) -> bool {
        self.fits.first().is_some_and(|Fit { rank, .. }| {
            rank.standing == Standing::Closed && !rank.busy && !rank.demoted
        })
    }

    /// Takes one off the list.
    pub fn pick(&mut self, strategy: Strategy, turn: impl FnOnce() -> usize) -> Option<Fit> {
        let count = self.fits.len();
        let index = match strategy {
            _ if count < 2 => return self.fits.pop(),
            Strategy::RoundRobin => turn() % count,
            Strategy::Random => fastrand::usize(..count),
            Strategy::LeastLoaded => {
                // Ties go in turn, so that idle providers share the work.
                let first = turn();
                (first..first + count)
                    .map(|index| index % count)
                    .min_by_key(|index| self.fits[*index].health.in_flight())?
            }
        };
        Some(self.fits.swap_remove(index))
    }
}

impl Router {
    pub(crate) fn target<'t>(&self, task: &'t Task) -> Target<'t> {
        let task_type = &task.request.task_type;
        Target::new(
            task,
            self.registry.catalog().task_type(task_type).cloned(),
            |name| self.agents.offers(&task.caller.group, name),
        )
    }

    pub(crate) fn matcher<'a, 't>(
        &'a self,
        target: &'a Target<'t>,
        policy: &'a Policy,
        tried: &'a [Tried],
        stored: bool,
    ) -> Matcher<'a, 't> {
        Matcher {
            target,
            policy,
            routing: policy.ladder(&target.task.request.task_type, target.registered.as_deref()),
            local_health: &self.local_health,
            tried,
            stored,
            now: Instant::now(),
            verdicts: Default::default(),
        }
    }
}

impl Matcher<'_, '_> {
    pub fn strategy(&self) -> Strategy {
        self.target
            .task
            .request
            .strategy
            .unwrap_or(self.routing.strategy)
    }

    /// The best providers of the first tier that has any. One that is cooling down or removed
    /// comes last of all, and is still tried.
    pub fn shortlist(&self, turns: &Turns) -> Shortlist {
        let order = &self.routing.order;
        let first = self.first_of(order.iter(), turns, &|_| true);
        if first.fits.iter().all(|fit| fit.in_time != Some(false)) {
            return first;
        }
        // A variant never wins by ranking, here or anywhere.
        let ranked = order
            .iter()
            .filter(|tier| !matches!(tier, Tier::Local(Some(_))));
        let quicker = self.first_of(ranked, turns, &|fit| {
            fit.in_time == Some(true) && fit.rank.standing == Standing::Closed
        });
        if quicker.fits.is_empty() {
            first
        } else {
            quicker
        }
    }

    /// Whether a node could take the task once it is healthy again.
    pub fn has_unhealthy_provider(&self) -> bool {
        let mut offers = self
            .target
            .offers()
            .into_iter()
            .flat_map(|pool| pool.iter());
        self.routing.order.contains(&Tier::Agents)
            && offers.any(|offer| matches!(self.remote(offer), Err(reason::Reason::Unhealthy(..))))
    }

    fn first_of<'o>(
        &self,
        tiers: impl Iterator<Item = &'o Tier>,
        turns: &Turns,
        wanted: &dyn Fn(&Fit) -> bool,
    ) -> Shortlist {
        let mut last_resort = Shortlist::default();
        for tier in tiers {
            let list = match tier {
                Tier::Local(variant) => self.locals(
                    self.target.task.variant().as_ref().or(variant.as_ref()),
                    wanted,
                ),
                Tier::Agents => self.remotes(turns, wanted),
            };
            match list.fits.first().map(|fit| fit.rank.standing) {
                Some(Standing::Closed) => return list,
                Some(standing)
                    if last_resort
                        .fits
                        .first()
                        .is_none_or(|fit| standing < fit.rank.standing) =>
                {
                    last_resort = list
                }
                _ => {}
            }
        }
        last_resort
    }

    fn locals(&self, variant: Option<&Name>, wanted: &dyn Fn(&Fit) -> bool) -> Shortlist {
        let mut list = Shortlist::default();
        for skill in self.target.in_major() {
            // Being busy is no reason to answer with an older version.
            if list.fits.first().is_some_and(|best| {
                best.rank.standing == Standing::Closed
                    && best.provider.version() > Some(skill.version())
            }) {
                break;
            }
            list.consider(self.local(skill, variant), wanted);
        }
        list
    }

    fn remotes(&self, turns: &Turns, wanted: &dyn Fn(&Fit) -> bool) -> Shortlist {
        let task_type = &self.target.task.request.task_type;
        let [named, unversioned] = self.target.offers();
        let count = named.len() + unversioned.len();
        let (first, enough) = match self.strategy() {
            _ if count <= SMALL_POOL => (0, count),
            _ if self.routing.policy.is_some() => (fastrand::usize(..count), LONGEST_SHORTLIST),
            Strategy::RoundRobin => (turns.take(task_type, 1), 1),
            Strategy::Random => (fastrand::usize(..count), 1),
            Strategy::LeastLoaded => (fastrand::usize(..count), SAMPLE),
        };
        let mut list = Shortlist::default();
        let mixed = self
            .target
            .offered
            .as_ref()
            .is_some_and(|offers| offers.are_mixed());
        let implied = self.target.in_major().next().map(|skill| skill.version());
        for index in (first..first + count).map(|index| index % count) {
            let offer = named
                .get(index)
                .unwrap_or_else(|| &unversioned[index - named.len()]);
            if list.fits.len() >= enough && list.is_ideal() {
                if !mixed {
                    break;
                }
                let version = offer.capability().version.or(implied);
                if list
                    .fits
                    .iter()
                    .all(|best| best.provider.version() >= version)
                {
                    continue;
                }
            }
            list.consider(self.remote(offer), wanted);
        }
        list
    }
}
