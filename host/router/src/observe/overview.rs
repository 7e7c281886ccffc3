//! What is running, what is failing and what needs a person.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Instant;

use foldhash::HashMap;
use jiff::Timestamp;
use skillhost_contract::agent::AgentStatus;
use skillhost_contract::overview::{AgentCounts, Backlog, Failure, Overview, Step};
use skillhost_contract::stored::TaskQuery;
use skillhost_contract::{Key, Result, Role, TaskStatus};
use skillhost_store::TaskFilter;

use super::series::{STEP, STEPS, Tally};
use crate::Router;

const MOST_FAILURES: usize = 10;

impl Router {
    pub async fn overview(&self, viewer: &Key) -> Result<Overview> {
        viewer.require(Role::Operator, "see the overview")?;
        let mut backlog = self.backlog(|group| viewer.sees_group(group));
        if self.is_clustered() {
            backlog.escalated = self.escalated_in_cluster(viewer).await?;
        }
        let activity = &self.activity;
        let started_at = Timestamp::now() - activity.started.elapsed();
        let last = activity.step();
        let first = (last + 1).saturating_sub(STEPS as u64);
        let mut tallies = vec![Tally::default(); (last + 1 - first) as usize];
        let (mut total, mut failures) = (Tally::default(), HashMap::default());
        for shard in activity.each_shard() {
            let visible = shard
                .series
                .iter()
                .filter(|(group, _)| viewer.sees_group(group));
            let buckets = visible.flat_map(|(_, series)| series.buckets());
            for bucket in buckets.filter(|bucket| (first..=last).contains(&bucket.step)) {
                tallies[(bucket.step - first) as usize].merge(&bucket.tally);
                total.merge(&bucket.tally);
                for (task_type, code, count) in &bucket.failures {
                    *failures.entry((task_type.clone(), *code)).or_default() += count;
                }
            }
        }
        let failure = |((task_type, code), count)| Failure {
            task_type,
            code,
            count,
        };
        let mut failures: Vec<_> = failures.into_iter().map(failure).collect();
        failures.sort_by_key(|own| {
            (
                Reverse(own.count),
                own.task_type.clone(),
                <&str>::from(own.code),
            )
        });
        failures.truncate(MOST_FAILURES);
        let resident: BTreeMap<_, _> = activity.resident.lock().iter().copied().collect();
        let step = |(step, tally): (u64, &Tally)| Step {
            at: started_at + STEP * step as u32,
            traffic: tally.traffic(),
            resident_bytes: resident.range(..=step).next_back().map(|(_, bytes)| *bytes),
        };
        Ok(Overview {
            step_ms: STEP.as_millis() as u64,
            steps: (first..).zip(&tallies).map(step).collect(),
            total: total.traffic(),
            failures,
            backlog,
            agents: self.agent_counts(viewer),
        })
    }

    pub(crate) fn backlog(&self, in_group: impl Fn(&str) -> bool) -> Backlog {
        let mut backlog = Backlog::default();
        for live in self
            .stored
            .all()
            .iter()
            .filter(|live| in_group(&live.ticket.group))
        {
            match live.progress().status {
                TaskStatus::Pending => backlog.pending += 1,
                TaskStatus::Running => backlog.running += 1,
                TaskStatus::Escalated => backlog.escalated += 1,
                _ => {}
            }
        }
        backlog
    }

    /// A task needs a person whichever host holds it.
    async fn escalated_in_cluster(&self, viewer: &Key) -> Result<u64> {
        let query = TaskQuery {
            status: Some(TaskStatus::Escalated),
            ..TaskQuery::default()
        };
        let most = self.config().queue.max_tasks as usize;
        Ok(self
            .registry
            .store()
            .task_ids(TaskFilter::of(viewer), query, most)
            .await?
            .len() as u64)
    }

    fn agent_counts(&self, viewer: &Key) -> AgentCounts {
        let (mut counts, now) = (AgentCounts::default(), Instant::now());
        for agent in self
            .agents
            .all()
            .iter()
            .filter(|agent| viewer.sees_group(&agent.group))
        {
            match agent.vitals(now).status {
                AgentStatus::Healthy => counts.healthy += 1,
                AgentStatus::Draining => counts.draining += 1,
                AgentStatus::Unhealthy => counts.unhealthy += 1,
            }
        }
        counts
    }
}
