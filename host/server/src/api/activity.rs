//! What the console reads, and its one action that no other client needs.

use axum::extract::State;
use skillhost_contract::agent::AgentView;
use skillhost_contract::overview::{Drain, FleetPage, FleetQuery, Overview, Review};
use skillhost_contract::timeline::{CallPage, CallQuery, Timeline};
use skillhost_contract::{Name, TaskId, Version};
use skillhost_router::Router;

use crate::extract::{Body, Caller, Path, Query};
use crate::reply::{Json, Reply};

pub(super) async fn overview(
    Caller(caller): Caller,
    State(router): State<Router>,
) -> Reply<Json<Overview>> {
    Ok(Json(router.overview(&caller).await?))
}

pub(super) async fn calls(
    Caller(caller): Caller,
    State(router): State<Router>,
    Query(query): Query<CallQuery>,
) -> Json<CallPage> {
    Json(router.recent_calls(&caller, &query))
}

pub(super) async fn timeline(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(id): Path<TaskId>,
) -> Reply<Json<Timeline>> {
    Ok(Json(router.timeline(&caller, id).await?))
}

pub(super) async fn review(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path((name, version)): Path<(Name, Version)>,
) -> Reply<Json<Review>> {
    Ok(Json(router.review(&caller, &name, version)?))
}

pub(super) async fn fleet(
    Caller(caller): Caller,
    State(router): State<Router>,
    Query(query): Query<FleetQuery>,
) -> Reply<Json<FleetPage>> {
    Ok(Json(router.fleet(&caller, &query)?))
}

pub(super) async fn drain(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(node_id): Path<Name>,
    Body(drain): Body<Drain>,
) -> Reply<Json<AgentView>> {
    Ok(Json(router.drain_agent(caller, node_id, drain).await?))
}
