//! Runs the user's function for one task.

use std::pin::Pin;
use std::sync::Arc;

use reqwest::header::HeaderMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use skillhost_contract::Json;
use skillhost_contract::agent::Assignment;
use tokio_util::task::AbortOnDropHandle;

use super::Failure;
use crate::chain;

type Answering = Pin<Box<dyn Future<Output = Result<Json, Failure>> + Send>>;
type Start = dyn Fn(&Json) -> Result<Answering, Failure> + Send + Sync;

#[derive(Clone)]
pub(super) struct Function(Arc<Start>);

impl Function {
    pub fn new<I: DeserializeOwned, O: Serialize, F>(
        function: impl Fn(I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<O, Failure>> + Send + 'static,
    {
        Self(Arc::new(move |payload| {
            let input = serde_json::from_str(payload.get()).map_err(Failure::invalid_input)?;
            let output = function(input);
            Ok(Box::pin(async move { Ok(to_raw_value(&output.await?)?) }))
        }))
    }

    /// On a tokio task of its own, so that a panic fails one task and nothing else.
    pub async fn answer(&self, task: Assignment, headers: &HeaderMap) -> Result<Json, Failure> {
        let (function, task) = (self.0.clone(), Arc::new(task));
        let task_id = task.task_id;
        let work = chain::TASK.scope(task.clone(), async move { function(&task.payload)?.await });
        let running = AbortOnDropHandle::new(tokio::spawn(chain::serving(headers, work)));
        let answer = running.await.unwrap_or_else(|panic| Err(panic.into()));
        answer.map_err(|failure| failure.log_and_redact(task_id))
    }
}
