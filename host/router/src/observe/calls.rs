//! The most recent direct calls, without their payloads.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use skillhost_contract::limits::page_size;
use skillhost_contract::timeline::{Call, CallPage, CallQuery, RecentCall, Trail};
use skillhost_contract::{Attempt, ErrorSummary, Key, Outcome, Result};

use super::Activity;
use super::nested::prune;
use crate::Router;
use crate::task::Task;

/// In each shard, of successes and of failures.
const KEPT: usize = 256;

/// Failures are kept apart, so that a busy host does not wash them out before anyone looks.
#[derive(Default)]
pub(super) struct Recent {
    succeeded: VecDeque<(Arc<Key>, Call)>,
    failed: VecDeque<(Arc<Key>, Call)>,
}

/// Moves the trails out of an outcome, and leaves behind every text that could quote a payload.
pub(super) fn take_attempts(outcome: &mut Result<Outcome>, into: &mut Vec<Attempt>) {
    let attempts = match outcome {
        Ok(outcome) => &mut outcome.attempts,
        Err(error) => &mut error.attempts,
    };
    into.clear();
    into.reserve_exact(attempts.len());
    into.extend(attempts.iter_mut().map(|attempt| Attempt {
        route_to: attempt.route_to.clone(),
        error: attempt.error.as_ref().map(|error| ErrorSummary {
            message: String::new(),
            ..*error
        }),
        skill: None,
        denials: Vec::new(),
        logs: None,
        trail: attempt.trail.take().map(|trail| Trail {
            logs: None,
            ..trail
        }),
    }));
}

impl Activity {
    pub fn keep(&self, task: Task, outcome: &mut Result<Outcome>, took: Duration) {
        let code = outcome.as_ref().err().map(|error| error.code);
        let recent = &mut self.own_shard().recent;
        let calls = if code.is_some() {
            &mut recent.failed
        } else {
            &mut recent.succeeded
        };
        // The oldest call gives up its allocation.
        let oldest = (calls.len() == KEPT).then(|| calls.pop_front()).flatten();
        let mut attempts = oldest.map(|(_, call)| call.attempts).unwrap_or_default();
        take_attempts(outcome, &mut attempts);
        prune(&mut attempts);
        let call = Call {
            task_id: task.id,
            task_type: task.request.task_type.clone(),
            started_at: task.accepted_at,
            duration_us: took.as_micros() as u64,
            code,
            attempts,
        };
        calls.push_back((task.caller, call));
    }
}

impl Router {
    /// The direct calls that this host still remembers, and that the key may read.
    pub fn recent_calls(&self, viewer: &Key, query: &CallQuery) -> CallPage {
        let limit = page_size(query.limit);
        let wanted = |(caller, call): &&(Arc<Key>, Call)| {
            viewer.may_read_tasks_of(&caller.id, &caller.group)
                && query.task_id.is_none_or(|id| id == call.task_id)
                && query.cursor.is_none_or(|cursor| call.task_id < cursor)
                && query
                    .failed
                    .is_none_or(|failed| failed == call.code.is_some())
                && query
                    .task_type
                    .as_ref()
                    .is_none_or(|name| *name == call.task_type)
        };
        let mut found = Vec::new();
        for shard in self.activity.each_shard() {
            let Recent { succeeded, failed } = &shard.recent;
            let mut own: Vec<_> = succeeded.iter().chain(failed).filter(wanted).collect();
            own.sort_by_key(|(_, call)| Reverse(call.task_id));
            found.extend(own.into_iter().take(limit + 1).cloned());
        }
        found.sort_by_key(|(_, call)| Reverse(call.task_id));
        let next = (found.len() > limit).then(|| found[limit - 1].1.task_id);
        let show = |(caller, mut call): (Arc<Key>, Call)| {
            self.withhold(viewer, &mut call.attempts);
            RecentCall {
                caller: caller.name.clone(),
                group: caller.group.clone(),
                call,
            }
        };
        CallPage {
            calls: found.into_iter().take(limit).map(show).collect(),
            next,
        }
    }
}
