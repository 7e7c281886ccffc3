//! Agents and workers, at an edge.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, NoContent, Response};
use http::StatusCode;
use serde::Deserialize;
use skillhost_contract::Name;
use skillhost_contract::agent::{AgentList, AgentRegistration, Heartbeat, LeaseRequest};
use skillhost_router::Router;
use uuid::Uuid;

use super::{FromHub, Link, RelayedLeases};
use crate::api::IsForwarded;
use crate::extract::{Body, Caller, LargeJson, Path, ResponseCapacity};
use crate::reply::{Json, Reply};

pub(super) async fn register(
    Caller(caller): Caller,
    Extension(edge): Link,
    IsForwarded(is_forwarded): IsForwarded,
    Body(agent): Body<AgentRegistration>,
) -> Reply<FromHub> {
    Ok(FromHub(
        edge.register_agent(&caller, agent, is_forwarded).await?,
    ))
}

pub(super) async fn list(Caller(caller): Caller, Extension(edge): Link) -> Reply<Json<AgentList>> {
    Ok(Json(edge.list_agents(&caller).await?))
}

pub(super) async fn heartbeat(
    Caller(caller): Caller,
    Extension(edge): Link,
    Path(node_id): Path<Name>,
    Body(heartbeat): Body<Heartbeat>,
) -> Reply<FromHub> {
    Ok(FromHub(edge.heartbeat(&caller, &node_id, heartbeat).await?))
}

pub(super) async fn unregister(
    Caller(caller): Caller,
    Extension(edge): Link,
    Path(node_id): Path<Name>,
) -> Reply<FromHub> {
    Ok(FromHub(edge.unregister_agent(&caller, node_id).await?))
}

pub(super) async fn revoke_key(
    Caller(caller): Caller,
    Extension(edge): Link,
    Path(name): Path<Name>,
) -> Reply<NoContent> {
    edge.revoke_key(caller, name).await?;
    Ok(NoContent)
}

/// The hub's, as it is the hub that calls agents.
pub(super) async fn credential_keys(
    Caller(caller): Caller,
    Extension(edge): Link,
) -> Reply<FromHub> {
    Ok(FromHub(edge.get(&caller, "jwks").await?))
}

pub(super) async fn poll(
    Caller(caller): Caller,
    _: ResponseCapacity,
    State(router): State<Router>,
    Extension(edge): Link,
    Extension(leases): Extension<Arc<RelayedLeases>>,
    Body(poll): Body<LeaseRequest>,
) -> Reply<Response> {
    let waits = poll.wait_ms != Some(0);
    let answer = router
        .long_poll(edge.lease(&caller, poll), |answer| {
            waits && answer.is_none()
        })
        .await?;
    Ok(answer
        .inspect(|response| leases.record_poll(response))
        .map(FromHub)
        .ok_or(StatusCode::NO_CONTENT)
        .into_response())
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Extend,
    Complete,
    Fail,
}

/// A lease's id is random, and was told only to the key that holds it.
pub(super) async fn answer(
    Caller(caller): Caller,
    Extension(edge): Link,
    Extension(leases): Extension<Arc<RelayedLeases>>,
    Path((id, step)): Path<(Uuid, Step)>,
    LargeJson(body): LargeJson,
) -> Reply<FromHub> {
    let step = match step {
        Step::Extend => "extend",
        Step::Complete => "complete",
        Step::Fail => "fail",
    };
    let response = edge
        .post(&caller, &format!("leases/{id}/{step}"), &body)
        .await;
    leases.record_answer(id, &response);
    Ok(FromHub(response?))
}
