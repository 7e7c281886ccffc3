//! Agents that are real processes die and freeze under load.

use std::cell::{Cell, RefCell};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::process::Command;

use super::stage::*;
use crate::harness::{Host, repository, until};

#[tokio::test]
async fn no_caller_sees_an_error_when_one_agent_is_killed_and_another_freezes() {
    const NODES: [&str; 3] = ["killed", "frozen", "survivor"];
    let host = Host::start().await;
    let processes = NODES.map(|node| {
        let mut command = Command::new("node");
        command
            .arg(repository().join("tests/e2e/routing/agent.cjs"))
            .args([&host.url, &host.token, node]);
        command.kill_on_drop(true).spawn().unwrap()
    });
    let signal = |nth: usize, signal| {
        let pid = Pid::from_raw(processes[nth].id().unwrap().try_into().unwrap());
        kill_process(pid.unwrap(), signal).unwrap();
    };
    for node in NODES {
        until("it registers", async || {
            host.node(node).await["status"] == "healthy"
        })
        .await;
    }

    let (outcomes, stop) = (RefCell::new(Vec::<Value>::new()), Cell::new(false));
    let caller = async |door| {
        while !stop.get() {
            let outcome = host
                .post(door, task(json!({"timeout_ms": 60_000})))
                .await
                .ok();
            assert_eq!(outcome["status"], "succeeded", "{outcome}");
            outcomes.borrow_mut().push(outcome);
        }
    };
    let saw = async |node: &str, failed: bool| {
        let is_it =
            |attempt: &Value| attempt["route_to"] == node && attempt["error"].is_object() == failed;
        until(
            &format!("{node} has an attempt with failed = {failed}"),
            async || {
                outcomes
                    .borrow()
                    .iter()
                    .any(|outcome| outcome["attempts"].as_array().unwrap().iter().any(is_it))
            },
        )
        .await;
    };
    let mishaps = async {
        for node in NODES {
            saw(node, false).await;
        }
        signal(0, Signal::KILL);
        signal(1, Signal::STOP);
        saw("killed", true).await;
        saw("frozen", true).await;
        let enough = outcomes.borrow().len() + 50;
        until("calls go on", async || outcomes.borrow().len() > enough).await;
        stop.set(true);
    };
    let doors = ["invoke", "tasks?wait_ms=60000"].repeat(6);
    tokio::join!(
        futures_util::future::join_all(doors.into_iter().map(caller)),
        mishaps
    );

    assert_eq!(host.node("frozen").await["status"], "unhealthy");
    signal(1, Signal::CONT);
    until("it thaws", async || {
        host.node("frozen").await["status"] == "healthy"
    })
    .await;
}
