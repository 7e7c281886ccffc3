//! Gives the demo's console something to show: a desk that decides refunds, and steady callers.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use skillhost_client::Client;
use skillhost_contract::agent::{LeaseRequest, ReportedFailure};
use skillhost_contract::{Name, TaskId, TaskRequest, TaskStatus};

use crate::output::note;

pub const CONFIG: &str = "[tasks.review_refund]\nescalate = { wait_ms = 86_400_000 }";

const DESK_LIMIT: u64 = 500;
const CALL_PAUSE: Duration = Duration::from_millis(250);
const REFUND_PAUSE: Duration = Duration::from_secs(5);

fn refund_contract(version: &str, status: &str, inputs: Value) -> Vec<u8> {
    let outputs = json!({
        "approved": {"type": "boolean"},
        "note": {"type": "string", "description": "Shown to the customer."},
    });
    json!({
        "name": "review_refund",
        "version": version,
        "status": status,
        "description": "Decides whether an order is refunded.",
        "owner": "support-team",
        "tags": ["support"],
        "contract": {
            "input_schema": {"type": "object", "properties": inputs, "required": ["order", "amount"]},
            "output_schema": {"type": "object", "properties": outputs, "required": ["approved"]},
        },
    })
    .to_string()
    .into_bytes()
}

pub fn request(task: &Value) -> Result<TaskRequest> {
    Ok(serde_json::from_str(&task.to_string())?)
}

/// Asks for a refund, and then plays the worker that decides it.
async fn refund(client: &Client, order: u64, amount: u64) -> Result<TaskId> {
    let payload = json!({"order": format!("A-{order}"), "amount": amount});
    let task = request(&json!({"task_type": "review_refund", "payload": payload}))?;
    let stored = client.publish(&task, None).await?;
    let poll = LeaseRequest::new(Name::fixed("refund-desk"), vec![task.task_type.into()]);
    // The user may have sent refunds too, or drained the desk for a while.
    loop {
        let Some(lease) = client.lease(&poll).await? else {
            continue;
        };
        let asked: Value = serde_json::from_str(lease.task.payload.get())?;
        if asked["amount"].as_f64() <= Some(DESK_LIMIT as f64) {
            let answer = serde_json::value::to_raw_value(&json!({"approved": true}))?;
            client.complete(&lease, answer).await?;
        } else {
            let message = Some(format!(
                "refunds over {DESK_LIMIT} need a person's approval"
            ));
            let failure = ReportedFailure {
                code: "over_limit".into(),
                message,
                detail: None,
                retryable: false,
            };
            client.fail(&lease, &failure).await?;
        }
        if lease.task.task_id == stored.task_id {
            return Ok(stored.task_id);
        }
    }
}

/// A few direct calls. Now and then one breaks its contract or its limit, as real ones do.
async fn round(client: &Client, number: u64) -> Result<()> {
    let rate = if number % 23 == 7 { 0.9 } else { 0.2 };
    let fuel = if number % 61 == 11 {
        100
    } else {
        1_000_000_000
    };
    let rows = "12.5\n7\n30\n".repeat(1 + number as usize % 40);
    let tasks = [
        json!({"task_type": "tax_calculation", "payload": {"income": 900 * number, "tax_rate": rate}}),
        json!({"task_type": "csv_stats", "payload": {"csv": format!("price\n{rows}")}, "constraints": {"max_fuel": fuel}}),
        json!({"task_type": "hello_world", "payload": {"name": "Ada"}}),
    ];
    for task in tasks.iter().cycle().take(2 + (number / 8 % 5) as usize) {
        client.invoke(&request(task)?).await.ok();
    }
    Ok(())
}

pub async fn start(client: &Client) -> Result<()> {
    note("\n7. When no provider can answer, a stored task waits for a person.");
    let mut inputs =
        json!({"order": {"type": "string"}, "amount": {"type": "number", "minimum": 0}});
    client
        .register(refund_contract("1.0", "active", inputs.clone()), None, None)
        .await?;
    inputs["reason"] = json!({"type": "string", "enum": ["damaged", "late", "unwanted"]});
    client
        .register(refund_contract("1.1", "staged", inputs), None, None)
        .await?;
    refund(client, 1041, 80).await?;
    let id = refund(client, 1042, 2400).await?;
    let escalated = loop {
        let task = client.task(id, Duration::from_millis(20)).await?;
        match task.status {
            TaskStatus::Escalated => break task,
            status if status.has_ended() => {
                bail!("the demo expected an escalation, and the task is {status}")
            }
            _ => {}
        }
    };
    let cause = escalated.error.context("the escalation has no cause")?;
    note(format!(
        "   stored task {id} is escalated: {}",
        cause.message
    ));
    for number in 0..12 {
        round(client, number).await?;
    }
    Ok(())
}

/// Never ends. Failures are left to show in the console, where the user may have caused them.
pub async fn keep_going(client: &Client) {
    let calls = async {
        for number in 0.. {
            tokio::time::sleep(CALL_PAUSE).await;
            round(client, number).await.ok();
        }
    };
    let refunds = async {
        for order in 1043.. {
            tokio::time::sleep(REFUND_PAUSE).await;
            refund(client, order, order * 37 % DESK_LIMIT).await.ok();
        }
    };
    tokio::join!(calls, refunds);
}
