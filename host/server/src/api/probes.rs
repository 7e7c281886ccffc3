//! What supervisors and monitors ask.

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use skillhost_contract::Code;
use skillhost_router::Router;

use crate::extract::Caller;
use crate::reply::{Json, MetricsText, Reply};

#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(super) enum Probe {
    Ok,
    Ready,
}

pub(super) async fn health() -> Json<Probe> {
    Json(Probe::Ok)
}

pub(super) async fn ready(State(router): State<Router>) -> Reply<Json<Probe>> {
    if router.is_draining() {
        return Err(Code::Overloaded.because("the host is shutting down").into());
    }
    Ok(Json(Probe::Ready))
}

pub(super) async fn metrics(
    Caller(caller): Caller,
    State(router): State<Router>,
) -> Reply<MetricsText> {
    Ok(MetricsText(router.metrics(&caller)?))
}
