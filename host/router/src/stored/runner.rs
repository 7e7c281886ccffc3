//! Sees one stored task through: the providers, then a person, then the template, then its callback.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use skillhost_contract::stored::Progress;
use skillhost_contract::{Code, ErrorSummary, Result, TaskStatus};

use super::live::{Ledger, Live};
use super::machine::Event;
use crate::retry::{compute_backoff, is_client_error};
use crate::task::Task;
use crate::webhook;
use crate::{Router, TraceContext};

fn until(time: Timestamp) -> Duration {
    time.duration_since(Timestamp::now())
        .try_into()
        .unwrap_or_default()
}

/// Returns how long a task waits after a crash. From the second crash on it waits longer each time,
/// so that the host serves meanwhile, and other tasks stop running beside one that crashes it.
fn compute_crash_backoff(progress: &Progress) -> Option<Duration> {
    match progress.crash_count {
        Some(count @ 2..) if progress.error.is_none() => Some(compute_backoff(count + 1)),
        _ => None,
    }
}

impl Router {
    pub(super) async fn see_through(&self, live: &Arc<Live>) {
        // A refused event means that a cancellation or a person's answer came first.
        tokio::select! {
            biased;
            _ = self.work_on(live) => {}
            () = live.ended() => {}
        }
        let (ticket, status) = (&live.ticket, live.progress().status);
        if !status.has_ended() {
            return live.abandon();
        }
        let code = live.progress().error.as_ref().map(|error| error.code);
        let took = Timestamp::now()
            .duration_since(ticket.created_at)
            .unsigned_abs();
        self.count_task(&ticket.group, &ticket.request.task_type, status, code, took);
        if let Some(url) = &ticket.request.callback_url {
            Box::pin(self.call_back(url, &live.ticket, &live.view())).await;
            live.insist(Event::Told(status)).await.ok();
        }
    }

    async fn work_on(&self, live: &Arc<Live>) -> Result<()> {
        if live.progress().status == TaskStatus::Running {
            live.insist(Event::Recover).await?;
        }
        if live.progress().status == TaskStatus::Pending {
            // Also without a recovery: a crash during the backoff leaves the task pending.
            let backoff = compute_crash_backoff(&live.progress());
            if let Some(delay) = backoff {
                tokio::time::sleep(delay.min(until(live.ticket.deadline))).await;
            }
            self.ask_providers(live).await?;
        }
        if live.progress().status == TaskStatus::Escalated {
            Box::pin(async {
                tokio::select! {
                    biased;
                    error = self.until_revoked(&live.ticket) => {
                        live.insist(Event::Fail(error.summary())).await
                    }
                    asked = self.ask_a_person(live) => asked,
                }
            })
            .await?;
        }
        Ok(())
    }

    async fn ask_providers(&self, live: &Arc<Live>) -> Result<()> {
        let mut ledger = Ledger::new(live.clone(), self.attempts.clone());
        let halted = live.progress().error.clone();
        let error = match (halted, self.task_of(live)) {
            (Some(error), _) => error,
            (None, Err(error)) => error.summary(),
            (None, Ok(mut task)) => {
                match Box::pin(self.climb(&mut task, Some(&mut ledger))).await {
                    Err(error) => error.summary(),
                    Ok(success) => {
                        // The worker is told by the same step that records its result.
                        live.insist(Event::Succeed(ledger.attempt(), success.outcome.into()))
                            .await?;
                        success.receipt.map(|receipt| receipt.send(Ok(())));
                        return Ok(());
                    }
                }
            }
        };
        let request = &live.ticket.request;
        // A person is no stand-in for a variant or a sandbox.
        let for_a_person =
            !is_client_error(error.code) && request.variant.is_none() && !request.is_sandboxed();
        let wait_ms = self
            .get_routing_config(&self.policy.load(), &request.task_type)
            .escalate
            .as_ref()
            .map(|escalate| escalate.wait_ms);
        live.insist(match wait_ms.filter(|_| for_a_person) {
            Some(wait_ms) => Event::Escalate(
                error,
                Timestamp::now() + SignedDuration::from_millis(wait_ms.into()),
            ),
            None => self.last_rung(live, error),
        })
        .await
    }

    fn last_rung(&self, live: &Live, error: ErrorSummary) -> Event {
        match self.get_degraded_response(&live.ticket.request.task_type, &error.clone().into()) {
            Some(template) => Event::Degrade(error, template),
            None => Event::Fail(error),
        }
    }

    async fn ask_a_person(&self, live: &Live) -> Result<()> {
        let progress = live.progress().clone();
        let policy = self.policy.load_full();
        let hook = self
            .get_routing_config(&policy, &live.ticket.request.task_type)
            .escalate
            .as_ref()
            .and_then(|escalate| escalate.webhook.as_ref());
        let announce = async {
            if let Some(hook) = hook.filter(|_| !progress.told) {
                // It is tried for as long as an answer could still be used.
                webhook::deliver(
                    &policy.operator_client,
                    &hook.uri,
                    webhook::escalation(&live.view(), self.console_url()),
                    u32::MAX,
                )
                .await;
            }
        };
        let wait = tokio::time::sleep(progress.escalated_until.map(until).unwrap_or_default());
        tokio::pin!(wait);
        tokio::select! {
            () = &mut wait => {}
            () = announce => {
                live.insist(Event::Told(TaskStatus::Escalated)).await?;
                wait.await;
            }
        }
        let error = progress
            .error
            .unwrap_or_else(|| Code::Timeout.because("nobody answered").summary());
        live.insist(self.last_rung(live, error)).await
    }

    /// The task as the ladder takes it, with its key as that is now.
    pub(super) fn task_of(&self, live: &Live) -> Result<Task> {
        let ticket = &live.ticket;
        Ok(Task {
            client: None,
            id: ticket.id,
            caller: self.registry.keyring().caller_of(ticket)?,
            request: ticket.request.clone(),
            major: live.major().into(),
            accepted_at: ticket.created_at,
            deadline: Instant::now() + until(ticket.deadline),
            depth: ticket.depth,
            trace: TraceContext::from_ticket(ticket),
            may_have_side_effects: false,
            nested: false,
            isolated: false,
            recording: None,
        })
    }
}
