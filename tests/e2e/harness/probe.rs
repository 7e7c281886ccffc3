//! The probe guest, which does whatever its payload's `op` names.

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{Answer, Api, Host, PATIENCE, guest, manifest, until};

impl Api {
    /// Registers the probe under a name, with `fields` in its manifest.
    pub async fn add_probe(&self, name: &str, fields: Value) -> Value {
        self.register(manifest(name, fields), Some(&guest("probe")))
            .await
            .ok()
    }

    /// Calls the skill named `probe`.
    pub async fn probe(&self, payload: Value) -> Answer {
        self.invoke("probe", payload).await
    }

    /// The same, with `fields` in the request.
    pub async fn probe_with(&self, payload: Value, mut fields: Value) -> Answer {
        fields["task_type"] = "probe".into();
        fields["payload"] = payload;
        self.post("invoke", fields).await
    }

    /// Calls it in the background. Aborting the handle hangs up.
    pub fn start_probe(&self, payload: Value) -> JoinHandle<Answer> {
        let api = self.clone();
        tokio::spawn(async move { api.probe(payload).await })
    }

    /// A call that holds its slot until it is aborted, given [`patient`] limits.
    pub fn start_sleeper(&self) -> JoinHandle<Answer> {
        self.start_probe(json!({"op": "sleep", "ms": PATIENCE.as_millis() * 10}))
    }

    pub async fn until_running(&self, calls: u32) {
        until(&format!("{calls} calls run"), async || {
            self.metric("skillhost_calls_running").await == f64::from(calls)
        })
        .await;
    }
}

impl Host {
    /// A host with this configuration, and the probe registered as `probe`.
    pub async fn with_probe(config: impl Into<String>, fields: Value) -> Self {
        let host = Self::with_config(config).await;
        host.add_probe("probe", fields).await;
        host
    }
}

/// Configuration under which no call meets its time or fuel limit while a test waits.
pub fn patient(config: &str) -> String {
    let limits = "{ max_execution_time_ms = 600_000, max_fuel = 1_000_000_000_000_000 }";
    format!("limits.default = {limits}\nlimits.ceiling = {limits}\n{config}")
}

impl Answer {
    /// Asserts that the skill failed after being refused something, and gives that denial.
    #[track_caller]
    pub fn denied(self, saying: &str) -> String {
        let problem = self.refused(502, "skill_failed", "");
        let denial = problem["attempts"][0]["denials"][0].as_str();
        assert!(denial.is_some_and(|it| it.contains(saying)), "{problem:#}");
        denial.unwrap().to_owned()
    }
}
