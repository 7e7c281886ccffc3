//! Network, files, secrets, state, nested calls, variants and operator policy.

mod bundles;
mod calls;
mod determinism;
mod files;
mod network;
mod policy;
mod secrets;
mod side_effects;
mod state;
mod tax;
mod transport;
mod variants;

use serde_json::{Value, json};

/// A manifest's fields that ask for whichever hosts the operator gives.
fn networked() -> Value {
    json!({"runtime_constraints": {"network_access": true}})
}

/// The operator's line that gives the probe these hosts.
fn allow(hosts: &[&str]) -> String {
    format!("skills.probe.allowed_hosts = {hosts:?}\n")
}

fn fetch(url: &str) -> Value {
    json!({"op": "fetch", "url": url})
}

/// A probe operation that sends a request without a body. `options` holds its headers and timeouts.
fn raw_request(method: &str, url: &str, mut options: Value) -> Value {
    options["op"] = "raw_request".into();
    options["method"] = method.into();
    options["url"] = reqwest::Url::parse(url).unwrap().as_str().into();
    options
}
