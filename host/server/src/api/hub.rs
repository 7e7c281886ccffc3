//! What an edge asks of its hub, beside tasks.

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use skillhost_contract::Key;
use skillhost_registry::Mirror;
use skillhost_router::Router;

use crate::extract::{Caller, Query};
use crate::reply::{Json, OrNothing};

pub(super) async fn whoami(Caller(caller): Caller) -> Json<Key> {
    Json(Key::clone(&caller))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Known {
    /// The `revision` of an earlier answer.
    known: Option<String>,
}

pub(super) async fn catalog(
    Caller(caller): Caller,
    State(router): State<Router>,
    Query(Known { known }): Query<Known>,
) -> OrNothing<Mirror> {
    OrNothing(
        router
            .registry()
            .catalog()
            .mirror(&caller, known.as_deref()),
    )
}
