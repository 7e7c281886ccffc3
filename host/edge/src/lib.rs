//! Edge mode: a host that forwards to a hub under one key of its own, and carries on without it.
//!
//! One rule keeps a task from running twice. A send is counted on disk before it begins, and taken
//! back only if it certainly left nothing at the hub. A task runs here only while that count is 0.

mod autonomy;
mod cache;
mod calls;
mod courier;
mod enrolling;
mod hub;
mod nodes;
mod sweep;
mod tasks;
mod tracking;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use skillhost_contract::config::FallbackMode;
use skillhost_contract::{Code, Key, Result};
use skillhost_router::Router;
use skillhost_store::{Stage, Store};
use tokio::sync::{Mutex, Notify, RwLock, watch};

pub use hub::Passed;

pub struct Edge {
    router: Router,
    hub: hub::Hub,
    /// Marked whenever a task stops waiting.
    moved: watch::Sender<()>,
    /// Has the courier make its round before the interval is over.
    hurry: Notify,
    /// The revision of the hub's catalog that the cache holds.
    cached: Mutex<Option<String>>,
    enrolling: parking_lot::Mutex<enrolling::Enrolling>,
    /// A request shares it from its look at a node's owner until it is in `enrolling`. A sweep has
    /// it alone while it frees nodes.
    claiming: RwLock<()>,
    /// When a sweep of the nodes last aged `enrolling`.
    sweeping: Mutex<Instant>,
}

#[derive(Serialize)]
pub struct EdgeStatus {
    pub connected: bool,
    pub failed_connections: u32,
    /// Whether tasks that were never sent now run here.
    pub autonomous: bool,
    /// Tasks that the hub has not acknowledged.
    pub waiting: usize,
}

impl Edge {
    /// Call it before the router starts, so that the tasks which that takes up say where they ran.
    pub fn new(router: Router, url: &str, token: &str) -> Result<Arc<Self>> {
        let edge = Arc::new(Self {
            hub: hub::Hub::new(url, token)?,
            moved: watch::Sender::new(()),
            hurry: Notify::new(),
            cached: Default::default(),
            enrolling: Default::default(),
            claiming: RwLock::new(()),
            sweeping: Mutex::new(Instant::now()),
            router,
        });
        let relay = edge.clone();
        edge.router
            .relay_through(Box::new(move |caller, request, origin| {
                Box::pin(relay.clone().invoke(caller, request, origin))
            }));
        Ok(edge)
    }

    /// Delivers tasks, keeps the cache fresh and sweeps the nodes, until the host shuts down.
    pub async fn run(self: Arc<Self>) {
        let work = async { tokio::join!(self.make_rounds(), self.keep_cache(), self.keep_nodes()) };
        self.router.unless_draining(work).await;
    }

    pub async fn status(&self) -> Result<EdgeStatus> {
        Ok(EdgeStatus {
            connected: self.hub.is_connected(),
            failed_connections: self.hub.failures(),
            autonomous: self.is_autonomous(),
            waiting: self.store().outgoing_at(Stage::Waiting).await?.len(),
        })
    }

    /// Checks that `key`, which may be about to be created, is in the group of all other keys that
    /// are not admins. At the hub an edge is one group, whose state, directories and nodes are shared.
    pub fn check_single_group(&self, key: &Key) -> Result<()> {
        match self.router.registry().keyring().find_other_group(&key.group) {
            Some(other) if !key.is_admin() => Err(Code::Forbidden.because(format!(
                "an edge serves one group, and it has keys in {other} while {} is in {}: give each group its own edge",
                key.name, key.group
            ))),
            _ => Ok(()),
        }
    }

    fn store(&self) -> &Store {
        self.router.registry().store()
    }

    fn retry_interval(&self) -> Duration {
        Duration::from_millis(self.router.config().edge.retry_ms.get().into())
    }

    fn has_given_up(&self) -> bool {
        self.hub.failures() >= self.router.config().edge.max_failures.get()
    }

    fn is_autonomous(&self) -> bool {
        self.has_given_up() && self.router.config().edge.fallback_mode == FallbackMode::Direct
    }
}
