//! Syncs, rollbacks, pruning and the audit log.

use axum::extract::{Request, State};
use skillhost_contract::audit::{AuditPage, AuditQuery};
use skillhost_contract::release::{Prune, Pruned, Rollback, RolledBack, SyncReport};
use skillhost_contract::{Name, Role};
use skillhost_router::Router;

use super::upload;
use crate::extract::{Body, Caller, Path, Query};
use crate::reply::{Json, Reply};

pub(super) async fn sync(
    Caller(caller): Caller,
    State(router): State<Router>,
    request: Request,
) -> Reply<Json<SyncReport>> {
    let config = router.config();
    let batch = upload::sync(&caller, &config, request).await?;
    Ok(Json(router.registry().sync(&caller, &config, batch).await?))
}

pub(super) async fn roll_back(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(name): Path<Name>,
    Body(rollback): Body<Rollback>,
) -> Reply<Json<RolledBack>> {
    Ok(Json(
        router.registry().roll_back(&caller, name, rollback).await?,
    ))
}

pub(super) async fn prune(
    Caller(caller): Caller,
    State(router): State<Router>,
    Body(prune): Body<Prune>,
) -> Reply<Json<Pruned>> {
    Ok(Json(router.prune(&caller, prune).await?))
}

pub(super) async fn audit(
    Caller(caller): Caller,
    State(router): State<Router>,
    Query(query): Query<AuditQuery>,
) -> Reply<Json<AuditPage>> {
    // It names drafts, keys and every group's tasks.
    caller.require(Role::Admin, "read the audit log")?;
    Ok(Json(router.registry().store().audit_page(query).await?))
}
