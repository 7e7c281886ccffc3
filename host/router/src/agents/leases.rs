//! Workers with no inbound port: they wait for a task, hold a lease on it, and answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use skillhost_contract::agent::{Assignment, Capability, Lease, LeaseRequest, ReportedFailure};
use skillhost_contract::limits::LONGEST_WAIT;
use skillhost_contract::{Code, Error, Json, Key, KeyId, Result};
use skillhost_store::HostId;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::Agent;
use crate::Router;
use crate::task::Task;

const DEFAULT_MS: u64 = 30_000;
const LONGEST_LEASE_MS: u64 = 86_400_000;

/// What a poll gives a waiting task to reach it, even when it asks not to wait.
const HANDOVER: Duration = Duration::from_millis(100);

/// A task that has taken a poll is recording that it starts. Past this, the disk is in trouble.
const LONGEST_START: Duration = Duration::from_secs(10);

/// A worker's request that is waiting for a task.
pub(crate) struct WaitingPoll {
    id: Uuid,
    capabilities: Vec<Capability>,
    lease_ms: u64,
    reply: oneshot::Sender<Lease>,
}

pub(crate) type WorkerAnswer = Result<Json, ReportedFailure>;

/// Tells a worker what became of its answer. Dropping it says that the lease was lost.
pub(crate) type Receipt = oneshot::Sender<Result<()>>;

#[derive(Default)]
pub(crate) struct Leases {
    held: Mutex<HashMap<Uuid, Held>>,
    /// Polls that each add a capability to one node must not undo each other.
    pub(super) enrolling: tokio::sync::Mutex<()>,
}

struct Held {
    agent: Arc<Agent>,
    lease_ms: u64,
    expires: Instant,
    answer: oneshot::Sender<(WorkerAnswer, Receipt)>,
}

/// A lease that a worker holds. Dropping it takes the lease away.
pub(crate) struct Granted<'a> {
    leases: &'a Leases,
    id: Uuid,
    answer: oneshot::Receiver<(WorkerAnswer, Receipt)>,
}

pub(crate) fn lost_lease() -> Error {
    Code::Conflict.because("the lease is lost: it expired, or its task has ended or moved on")
}

/// The first half of a lease's id is the host that gave it.
pub(crate) fn lease_host(id: Uuid) -> HostId {
    HostId(id.as_u64_pair().0.cast_signed())
}

pub(super) fn poll_wait(request: &LeaseRequest) -> Duration {
    Duration::from_millis(request.wait_ms.unwrap_or(DEFAULT_MS)).min(LONGEST_WAIT)
}

fn lease_length(asked: Option<u64>, default: u64) -> Result<u64> {
    let within = Some(asked.unwrap_or(default)).filter(|ms| (1..=LONGEST_LEASE_MS).contains(ms));
    within.ok_or_else(|| {
        Code::BadRequest.because(format!("lease_ms must be from 1 to {LONGEST_LEASE_MS}"))
    })
}

impl Agent {
    pub fn has_poll(&self, capability: &Capability) -> bool {
        self.pulse
            .lock()
            .polls
            .iter()
            .any(|poll| poll.capabilities.contains(capability))
    }

    pub fn take_poll(&self, capability: &Capability) -> Option<WaitingPoll> {
        let polls = &mut self.pulse.lock().polls;
        polls.remove(
            polls
                .iter()
                .position(|poll| poll.capabilities.contains(capability))?,
        )
    }

    /// False if a task had taken the poll already.
    fn withdraw_poll(&self, id: Uuid) -> bool {
        let mut pulse = self.pulse.lock();
        pulse.seen = Instant::now();
        let position = pulse.polls.iter().position(|poll| poll.id == id);
        position
            .and_then(|position| pulse.polls.remove(position))
            .is_some()
    }
}

impl Leases {
    /// Hands a task to a waiting worker. `None` if it has hung up, so that nothing started.
    pub fn grant(
        &self,
        poll: WaitingPoll,
        agent: Arc<Agent>,
        task: &Task,
        assignment: Assignment,
    ) -> Option<Granted<'_>> {
        let WaitingPoll {
            id,
            lease_ms,
            reply,
            ..
        } = poll;
        let (sender, answer) = oneshot::channel();
        let expires = Instant::now() + Duration::from_millis(lease_ms);
        self.held.lock().insert(
            id,
            Held {
                agent,
                lease_ms,
                expires,
                answer: sender,
            },
        );
        let granted = Granted {
            leases: self,
            id,
            answer,
        };
        let lease = Lease {
            lease_id: id,
            lease_ms,
            task: assignment,
            chain: task.depth.to_string(),
            traceparent: task.trace.traceparent.clone().unwrap_or_default(),
            tracestate: task.trace.tracestate.clone(),
        };
        reply.send(lease).ok().map(|()| granted)
    }
}

impl Granted<'_> {
    /// `None` once the lease expires.
    pub async fn answer(mut self) -> Option<(WorkerAnswer, Receipt)> {
        loop {
            let expires = self
                .leases
                .held
                .lock()
                .get(&self.id)
                .map(|held| held.expires);
            // Whoever took the lease out has an answer on its way.
            let Some(expires) = expires else {
                return (&mut self.answer).await.ok();
            };
            if expires <= Instant::now() {
                return None;
            }
            if let Ok(answer) = tokio::time::timeout_at(expires.into(), &mut self.answer).await {
                return answer.ok();
            }
        }
    }
}

impl Drop for Granted<'_> {
    fn drop(&mut self) {
        self.leases.held.lock().remove(&self.id);
    }
}

/// Withdraws a poll whose client hangs up.
struct Polling<'a>(&'a Agent, Uuid);

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        self.0.withdraw_poll(self.1);
    }
}

impl Router {
    /// Waits for one of this host's tasks for a worker, until `wait` is over or `interrupt` ends.
    pub(crate) async fn lease_here(
        &self,
        caller: &Key,
        request: &LeaseRequest,
        mut wait: Duration,
        interrupt: impl Future<Output = ()>,
    ) -> Result<Option<Lease>> {
        let lease_ms = lease_length(request.lease_ms, DEFAULT_MS)?;
        let (agent, enrolling) = self.worker(caller, request).await?;
        let capabilities = if request.capabilities.is_empty() {
            &agent.registration.capabilities
        } else {
            &request.capabilities
        };
        let id = Uuid::from_u64_pair(
            self.registry.store().host().0.cast_unsigned(),
            Uuid::new_v4().as_u64_pair().1,
        );
        let (reply, mut lease) = oneshot::channel();
        agent.pulse.lock().polls.push_back(WaitingPoll {
            id,
            capabilities: capabilities.clone(),
            lease_ms,
            reply,
        });
        let _polling = Polling(&agent, id);
        drop(enrolling);
        if self
            .lines
            .wake(capabilities.iter().map(|capability| &capability.task_type))
        {
            wait = wait.max(HANDOVER);
        }
        tokio::select! {
            biased;
            lease = &mut lease => return Ok(lease.ok()),
            _ = self.draining.run_until_cancelled(tokio::time::timeout(wait, interrupt)) => {}
        }
        if !agent.withdraw_poll(id)
            && let Ok(lease) = tokio::time::timeout(LONGEST_START, &mut lease).await
        {
            return Ok(lease.ok());
        }
        lease.close();
        Ok(lease.try_recv().ok())
    }

    pub(crate) fn extend_here(
        &self,
        caller: &KeyId,
        id: Uuid,
        lease_ms: Option<u64>,
    ) -> Result<u64> {
        let (mut leases, now) = (self.leases.held.lock(), Instant::now());
        let held = held_by(&mut leases, caller, id, now)?;
        let lease_ms = lease_length(lease_ms, held.lease_ms)?;
        held.expires = held.expires.max(now + Duration::from_millis(lease_ms));
        Ok(lease_ms)
    }

    pub(crate) async fn answer_here(
        &self,
        caller: &KeyId,
        id: Uuid,
        answer: Result<Json, ReportedFailure>,
    ) -> Result<()> {
        let (receipt, recorded) = oneshot::channel();
        {
            let mut leases = self.leases.held.lock();
            held_by(&mut leases, caller, id, Instant::now())?;
            leases
                .remove(&id)
                .ok_or_else(lost_lease)?
                .answer
                .send((answer, receipt))
                .map_err(|_| lost_lease())?;
        }
        recorded.await.map_err(|_| lost_lease())?
    }
}

fn held_by<'a>(
    leases: &'a mut HashMap<Uuid, Held>,
    caller: &KeyId,
    id: Uuid,
    now: Instant,
) -> Result<&'a mut Held> {
    let held = leases
        .get_mut(&id)
        .filter(|held| held.expires > now)
        .ok_or_else(lost_lease)?;
    if held.agent.key_id != *caller {
        return Err(Code::Forbidden.because("the lease belongs to another key"));
    }
    held.agent.pulse.lock().seen = now;
    Ok(held)
}
