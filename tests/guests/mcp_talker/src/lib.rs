//! A tool that talks to its MCP client, in the steps that its payload lists.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use skillhost_sdk::{Failure, call, log, skill};

#[derive(Deserialize, JsonSchema)]
struct Script {
    steps: Vec<Step>,
    /// Stands in for the string `TEXT` in each payload.
    #[serde(default, alias = "prompt", alias = "message")]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Step {
    Info(String),
    Warn(String),
    SleepMs(u64),
    Call(String, Value),
    /// A call whose failure is its result.
    Try(String, Value),
}

/// Gives the result of each call.
#[skill]
fn run(Script { steps, text }: Script) -> Result<Vec<Value>, Failure> {
    let filled = |payload: Value| {
        let text = json!(text).to_string();
        payload
            .to_string()
            .replace(r#""TEXT""#, &text)
            .parse::<Value>()
    };
    let mut results = Vec::new();
    for step in steps {
        match step {
            Step::Info(line) => log::info(line),
            Step::Warn(line) => log::warn(line),
            Step::SleepMs(ms) => std::thread::sleep(Duration::from_millis(ms)),
            Step::Call(task_type, payload) => results.push(call(&task_type, &filled(payload)?)?),
            Step::Try(task_type, payload) => {
                let result = call(&task_type, &filled(payload)?);
                results.push(result.unwrap_or_else(|error| error.to_string().into()));
            }
        }
    }
    Ok(results)
}
