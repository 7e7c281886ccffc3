//! GitHub's and GitLab's push webhooks. Their secret stands in for a token.

use std::time::Duration;

use axum::extract::{Request, State};
use schemars::JsonSchema;
use serde::Serialize;
use skillhost_contract::limits::MB;
use skillhost_contract::release::SyncReport;
use skillhost_contract::{Code, Name};
use skillhost_registry::uninterrupted;
use skillhost_router::Router;

use super::git_event::{is_genuine, is_push_to};
use crate::extract::{Path, read_bytes};
use crate::reply::{OkOr, Reply};

/// GitHub's own limit is 25 MB, and this body is read before anyone is authenticated.
const MOST_BYTES: usize = 5 * MB;

/// Both services give up after 10 s.
const ANSWER_WITHIN: Duration = Duration::from_secs(8);

#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(super) enum Delivery {
    /// It was not a push to the configured branch.
    Ignored,
    /// The sync goes on, and the audit log will have its outcome.
    Running,
    Synced(SyncReport),
}

pub(super) async fn webhook(
    State(router): State<Router>,
    Path(name): Path<Name>,
    request: Request,
) -> Reply<OkOr<202, Delivery>> {
    let config = router.config();
    let refused = || {
        Code::Unauthorized.because("X-Hub-Signature-256 or X-Gitlab-Token does not match the secret of a [git] source of this name")
    };
    let source = config.git.get(&name).ok_or_else(refused)?.clone();
    let (head, body) = request.into_parts();
    let body = read_bytes(&head, body, MOST_BYTES, config.server.idle_ms).await?;
    if !is_genuine(&head.headers, &body, source.secret.value.expose()) {
        return Err(refused().into());
    }
    if !is_push_to(&source.branch, &body)? {
        return Ok(OkOr::Ok(Delivery::Ignored));
    }
    let sync =
        uninterrupted(async move { router.registry().sync_source(&config, &name, &source).await });
    Ok(match tokio::time::timeout(ANSWER_WITHIN, sync).await {
        Ok(report) => OkOr::Ok(Delivery::Synced(report?)),
        Err(_) => OkOr::Other(Delivery::Running),
    })
}
