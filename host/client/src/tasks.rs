//! Explains a route, and reads, awaits and ends stored tasks.

use std::time::{Duration, Instant};

use reqwest::Method;
use skillhost_contract::agent::Answer;
use skillhost_contract::stored::{TaskPage, TaskQuery, TaskView};
use skillhost_contract::{Explanation, Json, TaskId, TaskRequest};

use crate::{Client, Error, RETRY_DELAY, Result, read};

/// Under the minute after which proxies tend to close a quiet connection.
const ONE_WAIT: Duration = Duration::from_secs(50);

const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

impl Client {
    pub async fn explain(&self, task: &TaskRequest) -> Result<Explanation> {
        self.post("explain", task).await
    }

    /// The task, when it has ended or `wait` is over.
    pub async fn task(&self, id: TaskId, wait: Duration) -> Result<TaskView> {
        self.get(
            &format!("tasks/{id}"),
            &[("wait_ms", wait.as_millis() as u64)],
        )
        .await
    }

    /// The task, once it has ended. [`TaskView::into_result`] turns any other ending than success
    /// into an error. A wait that has begun lasts through a restart of the host.
    pub async fn wait(&self, id: TaskId) -> Result<TaskView> {
        let (mut reached, mut down_since) = (false, None);
        loop {
            match self.task(id, ONE_WAIT).await {
                Ok(task) if task.status.has_ended() => return Ok(task),
                Ok(_) => (reached, down_since) = (true, None),
                Err(error) => {
                    // A wrong address fails at once. A connection that broke had found a host.
                    reached |= matches!(&error, Error::Transport(error) if !error.is_connect())
                        || error.code().is_some();
                    let down_for = down_since.get_or_insert_with(Instant::now).elapsed();
                    if !reached || !error.is_outage() || down_for > LONGEST_OUTAGE {
                        return Err(error);
                    }
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    /// The result of a stored task. Any other ending, `degraded` among them, is an error.
    pub async fn wait_for_result(&self, id: TaskId) -> Result<Json> {
        self.wait(id).await?.into_result().map_err(Error::Host)
    }

    pub async fn tasks(&self, query: &TaskQuery) -> Result<TaskPage> {
        self.get("tasks", query).await
    }

    pub async fn resolve(&self, id: TaskId, result: Json) -> Result<TaskView> {
        self.post(&format!("tasks/{id}/resolve"), &Answer { result })
            .await
    }

    pub async fn cancel(&self, id: TaskId) -> Result<TaskView> {
        read(self.request(Method::POST, &format!("tasks/{id}/cancel"))).await
    }
}
