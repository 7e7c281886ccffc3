//! Reads agents' load from their Prometheus `metrics_url`.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use http::Request;
use skillhost_contract::agent::AgentStatus;
use skillhost_contract::limits::MB;

use super::Agent;
use super::exposition::sample;
use crate::Router;
use crate::egress::Client;

const AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(2);

impl Router {
    pub(crate) async fn scrape_agents(&self) {
        let (policy, now) = (self.policy.load_full(), Instant::now());
        let mut agents = self.agents.all();
        agents.retain(|agent| {
            agent.registration.metrics_url.is_some()
                && agent.vitals(now).status == AgentStatus::Healthy
        });
        let client = &policy.checked_client;
        let each = |agent: std::sync::Arc<Agent>| async move {
            _ = tokio::time::timeout(PATIENCE, scrape(client, &agent)).await
        };
        futures_util::stream::iter(agents)
            .for_each_concurrent(AT_ONCE, each)
            .await;
    }
}

/// A page that cannot be read leaves the agent as its heartbeats describe it.
async fn scrape(client: &Client, agent: &Agent) -> Option<()> {
    let request = Request::get(agent.registration.metrics_url.as_ref()?.as_str())
        .body(Bytes::new())
        .ok()?;
    let response = client
        .exchange(request, 4 * MB)
        .await
        .ok()
        .filter(|response| response.status().is_success())?;
    let page = str::from_utf8(response.body().as_deref()?).ok()?;
    let [cpu_percent, cpu_seconds, success_rate] =
        ["cpu_percent", "process_cpu_seconds_total", "success_rate"].map(|name| sample(page, name));
    let now = Instant::now();
    let mut pulse = agent.pulse.lock();
    let earlier = std::mem::replace(
        &mut pulse.cpu_seconds,
        cpu_seconds.map(|seconds| (seconds, now)),
    );
    let derived = cpu_seconds.zip(earlier).map(|(seconds, (before, at))| {
        100.0 * (seconds - before).max(0.0) / (now - at).as_secs_f64()
    });
    pulse.cpu_percent = cpu_percent
        .or(derived)
        .map(|value| (value, now))
        .or(pulse.cpu_percent);
    pulse.success_rate = success_rate
        .map(|value| (value, now))
        .or(pulse.success_rate);
    Some(())
}
