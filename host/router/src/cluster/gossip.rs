//! What hosts keep telling each other: the heartbeats that they have had, and their waiting tasks.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use skillhost_contract::Name;
use skillhost_store::HostId;
use tokio::sync::Notify;

use super::Message;
use crate::Router;

/// How often demand is looked at. It is sent when it changes.
const TICK: Duration = Duration::from_millis(20);
const TICKS_BETWEEN_BEATS: u32 = 10;
const TICKS_BETWEEN_REMINDERS: u32 = 50;

/// A host that has stopped reminding the others is no longer asked.
const DEMAND_LIFE: Duration = Duration::from_secs(3);

/// Task types, each with the best rank that waits for it.
type Wanted = Vec<(Name, i64)>;

/// What other hosts' tasks are waiting for.
#[derive(Default)]
pub(super) struct Demand {
    by_host: Mutex<HashMap<HostId, (Instant, Wanted)>>,
    changed: Notify,
}

impl Demand {
    pub fn note(&self, host: HostId, wanted: Wanted) {
        let mut by_host = self.by_host.lock();
        by_host.retain(|_, (at, _)| at.elapsed() < DEMAND_LIFE);
        let is_news = !wanted.is_empty()
            && by_host
                .get(&host)
                .is_none_or(|(_, before)| *before != wanted);
        by_host.insert(host, (Instant::now(), wanted));
        if is_news {
            self.changed.notify_waiters();
        }
    }

    /// The hosts that want one of these types, each with its best rank, the best first.
    pub fn of(&self, task_types: &[Name]) -> Vec<(i64, HostId)> {
        let best = |wanted: &[(Name, i64)]| {
            wanted
                .iter()
                .filter(|(name, _)| task_types.contains(name))
                .map(|(_, rank)| *rank)
                .min()
        };
        let by_host = self.by_host.lock();
        let fresh = by_host
            .iter()
            .filter(|(_, (at, _))| at.elapsed() < DEMAND_LIFE);
        let mut hosts: Vec<_> = fresh
            .filter_map(|(host, (_, wanted))| Some((best(wanted)?, *host)))
            .collect();
        hosts.sort();
        hosts
    }

    pub async fn news_of(&self, task_types: &[Name]) {
        loop {
            self.changed.notified().await;
            if !self.of(task_types).is_empty() {
                return;
            }
        }
    }
}

impl Router {
    /// Tells the other hosts of the heartbeats that this one has had, and of its waiting tasks.
    pub(super) async fn report(&self) {
        let (mut pulled, mut told) = (HashSet::default(), Vec::new());
        for tick in (0..TICKS_BETWEEN_REMINDERS).cycle() {
            tokio::time::sleep(TICK).await;
            let cut_off = self.cluster.cut_off.load(Ordering::Relaxed);
            if tick % TICKS_BETWEEN_BEATS == 0 {
                let agents = self.agents.all();
                pulled = agents
                    .iter()
                    .filter(|agent| agent.is_worker())
                    .flat_map(|agent| agent.task_types().cloned())
                    .collect();
                let now = Instant::now();
                if cut_off || self.cluster.stalled.load(Ordering::Relaxed) {
                    agents.iter().for_each(|agent| agent.presume_alive(now));
                }
                if cut_off {
                    continue;
                }
                let beats: Vec<_> = agents
                    .iter()
                    .filter_map(|agent| agent.unshared_beat(now))
                    .collect();
                if !beats.is_empty() {
                    drop(self.tell(None, &Message::Beats(beats)));
                }
            }
            let wanted = if self.is_draining() {
                Vec::new()
            } else {
                self.lines.best_ranks(|name| pulled.contains(name))
            };
            if !cut_off && (wanted != told || (tick == 0 && !wanted.is_empty())) {
                drop(self.tell(None, &Message::Demand(wanted.clone())));
                told = wanted;
            }
        }
    }
}
