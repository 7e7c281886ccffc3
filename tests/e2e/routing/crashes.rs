//! The host is killed, or its disk fills.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};
use serde_json::json;

use super::stage::*;
use crate::harness::{Api, Host, Seen, Upstream, guest, manifest, until};

const TYPES: [&str; 3] = ["work.once", "work.idempotent", "work.local"];

#[derive(Default)]
struct Load {
    numbers: AtomicUsize,
    /// Task ids by number.
    acknowledged: Mutex<HashMap<usize, String>>,
    /// Numbers that a crash left without an answer. They are sent again under the same key.
    in_doubt: Mutex<Vec<usize>>,
}

impl Load {
    async fn publish(&self, api: &Api, number: usize) -> bool {
        let fields = json!({"task_type": TYPES[number % 3], "payload": number});
        let Ok(answer) = api.publish_once(&number.to_string(), fields).await else {
            self.in_doubt.lock().unwrap().push(number);
            return false;
        };
        let id = answer.ok()["task_id"].as_str().unwrap().into();
        self.acknowledged.lock().unwrap().insert(number, id);
        true
    }

    async fn until_the_host_dies(&self, api: &Api) {
        let next = || {
            self.in_doubt
                .lock()
                .unwrap()
                .pop()
                .unwrap_or_else(|| self.numbers.fetch_add(1, Ordering::SeqCst))
        };
        while self.publish(api, next()).await {}
    }
}

#[tokio::test]
async fn fifty_kills_under_load_lose_nothing_and_repeat_no_side_effect() {
    let mut host = Host::start().await;
    let agent = Upstream::start(async |seen: Seen| {
        // Work that takes a while is still running when a kill comes.
        let number = seen.json["payload"].as_u64().unwrap_or_default();
        tokio::time::sleep(Duration::from_millis(number % 7 * 10)).await;
        number.to_string()
    })
    .await;
    host.enrol("once", &agent.url, json!({"capabilities": [TYPES[0]]}))
        .await;
    host.enrol(
        "again",
        &agent.url,
        json!({"capabilities": [TYPES[1]], "idempotent": true}),
    )
    .await;
    host.register(manifest(TYPES[2], json!({})), Some(&guest("echo")))
        .await
        .ok();

    let (load, mut random) = (Load::default(), fastrand::Rng::with_seed(4));
    let mut early = HashMap::new();
    for _ in 0..50 {
        let count = || load.acknowledged.lock().unwrap().len();
        let enough = count() + random.usize(5..30);
        let kill = async {
            let ended = host.get("tasks?status=succeeded&limit=5").await.ok();
            for task in ended["tasks"].as_array().unwrap() {
                early
                    .entry(task["task_id"].clone())
                    .or_insert(task["finished_at"].clone());
            }
            until("more tasks are accepted", async || count() >= enough).await;
            host.signal(Signal::KILL);
        };
        let publishers =
            futures_util::future::join_all((0..6).map(|_| load.until_the_host_dies(&host)));
        tokio::join!(kill, publishers);
        host.restart().await;
    }
    for number in load.in_doubt.lock().map(|doubts| doubts.clone()).unwrap() {
        assert!(load.publish(&host, number).await);
    }

    let mut tasks = Vec::new();
    for (number, id) in load.acknowledged.into_inner().unwrap() {
        tasks.push((
            number,
            host.get(&format!("tasks/{id}?wait_ms=60000")).await.ok(),
        ));
    }
    let (seen, mut unknown) = (agent.seen(), 0);
    for (number, task) in tasks {
        let once = task["task_type"] == TYPES[0];
        let runs = seen
            .iter()
            .filter(|seen| seen.json["payload"] == number)
            .count();
        assert!(!once || runs <= 1, "it ran {runs} times: {task}");
        if once && task["status"] == "failed" {
            assert_eq!(task["error"]["code"], "outcome_unknown", "{task}");
            unknown += 1;
        } else {
            assert_eq!(task["result"], number, "{task}");
        }
        assert!(
            early
                .get(&task["task_id"])
                .is_none_or(|at| *at == task["finished_at"]),
            "{task}"
        );
    }
    assert!(
        unknown > 0 && !early.is_empty(),
        "no kill met a running task"
    );
}

/// With no room, every write to a file fails, the log's among them.
fn set_room(host: &Host, room: bool) {
    let own = getrlimit(Resource::Fsize);
    let current = if room { own.current } else { Some(0) };
    prlimit(Some(host.pid()), Resource::Fsize, Rlimit { current, ..own }).unwrap();
}

#[tokio::test]
async fn a_full_disk_refuses_new_tasks_while_calls_go_on_and_loses_no_result() {
    let (mut host, agent) = (Host::start().await, working().await);
    host.register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    host.enrol("a", &agent.url, json!({"capabilities": ["work.pushed"]}))
        .await;
    // The limit, unlike a full disk, also binds the memory file that a skill's first call makes.
    host.invoke("echo", json!(0)).await.result();
    let leased = host.publish(json!({})).await;
    let lease = host.poll(json!({})).await.ok();

    set_room(&host, false);
    let outage = async {
        for _ in 0..3 {
            let refusal = host
                .post("tasks", task(json!({"task_type": "work.pushed"})))
                .await;
            assert!(refusal.headers.contains_key("retry-after"), "{refusal:?}");
            refusal.refused(503, "storage_unavailable", "");
            assert_eq!(host.invoke("echo", json!(1)).await.result(), 1);
            host.invoke("work.pushed", json!({})).await.result();
            host.beat("a", json!({})).await.ok();
            host.reaches(&leased, "running").await;
        }
        set_room(&host, true);
    };
    tokio::join!(
        host.on_lease(&lease, "complete", json!({"result": 7})),
        outage
    )
    .0
    .ok();

    let after = host.publish(json!({"task_type": "echo"})).await;
    host.restart().await;
    host.reaches(&after, "succeeded").await;
    assert_eq!(host.get(&format!("tasks/{leased}")).await.result(), 7);
    assert_eq!(
        agent.seen().len(),
        3,
        "a task that was refused must not run"
    );
}

#[tokio::test]
async fn a_task_whose_deadline_passes_while_the_disk_is_full_does_not_start_late() {
    let (host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({})).await;
    host.beat("a", json!({"status": "draining"})).await.ok();
    let id = host.publish(json!({"timeout_ms": 1000})).await;
    let published = std::time::Instant::now();
    set_room(&host, false);
    host.beat("a", json!({"status": "healthy"})).await.ok();
    until("its deadline passes", async || {
        published.elapsed().as_millis() > 1000
    })
    .await;
    set_room(&host, true);
    assert_eq!(host.reaches(&id, "failed").await["attempts"], json!([]));
    assert!(agent.seen().is_empty());
}
