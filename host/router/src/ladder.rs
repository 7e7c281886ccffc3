//! From one attempt to the next, until a task has a result or no provider is left.

use std::time::Instant;

use skillhost_contract::{Attempt, Code, Error, Outcome, Result, Route, TaskStatus};

use crate::Router;
use crate::agents::Receipt;
use crate::attempt::{Attempted, Claim, ClaimOptions, WaitFor};
use crate::matching::{Provider, Tried};
use crate::retry::{FailedAttempt, FailureKind, RetryPolicy, RetryState};
use crate::stored::Ledger;
use crate::task::Task;

pub(crate) struct Success {
    pub outcome: Outcome,
    /// For a stored task's worker, to be told once the result is on disk.
    pub receipt: Option<Receipt>,
}

impl Router {
    /// Tries providers in turn. With a ledger, each step is written down, and the task waits for
    /// a provider where a direct call would fail.
    pub(crate) async fn climb(
        &self,
        task: &mut Task,
        mut ledger: Option<&mut Ledger>,
    ) -> Result<Success> {
        let span = self.trace_task(task);
        let (mut retries, mut attempts) = (RetryState::default(), Vec::<Attempt>::new());
        let mut failure: Option<Error> = None;
        let mut error = loop {
            let claim = match ledger.as_deref() {
                Some(ledger) => Box::pin(self.claim_with_backoff(task, ledger, &mut retries)).await,
                None => {
                    self.claim(task, ClaimOptions::for_direct_call(&retries))
                        .await
                }
            };
            let claim = match claim {
                Ok(claim) => claim,
                // An earlier failure would send the task of a revoked key on to a person.
                Err(error) if error.code == Code::Forbidden => break error,
                Err(error) => break failure.unwrap_or(error),
            };
            let (provider, idempotency) = (claim.provider.clone(), claim.idempotency);
            let fallback =
                !attempts.is_empty() || ledger.as_ref().is_some_and(|ledger| ledger.has_attempts());
            if let Some(ledger) = &mut ledger {
                ledger.start(&claim).await?;
                // The store may have been away for longer than the task, or its key, had.
                if task.remaining().is_zero() || self.is_revoked(ledger.ticket()) {
                    ledger.withdraw().await?;
                    continue;
                }
            }
            let hop = self.trace_attempt(task, &provider);
            let Attempted {
                result,
                kind,
                attempt,
                canned,
                usage,
                receipt,
                ..
            } = self.attempt(task, claim, fallback).await;
            hop.leave(task, result.as_ref().err().map(|error| error.code));
            task.may_have_side_effects |= kind.may_have_side_effects();
            let error = match result {
                Ok(result) => {
                    attempts.push(attempt);
                    let route = Route {
                        route_to: provider.route_to(),
                        skill: provider.contract().map(|skill| skill.name().clone()),
                        version: provider.version(),
                        variant: provider.variant().cloned(),
                        fallback,
                        canned,
                        edge: self.relay.get().is_some(),
                    };
                    let outcome = Outcome {
                        task_id: task.id,
                        status: TaskStatus::Succeeded,
                        result,
                        route,
                        attempts,
                        usage,
                    };
                    let receipt = match receipt {
                        Some(receipt) if ledger.is_none() => receipt.send(Ok(())).ok().and(None),
                        receipt => receipt,
                    };
                    return Ok(Success { outcome, receipt });
                }
                Err(error) => error,
            };
            // Waiting for room is not an attempt, for a task that can afford to wait.
            if kind == FailureKind::WorkerDisconnected
                || (kind == FailureKind::CapacityExceeded && ledger.is_some())
            {
                if let Some(ledger) = &mut ledger {
                    ledger.withdraw().await?;
                }
                continue;
            }
            let failed = FailedAttempt {
                code: error.code,
                kind,
                idempotency,
            };
            let excluded = match (kind, &provider) {
                (FailureKind::CapacityExceeded, _) => Some(Tried::AllLocal),
                // A worker that lost its lease may have restarted, and its next poll will show that.
                (FailureKind::OutcomeUnknown, Provider::Remote { agent, .. })
                    if agent.is_worker() && ledger.is_none() =>
                {
                    None
                }
                _ => Some(provider.tried()),
            };
            let policy = self.build_retry_policy(task, ledger.is_some());
            let is_retried = retries.record_failure(&policy, failed, excluded, Instant::now())
                && !task.remaining().is_zero();
            let error = failed.annotate_error(error);
            match &mut ledger {
                Some(ledger) => {
                    let terminal_error = (!is_retried).then(|| error.summary());
                    ledger.fail(attempt, terminal_error).await?;
                }
                None => attempts.push(attempt),
            }
            if !is_retried {
                break error;
            }
            failure = Some(error);
        };
        span.leave(task, Some(error.code));
        if !attempts.is_empty() {
            error.task_id = Some(task.id);
            error.attempts = attempts;
        }
        Err(error)
    }

    /// Reserves a provider for a stored task, waiting for those in backoff where the policy allows.
    async fn claim_with_backoff(
        &self,
        task: &mut Task,
        ledger: &Ledger,
        retries: &mut RetryState,
    ) -> Result<Claim> {
        if let Some(delay) = retries.compute_pool_backoff() {
            tokio::time::sleep(delay.min(task.remaining())).await;
        }
        let waits = retries.has_failed()
            && self
                .build_retry_policy(task, true)
                .waits_for_recovery(retries);
        let retry_time = |retries: &RetryState| retries.get_next_retry_time().filter(|_| waits);
        let wait_for = match (retries.has_failed(), retry_time(retries)) {
            (false, _) | (_, Some(_)) => WaitFor::Unregistered,
            _ if waits => WaitFor::Unhealthy,
            _ => WaitFor::Busy,
        };
        loop {
            let options = ClaimOptions {
                retries,
                ticket: Some(ledger.ticket()),
                wait_for,
            };
            let Some(retry_time) = retry_time(retries) else {
                return self.claim(task, options).await;
            };
            match tokio::time::timeout_at(retry_time.into(), self.claim(task, options)).await {
                Ok(claim) => return claim,
                Err(_) => retries.expire_backoffs(retry_time),
            }
        }
    }

    fn build_retry_policy(&self, task: &Task, is_stored: bool) -> RetryPolicy {
        let policy = self.policy.load();
        let routing = self.get_routing_config(&policy, &task.request.task_type);
        RetryPolicy {
            requested_max_retries: task.request.max_retries,
            default_max_retries: policy.config.routing.max_retries,
            is_stored,
            has_last_resort: routing.escalate.is_some() || routing.degraded_response.is_some(),
        }
    }
}
