//! Nodes that register with, and send their heartbeats to, another host of the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use skillhost_contract::agent::Heartbeat;
use skillhost_contract::{Name, Result};

use super::Agent;
use crate::Router;

#[derive(Serialize, Deserialize)]
pub(crate) struct Beat {
    group: Name,
    node_id: Name,
    /// How long ago it came, so that hosts' clocks need not agree.
    age_ms: u64,
    heartbeat: Heartbeat,
}

impl Agent {
    /// Its last sign of life, if that came to this host and the others have not been told.
    pub fn unshared_beat(&self, now: Instant) -> Option<Beat> {
        let in_flight = self.health.in_flight();
        let mut pulse = self.pulse.lock();
        if self.is_worker()
            && (!pulse.polls.is_empty() || in_flight > 0)
            && now - pulse.seen > self.ttl / 3
        {
            pulse.seen = now;
        }
        if pulse.shared == Some(pulse.seen) {
            return None;
        }
        let since = pulse.shared;
        pulse.shared = Some(pulse.seen);
        pulse.heard_elsewhere = false;
        let fresh = |report: Option<(f64, Instant)>| {
            report
                .filter(|(_, at)| Some(*at) > since)
                .map(|(value, _)| value)
        };
        Some(Beat {
            group: self.group.clone(),
            node_id: self.node_id().clone(),
            age_ms: (now - pulse.seen).as_millis() as u64,
            heartbeat: Heartbeat {
                status: pulse.status,
                cpu_percent: fresh(pulse.cpu_percent),
                success_rate: fresh(pulse.success_rate),
            },
        })
    }

    /// Marks its last sign of life as one that this host did not have itself.
    pub(super) fn mark_heard_elsewhere(&self) {
        let mut pulse = self.pulse.lock();
        (pulse.shared, pulse.heard_elsewhere) = (Some(pulse.seen), true);
    }

    /// While the store is down, no other host's heartbeats get through. A node that was alive is
    /// taken to stay so, and its breaker catches it if not.
    pub fn presume_alive(&self, now: Instant) {
        let mut pulse = self.pulse.lock();
        // Noticing the outage takes a moment, in which a short `ttl` may have lapsed.
        if pulse.heard_elsewhere
            && pulse.shared == Some(pulse.seen)
            && now - pulse.seen <= self.ttl + Duration::from_secs(2)
        {
            (pulse.seen, pulse.shared) = (now, Some(now));
        }
    }
}

impl Router {
    pub(crate) fn hear_beats(&self, beats: Vec<Beat>, waited: Duration) {
        let now = Instant::now();
        for Beat {
            group,
            node_id,
            age_ms,
            heartbeat,
        } in beats
        {
            let at = now.checked_sub(waited + Duration::from_millis(age_ms));
            let Some((agent, at)) = self.agents.node(&group, &node_id).zip(at) else {
                continue;
            };
            // A start's grace is not a heartbeat, so any real one outranks it.
            let is_news = {
                let pulse = agent.pulse.lock();
                at > pulse.seen || pulse.heard_elsewhere
            };
            if is_news {
                let is_back = agent.beat(heartbeat, at.max(agent.lapses_at() - agent.ttl));
                agent.mark_heard_elsewhere();
                if is_back {
                    self.wake_tasks_for(&agent);
                }
            }
        }
    }

    /// Makes the directory as the store has it, but for nodes that this host changes meanwhile.
    pub(crate) async fn follow_agents(&self) -> Result<()> {
        let read = {
            self.agents.edit().forget_changes();
            self.registry.store().agents()
        };
        let (records, now) = (read.await?, Instant::now());
        let mut editor = self.agents.edit();
        let mut removed: foldhash::HashMap<_, _> = self
            .agents
            .all()
            .into_iter()
            .map(|agent| (agent.id(), agent))
            .collect();
        let mut added = Vec::new();
        for record in records {
            let id = (record.group.clone(), record.registration.node_id.clone());
            match removed.get(&id) {
                _ if editor.has_changed(&id) => {}
                Some(known) if ***known == record => _ = removed.remove(&id),
                Some(known) if *known.with_drain(record.drained) == record => {
                    added.push(Arc::new(known.with_drain(record.drained)))
                }
                earlier => added.push(Arc::new(Agent::new(
                    record,
                    earlier.map(|agent| &**agent),
                    now,
                ))),
            }
        }
        removed.retain(|id, _| !editor.has_changed(id));
        added.iter().for_each(|agent| agent.mark_heard_elsewhere());
        editor.change(&Vec::from_iter(removed.values().cloned()), added.clone());
        drop(editor);
        removed
            .values()
            .chain(&added)
            .for_each(|agent| self.wake_tasks_for(agent));
        Ok(())
    }
}
