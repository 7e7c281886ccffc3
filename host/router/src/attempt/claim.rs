//! Finds a provider for a task, waiting in line where the task may wait.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use skillhost_contract::stored::Ticket;
use skillhost_contract::{Code, Json, Name, Result, Version};

use super::Claim;
use crate::Router;
use crate::lines::{self, Place};
use crate::matching::{Refuser, Target, Tried};
use crate::retry::RetryState;
use crate::task::Task;

/// The first in a line also looks for what sends no signal, such as a `ttl` that lapses.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub(super) enum Look {
    Found(Claim),
    /// The custom policy is to choose, given this payload.
    Consult(Name, Json),
    Wait,
    Again,
}

/// The providers that a task waits for when none is free.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum WaitFor {
    /// A provider that could take it and is busy.
    Busy,
    /// Also a registered node whose heartbeats have stopped, or that is draining.
    Unhealthy,
    /// Also a provider that is not registered yet.
    Unregistered,
}

#[derive(Clone, Copy)]
pub(crate) struct ClaimOptions<'a> {
    pub retries: &'a RetryState,
    /// `None` for a direct call.
    pub ticket: Option<&'a Ticket>,
    pub wait_for: WaitFor,
}

impl<'a> ClaimOptions<'a> {
    pub fn for_direct_call(retries: &'a RetryState) -> Self {
        Self {
            retries,
            ticket: None,
            wait_for: WaitFor::Busy,
        }
    }
}

/// One task's search for a provider.
pub(super) struct Search<'r> {
    pub tried: &'r [Tried],
    pub stored: bool,
    /// Whether the attempt is charged to the caller's retry budget.
    pub is_retry: bool,
    wait_for: WaitFor,
    place: Option<Place<'r>>,
    must_queue: bool,
    /// The contracts that have refused its payload, since `newest` became the one that it means.
    refusers: BTreeSet<Refuser>,
    newest: Option<Version>,
    /// What the custom policy said, once it has been asked.
    pub advice: Option<Option<usize>>,
    pub advised_on: Vec<Tried>,
}

impl Router {
    pub(crate) async fn claim(&self, task: &mut Task, options: ClaimOptions<'_>) -> Result<Claim> {
        let (ticket, stored) = (options.ticket, options.ticket.is_some());
        let mut search = Search {
            tried: options.retries.get_excluded_providers(),
            stored,
            is_retry: options.retries.has_failed(),
            wait_for: options.wait_for,
            place: None,
            must_queue: stored,
            refusers: BTreeSet::new(),
            newest: None,
            advice: None,
            advised_on: Vec::new(),
        };
        let check_key = || {
            ticket
                .map(|ticket| self.registry.keyring().caller_of(ticket))
                .transpose()
        };
        loop {
            // Taken before the snapshot, so that whatever they announce is in it.
            let relays = search.place.as_ref().map(Place::take_relays);
            check_key()?;
            let target = self.target(task);
            let (major, look) = (target.major, self.look(&target, &mut search));
            task.major = major.into();
            drop(relays);
            match look? {
                Look::Found(claim) => return Ok(claim),
                Look::Again => {}
                Look::Consult(skill, payload) => {
                    search.advice = Some(Box::pin(self.consult(task, skill, payload)).await)
                }
                Look::Wait => {
                    let Some(place) = &search.place else { continue };
                    // A revocation wakes only those who were in line by then.
                    check_key()?;
                    let until = if place.is_first() {
                        task.deadline.min(Instant::now() + LOOK_AGAIN)
                    } else {
                        task.deadline
                    };
                    Box::pin(tokio::time::timeout_at(until.into(), place.woken()))
                        .await
                        .ok();
                }
            }
        }
    }

    fn look<'r>(&'r self, target: &Target<'_>, search: &mut Search<'r>) -> Result<Look> {
        let (task, policy) = (target.task, self.policy.load_full());
        let out_of_time = task.remaining().is_zero();
        if search.must_queue && !out_of_time {
            let line = line_of(target, search);
            if search.place.as_ref().is_none_or(|place| place.line != line) {
                let rank = lines::rank(
                    task.accepted_at.as_microsecond(),
                    task.request.priority.unwrap_or_default(),
                    policy.config.queue.aging_ms,
                );
                search.place =
                    Some(
                        self.lines
                            .enter(target.get_offered_type(), line, rank, task.id),
                    );
            }
            if (search.stored && self.is_draining())
                || !search.place.as_ref().is_some_and(Place::is_first)
            {
                return Ok(Look::Wait);
            }
        }
        let matcher = self.matcher(target, &policy, search.tried, search.stored);
        matcher.check_payload()?;
        let shortlist = matcher.shortlist(&self.turns);
        let may_wait = || match search.wait_for {
            WaitFor::Busy => false,
            WaitFor::Unhealthy => matcher.has_unhealthy_provider(),
            WaitFor::Unregistered => true,
        };
        match shortlist.fits.first() {
            None if out_of_time || !may_wait() || target.is_retired() => {
                return Err(self.no_provider(&matcher));
            }
            Some(_) if out_of_time => {
                return Err(
                    Code::Timeout.because("the task's time ran out while its providers were busy")
                );
            }
            Some(fit) if !fit.rank.busy => {
                match self.reserve(&policy, &matcher, shortlist, search)? {
                    Look::Wait => {}
                    look => return Ok(look),
                }
            }
            _ => {}
        }
        tracing::trace!(task_id = %task.id, "a task found no provider free");
        // Those behind it may suit a contract that it does not, so it must not hold them up.
        let mut moves = !std::mem::replace(&mut search.must_queue, true);
        for refuser in matcher.take_refusers() {
            moves |= search.refusers.insert(refuser);
        }
        Ok(if moves { Look::Again } else { Look::Wait })
    }
}

/// Names the line of tasks that the same providers would take.
fn line_of(target: &Target<'_>, search: &mut Search<'_>) -> String {
    let (task, request) = (target.task, &target.task.request);
    let newest = target.newest().map(|skill| skill.version());
    if std::mem::replace(&mut search.newest, newest) != newest {
        search.refusers.clear();
    }
    // A retry also waits for its caller's retry budget.
    let retry = search.is_retry.then(|| {
        (
            &task.caller.name,
            BTreeSet::from_iter(search.tried),
            search.wait_for,
        )
    });
    format!(
        "{} {} {} {:?} {newest:?} {:?} {:?} {:?} {retry:?} {:?}",
        request.task_type,
        target.get_offered_type(),
        task.caller.group,
        target.major,
        request.version,
        request.variant,
        request.constraints,
        search.refusers
    )
}
