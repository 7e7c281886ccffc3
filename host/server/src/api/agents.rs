//! Agents' registrations and heartbeats.

use axum::extract::State;
use axum::response::NoContent;
use serde_json::Value;
use skillhost_contract::Name;
use skillhost_contract::agent::{AgentList, AgentRegistered, AgentRegistration, Heartbeat};
use skillhost_router::Router;

use super::forwarded::IsForwarded;
use crate::extract::{Body, Caller, Path};
use crate::reply::{Created, Done, Json, Reply};

pub(super) async fn register(
    Caller(caller): Caller,
    State(router): State<Router>,
    IsForwarded(is_forwarded): IsForwarded,
    Body(agent): Body<AgentRegistration>,
) -> Reply<Created<AgentRegistered>> {
    if is_forwarded && router.is_on_loopback() {
        // First, so that a key that may provide nothing cannot make the host resolve names.
        caller.require_provider_of(&agent.capabilities)?;
        router
            .check_remote_address("endpoint", &agent.endpoint)
            .await?;
        router
            .check_remote_address("metrics_url", &agent.metrics_url)
            .await?;
    }
    Ok(Created(router.register_agent(&caller, agent).await?))
}

pub(super) async fn list(Caller(caller): Caller, State(router): State<Router>) -> Json<AgentList> {
    Json(router.list_agents(&caller))
}

pub(super) async fn heartbeat(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(node_id): Path<Name>,
    Body(heartbeat): Body<Heartbeat>,
) -> Reply<Json<Done>> {
    router.heartbeat(&caller, &node_id, heartbeat)?;
    Ok(Json(Done {}))
}

pub(super) async fn unregister(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(node_id): Path<Name>,
) -> Reply<NoContent> {
    router.unregister_agent(&caller, &node_id).await?;
    Ok(NoContent)
}

pub(super) async fn credential_keys(_: Caller, State(router): State<Router>) -> Json<Value> {
    Json(router.credential_keys())
}
