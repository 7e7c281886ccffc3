//! Keeps real calls for the behaviour gate, where the operator has asked for that.

use std::num::NonZeroU32;

use foldhash::HashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use skillhost_contract::gate::RecordedCall;
use skillhost_contract::manifest::{CannedCall, CannedResponse, Example};
use skillhost_contract::{Config, Grant, Name, Outcome, Result, TaskRequest};
use skillhost_registry::Skill;

use crate::Router;
use crate::task::Task;

/// A larger call is not recorded.
const LARGEST_RECORDING: usize = 256 * 1024;

/// Chooses which of a skill's calls are recorded: the first ones, and then one a second.
pub(crate) struct Recorder {
    most: NonZeroU32,
    limiter: DefaultDirectRateLimiter,
}

pub(crate) fn recorders(config: &Config) -> HashMap<Name, Recorder> {
    let recorder = |most| Recorder {
        most,
        limiter: RateLimiter::direct(Quota::per_second(NonZeroU32::MIN).allow_burst(most)),
    };
    config
        .skills
        .iter()
        .filter_map(|(name, skill)| {
            Some((
                name.clone(),
                recorder(NonZeroU32::new(skill.record_calls.into())?),
            ))
        })
        .collect()
}

impl Recorder {
    pub fn wants(&self, payload: &str) -> bool {
        payload.len() <= LARGEST_RECORDING && self.limiter.check().is_ok()
    }
}

/// The answers to one guest's nested calls, and how many bytes they and their payloads had.
#[derive(Default)]
pub(crate) struct NestedAnswers(Mutex<(Vec<CannedCall>, usize)>);

impl NestedAnswers {
    /// `None` for a guest that can read a secret, which it could put in a payload.
    pub fn under(grant: &Grant) -> Option<Self> {
        let is_hidden = grant.secrets.values().all(|secret| secret.header.is_some());
        is_hidden.then(Self::default)
    }

    pub fn note(&self, request: &TaskRequest, outcome: &Result<Outcome>) {
        let payload = request.payload.get();
        let result = outcome
            .as_ref()
            .map_or("null", |outcome| outcome.result.get());
        let (answers, bytes) = &mut *self.0.lock();
        *bytes += payload.len() + result.len();
        if *bytes <= LARGEST_RECORDING
            && let Ok(payload) = serde_json::from_str(payload)
            && let Ok(result) = serde_json::from_str(result)
        {
            answers.push(CannedCall {
                task_type: request.task_type.clone(),
                payload: Some(payload),
                result,
                error: outcome.as_ref().err().map(|error| error.code),
            });
        }
    }
}

impl Router {
    /// Keeps a call that succeeded for the behaviour gate. The caller does not wait for the disk.
    pub(crate) fn record_call(
        &self,
        recorder: &Recorder,
        skill: &Skill,
        grant: &Grant,
        task: &Task,
        http_responses: Vec<CannedResponse>,
        nested: Option<&NestedAnswers>,
    ) {
        let Ok(input) = serde_json::from_str(task.request.payload.get()) else {
            return;
        };
        // A replay has no network, so any text will do for a secret.
        let secrets = grant
            .secrets
            .iter()
            .filter(|(_, secret)| secret.header.is_none())
            .map(|(key, _)| (key.clone(), "secret".into()));
        let config = grant.config.clone().into_iter().chain(secrets).collect();
        let example = Example {
            input,
            variant: grant.variant.clone(),
            config,
            http_responses,
            call_responses: nested
                .map(|nested| nested.0.lock().0.clone())
                .unwrap_or_default(),
            ..Example::default()
        };
        let call = RecordedCall::new(example, &task.caller);
        // It is read back with the depth of its envelope on top of its own.
        let fits = serde_json::to_string(&call).is_ok_and(|text| {
            text.len() <= 2 * LARGEST_RECORDING
                && serde_json::from_str::<RecordedCall>(&text).is_ok()
        });
        if fits {
            drop(self.registry.store().record_call(
                skill.name().clone(),
                skill.version().major,
                &call,
                recorder.most.get(),
            ));
        }
    }
}
