//! A task while the router has it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use parking_lot::Mutex;
use skillhost_contract::manifest::{CannedResponse, SANDBOX};
use skillhost_contract::stored::Ticket;
use skillhost_contract::{Code, Key, Name, Result, TaskId, TaskRequest};

use crate::{McpClient, TraceContext};

pub const DIRECT_TIMEOUT_MS: u64 = 60_000;

/// 30 days.
const LONGEST_TIMEOUT_MS: u64 = 2_592_000_000;

/// Where a request comes from.
#[derive(Debug, Default, Clone)]
pub struct Provenance {
    /// How many tasks are above this one in its chain.
    pub depth: u32,
    pub trace: TraceContext,
    pub client: Option<Arc<dyn McpClient>>,
}

impl Provenance {
    /// From the `Skillhost-Chain` and `traceparent` headers.
    pub fn new(chain: Option<&[u8]>, traceparent: Option<&[u8]>) -> Result<Self> {
        let depth = chain.map_or(Ok(0), crate::headers::depth)?;
        Ok(Self {
            depth,
            trace: TraceContext::from_traceparent(traceparent),
            client: None,
        })
    }

    /// Adds the values of the request's `tracestate` headers.
    pub fn set_tracestate<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        self.trace.set_tracestate(values);
    }
}

/// Which major version a task means.
#[derive(Clone, Copy)]
pub(crate) enum Major {
    /// It has not been matched yet.
    Open,
    /// Its type had none for it when it was matched.
    Awaited,
    /// Never changed again, in fallback or after a crash.
    Settled(u32),
}

impl From<Option<u32>> for Major {
    fn from(matched: Option<u32>) -> Self {
        matched.map_or(Self::Awaited, Self::Settled)
    }
}

pub(crate) struct Task {
    pub id: TaskId,
    pub caller: Arc<Key>,
    pub request: Arc<TaskRequest>,
    pub major: Major,
    pub accepted_at: Timestamp,
    pub deadline: Instant,
    pub depth: u32,
    pub trace: TraceContext,
    /// Not passed down: a client hears only from the tool that it chose to call.
    pub client: Option<Arc<dyn McpClient>>,
    /// Whether a guest is waiting for it, and holding a slot meanwhile.
    pub nested: bool,
    /// Whether a variant or a draft asked for it, so that it must not touch live state.
    pub isolated: bool,
    /// Whether any attempt so far, failed or not, may have had a side effect.
    pub may_have_side_effects: bool,
    pub recording: Option<Arc<Mutex<Vec<CannedResponse>>>>,
}

impl Task {
    pub fn new(
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
        default_timeout_ms: u64,
    ) -> Result<Self> {
        let timeout_ms = request.timeout_ms.unwrap_or(default_timeout_ms);
        if !(1..=LONGEST_TIMEOUT_MS).contains(&timeout_ms) {
            return Err(Code::BadRequest
                .because(format!("timeout_ms must be from 1 to {LONGEST_TIMEOUT_MS}")));
        }
        let now = SystemTime::now();
        Ok(Self {
            id: request.task_id.unwrap_or_else(|| TaskId::at(now)),
            caller,
            request: request.into(),
            major: Major::Open,
            accepted_at: now.try_into().unwrap_or_default(),
            deadline: Instant::now() + Duration::from_millis(timeout_ms),
            depth: provenance.depth.saturating_add(1),
            trace: provenance.trace,
            may_have_side_effects: false,
            client: provenance.client,
            nested: false,
            isolated: false,
            recording: None,
        })
    }

    pub fn direct(caller: Arc<Key>, request: TaskRequest, provenance: Provenance) -> Result<Self> {
        if request.callback_url.is_some()
            || request.callback_secret.is_some()
            || request.task_id.is_some()
        {
            return Err(Code::BadRequest.because(
                "callback_url, callback_secret and task_id are for stored tasks: send this to POST /api/v1/tasks",
            ));
        }
        Self::new(caller, request, provenance, DIRECT_TIMEOUT_MS)
    }

    /// A task that this one needs, for the same caller and within the same time.
    pub fn child(&self, request: Arc<TaskRequest>, id: TaskId) -> Self {
        Self {
            id,
            caller: self.caller.clone(),
            request,
            major: Major::Open,
            accepted_at: self.accepted_at,
            deadline: self.deadline,
            depth: self.depth + 1,
            trace: self.trace.clone(),
            may_have_side_effects: false,
            client: None,
            nested: true,
            isolated: self.isolated,
            recording: self.recording.clone(),
        }
    }

    pub fn ticket(&self, major: Option<u32>) -> Ticket {
        Ticket {
            id: self.id,
            caller: self.caller.name.clone(),
            caller_id: self.caller.id.clone(),
            group: self.caller.group.clone(),
            request: self.request.clone(),
            major,
            created_at: self.accepted_at,
            deadline: self.accepted_at + self.remaining(),
            depth: self.depth,
            traceparent: self.trace.traceparent.clone(),
            tracestate: self.trace.tracestate.clone(),
        }
    }

    /// The variant that the request selects, by name or by asking for a sandbox.
    pub fn variant(&self) -> Option<Name> {
        self.request
            .variant
            .clone()
            .or_else(|| self.request.is_sandboxed().then(|| Name::fixed(SANDBOX)))
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}
