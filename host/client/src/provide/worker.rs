//! A provider with no inbound port: it asks the host for tasks.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use skillhost_contract::agent::{Capability, Lease, LeaseRequest};
use skillhost_contract::{Code, Json, Name};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::function::Function;
use super::{leave, unless_outage};
use crate::{Client, RETRY_DELAY, Result, chain};

/// Runs a function for each task that it leases.
///
/// ```no_run
/// use skillhost_client::{Client, Failure, Worker, shutdown_signal};
///
/// #[derive(serde::Deserialize)]
/// struct Input { name: String }
///
/// async fn hello(input: Input) -> Result<serde_json::Value, Failure> {
///     Ok(serde_json::json!({"message": format!("Hello, {}!", input.name)}))
/// }
///
/// # async fn example(client: Client) -> Result<(), Box<dyn std::error::Error>> {
/// let worker = Worker::new(client, "worker-1".parse()?, ["hello_world".parse()?]);
/// worker.run(hello, shutdown_signal()?).await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Worker {
    client: Client,
    request: LeaseRequest,
    concurrency: NonZeroUsize,
}

impl Worker {
    pub fn new(client: Client, node_id: Name, task_types: impl IntoIterator<Item = Name>) -> Self {
        let request = LeaseRequest {
            idempotent: Some(false),
            ..LeaseRequest::new(
                node_id,
                task_types.into_iter().map(Capability::from).collect(),
            )
        };
        Self {
            client,
            request,
            concurrency: NonZeroUsize::MIN,
        }
    }

    /// Also provides a task type at a version, with constraints, or as idempotent.
    #[must_use]
    pub fn capability(mut self, capability: Capability) -> Self {
        self.request.capabilities.push(capability);
        self
    }

    /// How many tasks run at once. One by default.
    #[must_use]
    pub fn concurrency(self, concurrency: NonZeroUsize) -> Self {
        Self {
            concurrency,
            ..self
        }
    }

    /// Says that running a task twice does no harm.
    #[must_use]
    pub fn idempotent(mut self) -> Self {
        self.request.idempotent = Some(true);
        self
    }

    /// How long the host takes to notice that the worker has died. 30 s by default. The lease is
    /// extended for as long as the function runs.
    #[must_use]
    pub fn lease(mut self, length: Duration) -> Self {
        self.request.lease_ms = Some(length.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Works until `shutdown` ends, then finishes the running tasks and unregisters.
    ///
    /// It waits out a host that is away, and fails only when the host refuses it.
    pub async fn run<I: DeserializeOwned, O: Serialize, F>(
        self,
        function: impl Fn(I) -> F + Send + Sync + 'static,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()>
    where
        F: Future<Output = Result<O, Failure>> + Send + 'static,
    {
        let (worker, function) = (Arc::new(self), Function::new(function));
        let stopping = CancellationToken::new();
        let mut slots = JoinSet::new();
        for _ in 0..worker.concurrency.get() {
            slots.spawn(worker.clone().work(function.clone(), stopping.clone()));
        }
        stopping.run_until_cancelled(shutdown).await;
        stopping.cancel();
        let ends = slots.join_all().await;
        leave(&worker.client, &worker.request.node_id).await;
        ends.into_iter().collect()
    }

    async fn work(self: Arc<Self>, function: Function, stopping: CancellationToken) -> Result<()> {
        let _stops_the_others = stopping.drop_guard_ref();
        while !stopping.is_cancelled() {
            match unless_outage(&self.request.node_id, self.poll(&stopping).await)? {
                Some(Some(lease)) => self.serve(&function, &lease).await,
                Some(None) => {}
                None => _ = stopping.run_until_cancelled(sleep(RETRY_DELAY)).await,
            }
        }
        Ok(())
    }

    async fn poll(&self, stopping: &CancellationToken) -> Result<Option<Lease>> {
        // Unregistering ends a poll. Hanging up instead could lose a lease that is on its way.
        let end_it = async {
            stopping.cancelled().await;
            loop {
                leave(&self.client, &self.request.node_id).await;
                sleep(RETRY_DELAY).await;
            }
        };
        match beside(self.client.lease(&self.request), end_it).await {
            // The node was removed while the poll was registering it.
            Err(error) if error.code() == Some(Code::NotFound) => {
                sleep(RETRY_DELAY).await;
                Ok(None)
            }
            answer => answer,
        }
    }

    async fn serve(&self, function: &Function, lease: &Lease) {
        let extend = async {
            loop {
                sleep(Duration::from_millis(lease.lease_ms) / 3).await;
                // A lease that is lost is logged when its answer is refused.
                self.client.extend(lease).await.ok();
            }
        };
        let work = async {
            let headers = chain::headers_of(lease);
            let answer = function.answer(lease.task.clone(), &headers).await;
            self.report(lease, answer).await
        };
        if let Err(error) = beside(work, extend).await {
            tracing::warn!(task_id = %lease.task.task_id, %error, "an answer was refused");
        }
    }

    async fn report(&self, lease: &Lease, answer: Result<Json, Failure>) -> Result<()> {
        let failure = match answer {
            Ok(result) => {
                match insist(lease, || self.client.complete(lease, result.clone())).await {
                    Err(error)
                        if matches!(error.code(), Some(Code::BadRequest | Code::TooLarge)) =>
                    {
                        Failure::skill_failed(format!("the host refused the result: {error}"))
                    }
                    taken => return taken,
                }
            }
            Err(failure) => failure,
        };
        let report = failure.report();
        insist(lease, || self.client.fail(lease, &report)).await
    }
}

/// Tries for as long as the lease could last.
async fn insist<F: Future<Output = Result<()>>>(lease: &Lease, send: impl Fn() -> F) -> Result<()> {
    let deadline = Instant::now() + Duration::from_millis(lease.lease_ms);
    loop {
        match send().await {
            Err(error) if error.is_outage() && Instant::now() < deadline => {
                sleep(RETRY_DELAY).await
            }
            answer => return answer,
        }
    }
}

/// Runs `chore` for as long as `work` takes.
async fn beside<T>(work: impl Future<Output = T>, chore: impl Future<Output = Infallible>) -> T {
    tokio::select! {
        done = work => done,
        never = chore => match never {},
    }
}
