//! `[edge]`, which counts only with `serve --upstream`.

use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer};

use super::SecretSource;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Edge {
    /// The edge's own key at the hub, read at the start. `SKILLHOST_UPSTREAM_TOKEN`.
    #[serde(deserialize_with = "token")]
    pub token: Option<SecretSource>,
    /// Between tries at a hub that is out of reach, and between looks at its skills, nodes and
    /// tasks. 30 s.
    pub retry_ms: NonZeroU32,
    /// Failed connections in a row after which `fallback_mode` applies. 5.
    pub max_failures: NonZeroU32,
    /// `queue`: running skills here is the operator's choice.
    pub fallback_mode: FallbackMode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FallbackMode {
    /// Tasks wait for the hub.
    Queue,
    /// Tasks that were never sent run on the cached skills.
    Direct,
}

impl Default for Edge {
    fn default() -> Self {
        Self {
            token: None,
            retry_ms: super::routing::positive(30_000),
            max_failures: super::routing::positive(5),
            fallback_mode: FallbackMode::Queue,
        }
    }
}

fn token<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SecretSource>, D::Error> {
    super::grants::secret_source(deserializer).map(Some)
}
