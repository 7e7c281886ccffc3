//! Seeded property: through random providers and failures, a task that is not idempotent has at
//! most one effect, and an idempotent one succeeds if a provider recovers before its deadline.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fastrand::Rng;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Answer, Api, Host, Seen, Upstream, run, skillhost, until};

const CASES_PER_ROUND: usize = 40;

/// What a provider does with one attempt.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Behavior {
    Succeed,
    Status(u16),
    Retryable,
    InvalidOutput,
    /// An agent's response is cut off, or a worker lets its lease expire.
    LoseResponse,
    /// It does the work, and the host is killed before any response.
    Hang,
}

impl Behavior {
    /// The protocol lets a provider do the work unless its response says that it did not.
    fn has_effect(self) -> bool {
        !matches!(self, Self::Retryable | Self::Status(400..500 | 503))
    }

    fn generate(rng: &mut Rng, statuses: &mut impl Iterator<Item = u16>) -> Self {
        match rng.u8(..10) {
            0 => Self::Succeed,
            1 => Self::Retryable,
            2 => Self::InvalidOutput,
            3 => Self::LoseResponse,
            _ => Self::Status(statuses.next().unwrap()),
        }
    }

    fn generate_transient(rng: &mut Rng) -> Self {
        let statuses = [429, 502, 503, 504].map(Self::Status);
        rng.choice([&statuses[..], &[Self::Retryable, Self::LoseResponse]].concat())
            .unwrap()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Disruption {
    None,
    Crash,
    Restore,
}

#[derive(Debug)]
struct Case {
    is_idempotent: bool,
    /// The operations of a component that is tried first, if there is one.
    component_ops: Option<Vec<Value>>,
    /// The behaviours of each node in turn; the last repeats. Node 0 is a worker.
    nodes: Vec<Vec<Behavior>>,
}

/// The scripts of all providers, and the effects that they have had.
struct Providers {
    cases: Vec<Case>,
    attempt_counts: Mutex<HashMap<(usize, usize), usize>>,
    effect_counts: Mutex<Vec<u32>>,
}

impl Providers {
    fn record_effect(&self, case: usize) {
        self.effect_counts.lock().unwrap()[case] += 1;
    }

    fn run_attempt(&self, case: usize, node: usize) -> Behavior {
        let (script, mut counts) = (
            &self.cases[case].nodes[node],
            self.attempt_counts.lock().unwrap(),
        );
        let count = counts.entry((case, node)).or_default();
        let behavior = script[(script.len() - 1).min(*count)];
        *count += 1;
        if behavior.has_effect() {
            self.record_effect(case);
        }
        behavior
    }

    /// Serves `/CASE/NODE` as an agent, and `/CASE` as the API that a component posts to.
    async fn respond(&self, request: Seen) -> Response {
        let indexes = Vec::from_iter(request.path.split('/').filter_map(|part| part.parse().ok()));
        let [case, node] = indexes[..] else {
            self.record_effect(indexes[0]);
            return ().into_response();
        };
        match self.run_attempt(case, node) {
            Behavior::Succeed => "{}".into_response(),
            Behavior::Status(status) => StatusCode::from_u16(status).unwrap().into_response(),
            Behavior::Retryable => {
                (StatusCode::BAD_GATEWAY, r#"{"retryable": true}"#).into_response()
            }
            Behavior::InvalidOutput => "not JSON".into_response(),
            Behavior::LoseResponse => build_truncated_response(),
            Behavior::Hang => std::future::pending().await,
        }
    }

    /// Plays the worker of `case` until its host stops.
    async fn run_worker(self: Arc<Self>, case: usize, api: Api) -> reqwest::Result<()> {
        let post = async |path: &str, body: Value| {
            Answer::to(api.request(Method::POST, path).json(&body)).await
        };
        loop {
            let poll = json!({"node_id": "worker", "lease_ms": 2000});
            let lease = post("leases", poll).await?.json;
            let Some(id) = lease["lease_id"].as_str() else {
                continue;
            };
            let (step, body) = match self.run_attempt(case, 0) {
                Behavior::Succeed => ("complete", json!({"result": {}})),
                Behavior::LoseResponse | Behavior::Hang | Behavior::Status(502 | 504) => continue,
                other => (
                    "fail",
                    json!({"code": "failed", "retryable": !other.has_effect()}),
                ),
            };
            post(&format!("leases/{id}/{step}"), body).await?;
        }
    }
}

/// Returns every status code that the host treats as a failure of the provider, in random order.
fn list_failure_statuses(rng: &mut Rng) -> Vec<u16> {
    let codes = (202..600).filter(|code| {
        StatusCode::from_u16(*code)
            .unwrap()
            .canonical_reason()
            .is_some()
    });
    // 508 ends a task as the caller's fault, whether it is idempotent or not.
    let mut codes =
        Vec::from_iter(codes.filter(|code| *code == 202 || (*code >= 300 && *code != 508)));
    rng.shuffle(&mut codes);
    codes
}

fn generate_case(
    rng: &mut Rng,
    statuses: &mut impl Iterator<Item = u16>,
    effect_url: &str,
    disruption: Disruption,
) -> Case {
    let is_idempotent = rng.u8(..3) == 0;
    let mut nodes: Vec<Vec<_>> = (0..rng.usize(2..5))
        .map(|_| (0..2).map(|_| Behavior::generate(rng, statuses)).collect())
        .collect();
    // One node recovers, so that every task can end.
    let mut recovering =
        Vec::from_iter((0..rng.u8(..3)).map(|_| Behavior::generate_transient(rng)));
    recovering.push(Behavior::Succeed);
    let index = rng.usize(..nodes.len());
    nodes[index] = recovering;
    if disruption == Disruption::Crash && rng.bool() {
        nodes[1].insert(0, Behavior::Hang);
    }
    let (post, trap) = (build_post_op(effect_url), json!({"op": "exit"}));
    let failure = json!({"op": "fetch", "url": "http://127.0.0.1:1/denied"});
    let scripts = [
        vec![trap.clone()],
        vec![failure.clone()],
        vec![post.clone(), trap],
        vec![post, failure],
    ];
    let component_ops = rng
        .choice(scripts)
        .filter(|_| disruption != Disruption::Restore && rng.bool());
    Case {
        is_idempotent,
        component_ops,
        nodes,
    }
}

/// Registers the nodes of every case, and returns the workers' loops.
async fn start_nodes(
    host: &Host,
    tokens: &[String],
    providers: &Arc<Providers>,
    url: &str,
) -> tokio::task::JoinSet<reqwest::Result<()>> {
    let mut workers = tokio::task::JoinSet::new();
    for (index, (case, token)) in providers.cases.iter().zip(tokens).enumerate() {
        let (api, capabilities) = (Api::new(&host.url, token), json!(["work.local", WORK]));
        for node in 1..case.nodes.len() {
            let endpoint = format!("{url}/{index}/{node}");
            api.enrol(
                &format!("n{node}"),
                &endpoint,
                json!({"capabilities": capabilities}),
            )
            .await;
        }
        api.post(
            "agents",
            json!({"node_id": "worker", "capabilities": capabilities}),
        )
        .await
        .ok();
        workers.spawn(providers.clone().run_worker(index, api));
    }
    workers
}

async fn wait_for_tasks(host: &Host, ids: &[String]) -> Vec<Value> {
    join_all(
        ids.iter()
            .map(async |id| host.get(&format!("tasks/{id}?wait_ms=120000")).await.ok()),
    )
    .await
}

async fn run_round(seed: u64, disruption: Disruption) {
    let mut rng = Rng::with_seed(seed);
    let shared = Arc::new(std::sync::OnceLock::<Arc<Providers>>::new());
    let served = shared.clone();
    let server = Upstream::start(move |request| {
        let providers = served.get().unwrap().clone();
        async move { providers.respond(request).await }
    })
    .await;
    let mut statuses = list_failure_statuses(&mut rng).into_iter().cycle();
    let generate = |index| {
        generate_case(
            &mut rng,
            &mut statuses,
            &format!("{}/{index}", server.url),
            disruption,
        )
    };
    let providers = shared.get_or_init(|| {
        Arc::new(Providers {
            cases: (0..CASES_PER_ROUND).map(generate).collect(),
            attempt_counts: Mutex::default(),
            effect_counts: Mutex::new(vec![0; CASES_PER_ROUND]),
        })
    });

    let config = format!("skills.probe.allowed_hosts = ['{}']", server.url);
    let fields = build_network_request(&server.url, json!({"task_type": "work.local"}));
    let mut host = Host::with_probe(config, fields).await;
    // Each case has a group of its own, and so only its own nodes.
    let (mut tokens, mut ids) = (Vec::new(), Vec::new());
    for index in 0..CASES_PER_ROUND {
        tokens.push(
            host.agent_key(&format!("k{index}"), &format!("g{index}"))
                .await
                .token,
        );
    }
    let mut workers = None;
    if disruption != Disruption::Restore {
        workers = Some(start_nodes(&host, &tokens, providers, &server.url).await);
    }
    for (case, token) in providers.cases.iter().zip(&tokens) {
        let task_type = if case.component_ops.is_some() {
            "work.local"
        } else {
            WORK
        };
        let payload = json!({"op": "all", "ops": case.component_ops});
        let fields =
            json!({"task_type": task_type, "payload": payload, "idempotent": case.is_idempotent});
        ids.push(Api::new(&host.url, token).publish(fields).await);
    }
    match disruption {
        Disruption::None => {}
        Disruption::Crash => {
            let is_hanging = |(case, node): &(usize, usize)| {
                providers.cases[*case].nodes[*node][0] == Behavior::Hang
            };
            until("an attempt hangs", async || {
                providers
                    .attempt_counts
                    .lock()
                    .unwrap()
                    .keys()
                    .any(is_hanging)
            })
            .await;
            // No attempt may begin to hang after the crash.
            for case in (0..CASES_PER_ROUND).filter(|case| is_hanging(&(*case, 1))) {
                providers
                    .attempt_counts
                    .lock()
                    .unwrap()
                    .entry((case, 1))
                    .or_insert(1);
            }
            host.restart().await;
        }
        Disruption::Restore => {
            host.cli(&["backup", "pending.backup"]).await.ok();
            let _workers = start_nodes(&host, &tokens, providers, &server.url).await;
            wait_for_tasks(&host, &ids).await;
            host.signal(rustix::process::Signal::KILL);
            host.exit().await;
            std::fs::remove_dir_all(host.path("data")).unwrap();
            run(skillhost(&host.path("")).args(["restore", "pending.backup"]))
                .await
                .ok();
            host.restart().await;
        }
    }
    if disruption != Disruption::None {
        workers = Some(start_nodes(&host, &tokens, providers, &server.url).await);
    }

    let tasks = wait_for_tasks(&host, &ids).await;
    drop(workers);
    let mut outcomes = BTreeSet::new();
    for ((case, task), effect_count) in providers
        .cases
        .iter()
        .zip(&tasks)
        .zip(providers.effect_counts.lock().unwrap().iter())
    {
        let context = format!("seed {seed}, {effect_count} effects, {case:?}: {task}");
        assert!(task["finished_at"].is_string(), "{context}");
        match case.is_idempotent {
            true => assert_eq!(task["status"], "succeeded", "{context}"),
            false => assert!(*effect_count <= 1, "{context}"),
        }
        outcomes.insert(task["status"].as_str().unwrap());
    }
    assert_eq!(
        outcomes,
        ["failed", "succeeded"].into(),
        "seed {seed} exercises too little"
    );
}

#[tokio::test]
async fn random_failures_never_repeat_an_effect() {
    for seed in 1..=3 {
        run_round(seed, Disruption::None).await;
    }
}

#[tokio::test]
async fn random_failures_and_a_crash_never_repeat_an_effect() {
    run_round(4, Disruption::Crash).await;
}

#[tokio::test]
async fn random_failures_and_a_restore_never_repeat_an_effect() {
    run_round(5, Disruption::Restore).await;
}
