//! What a client says that it can answer, and whether a question or an answer is well formed.

// rmcp marks sampling and roots as deprecated, and every revision that is served still has them.
#![expect(deprecated)]

use std::collections::BTreeSet;

use rmcp::model::{
    CreateMessageRequestParams, CreateMessageResult, ElicitRequestParams, ElicitResult,
    ListRootsResult,
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use skillhost_contract::tool::Object;
use skillhost_contract::tool::client::{Method, Question};
use skillhost_registry::off_the_runtime;

/// A path into a client's `capabilities`.
pub(super) type Capability = &'static str;

pub(super) type Capabilities = BTreeSet<Capability>;

const SAMPLING: Capability = "/sampling";
const SAMPLING_TOOLS: Capability = "/sampling/tools";
const FORM: Capability = "/elicitation/form";
const URL: Capability = "/elicitation/url";
const ROOTS: Capability = "/roots";

pub(super) const ALL: [Capability; 5] = [SAMPLING, SAMPLING_TOOLS, FORM, URL, ROOTS];

pub(super) fn declared(capabilities: Option<&RawValue>) -> Capabilities {
    let stated: Value = capabilities
        .and_then(|json| read(json).ok())
        .unwrap_or_default();
    let has = |path: &str| stated.pointer(path).is_some_and(Value::is_object);
    // Elicitation with no mode named means forms, which came first.
    let implied = |path| path == FORM && has("/elicitation") && !has(URL);
    ALL.into_iter()
        .filter(|path| has(path) || implied(*path))
        .collect()
}

/// As a client would declare it.
pub(super) fn spelt(capability: Capability) -> Value {
    let steps = capability.rsplit('/').filter(|step| !step.is_empty());
    steps.fold(json!({}), |within, step| json!({step: within}))
}

pub(super) fn needed_by(Question { method, params }: &Question) -> serde_json::Result<Capability> {
    Ok(match method {
        Method::Sampling => match read(params)? {
            CreateMessageRequestParams {
                tools: None,
                tool_choice: None,
                ..
            } => SAMPLING,
            _ => SAMPLING_TOOLS,
        },
        Method::Elicitation => match read(params)? {
            ElicitRequestParams::UrlElicitationParams { .. } => URL,
            _ => FORM,
        },
        Method::Roots => read::<Object>(params).map(|_| ROOTS)?,
    })
}

pub(super) fn check_answer(method: Method, answer: &RawValue) -> serde_json::Result<()> {
    match method {
        Method::Sampling => read::<CreateMessageResult>(answer).map(drop),
        Method::Elicitation => read::<ElicitResult>(answer).map(drop),
        Method::Roots => read::<ListRootsResult>(answer).map(drop),
    }
}

fn read<T: DeserializeOwned>(json: &RawValue) -> serde_json::Result<T> {
    off_the_runtime(json.get().len(), || serde_json::from_str(json.get()))
}
