//! Several hosts on one PostgreSQL.
//!
//! A stored task belongs to the host that accepted it, which runs it by the same rules as a lone
//! host does. The database records who is alive and who owns what, and carries the few messages
//! that let a worker or a waiting client use any host.

mod exchange;
mod follow;
mod gossip;
mod membership;
mod workers;

use std::sync::atomic::{AtomicBool, AtomicU64};

use foldhash::HashMap;
use parking_lot::Mutex;
use skillhost_contract::{Json, Result};
use skillhost_store::HostId;
use tokio::sync::oneshot;

pub(crate) use exchange::{Message, Question};

use crate::Router;

#[derive(Default)]
pub(crate) struct Cluster {
    /// As of the last renewal.
    others: Mutex<Vec<HostId>>,
    /// Set when memory and the store may disagree about which tasks are this host's.
    pub in_doubt: AtomicBool,
    /// Set while the store cannot be reached.
    cut_off: AtomicBool,
    /// Set while a renewal is overdue: a store that is silent gives no error for a long time.
    stalled: AtomicBool,
    questions: AtomicU64,
    awaited: Mutex<HashMap<u64, oneshot::Sender<Result<Json>>>>,
    demand: gossip::Demand,
}

impl Router {
    pub(crate) fn is_clustered(&self) -> bool {
        self.registry.store().is_shared()
    }

    /// These go on through a drain: attempts that are finishing still need their lease and their
    /// workers' answers.
    pub(crate) async fn join_cluster(&self) -> Result<()> {
        self.renew().await?;
        let router = self.clone();
        tokio::spawn(async move {
            router
                .left
                .run_until_cancelled(async {
                    tokio::join!(
                        router.stay_a_member(),
                        router.follow(),
                        router.report(),
                        router.registry.prefetch()
                    )
                })
                .await
        });
        Ok(())
    }

    /// Hands what is left of this host's tasks to the others.
    pub(crate) async fn leave_cluster(&self) {
        self.left.cancel();
        if let Err(error) = self.registry.store().leave().await {
            tracing::warn!("this host's tasks will be taken over when its lease expires: {error}");
        }
    }
}
