//! An attempt by a component in the sandbox, with the live network, state and router.

use std::sync::Arc;

use async_trait::async_trait;
use skillhost_contract::state::Change;
use skillhost_contract::{Code, Grant, LOCAL, Name, Result};
use skillhost_registry::Skill;
use skillhost_sandbox::{Call, Ending, Outside, Run, State};
use skillhost_store::{Namespace, Store};

use super::nested::NestedCalls;
use super::{Attempted, Private};
use crate::Router;
use crate::health::Blame;
use crate::policy::Policy;
use crate::retry::FailureKind;
use crate::task::Task;
use crate::throttle::Turn;

impl Router {
    pub(super) async fn attempt_local(
        &self,
        task: &Task,
        policy: &Policy,
        (skill, grant): (&Skill, &Arc<Grant>),
        turn: Result<Option<Turn>>,
        input: String,
        fallback: bool,
    ) -> Attempted {
        let payload = task.request.payload.get();
        let recorder = policy
            .recorders
            .get(skill.name())
            .filter(|recorder| grant.has_operator_grants() && recorder.wants(payload));
        let calls = (!grant.calls.is_empty())
            .then(|| Arc::new(NestedCalls::new(self, task, grant, recorder.is_some())));
        let mut run = match turn {
            Err(error) => Run::never_started(error),
            Ok(_turn) => {
                let call = Call {
                    grant: grant.clone(),
                    task_id: task.id,
                    caller: task.caller.name.clone(),
                    group: task.caller.group.clone(),
                    fallback,
                    deadline: task.deadline,
                    nested: task.nested,
                    record: task.recording.is_some() || recorder.is_some(),
                    outside: self.outside(task, policy, grant, calls.clone()),
                };
                self.registry.run(skill, input, call).await
            }
        };
        // A client's answers are private, and the guest may have put them in any later request.
        let asked = calls.as_ref().is_some_and(|calls| calls.has_client_input());
        if let Some(recorder) = recorder.filter(|_| run.result.is_ok() && !asked) {
            let nested = calls.as_ref().and_then(|calls| calls.answers.as_ref());
            self.record_call(recorder, skill, grant, task, run.recorded.clone(), nested);
        }
        if let Some(recording) = &task.recording {
            recording.lock().append(&mut run.recorded);
        }
        let code = run.result.as_ref().err().map(|error| error.code);
        let acted = run.acted
            || calls
                .as_ref()
                .is_some_and(|calls| calls.may_have_side_effects());
        let kind = match (run.ending, code) {
            (Ending::NeverStarted, Some(Code::Overloaded | Code::RateLimited)) => {
                FailureKind::CapacityExceeded
            }
            _ if !acted => FailureKind::NoSideEffects,
            (Ending::Stopped, Some(Code::Timeout)) => FailureKind::OutcomeUnknown,
            _ => FailureKind::PossibleSideEffects,
        };
        let blame = match run.ending {
            Ending::NeverStarted => Blame::Nobody,
            Ending::Returned | Ending::Stopped => Blame::ProviderAndCaller,
        };
        let mut attempted = Attempted::new(Name::fixed(LOCAL), run.result, kind, blame);
        attempted.attempt.skill = code.map(|_| grant.id.clone());
        attempted.attempt.denials = run.denials;
        attempted.attempt.logs = run.logs.take_if(|_| skill.is_looked_after_by(&task.caller));
        Attempted {
            canned: run.canned,
            usage: run.usage,
            private: Private {
                logs: run.logs,
                calls,
            },
            ..attempted
        }
    }

    fn outside(
        &self,
        task: &Task,
        policy: &Policy,
        grant: &Grant,
        calls: Option<Arc<NestedCalls>>,
    ) -> Outside {
        let client = grant
            .network
            .is_open()
            .then(|| policy.skill_clients.get(&grant.skill))
            .flatten();
        let state = grant
            .state
            .filter(|state| state.live)
            .map(|state| LiveState {
                store: self.registry.store().clone(),
                namespace: Namespace::new(&grant.skill, &task.caller.group),
                quota_bytes: state.quota_bytes,
            });
        Outside {
            http: client.map(|client| self.traced(client, task, grant)),
            state: state.map(|state| Arc::new(state) as _),
            calls: calls.map(|calls| calls as _),
        }
    }
}

struct LiveState {
    store: Store,
    namespace: Namespace,
    quota_bytes: u64,
}

#[async_trait]
impl State for LiveState {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>> {
        self.store.state_value(self.namespace.clone(), key).await
    }

    async fn keys(&self, first: String, skip: u64) -> Result<Vec<String>> {
        self.store
            .state_keys(self.namespace.clone(), first, skip)
            .await
    }

    async fn change(&self, changes: Vec<(String, Change)>) -> Result<Option<Vec<u8>>> {
        self.store
            .change_state(self.namespace.clone(), self.quota_bytes, changes)
            .await
    }
}
