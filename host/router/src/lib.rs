//! Sends each task to a provider: a local component, a pushed-to agent or a pulling worker.
//!
//! `matching` decides who, `attempt` runs one provider, and `ladder` goes from one attempt to the
//! next. A direct call is the ladder alone; `stored` runs the same ladder and writes down each step.

mod address;
mod agents;
mod attempt;
mod callable;
mod cluster;
mod direct;
mod drain;
mod egress;
mod forgetting;
mod governance;
mod headers;
mod health;
mod ladder;
mod lines;
mod matching;
mod metrics;
mod observe;
mod policy;
mod recording;
mod relay;
mod retry;
mod stored;
mod task;
mod throttle;
mod traces;
mod upkeep;
mod webhook;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use skillhost_contract::manifest::CannedResponse;
use skillhost_contract::{Config, Explanation, Key, Name, Outcome, Result, TaskRequest};
use skillhost_registry::Registry;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use attempt::McpClient;
pub use callable::Callable;
pub use relay::Relay;
pub use task::{DIRECT_TIMEOUT_MS, Provenance};
pub use traces::TraceContext;

use policy::Policy;
use task::Task;

#[derive(Clone)]
pub struct Router(Arc<Shared>);

#[doc(hidden)]
pub struct Shared {
    registry: Registry,
    policy: ArcSwap<Policy>,
    /// Whether addresses that callers supply may be on loopback.
    on_loopback: bool,
    agents: agents::Directory,
    leases: agents::Leases,
    signer: agents::Signer,
    local_health: health::LocalHealth,
    turns: matching::Turns,
    hashed_tools: callable::HashedTools,
    lines: lines::Lines,
    stored: stored::Queue,
    /// Wakes the tasks that wait for a person.
    revocations: Notify,
    metrics: metrics::Metrics,
    activity: observe::Activity,
    traces: std::sync::OnceLock<traces::Exporter>,
    /// Stands in for `public_url`.
    address: std::sync::OnceLock<std::net::SocketAddr>,
    relay: std::sync::OnceLock<Relay>,
    cluster: cluster::Cluster,
    draining: CancellationToken,
    /// Cancelled once this host has handed its tasks to the rest of its cluster.
    left: CancellationToken,
    /// Stored tasks' attempts, which a shutdown waits for.
    attempts: TaskTracker,
}

impl Deref for Router {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Router {
    /// `on_loopback` says that the host itself listens only there.
    pub async fn open(registry: Registry, config: Config, on_loopback: bool) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            policy: ArcSwap::from_pointee(Policy::new(config, on_loopback, None)),
            on_loopback,
            agents: agents::Directory::restore(registry.store().agents().await?, Instant::now()),
            leases: agents::Leases::default(),
            signer: agents::Signer::open(registry.store()).await?,
            local_health: health::LocalHealth::default(),
            turns: matching::Turns::default(),
            hashed_tools: callable::HashedTools::default(),
            lines: lines::Lines::default(),
            stored: stored::Queue::default(),
            revocations: Notify::new(),
            metrics: metrics::Metrics::default(),
            activity: observe::Activity::default(),
            traces: std::sync::OnceLock::new(),
            address: std::sync::OnceLock::new(),
            relay: std::sync::OnceLock::new(),
            cluster: cluster::Cluster::default(),
            draining: CancellationToken::new(),
            left: CancellationToken::new(),
            attempts: TaskTracker::new(),
            registry,
        })))
    }

    /// Takes up the stored tasks, and starts the work that no request asks for.
    pub async fn start(&self) -> Result<()> {
        self.start_traces()?;
        self.reconcile_tasks().await?;
        if self.is_clustered() {
            self.join_cluster().await?;
        }
        self.note_configuration();
        upkeep::start(self);
        Ok(())
    }

    /// Whether the host listens only on loopback.
    pub fn is_on_loopback(&self) -> bool {
        self.on_loopback
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn config(&self) -> Arc<Config> {
        self.policy.load().config.clone()
    }

    /// Applies to every attempt that starts from now on.
    pub fn reconfigure(&self, config: Config) {
        self.policy
            .store(Policy::new(config, self.on_loopback, Some(&self.policy.load())).into());
        self.note_configuration();
        self.lines.wake_everyone();
    }

    /// Routes a task and gives its outcome. Nothing is stored.
    pub async fn invoke(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
    ) -> Result<Outcome> {
        if let Some(relay) = self.relay.get() {
            return relay(caller, request, provenance).await;
        }
        self.invoke_task(Task::direct(caller, request, provenance)?)
            .await
    }

    /// As [`Self::invoke`], and also gives the live HTTP answers that the guest got.
    pub async fn invoke_recording(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
    ) -> (Result<Outcome>, Vec<CannedResponse>) {
        let recording = Arc::new(Mutex::default());
        let task = Task::direct(caller, request, Provenance::default());
        let outcome = async {
            self.invoke_task(Task {
                recording: Some(recording.clone()),
                ..task?
            })
            .await
        }
        .await;
        (outcome, std::mem::take(&mut recording.lock()))
    }

    /// Says who would run a task, and why each other provider would not. Nothing runs.
    pub fn explain(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
    ) -> Result<Explanation> {
        let task = Task::direct(caller, request, provenance)?;
        let policy = self.policy.load_full();
        policy.permit(&task, &self.registry.catalog())?;
        self.explain_task(&policy, &task)
    }

    /// Revokes a key, and at once removes its agents and fails its waiting tasks.
    pub async fn revoke_key(&self, caller: &Key, name: Name) -> Result<()> {
        let (router, caller) = (self.clone(), caller.clone());
        skillhost_registry::uninterrupted(async move {
            router
                .registry
                .keyring()
                .revoke(&caller, name.clone())
                .await?;
            router.wake_revoked_tasks();
            let keyring = router.registry.keyring();
            let is_revoked = |agent: &agents::Agent| {
                agent.key == name && keyring.find_by_id(&agent.key_id).is_none()
            };
            router.remove_agents(is_revoked).await
        })
        .await
    }
}
