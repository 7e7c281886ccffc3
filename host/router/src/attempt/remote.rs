//! An attempt by an agent that is pushed to, or by a worker that holds a lease.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde_json::value::RawValue;
use skillhost_contract::agent::{Assignment, CHAIN_HEADER};
use skillhost_contract::limits::MB;
use skillhost_contract::{Code, Json};

use super::Attempted;
use super::response::{Failure, read_result};
use crate::Router;
use crate::agents::{Agent, Receipt, WaitingPoll};
use crate::health::Blame;
use crate::matching::{Provider, check_output};
use crate::policy::Policy;
use crate::retry::FailureKind;
use crate::task::Task;

impl Router {
    #[expect(clippy::too_many_arguments)]
    pub(super) async fn attempt_remote(
        &self,
        task: &Task,
        policy: &Policy,
        provider: &Provider,
        agent: &Arc<Agent>,
        poll: Option<WaitingPoll>,
        input: String,
        fallback: bool,
    ) -> Attempted {
        let (started, mut receipt) = (Instant::now(), None);
        let answer = async {
            let assignment = Assignment {
                task_id: task.id,
                task_type: provider
                    .get_offered_type()
                    .unwrap_or(&task.request.task_type)
                    .clone(),
                version: provider.version(),
                payload: RawValue::from_string(input).map_err(|error| {
                    Failure(
                        Code::InvalidInput.because(error),
                        FailureKind::NoSideEffects,
                        Blame::Nobody,
                    )
                })?,
                fallback,
                timeout_ms: task.remaining().as_millis() as u64,
            };
            match poll {
                Some(poll) => self.lend(task, agent, poll, assignment, &mut receipt).await,
                None => self.push(task, policy, agent, &assignment).await,
            }
        };
        let answer = tokio::select! {
            biased;
            answer = answer => answer,
            failure = abandonment(task, agent) => Err(failure),
        };
        let contract = provider.contract().map(|skill| &**skill);
        let answer = answer.and_then(|result| match check_output(contract, result) {
            Ok(result) => Ok(result),
            Err(error) => {
                receipt
                    .take()
                    .map(|receipt| receipt.send(Err(error.clone())));
                Err(Failure::bad_result(error))
            }
        });
        let node_id = agent.node_id().clone();
        let mut attempted = match answer {
            Ok(result) => Attempted::new(
                node_id,
                Ok(result),
                FailureKind::PossibleSideEffects,
                Blame::Nobody,
            ),
            Err(Failure(error, kind, blame)) => {
                Attempted::new(node_id.clone(), Err(error.context(node_id)), kind, blame)
            }
        };
        attempted.usage.duration_us = started.elapsed().as_micros() as u64;
        Attempted {
            receipt,
            ..attempted
        }
    }

    async fn push(
        &self,
        task: &Task,
        policy: &Policy,
        agent: &Agent,
        assignment: &Assignment,
    ) -> Result<Json, Failure> {
        let request = self
            .request_for(task, agent, assignment)
            .ok_or_else(|| Failure::unreachable("its endpoint is not a URL"))?;
        let most_mb = policy.config.limits.resources.max_output_mb;
        let response = policy
            .checked_client
            .exchange(request, most_mb as usize * MB)
            .await
            .map_err(Failure::from_http_error)?;
        read_result(response, most_mb)
    }

    fn request_for(
        &self,
        task: &Task,
        agent: &Agent,
        assignment: &Assignment,
    ) -> Option<Request<Bytes>> {
        let mut request = Request::post(agent.endpoint.clone()?);
        for (name, value) in task.trace.get_headers() {
            request = request.header(name, value);
        }
        request
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .header(
                AUTHORIZATION,
                self.signer.authorization(agent, Instant::now())?,
            )
            .header(CHAIN_HEADER, task.depth)
            .body(serde_json::to_vec(assignment).ok()?.into())
            .ok()
    }

    async fn lend(
        &self,
        task: &Task,
        agent: &Arc<Agent>,
        poll: WaitingPoll,
        assignment: Assignment,
        kept: &mut Option<Receipt>,
    ) -> Result<Json, Failure> {
        let hung_up = || {
            Failure(
                Code::NoProvider.because("it stopped waiting"),
                FailureKind::WorkerDisconnected,
                Blame::Nobody,
            )
        };
        let lease = self
            .leases
            .grant(poll, agent.clone(), task, assignment)
            .ok_or_else(hung_up)?;
        let expired = || Failure::interrupted(Code::Timeout.because("its lease expired"));
        match lease.answer().await.ok_or_else(expired)? {
            (Ok(result), receipt) => {
                *kept = Some(receipt);
                Ok(result)
            }
            (Err(report), receipt) => {
                receipt.send(Ok(())).ok();
                Err(Failure::from_worker_report(report))
            }
        }
    }
}

/// Ends at the task's deadline, or as soon as a pushed-to agent's heartbeats stop.
async fn abandonment(task: &Task, agent: &Agent) -> Failure {
    loop {
        let lapses_at = if agent.is_worker() {
            task.deadline
        } else {
            agent.lapses_at()
        };
        let now = Instant::now();
        if now >= task.deadline {
            return Failure::interrupted(
                Code::Timeout.because("it had not answered when the task's time ran out"),
            );
        }
        if now >= lapses_at {
            return Failure::interrupted(
                Code::Timeout.because("its heartbeats stopped while it had the task"),
            );
        }
        tokio::time::sleep_until(lapses_at.min(task.deadline).into()).await;
    }
}
