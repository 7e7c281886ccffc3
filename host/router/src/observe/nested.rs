//! The tree of calls below one attempt, cut to a bounded size.

use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use skillhost_contract::timeline::Call;
use skillhost_contract::{Attempt, Code, Name, Outcome, Result, TaskId};

use super::calls::take_attempts;

/// In one tree, at all depths together.
const MOST_CALLS: usize = 32;

/// The calls that one guest has made, and how many more there were.
#[derive(Default)]
pub(crate) struct NestedLog(Mutex<(Vec<Call>, u32)>);

impl NestedLog {
    pub async fn record(
        &self,
        task_id: TaskId,
        task_type: &Name,
        call: impl Future<Output = Result<Outcome>>,
    ) -> Result<Outcome> {
        let (started, index) = (Instant::now(), self.begin(task_id, task_type));
        let mut outcome = call.await;
        let calls = &mut self.0.lock().0;
        if let Some(call) = index.and_then(|index| calls.get_mut(index)) {
            call.duration_us = started.elapsed().as_micros() as u64;
            call.code = outcome.as_ref().err().map(|error| error.code);
            take_attempts(&mut outcome, &mut call.attempts);
        }
        outcome
    }

    /// Written first, so that a call shows even if its guest is stopped while it waits.
    fn begin(&self, task_id: TaskId, task_type: &Name) -> Option<usize> {
        let (calls, omitted) = &mut *self.0.lock();
        if calls.len() == MOST_CALLS {
            *omitted += 1;
            return None;
        }
        calls.push(Call {
            task_id,
            task_type: task_type.clone(),
            started_at: Timestamp::now(),
            duration_us: 0,
            code: Some(Code::OutcomeUnknown),
            attempts: Vec::new(),
        });
        Some(calls.len() - 1)
    }

    pub fn move_to(&self, attempt: &mut Attempt) {
        if let Some(trail) = &mut attempt.trail {
            let (calls, omitted) = std::mem::take(&mut *self.0.lock());
            (trail.calls, trail.calls_omitted) = (calls, (omitted > 0).then_some(omitted));
        }
        prune(std::slice::from_mut(attempt));
    }
}

pub(super) fn prune(attempts: &mut [Attempt]) {
    prune_to(attempts, &mut { MOST_CALLS });
}

fn prune_to(attempts: &mut [Attempt], room: &mut usize) {
    for trail in attempts
        .iter_mut()
        .filter_map(|attempt| attempt.trail.as_mut())
    {
        if trail.calls.len() > *room {
            *trail.calls_omitted.get_or_insert(0) += (trail.calls.len() - *room) as u32;
            trail.calls.truncate(*room);
            trail.calls.shrink_to_fit();
        }
        *room -= trail.calls.len();
        for call in &mut trail.calls {
            prune_to(&mut call.attempts, room);
        }
    }
}
