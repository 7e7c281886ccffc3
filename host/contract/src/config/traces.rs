//! OpenTelemetry traces.

use serde::Deserialize;
use url::Url;

/// Read once, at the start.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Traces {
    /// An OTLP/HTTP receiver, such as `http://localhost:4318`. None: no span is made.
    pub endpoint: Option<Url>,
    /// The share of tasks that are traced, where the caller has not decided. 1.
    pub sample_ratio: f64,
}

impl Default for Traces {
    fn default() -> Self {
        Self {
            endpoint: None,
            sample_ratio: 1.0,
        }
    }
}

impl Traces {
    pub(super) fn check(&self) -> Result<(), String> {
        super::check_web_address("traces.endpoint", &self.endpoint)?;
        match (0.0..=1.0).contains(&self.sample_ratio) {
            true => Ok(()),
            false => Err("traces.sample_ratio must be from 0 to 1".into()),
        }
    }
}
