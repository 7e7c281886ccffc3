//! Stands in for the host under `cargo test`. Nothing here reaches a network or a disk.
//!
//! Each thread, and so each test, starts with no settings, no answers and empty state. Use
//! [`crate::state`] itself to fill and inspect the state.
//!
//! ```
//! use skillhost_sdk::{config, testing};
//!
//! testing::set_config("locale", "zh-CN");
//! assert_eq!(config::get("locale"), Ok(Some("zh-CN".into())));
//! ```

pub(crate) mod host;
pub(crate) mod http;
pub(crate) mod state;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Context, Failure, export, log::Level};
pub use http::{HttpAnswer, HttpRequest, answer_http, http_requests};

/// Runs a skill from JSON text to JSON text, as the host does but without its schema checks.
pub fn invoke<In: DeserializeOwned, Out: Serialize>(
    skill: impl FnOnce(In) -> Result<Out, Failure>,
    input: &str,
) -> Result<String, Failure> {
    export::invoke(skill, input)
}

/// Sets what [`crate::context()`] returns.
pub fn set_context(context: Context) {
    host::CONTEXT.set(context);
}

/// Gives the skill a setting or secret.
pub fn set_config(key: &str, value: &str) {
    host::CONFIG.with_borrow_mut(|config| config.insert(key.to_owned(), value.to_owned()));
}

/// Answers every [`crate::call()`] to `task_type` with this JSON text or failure.
pub fn answer_call(task_type: &str, answer: Result<&str, Failure>) {
    let answer = answer.map(str::to_owned);
    host::ANSWERS.with_borrow_mut(|answers| answers.insert(task_type.to_owned(), answer));
}

/// The task type and JSON payload of each [`crate::call()`] so far.
pub fn calls() -> Vec<(String, String)> {
    host::CALLS.with_borrow(Clone::clone)
}

/// Everything logged so far.
pub fn logs() -> Vec<(Level, String)> {
    host::LOGS.with_borrow(Clone::clone)
}
