//! Workers' long polls, and their answers.

use axum::extract::State;
use skillhost_contract::agent::{Answer, Lease, LeaseExtension, LeaseRequest, ReportedFailure};
use skillhost_router::Router;
use uuid::Uuid;

use crate::extract::{Body, Caller, LargeBody, Path, ResponseCapacity};
use crate::reply::{Done, Json, OrNothing, Reply};

pub(super) async fn poll(
    Caller(caller): Caller,
    ResponseCapacity(scope): ResponseCapacity,
    State(router): State<Router>,
    Body(request): Body<LeaseRequest>,
) -> Reply<OrNothing<Lease>> {
    let lease = router.lease(&caller, request).await?;
    // A response past the budget would be discarded, and the task's outcome would become unknown.
    if let Some(lease) = &lease
        && let Err(error) = scope.check_output_capacity(lease.task.payload.get().len())
    {
        let undelivered = ReportedFailure {
            message: Some(format!("the lease was not delivered: {error}")),
            retryable: true,
            ..ReportedFailure::default()
        };
        router
            .answer_lease(&caller, lease.lease_id, Err(undelivered))
            .await?;
        return Err(error.into());
    }
    Ok(OrNothing(lease))
}

pub(super) async fn extend(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(id): Path<Uuid>,
    Body(extension): Body<LeaseExtension>,
) -> Reply<Json<LeaseExtension>> {
    Ok(Json(LeaseExtension {
        lease_ms: Some(router.extend_lease(&caller, id, extension.lease_ms).await?),
    }))
}

pub(super) async fn complete(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(id): Path<Uuid>,
    LargeBody(answer): LargeBody<Answer>,
) -> Reply<Json<Done>> {
    router.answer_lease(&caller, id, Ok(answer.result)).await?;
    Ok(Json(Done {}))
}

pub(super) async fn fail(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(id): Path<Uuid>,
    Body(failure): Body<ReportedFailure>,
) -> Reply<Json<Done>> {
    router.answer_lease(&caller, id, Err(failure)).await?;
    Ok(Json(Done {}))
}
