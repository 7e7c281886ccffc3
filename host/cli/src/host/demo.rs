//! `demo`: a throwaway host, and a tour of it through its own HTTP API. It needs no network.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use serde_json::{Value, json};
use skillhost_client::Client;
use skillhost_contract::agent::{AgentRegistration, LeaseRequest};
use skillhost_contract::{Config, Name};

use super::admin_token::{TokenSource, read_token_variable};
use super::demo_traffic::{self, request};
use super::logging::{self, LogFormat};
use super::serve::Place;
use crate::output::{counted, note};

macro_rules! bundled {
    ($name:literal) => {
        (
            include_bytes!(concat!("../../bundle/skills-src/", $name, "/skill.yaml")).as_slice(),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")).as_slice(),
        )
    };
}

/// Each is a manifest and a component.
const SKILLS: [(&[u8], &[u8]); 3] = [
    bundled!("hello_world"),
    bundled!("calculate_tax"),
    bundled!("csv_stats"),
];

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    place: Place,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        logging::start(LogFormat::Pretty, "warn");
        let opened = self
            .place
            .open(
                "memory".into(),
                TokenSource::Ephemeral,
                Config::parse(demo_traffic::CONFIG)?,
                None,
            )
            .await?;
        let (url, token) = (
            opened.url.clone(),
            opened
                .admin_token
                .clone()
                .context("the demo has no admin")?,
        );
        let client = Client::new(&url, &token)?;
        // A token that the user supplied is never printed.
        let token = match read_token_variable() {
            Some(_) => "$SKILLHOST_ADMIN_TOKEN".into(),
            None => token,
        };
        let serving = opened.serve();
        tokio::pin!(serving);
        tokio::select! {
            () = &mut serving => return Ok(()),
            toured = async { tour(&client).await?; demo_traffic::start(&client).await } => toured?,
        }
        note(format!(
            "\nServing on {url} until Ctrl-C; nothing is kept but compiled code. Try:\n\n  \
             export SKILLHOST_URL={url} SKILLHOST_TOKEN={token}\n  \
             curl {url}/api/v1/invoke -H \"Authorization: Bearer {token}\" \\\n    \
             -d '{{\"task_type\": \"hello_world\", \"payload\": {{\"name\": \"you\"}}}}'\n\n\
             The console is at {url}/ui\n\
             Sign in with this token, which works only until the demo stops: {token}"
        ));
        tokio::select! {
            () = serving => {}
            () = demo_traffic::keep_going(&client) => {}
        }
        Ok(())
    }
}

async fn tour(client: &Client) -> Result<()> {
    note("1. Register three skills. Each is compiled, checked, and must pass its examples.");
    for (manifest, wasm) in SKILLS {
        let registered = client
            .register(manifest.into(), Some(wasm.into()), None)
            .await?;
        note(format!(
            "   {}@{}: {} passed",
            registered.skill.name,
            registered.skill.version,
            counted(registered.examples_passed, "example")
        ));
    }

    note("\n2. Call them by task type. Each call gets a fresh sandbox.");
    succeeds(
        client,
        json!({"task_type": "hello_world", "payload": {"name": "Ada"}}),
    )
    .await?;
    succeeds(
        client,
        json!({"task_type": "csv_stats", "payload": {"csv": "price\n10\n20\n60\n"}}),
    )
    .await?;

    note("\n3. The contract is checked on every call, and so are the limits.");
    fails(client, json!({"task_type": "tax_calculation", "payload": {"income": 100, "tax_rate": 0.2, "exchage_rate": 7}})).await?;
    fails(client, json!({"task_type": "hello_world", "payload": {"name": "Ada"}, "constraints": {"max_fuel": 100}})).await?;

    note("\n4. A skill asks for the network, and only the operator can give it.");
    let in_dollars = json!({"income": 1000, "tax_rate": 0.2, "currency": "USD"});
    fails(
        client,
        json!({"task_type": "tax_calculation", "payload": in_dollars}),
    )
    .await?;

    note("\n5. The same component, as its sandbox variant, uses canned rates and says so.");
    succeeds(
        client,
        json!({"task_type": "tax_calculation", "payload": in_dollars, "variant": "sandbox"}),
    )
    .await?;

    note(
        "\n6. When a local provider fails, the router falls back to a remote one: here, a worker with its own rates.",
    );
    let node_id = Name::fixed("finance-desk");
    client
        .register_agent(&AgentRegistration::new(
            node_id.clone(),
            vec![Name::fixed("tax_calculation").into()],
        ))
        .await?;
    let task = request(&json!({"task_type": "tax_calculation", "payload": in_dollars}))?;
    let stored = client.publish(&task, None).await?;
    let poll = LeaseRequest::new(node_id.clone(), Vec::new());
    let lease = client
        .lease(&poll)
        .await?
        .context("the worker got no task")?;
    let income = serde_json::from_str::<Value>(lease.task.payload.get())?["income"]
        .as_f64()
        .context("the task has no income")?;
    let answer = json!({"tax_amount": income * 7.0 * 0.2, "currency": "CNY", "cache_hit": false});
    client
        .complete(&lease, serde_json::value::to_raw_value(&answer)?)
        .await?;
    client.unregister_agent(&node_id).await?;
    let task = client.task(stored.task_id, Duration::ZERO).await?;
    let path = task.attempts.iter().map(|attempt| {
        format!(
            "{} ({})",
            attempt.route_to,
            attempt
                .error
                .as_ref()
                .map_or("succeeded", |error| error.code.into())
        )
    });
    note(format!(
        "   stored task {}: {}",
        task.task_id,
        Vec::from_iter(path).join(", then ")
    ));
    note(format!("   ← {}", task.into_result()?));
    Ok(())
}

async fn call(
    client: &Client,
    task: Value,
) -> Result<skillhost_client::Result<skillhost_contract::Outcome>> {
    let request = request(&task)?;
    note(format!("   → {}", serde_json::to_string(&request)?));
    Ok(client.invoke(&request).await)
}

async fn succeeds(client: &Client, task: Value) -> Result<()> {
    let outcome = call(client, task).await??;
    note(format!(
        "   ← {} ({} µs{})",
        outcome.result,
        outcome.usage.duration_us,
        if outcome.route.canned { ", canned" } else { "" }
    ));
    Ok(())
}

async fn fails(client: &Client, task: Value) -> Result<()> {
    let problem = match call(client, task).await? {
        Err(skillhost_client::Error::Host(problem)) => problem,
        Err(other) => return Err(anyhow!(other)),
        Ok(outcome) => bail!("the demo expected a refusal, and got {}", outcome.result),
    };
    let denial = problem
        .attempts
        .iter()
        .flat_map(|attempt| &attempt.denials)
        .next();
    note(format!(
        "   ← {}: {}",
        problem.code,
        denial.unwrap_or(&problem.detail).replace('\n', "\n     ")
    ));
    Ok(())
}
