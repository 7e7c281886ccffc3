//! Sends a task so that a lost response never leads to a second run.

use std::time::{Duration, SystemTime};

use reqwest::{Method, RequestBuilder};
use skillhost_contract::stored::TaskView;
use skillhost_contract::{Code, Outcome, TaskId, TaskRequest};

use crate::{Client, Error, MARGIN, Result, format_causes, read};

/// The host's default `timeout_ms` for a direct call.
const DIRECT_TIMEOUT_MS: u64 = 60_000;

/// The slowest upload that a request's timeout allows for.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 8 * 1024;

/// The delays before the retries of `publish`. They add up to about 13 s.
const PUBLISH_RETRY_DELAYS_MS: [u64; 7] = [100, 200, 400, 800, 1600, 3200, 6400];

impl Client {
    /// Runs a task now. It is sent once: if the response is lost, the error is `outcome_unknown`.
    pub async fn invoke(&self, task: &TaskRequest) -> Result<Outcome> {
        let timeout = Duration::from_millis(task.timeout_ms.unwrap_or(DIRECT_TIMEOUT_MS));
        match read(self.build_task_request("invoke", task, timeout)).await {
            Err(error) if is_response_lost(&error) => {
                Err(to_outcome_unknown("the task may have run", error, None))
            }
            outcome => outcome,
        }
    }

    /// Stores a task, and returns once it is on the host's disk.
    ///
    /// The same `task.task_id` or `idempotency_key` gives the same task; with neither, an id is
    /// generated. The request is retried if its response is lost. If it is still not known whether
    /// the task was stored, the error is `outcome_unknown`: publish again with [`Error::task_id`].
    pub async fn publish(
        &self,
        task: &TaskRequest,
        idempotency_key: Option<&str>,
    ) -> Result<TaskView> {
        let mut task = task.clone();
        // Not beside a key: a second call with that key and a new id would be a conflict.
        if idempotency_key.is_none() {
            task.task_id.get_or_insert(TaskId::at(SystemTime::now()));
        }
        let send_task = async || {
            let mut request = self.build_task_request("tasks", &task, Duration::ZERO);
            if let Some(key) = idempotency_key {
                request = request.header("idempotency-key", key);
            }
            read::<TaskView>(request).await
        };
        let mut last_error = match send_task().await {
            Err(error) if may_be_stored(&error) => error,
            Err(Error::Host(mut problem)) => {
                problem.task_id = problem.task_id.or(task.task_id);
                return Err(problem.into());
            }
            result => return result,
        };
        // The task may be stored, so from here on only a success settles its outcome.
        for delay_ms in PUBLISH_RETRY_DELAYS_MS {
            if !last_error.is_outage() && !may_be_stored(&last_error) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            match send_task().await {
                Ok(stored) => return Ok(stored),
                Err(error) => last_error = error,
            }
        }
        let identity = task.task_id.map_or_else(
            || "the same idempotency key".to_owned(),
            |task_id| format!("the task id {task_id}"),
        );
        let summary =
            format!("the task may have been stored, so publish it again only with {identity}");
        Err(to_outcome_unknown(&summary, last_error, task.task_id))
    }

    /// `host_wait` is how long the host may take over the task before it responds.
    fn build_task_request(
        &self,
        path: &str,
        task: &TaskRequest,
        host_wait: Duration,
    ) -> RequestBuilder {
        let upload_seconds = task.payload.get().len() / MIN_UPLOAD_BYTES_PER_SECOND;
        let timeout = host_wait + MARGIN + Duration::from_secs(upload_seconds as u64);
        self.request(Method::POST, path).json(task).timeout(timeout)
    }
}

/// Whether the request may have reached the host although no response of the host's came back.
fn is_response_lost(error: &Error) -> bool {
    match error {
        Error::Transport(error) => !error.is_connect() && !error.is_builder(),
        // A proxy's error page does not say whether the proxy had forwarded the request.
        Error::InvalidResponse { status, .. } => status.is_server_error() || status.is_success(),
        Error::Host(_) | Error::Unusable(_) => false,
    }
}

/// The host also reports a commit whose result it did not receive as `storage_unavailable`.
fn may_be_stored(error: &Error) -> bool {
    is_response_lost(error)
        || matches!(
            error.code(),
            Some(Code::StorageUnavailable | Code::Internal)
        )
}

fn to_outcome_unknown(summary: &str, cause: Error, task_id: Option<TaskId>) -> Error {
    let mut problem = Code::OutcomeUnknown.because(format!("{summary}: {}", format_causes(&cause)));
    problem.task_id = task_id;
    problem.into()
}
