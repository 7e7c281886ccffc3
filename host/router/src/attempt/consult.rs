//! Lets an operator's policy skill choose among equal providers.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use skillhost_contract::{Code, Json, Name, Result, TaskRequest};

use crate::Router;
use crate::matching::{Fit, Provider, Shortlist};
use crate::task::Task;

/// A custom policy that takes longer gives way to the strategy.
const POLICY_TIME: Duration = Duration::from_secs(1);

impl Router {
    /// Asks the operator's policy skill. If it fails, the strategy chooses.
    pub(super) async fn consult(&self, task: &Task, skill: Name, payload: Json) -> Option<usize> {
        #[derive(Deserialize)]
        struct Advice {
            choice: usize,
        }
        let request = TaskRequest::new(skill.clone(), payload);
        let mut child = task.child(request.into(), task.id.child(&skill, u32::MAX));
        child.deadline = child.deadline.min(Instant::now() + POLICY_TIME);
        let advice = self
            .run_child(&mut child)
            .await
            .map_err(|error| error.to_string());
        let advice = advice.and_then(|outcome| {
            serde_json::from_str::<Advice>(outcome.result.get()).map_err(|error| error.to_string())
        });
        advice
            .inspect_err(|error| {
                tracing::warn!(
                    policy = &*skill,
                    "the routing policy gave no choice: {error}"
                )
            })
            .ok()
            .map(|advice| advice.choice)
    }
}

/// Not a [`Value`], which would round the payload's numbers and reorder its fields.
#[derive(Serialize)]
struct Question<'a> {
    task_type: &'a Name,
    caller: &'a Name,
    payload: &'a Json,
    candidates: Vec<Value>,
}

pub(super) fn question(task: &Task, shortlist: &Shortlist) -> Result<Json> {
    let candidate = |Fit {
                         provider, health, ..
                     }: &Fit| {
        let (name, metadata) = match provider {
            Provider::Local { skill, .. } => (&**skill.name(), None),
            Provider::Remote { agent, .. } => (
                agent.registration.name(),
                Some(&agent.registration.metadata),
            ),
        };
        json!({"route_to": provider.route_to(), "name": name, "version": provider.version(), "in_flight": health.in_flight(), "metadata": metadata})
    };
    to_raw_value(&Question {
        task_type: &task.request.task_type,
        caller: &task.caller.name,
        payload: &task.request.payload,
        candidates: shortlist.fits.iter().map(candidate).collect(),
    })
    .map_err(|error| Code::InvalidInput.because(error))
}
