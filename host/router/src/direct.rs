//! A direct call, from its admission to its record.

use std::time::Instant;

use skillhost_contract::{Code, Error, Outcome, Result, TaskStatus};

use crate::Router;
use crate::task::Task;

/// Records a call once, even if its caller hangs up: a provider that hangs must show as failing.
struct OpenCall<'a> {
    router: &'a Router,
    task: Option<Task>,
    started: Instant,
}

impl OpenCall<'_> {
    fn end(&mut self, outcome: &mut Result<Outcome>) {
        let Some(task) = self.task.take() else { return };
        let (code, took) = (
            outcome.as_ref().err().map(|error| error.code),
            self.started.elapsed(),
        );
        self.router.count_task(
            &task.caller.group,
            &task.request.task_type,
            TaskStatus::Succeeded,
            code,
            took,
        );
        self.router.activity.keep(task, outcome, took);
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.task.is_some() {
            self.end(&mut Err(Code::OutcomeUnknown.because("the caller hung up")));
        }
    }
}

impl Router {
    pub(crate) async fn invoke_task(&self, task: Task) -> Result<Outcome> {
        let mut call = OpenCall {
            router: self,
            task: None,
            started: Instant::now(),
        };
        let task = call.task.insert(task);
        let mut outcome = async {
            let _turn = self.policy.load().admit(task, &self.registry.catalog())?;
            let climbed = self.climb(task, None).await;
            climbed
                .map(|success| success.outcome)
                .map_err(|error| self.degrade_error(task, error))
        }
        .await;
        call.end(&mut outcome);
        outcome
    }

    /// Turns a direct call's `error` into `degraded`, where its type has a template that applies.
    fn degrade_error(&self, task: &Task, mut error: Error) -> Error {
        let Some(template) = self.get_degraded_response(&task.request.task_type, &error) else {
            return error;
        };
        let mut degraded = Code::Degraded.because(format!("no provider answered: {error}"));
        degraded.attempts = std::mem::take(&mut error.attempts);
        degraded.task_id = Some(task.id);
        degraded.degraded_response = Some(template);
        degraded
    }
}
