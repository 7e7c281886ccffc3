//! What one host is told holds on all.

use serde_json::json;

use super::{poll, publish, three_hosts};
use crate::harness::{Api, Host, Postgres, Setup, Upstream, guest, manifest, until};

#[tokio::test]
async fn skills_statuses_and_keys_reach_every_host() {
    let (_database, [first, second, third]) = three_hosts("").await;
    let token = first
        .key(json!({"name": "bot", "role": "agent"}))
        .await
        .token;
    second
        .register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    let everywhere = async |status: u16| {
        for host in [&first, &second, &third] {
            let bot = Api::new(&host.url, &token);
            until(&format!("a call gives {status}"), async || {
                bot.invoke("echo", json!(1)).await.status == status
            })
            .await;
        }
    };
    everywhere(200).await;
    third
        .put("skills/echo/1.0/status", json!({"status": "disabled"}))
        .await
        .ok();
    everywhere(503).await;
    second.delete("keys/bot").await.ok();
    everywhere(401).await;
}

#[tokio::test]
async fn a_prune_frees_the_compiled_code_of_every_host_even_one_that_was_down() {
    let database = Postgres::start();
    let start = || {
        Host::with(Setup {
            args: vec!["--storage".into(), database.url.clone()],
            own_cache: true,
            ..Setup::default()
        })
    };
    let (first, second, mut third) = tokio::join!(start(), start(), start());
    first
        .register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    for host in [&second, &third] {
        until("it is cached", async || host.cached_components() == 1).await;
    }
    third.signal(rustix::process::Signal::KILL);
    first.cli(&["status", "echo@1.0", "disabled"]).await.ok();
    first.cli(&["prune"]).await.ok();
    third.restart().await;
    for host in [&first, &second, &third] {
        until("it is freed", async || host.cached_components() == 0).await;
    }
}

#[tokio::test]
async fn two_hosts_cannot_both_pass_the_gate_with_conflicting_versions() {
    let (_database, [first, second, _]) = three_hosts("").await;
    let version = |version: String, kind| {
        manifest(
            "mail",
            json!({"version": version, "contract": {"input_schema": {"type": kind}, "output_schema": {}}}),
        )
    };
    for major in 1..15 {
        let (one, other) = tokio::join!(
            first.register(version(format!("{major}.1"), "string"), None),
            second.register(version(format!("{major}.2"), "array"), None)
        );
        let (passed, refused) = if one.status == 201 {
            (one, other)
        } else {
            (other, one)
        };
        passed.ok();
        refused.refused(409, "breaking_change", "register it as");
    }
}

#[tokio::test]
async fn an_agent_registers_with_one_host_beats_to_another_and_is_called_from_a_third() {
    let (_database, [first, second, third]) = three_hosts("").await;
    let agent = Upstream::answering(json!("done")).await;
    first
        .post(
            "agents",
            json!({"node_id": "a", "endpoint": agent.url, "capabilities": ["job.run"], "ttl": 3}),
        )
        .await
        .ok();
    let status_on_third = async || third.get("agents").await.ok()["agents"][0]["status"].clone();
    until("its ttl lapses", async || {
        status_on_third().await == "unhealthy"
    })
    .await;
    for status in ["draining", "healthy"] {
        until(status, async || {
            second
                .post("agents/a/heartbeat", json!({"status": status}))
                .await
                .ok();
            status_on_third().await == status
                && (third.invoke("job.run", json!(1)).await.status == 200) == (status == "healthy")
        })
        .await;
    }
    second.delete("agents/a").await.ok();
    until("it has left every host", async || {
        first.get("agents").await.ok()["agents"] == json!([]) && status_on_third().await.is_null()
    })
    .await;
}

#[tokio::test]
async fn a_task_is_published_on_one_host_worked_on_another_and_awaited_on_a_third() {
    let (_database, [first, second, third]) = three_hosts("").await;
    let task = json!({"task_type": "job.run", "payload": 20});
    let keyed = async |host: &Api| {
        let request = host
            .request(reqwest::Method::POST, "tasks")
            .header("idempotency-key", "once")
            .json(&task);
        crate::harness::Answer::to(request).await.unwrap().ok()["task_id"].take()
    };
    let (id, same) = tokio::join!(keyed(&first), keyed(&third));
    assert_eq!(id, same);
    let work = async || {
        let lease = second.post("leases", poll("worker", "job.run")).await.ok();
        let path = format!("leases/{}", lease["lease_id"].as_str().unwrap());
        third.post(&format!("{path}/extend"), json!({})).await.ok();
        second
            .post(
                &format!("{path}/complete"),
                json!({"result": lease["task"]["payload"].as_u64().unwrap() + 1}),
            )
            .await
            .ok();
        first
            .post(&format!("{path}/complete"), json!({"result": 0}))
            .await
            .refused(409, "conflict", "lease is lost");
    };
    let path = format!("tasks/{}?wait_ms=60000", id.as_str().unwrap());
    assert_eq!(tokio::join!(third.get(&path), work()).0.result(), 21);
    until("the first host knows the worker", async || {
        first.get("agents").await.text.contains("worker")
    })
    .await;
    assert_eq!(
        tokio::join!(first.invoke("job.run", json!(1)), work())
            .0
            .result(),
        2
    );
}

#[tokio::test]
async fn a_task_is_cancelled_and_resolved_from_any_host() {
    let (_database, [first, second, third]) = three_hosts(&format!(
        "{}[tasks.review]\nescalate = {{}}",
        Upstream::ALLOW_CALLBACKS
    ))
    .await;
    let callbacks = Upstream::answering(json!({})).await;
    let waiting = publish(&first, json!({"task_type": "job.run", "payload": 1})).await;
    let path = format!("{waiting}?wait_ms=60000");
    let cancel = format!("{waiting}/cancel");
    let (seen, cancelled) = tokio::join!(first.get(&path), second.post(&cancel, json!({})));
    assert_eq!(
        [&seen.ok()["status"], &cancelled.ok()["status"]],
        ["cancelled"; 2]
    );

    let escalated = publish(&first, json!({"task_type": "review", "payload": 1, "timeout_ms": 1, "callback_url": callbacks.url})).await;
    until("it is escalated", async || {
        third
            .get("tasks?status=escalated")
            .await
            .text
            .contains("review")
    })
    .await;
    let resolve = format!("{escalated}/resolve");
    let answers = tokio::join!(
        second.post(&resolve, json!({"result": 2})),
        third.post(&resolve, json!({"result": 3}))
    );
    let (winner, loser) = if answers.0.status == 200 {
        answers
    } else {
        (answers.1, answers.0)
    };
    loser.refused(409, "conflict", "succeeded");
    let result = winner.result();
    assert_eq!(
        first
            .get(&format!("{escalated}?wait_ms=60000"))
            .await
            .result(),
        result
    );
    until("the callback comes", async || {
        callbacks
            .seen()
            .iter()
            .any(|seen| seen.json["result"] == result)
    })
    .await;
    let callback = callbacks.wait_for_request(0).await;
    for host in [&first, &second, &third] {
        let client = skillhost_client::Client::new(&host.url, &host.token).unwrap();
        let secret = client.get_callback_secret().await.unwrap();
        skillhost_client::verify_callback(&secret, &callback.headers, callback.text.as_bytes())
            .unwrap();
    }
}

#[tokio::test]
async fn a_waiting_poll_does_not_bring_back_the_worker_of_a_revoked_key() {
    let (_database, [first, second, _]) = three_hosts("").await;
    let worker = first
        .key(json!({"name": "bot", "role": "agent", "may_provide": ["*"]}))
        .await;
    let revoke = async {
        until("the worker is known", async || {
            second.get("agents").await.text.contains("worker")
        })
        .await;
        second.delete("keys/bot").await.ok();
    };
    assert_eq!(
        tokio::join!(worker.post("leases", poll("worker", "job.run")), revoke)
            .0
            .status,
        204
    );
    assert_eq!(first.get("agents").await.ok()["agents"], json!([]));
}

#[tokio::test]
async fn a_key_can_be_revoked_on_any_host_as_soon_as_it_is_made() {
    let (_database, [first, second, _]) = three_hosts("").await;
    for _ in 0..20 {
        first.key(json!({"name": "brief", "role": "agent"})).await;
        second.delete("keys/brief").await.ok();
    }
}

#[tokio::test]
async fn a_key_that_is_revoked_on_one_host_loses_its_waiting_tasks_on_another() {
    let (_database, [a, b, _]) = three_hosts("").await;
    let key = a.key(json!({"name": "gone", "role": "agent"})).await;
    let task = json!({"task_type": "nobody.does", "payload": {}});
    // Behind another, it does not look up by itself.
    publish(&a, task.clone()).await;
    let path = publish(&key, task).await;
    b.delete("keys/gone").await.ok();
    let ended = a.get(&format!("{path}?wait_ms=60000")).await.ok();
    assert_eq!(ended["error"]["code"], "forbidden");
}
