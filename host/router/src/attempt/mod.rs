//! One attempt at a task, by any kind of provider.

mod claim;
mod client;
mod consult;
mod local;
mod nested;
mod remote;
mod reserve;
mod response;

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use skillhost_contract::timeline::Trail;
use skillhost_contract::{Attempt, Code, Error, GuestLogs, Json, Name, Result, Usage};

pub(crate) use claim::{ClaimOptions, WaitFor};
pub use client::McpClient;
pub(crate) use reserve::Claim;

use crate::Router;
use crate::agents::Receipt;
use crate::health::Blame;
use crate::matching::Provider;
use crate::retry::{FailureKind, is_client_error};
use crate::task::Task;
use nested::NestedCalls;

pub(crate) struct Attempted {
    pub result: Result<Json>,
    /// For a success, only whether it may have had side effects.
    pub kind: FailureKind,
    blame: Blame,
    pub attempt: Attempt,
    pub canned: bool,
    pub usage: Usage,
    /// What only those who look after a local skill may see.
    private: Private,
    pub receipt: Option<Receipt>,
}

#[derive(Default)]
struct Private {
    logs: Option<GuestLogs>,
    calls: Option<Arc<NestedCalls>>,
}

impl Attempted {
    fn new(route_to: Name, result: Result<Json>, kind: FailureKind, blame: Blame) -> Self {
        let attempt = Attempt {
            route_to,
            error: result.as_ref().err().map(Error::summary),
            skill: None,
            denials: Vec::new(),
            logs: None,
            trail: None,
        };
        let excused = result
            .as_ref()
            .is_err_and(|error| is_client_error(error.code));
        let blame = if excused { Blame::Nobody } else { blame };
        Self {
            result,
            kind,
            blame,
            attempt,
            canned: false,
            usage: Usage::default(),
            private: Private::default(),
            receipt: None,
        }
    }
}

impl Router {
    pub(crate) async fn attempt(&self, task: &Task, claim: Claim, fallback: bool) -> Attempted {
        let Claim {
            provider,
            input,
            policy,
            mut in_flight,
            poll,
            turn,
            choice,
            ..
        } = claim;
        let started_at = Timestamp::now();
        let work = async {
            match &provider {
                Provider::Local { skill, grant } => {
                    self.attempt_local(task, &policy, (skill, grant), turn, input, fallback)
                        .await
                }
                Provider::Remote { agent, .. } => {
                    Box::pin(
                        self.attempt_remote(task, &policy, &provider, agent, poll, input, fallback),
                    )
                    .await
                }
            }
        };
        // A quick call is over before the second branch is ever looked at.
        let mut attempted = tokio::select! {
            biased;
            attempted = work => attempted,
            stopped = self.stopped_by_disabling(&provider) => stopped,
        };
        let Private { logs, calls } = std::mem::take(&mut attempted.private);
        attempted.attempt.trail = Some(Trail {
            logs,
            ..choice.trail(&provider, started_at, attempted.usage)
        });
        calls.inspect(|calls| calls.log.move_to(&mut attempted.attempt));
        in_flight.usage = Some(attempted.usage).filter(|usage| usage.fuel > 0);
        in_flight.had_no_room = attempted.kind == FailureKind::CapacityExceeded;
        let failure = attempted.result.as_ref().err();
        let alert = in_flight.end(
            failure.map(|_| attempted.blame),
            &task.caller.name,
            &policy.config.breakers,
            Instant::now(),
        );
        match &provider {
            // Its other task type shares its turns.
            Provider::Local { skill, .. } => self.lines.wake(skill.manifest.task_types()),
            Provider::Remote { .. } => self.lines.wake(provider.get_offered_type()),
        };
        self.count_attempt(
            &task.request.task_type,
            &provider,
            failure.map_or("succeeded", |error| error.code.into()),
        );
        if let Some(error) = failure {
            tracing::debug!(task_id = %task.id, route_to = &*attempted.attempt.route_to, code = %error.code, error = error.detail, "an attempt failed");
            if let Some(blame) = alert {
                let caller = (blame == Blame::ProviderAndCaller).then_some(&task.caller.name);
                self.alert(&provider, caller, error);
            }
        }
        attempted
    }

    async fn stopped_by_disabling(&self, provider: &Provider) -> Attempted {
        let Some(skill) = provider.contract() else {
            return std::future::pending().await;
        };
        self.registry.until_disabled(skill).await;
        let error =
            Code::NoProvider.because(format!("{} was disabled while it ran", skill.manifest.id()));
        Attempted::new(
            provider.route_to(),
            Err(error),
            FailureKind::OutcomeUnknown,
            Blame::Nobody,
        )
    }
}
