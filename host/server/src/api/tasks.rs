//! Direct calls and stored tasks.

use std::time::Duration;

use axum::extract::State;
use http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use skillhost_contract::agent::Answer;
use skillhost_contract::stored::{TaskPage, TaskQuery, TaskView};
use skillhost_contract::{Code, Explanation, Outcome, TaskId, TaskRequest};
use skillhost_router::Router;

use crate::edge::IfEdge;
pub(super) use crate::extract::IDEMPOTENCY_KEY;
use crate::extract::{Caller, DirectCall, LargeBody, Origin, Path, Query, ResponseCapacity};
use crate::reply::{Json, OkOr, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// How long to wait for the task to end.
    #[serde(default)]
    wait_ms: u64,
}

pub(super) async fn invoke(
    Caller(caller): Caller,
    DirectCall(origin): DirectCall,
    State(router): State<Router>,
    LargeBody(task): LargeBody<TaskRequest>,
) -> Reply<Json<Outcome>> {
    Ok(Json(router.invoke(caller, task, origin).await?))
}

pub(super) async fn explain(
    Caller(caller): Caller,
    Origin(origin): Origin,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    LargeBody(task): LargeBody<TaskRequest>,
) -> Reply<Json<Explanation>> {
    Ok(Json(match edge {
        Some(edge) => edge.explain(caller, task, origin).await?,
        None => router.explain(caller, task, origin)?,
    }))
}

#[expect(clippy::too_many_arguments, reason = "each is an extractor")]
pub(super) async fn publish(
    Caller(caller): Caller,
    _: ResponseCapacity,
    Origin(origin): Origin,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    Query(Wait { wait_ms }): Query<Wait>,
    headers: HeaderMap,
    LargeBody(task): LargeBody<TaskRequest>,
) -> Reply<OkOr<202, TaskView>> {
    let (key, wait) = (idempotency_key(&headers)?, Duration::from_millis(wait_ms));
    let task = match edge {
        Some(edge) => edge.publish(caller, task, origin, key, wait).await?,
        None => router.publish(caller, task, origin, key, wait).await?,
    };
    Ok(match wait_ms > 0 && task.status.has_ended() {
        true => OkOr::Ok(task),
        false => OkOr::Other(task),
    })
}

fn idempotency_key(headers: &HeaderMap) -> Reply<Option<String>> {
    let key = headers
        .get(IDEMPOTENCY_KEY)
        .map(|key| key.to_str().map(str::to_owned));
    Ok(key
        .transpose()
        .map_err(|_| Code::BadRequest.because("an Idempotency-Key is ASCII text"))?)
}

pub(super) async fn list(
    Caller(caller): Caller,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    Query(query): Query<TaskQuery>,
) -> Reply<Json<TaskPage>> {
    Ok(Json(match edge {
        Some(edge) => edge.list_tasks(&caller, query).await?,
        None => router.list_tasks(&caller, query).await?,
    }))
}

pub(super) async fn get(
    Caller(caller): Caller,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    Path(id): Path<TaskId>,
    Query(Wait { wait_ms }): Query<Wait>,
) -> Reply<Json<TaskView>> {
    let wait = Duration::from_millis(wait_ms);
    let read = async {
        match edge {
            Some(edge) => edge.task(&caller, id, wait).await,
            None => router.task(&caller, id, wait).await,
        }
    };
    let had_to_wait = |task: &TaskView| wait_ms > 0 && !task.status.has_ended();
    Ok(Json(router.long_poll(read, had_to_wait).await?))
}

pub(super) async fn resolve(
    Caller(caller): Caller,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    Path(id): Path<TaskId>,
    LargeBody(Answer { result }): LargeBody<Answer>,
) -> Reply<Json<TaskView>> {
    Ok(Json(match edge {
        Some(edge) => edge.resolve_task(&caller, id, result).await?,
        None => router.resolve_task(&caller, id, result).await?,
    }))
}

pub(super) async fn cancel(
    Caller(caller): Caller,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    Path(id): Path<TaskId>,
) -> Reply<Json<TaskView>> {
    Ok(Json(match edge {
        Some(edge) => edge.cancel_task(&caller, id).await?,
        None => router.cancel_task(&caller, id).await?,
    }))
}
