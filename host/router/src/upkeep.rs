//! Work that no request asks for.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use skillhost_contract::Result;

use crate::Router;

/// Sweeps come this often, or as often as the shortest time that they enforce.
const SWEEP_MS: std::ops::RangeInclusive<u64> = 100..=10_000;

pub(crate) fn start(router: &Router) {
    spawn(router, |router| async move {
        loop {
            router.activity.sample_memory();
            router.activity.forget_quiet_groups();
            tokio::time::sleep(crate::observe::STEP).await;
        }
    });
    spawn(router, |router| async move {
        let mut changes = router.registry.changes();
        while changes.changed().await.is_ok() {
            router.lines.wake_everyone();
        }
    });
    spawn(router, |router| async move {
        loop {
            tokio::time::sleep(Duration::from_millis(
                router.config().agents.scrape_ms.get().into(),
            ))
            .await;
            router.scrape_agents().await;
        }
    });
    spawn(router, |router| async move {
        loop {
            let config = router.config();
            let pause = config
                .queue
                .retention_ms
                .min(config.agents.remove_after_ms)
                .min(config.audit.retention_ms.get())
                .clamp(*SWEEP_MS.start(), *SWEEP_MS.end());
            tokio::time::sleep(Duration::from_millis(pause)).await;
            if let Err(error) = sweep(&router).await {
                tracing::warn!("old tasks, agents and audit entries could not be removed: {error}");
            }
        }
    });
}

fn spawn<F: Future<Output = ()> + Send + 'static>(router: &Router, work: impl FnOnce(Router) -> F) {
    tokio::spawn(
        router
            .draining
            .clone()
            .run_until_cancelled_owned(work(router.clone())),
    );
}

async fn sweep(router: &Router) -> Result<()> {
    let (config, now) = (router.config(), Instant::now());
    let kept = Duration::from_millis(config.agents.remove_after_ms);
    router
        .remove_agents(|agent| agent.vitals(now).silent_for > agent.ttl.saturating_add(kept))
        .await?;
    router.forget_departed(now);
    let before = config.queue.kept_since(Timestamp::now());
    let store = router.registry.store();
    store.purge_tasks(before).await?;
    let audit_cutoff = config.audit.get_cutoff(Timestamp::now());
    store.purge_audit(audit_cutoff).await
}
