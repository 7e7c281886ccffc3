//! Hosts that die or freeze, and a database that restarts.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{host_on, poll, publish, three_hosts};
use crate::harness::{
    Answer, Api, Host, Postgres, Setup, Upstream, eventually, guest, manifest, until,
};

#[tokio::test]
async fn direct_calls_go_on_while_the_database_is_down_and_writes_resume_by_themselves() {
    let database = Postgres::start();
    let host = host_on(&database, "").await;
    host.register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    let held = publish(&host, json!({"task_type": "later", "payload": 7})).await;
    database.crash();
    assert_eq!(host.invoke("echo", json!(1)).await.result(), 1);
    let task = json!({"task_type": "echo", "payload": 2});
    host.post("tasks", task.clone())
        .await
        .refused(503, "storage_unavailable", "unavailable");
    host.register(manifest("later", json!({})), None)
        .await
        .refused(503, "storage_unavailable", "unavailable");
    database.resume();
    assert_eq!(host.post("tasks?wait_ms=60000", task).await.result(), 2);
    host.register(manifest("later", json!({})), Some(&guest("echo")))
        .await
        .ok();
    assert_eq!(host.get(&format!("{held}?wait_ms=60000")).await.result(), 7);
}

#[tokio::test]
async fn a_host_that_stops_or_dies_hands_on_its_tasks_and_repeats_no_side_effect() {
    let (_database, [mut stopping, dying, survivor]) = three_hosts("").await;
    let waiting = publish(&stopping, json!({"task_type": "later", "payload": 1})).await;
    let running = publish(&dying, json!({"task_type": "job.run", "payload": 2})).await;
    let lease = survivor
        .post("leases", poll("worker", "job.run"))
        .await
        .ok();
    stopping.signal(Signal::TERM);
    assert!(stopping.exit().await.success());
    dying.signal(Signal::KILL);

    survivor
        .register(manifest("later", json!({})), Some(&guest("echo")))
        .await
        .ok();
    assert_eq!(
        survivor
            .get(&format!("{waiting}?wait_ms=60000"))
            .await
            .result(),
        1
    );
    assert_eq!(
        survivor.get(&format!("{running}?wait_ms=60000")).await.ok()["error"]["code"],
        "outcome_unknown"
    );
    let late = format!("leases/{}/complete", lease["lease_id"].as_str().unwrap());
    survivor
        .post(&late, json!({"result": 0}))
        .await
        .refused(409, "conflict", "lease is lost");
}

#[tokio::test]
async fn a_skill_from_another_host_runs_in_an_outage_though_it_was_never_called_here() {
    let database = Postgres::start();
    let args = vec!["--storage".into(), database.url.clone()];
    let (first, second) = (
        host_on(&database, "").await,
        Host::with(Setup {
            args,
            own_cache: true,
            ..Setup::default()
        })
        .await,
    );
    first
        .register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    let is_native = |entry: std::fs::DirEntry| {
        entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "native")
    };
    until("it is compiled", async || {
        std::fs::read_dir(second.path("data/cache"))
            .unwrap()
            .flatten()
            .any(is_native)
    })
    .await;
    database.crash();
    assert_eq!(second.invoke("echo", json!(1)).await.result(), 1);
}

/// Publishers, workers and waiting clients that go on through every failure.
#[derive(Default)]
struct Load {
    hosts: Mutex<Vec<Api>>,
    /// Each acknowledged task, and whether it is idempotent.
    acknowledged: Mutex<Vec<(String, bool)>>,
    runs: Mutex<HashMap<String, u32>>,
    /// Every ending that any client was shown.
    endings: Mutex<HashMap<String, Value>>,
    publishing: AtomicBool,
}

impl Load {
    /// `None` when the host or its store is away.
    async fn ask(&self, host: usize, method: Method, path: &str, body: Value) -> Option<Value> {
        let api = self.hosts.lock().unwrap()[host % 3].clone();
        let answer = Answer::to(
            api.request(method, path)
                .json(&body)
                .timeout(Duration::from_secs(8)),
        )
        .await
        .ok();
        let answer = answer
            .filter(|answer| answer.status < 300)
            .map(|answer| answer.json);
        if answer.is_none() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        answer
    }

    async fn wait(&self, host: usize, id: &str) -> Option<Value> {
        let task = self
            .ask(
                host,
                Method::GET,
                &format!("tasks/{id}?wait_ms=500"),
                Value::Null,
            )
            .await?;
        task.get("finished_at")?;
        let first = self
            .endings
            .lock()
            .unwrap()
            .entry(id.into())
            .or_insert_with(|| task.clone())
            .clone();
        assert_eq!(first, task, "a task was seen to end in two ways");
        Some(task)
    }

    async fn publish(&self, host: usize) {
        for idempotent in [true, false]
            .into_iter()
            .cycle()
            .take_while(|_| self.publishing.load(Ordering::Relaxed))
        {
            let task = json!({"task_type": "job.run", "payload": {}, "idempotent": idempotent, "max_retries": 20});
            if let Some(task) = self.ask(host, Method::POST, "tasks", task).await {
                let id = task["task_id"].as_str().unwrap();
                self.acknowledged
                    .lock()
                    .unwrap()
                    .push((id.into(), idempotent));
                self.wait(host + 2, id).await;
            }
        }
    }

    async fn work(&self, host: usize) {
        let poll = json!({"node_id": format!("worker-{host}"), "capabilities": ["job.run"], "wait_ms": 1000, "lease_ms": 4000});
        loop {
            let Some(lease) = self
                .ask(host, Method::POST, "leases", poll.clone())
                .await
                .filter(Value::is_object)
            else {
                continue;
            };
            *self
                .runs
                .lock()
                .unwrap()
                .entry(lease["task"]["task_id"].as_str().unwrap().into())
                .or_default() += 1;
            let lease_id = lease["lease_id"].as_str().unwrap();
            self.ask(
                host,
                Method::POST,
                &format!("leases/{lease_id}/complete"),
                json!({"result": lease_id}),
            )
            .await;
        }
    }

    async fn progress(&self) {
        let ended = || self.endings.lock().unwrap().len();
        let before = ended();
        until("more tasks end", async || ended() >= before + 20).await;
    }
}

fn takeovers(hosts: &[Host]) -> usize {
    hosts
        .iter()
        .map(|host| host.log().matches("taking over").count())
        .sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_acknowledged_task_ends_once_through_a_kill_a_freeze_and_a_database_restart() {
    let (database, mut hosts) = three_hosts(Upstream::ALLOW_CALLBACKS).await;
    let load = Load {
        hosts: Mutex::new(hosts.iter().map(|host| Api::clone(host)).collect()),
        publishing: true.into(),
        ..Load::default()
    };
    let callbacks = Upstream::answering(json!({})).await;
    let publishers = futures_util::future::join_all((0..6).map(|host| load.publish(host)));
    let workers = futures_util::future::join_all((0..6).map(|host| load.work(host)));
    // A task that nobody provides makes sure that the host has something to lose.
    let held = json!({"task_type": "later", "payload": 1, "callback_url": callbacks.url});
    let failures = async {
        load.progress().await;
        publish(&hosts[0], held.clone()).await;
        hosts[0].restart().await;
        load.hosts.lock().unwrap()[0] = Api::clone(&hosts[0]);
        until("the killed host's tasks are taken over", async || {
            takeovers(&hosts) > 0
        })
        .await;
        load.progress().await;

        publish(&hosts[1], held.clone()).await;
        let before = takeovers(&hosts);
        hosts[1].signal(Signal::STOP);
        until("the frozen host's tasks are taken over", async || {
            takeovers(&hosts) > before
        })
        .await;
        hosts[1].signal(Signal::CONT);
        load.progress().await;

        tokio::task::block_in_place(|| database.crash());
        tokio::task::block_in_place(|| database.resume());
        load.progress().await;
        load.publishing.store(false, Ordering::Relaxed);
    };
    let check = async {
        tokio::join!(publishers, failures);
        let acknowledged = load.acknowledged.lock().unwrap().clone();
        for (nth, (id, idempotent)) in acknowledged.iter().enumerate() {
            let task = eventually("the task ends", async || load.wait(nth, id).await).await;
            let runs = load.runs.lock().unwrap().get(id).copied().unwrap_or(0);
            match task["status"] == "succeeded" {
                true => assert!(
                    runs == 1 || (runs > 1 && *idempotent),
                    "{runs} runs of {task}"
                ),
                false => assert!(
                    !idempotent && runs <= 1 && task["error"]["code"] == "outcome_unknown",
                    "{runs} runs of {task}"
                ),
            }
        }
    };
    tokio::select! {
        () = check => {}
        _ = workers => unreachable!(),
    }
    hosts[2]
        .register(manifest("later", json!({})), Some(&guest("echo")))
        .await
        .ok();
    until("both held tasks end", async || callbacks.seen().len() >= 2).await;
    let ids: std::collections::HashSet<_> = callbacks
        .seen()
        .iter()
        .map(|seen| seen.json["task_id"].to_string())
        .collect();
    assert_eq!((ids.len(), callbacks.seen().len()), (2, 2));
}
