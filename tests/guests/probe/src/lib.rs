//! Does whatever its input's `op` names, so that one component can try every limit and capability.

mod excess;
mod files;
mod network;
mod raw_http;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use skillhost_sdk::{Failure, call, config, context, log, skill, state};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Op {
    /// Each in turn.
    All {
        ops: Vec<Op>,
    },
    Count,
    Context,
    Clock,
    Environment,
    Sleep {
        ms: u64,
    },
    Panic {
        text: String,
    },
    /// Runs `operation`, and panics whether that succeeds or fails.
    PanicAfter {
        operation: Box<Op>,
    },
    RawRequest(raw_http::RawRequest),
    Exit,
    Print {
        text: String,
    },
    Log {
        text: String,
    },
    Config {
        key: String,
    },
    /// Writes a setting everywhere that a careless skill might, and then fails.
    Leak {
        key: String,
        panic: bool,
    },
    Get {
        key: String,
    },
    Set {
        key: String,
        text: String,
        times: Option<usize>,
    },
    Delete {
        key: String,
    },
    Increment {
        key: String,
    },
    Keys,
    Call {
        task_type: String,
        payload: Value,
    },
    #[serde(untagged)]
    Excess(excess::Op),
    #[serde(untagged)]
    Files(files::Op),
    #[serde(untagged)]
    Network(network::Op),
}

static CALLS: AtomicU32 = AtomicU32::new(0);

#[skill]
fn probe(op: Op) -> Result<Value, Failure> {
    Ok(match op {
        Op::All { ops } => ops.into_iter().map(probe).collect::<Result<_, _>>()?,
        Op::Count => json!(CALLS.fetch_add(1, Ordering::Relaxed) + 1),
        Op::Context => {
            let context = context();
            json!({
                "task_id": context.task_id,
                "caller": context.caller,
                "variant": context.variant,
                "remaining_ms": context.remaining.as_millis(),
            })
        }
        Op::Clock => json!({
            "seconds": SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs(),
            "random": wasip2::random::random::get_random_u64().to_string(),
        }),
        Op::Environment => json!({
            "variables": BTreeMap::from_iter(std::env::vars()),
            "arguments": Vec::from_iter(std::env::args()),
            "input": std::io::read_to_string(std::io::stdin())?,
        }),
        Op::Sleep { ms } => json!(std::thread::sleep(Duration::from_millis(ms))),
        Op::Panic { text } => panic!("{text}"),
        Op::PanicAfter { operation } => {
            panic!("panic after the operation: {:?}", probe(*operation))
        }
        Op::RawRequest(request) => raw_http::send_request(request)?,
        Op::Exit => std::process::exit(0),
        Op::Print { text } => json!(println!("{text}")),
        Op::Log { text } => json!(log::warn(text)),
        Op::Config { key } => json!(config::get(&key)?),
        Op::Leak { key, panic } => {
            let value = config::get(&key)?.ok_or("no such setting")?;
            println!("printed {value}");
            log::warn(format!("logged {value:?}"));
            call::<_, Value>(&value, &()).ok();
            assert!(!panic, "panicked with {value}");
            return Err(Failure::failed(format!("failed with {value}")));
        }
        Op::Get { key } => json!(state::get(&key)?.map(String::from_utf8).transpose()?),
        Op::Set { key, text, times } => json!(state::set(&key, text.repeat(times.unwrap_or(1)))?),
        Op::Delete { key } => json!(state::delete(&key)?),
        Op::Increment { key } => json!(state::increment(&key, 1)?),
        Op::Keys => json!(state::keys()?),
        Op::Call { task_type, payload } => call(&task_type, &payload)?,
        Op::Excess(op) => excess::run(op),
        Op::Files(op) => files::run(op)?,
        Op::Network(op) => network::run(op)?,
    })
}
