//! Picks one of the providers that are free, and takes all that an attempt on it needs.

use std::sync::Arc;

use skillhost_contract::grant::Source;
use skillhost_contract::{Code, Grant, Result};

use super::claim::{Look, Search};
use super::consult::question;
use crate::Router;
use crate::agents::WaitingPoll;
use crate::health::InFlight;
use crate::matching::{Fit, Matcher, Provider, Shortlist};
use crate::observe::Choice;
use crate::policy::Policy;
use crate::retry::Idempotency;
use crate::task::Task;
use crate::throttle::Turn;

/// A provider that is reserved for one attempt.
pub(crate) struct Claim {
    /// A local provider's grant is narrowed to this task.
    pub provider: Provider,
    pub major: Option<u32>,
    pub choice: Choice,
    pub input: String,
    pub idempotency: Idempotency,
    pub policy: Arc<Policy>,
    pub in_flight: InFlight,
    pub poll: Option<WaitingPoll>,
    /// From a local provider's throttle. A refusal is a direct call's failed attempt.
    pub turn: Result<Option<Turn>>,
}

impl Router {
    pub(super) fn reserve(
        &self,
        policy: &Arc<Policy>,
        matcher: &Matcher<'_, '_>,
        mut shortlist: Shortlist,
        search: &mut Search<'_>,
    ) -> Result<Look> {
        let (task, task_type) = (matcher.target.task, &matcher.target.task.request.task_type);
        if let (Some(skill), None, 2..) =
            (&matcher.routing.policy, search.advice, shortlist.fits.len())
        {
            search.advised_on = shortlist
                .fits
                .iter()
                .map(|fit| fit.provider.tried())
                .collect();
            return Ok(Look::Consult(skill.clone(), question(task, &shortlist)?));
        }
        let advised = search
            .advice
            .flatten()
            .and_then(|index| search.advised_on.get(index));
        let mut advised = advised.and_then(|advised| {
            shortlist
                .fits
                .iter()
                .position(|fit| fit.provider.tried() == *advised)
        });
        let (
            choice,
            Fit {
                mut provider,
                health,
                ..
            },
            turn,
        ) = loop {
            let choice = Choice::among(&shortlist, advised.is_none().then(|| matcher.strategy()));
            let fit = match advised.take() {
                Some(index) => Some(shortlist.fits.swap_remove(index)),
                None => shortlist.pick(matcher.strategy(), || self.turns.take(task_type, 1)),
            };
            let Some(fit) = fit else {
                return Ok(Look::Wait);
            };
            if let Some(turn) = self.turn_at(&fit.provider, policy, search.stored) {
                break (choice, fit, turn);
            }
        };
        if search.is_retry && !policy.spend_retry(&task.caller.name) {
            let spent =
                Code::Overloaded.because("the retry budget is spent (routing.retries_per_second)");
            return if search.stored {
                Ok(Look::Wait)
            } else {
                Err(spent)
            };
        }
        let poll = match &mut provider {
            Provider::Local { grant, .. } => {
                narrow(grant, task, policy);
                None
            }
            Provider::Remote {
                agent, capability, ..
            } if agent.is_worker() => {
                match agent.take_poll(&agent.registration.capabilities[*capability]) {
                    Some(poll) => Some(poll),
                    None => return Ok(Look::Again),
                }
            }
            Provider::Remote { .. } => None,
        };
        let is_declared = task.request.idempotent == Some(true) || matcher.routing.idempotent;
        let mut in_flight = health.begin(&task.caller.name, &policy.config.breakers, matcher.now);
        if search.stored {
            in_flight.count_as_stored();
        }
        Ok(Look::Found(Claim {
            idempotency: match provider.get_idempotency() {
                Idempotency::Undeclared if is_declared => Idempotency::Declared,
                own => own,
            },
            in_flight,
            major: matcher.target.major,
            input: matcher.take_input(&provider)?,
            policy: policy.clone(),
            choice,
            provider,
            poll,
            turn,
        }))
    }

    /// `None` for a stored task that the throttle refuses: it keeps its place in line.
    fn turn_at(
        &self,
        provider: &Provider,
        policy: &Policy,
        stored: bool,
    ) -> Option<Result<Option<Turn>>> {
        if let Provider::Local { skill, .. } = provider
            && let Some(throttle) = policy.skill_throttles.get(skill.name())
        {
            if !stored {
                return Some(throttle.enter().map(Some));
            }
            let (router, skill) = (self.clone(), skill.clone());
            let wake = move || _ = router.lines.wake(skill.manifest.task_types());
            return throttle.enter_or_wake(wake).map(|turn| Ok(Some(turn)));
        }
        Some(Ok(None))
    }
}

/// Applies what the key and the request take away. Most calls share the grant as it is.
fn narrow(grant: &mut Arc<Grant>, task: &Task, policy: &Policy) {
    if let Some(key) = policy
        .config
        .keys
        .get(&task.caller.name)
        .filter(|key| key.ceilings() != Default::default())
    {
        Arc::make_mut(grant).lower(key.ceilings(), Source::Key);
    }
    if let Some(constraints) = &task.request.constraints {
        Arc::make_mut(grant).narrow(constraints, Source::Request);
    }
    if task.isolated && grant.state.is_some_and(|state| state.live) {
        Arc::make_mut(grant).isolate_state();
    }
}
