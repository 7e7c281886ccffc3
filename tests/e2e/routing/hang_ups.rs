//! Callers that give up.

use serde_json::json;

use crate::harness::{Host, Upstream, until};

#[tokio::test]
async fn a_call_whose_caller_hangs_up_is_counted_as_a_failure() {
    let (host, agent) = (
        Host::start().await,
        Upstream::start(|_| std::future::pending::<()>()).await,
    );
    host.post(
        "agents",
        json!({"node_id": "slow", "endpoint": agent.url, "capabilities": ["job.run"], "ttl": 600}),
    )
    .await
    .ok();
    tokio::select! {
        answer = host.invoke("job.run", json!(1)) => panic!("{answer:?}"),
        () = until("the agent has the task", async || !agent.seen().is_empty()) => {}
    }
    until("it is counted", async || {
        host.get("/metrics").await.text.contains("outcome_unknown")
    })
    .await;
}
