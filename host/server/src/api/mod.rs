//! The routes.

mod activity;
mod agents;
mod backup;
mod forwarded;
mod git;
mod git_event;
mod hub;
mod keys;
mod leases;
mod probes;
mod releases;
mod skills;
mod tasks;
mod tools;
mod upload;

use std::sync::LazyLock;

use aide::axum::ApiRouter;
use aide::axum::routing::{
    delete_with as delete, get_with as get, post_with as post, put_with as put,
};
use axum::extract::DefaultBodyLimit;
use axum::response::IntoResponse;
use http::{Method, StatusCode, Uri};
use skillhost_contract::Code::{self, *};
use skillhost_router::Router;

use crate::openapi::{doc, documented, header, parts};
use crate::reply::Problem;
pub(crate) use forwarded::IsForwarded;
pub(crate) use upload::WHOLE_SYNC_BYTES;

const STORE: &[Code] = &[StorageUnavailable];
const CHANGE: &[Code] = &[Conflict, StorageUnavailable];
const ACCEPT: &[Code] = &[
    InvalidInput,
    RateLimited,
    Overloaded,
    NoProvider,
    MaxDepthExceeded,
    Conflict,
    StorageUnavailable,
];
const ANSWER: &[Code] = &[
    Conflict,
    InvalidInput,
    InvalidOutput,
    Overloaded,
    StorageUnavailable,
];
const ADMIT: &[Code] = &[
    Conflict,
    BreakingChange,
    BehaviorChange,
    InvalidManifest,
    InvalidComponent,
    Overloaded,
    StorageUnavailable,
];
static RUN: LazyLock<Vec<Code>> = LazyLock::new(|| Code::of_tasks().collect());
/// It reads its own credential and body, so no extractor lists their refusals.
static WEBHOOK: LazyLock<Vec<Code>> = LazyLock::new(|| {
    [
        &[BadRequest, Unauthorized, Forbidden, TooLarge, RateLimited],
        ADMIT,
    ]
    .concat()
});

pub(crate) fn routes(router: Router) -> axum::Router {
    documented(api)
        // MCP has a specification of its own, and lists its tools itself.
        .route("/mcp", crate::mcp::route())
        .merge(crate::console::routes())
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(router)
}

/// One line serves a route and documents it.
#[rustfmt::skip]
fn api() -> ApiRouter<Router> {
    ApiRouter::new()
        .api_route("/health", get(probes::health, doc("health", "Says that the process is up", &[])))
        .api_route("/ready", get(probes::ready, doc("ready", "Says that the host takes work", &[Overloaded])))
        .api_route("/metrics", get(probes::metrics, doc("metrics", "Gives the metrics, for Prometheus", &[])))

        .api_route("/api/v1/invoke", post(tasks::invoke, doc("invoke", "Routes a task and gives its outcome; nothing is stored", &RUN)))
        .api_route("/api/v1/explain", post(tasks::explain, doc("explain", "Says who would run a task, and why no other would", &[InvalidInput, MaxDepthExceeded])))
        .api_route("/api/v1/tasks", post(tasks::publish, |op| op.with(doc("publish_task", "Stores a task: 202 once it is on disk, 200 if it ends within wait_ms", ACCEPT)).with(header(tasks::IDEMPOTENCY_KEY, "The same request under it gives the same task."))))
        .api_route("/api/v1/tasks", get(tasks::list, doc("list_tasks", "Lists stored tasks, the newest first", STORE)))
        .api_route("/api/v1/tasks/{id}", get(tasks::get, doc("get_task", "Gives a stored task", &[Overloaded, StorageUnavailable])))
        .api_route("/api/v1/tasks/{id}/resolve", post(tasks::resolve, doc("resolve_task", "Gives an escalated task a person's result", ANSWER)))
        .api_route("/api/v1/tasks/{id}/cancel", post(tasks::cancel, doc("cancel_task", "Cancels a stored task", CHANGE)))
        .api_route("/api/v1/callback-secret", get(keys::get_callback_secret, doc("get_callback_secret", "Gives the secret that signs the callbacks of the key's tasks", &[])))

        .api_route("/api/v1/tools", get(tools::list, doc("list_tools", "Gives task types as tool definitions for a model API", &[NotFound])))
        .api_route("/api/v1/tools/{name}", post(tools::call, doc("call_tool", "Runs a tool on the arguments that a model gave", &RUN)))

        .api_route("/api/v1/leases", post(leases::poll, doc("poll_lease", "Waits for a task for a worker: 204 if none comes", &[NotFound, Conflict, RateLimited, Overloaded, StorageUnavailable])))
        .api_route("/api/v1/leases/{id}/extend", post(leases::extend, doc("extend_lease", "Keeps a lease for longer", ANSWER)))
        .api_route("/api/v1/leases/{id}/complete", post(leases::complete, doc("complete_lease", "Gives a leased task's result", ANSWER)))
        .api_route("/api/v1/leases/{id}/fail", post(leases::fail, doc("fail_lease", "Reports that a leased task failed", ANSWER)))

        .api_route("/api/v1/skills", post(skills::register, |op| op.with(doc("register_skill", "Registers a version: 201 if it is new", ADMIT)).with(parts(upload::REGISTRATION_PARTS))).layer(DefaultBodyLimit::max(upload::REGISTRATION_BYTES)))
        .api_route("/api/v1/skills", get(skills::list, doc("list_skills", "Searches the versions that the key may see", &[])))
        .api_route("/api/v1/skills/{name}/default-major", put(skills::set_default_major, doc("set_default_major", "Chooses the major for callers who name none", CHANGE)))
        .api_route("/api/v1/skills/{name}/owner", put(keys::transfer_skill, doc("transfer_skill", "Makes another key the owner of a skill", CHANGE)))
        .api_route("/api/v1/skills/{name}/{version}", get(skills::get, doc("get_skill", "Gives one version in full", &[])))
        .api_route("/api/v1/skills/{name}/{version}/component", get(skills::component, doc("get_component", "Gives a version's component", STORE)))
        .api_route("/api/v1/skills/{name}/{version}/grant", get(skills::grant, doc("get_grant", "Says what a version may use, and why", &[])))
        .api_route("/api/v1/skills/{name}/{version}/status", put(skills::set_status, doc("set_status", "Changes a version's status", ADMIT)))
        .api_route("/api/v1/skills/{name}/rollback", post(releases::roll_back, doc("roll_back", "Gives callers an earlier version again", ADMIT)))

        .api_route("/api/v1/sync", post(releases::sync, |op| op.with(doc("sync", "Applies many manifests, all or nothing", ADMIT)).with(parts(upload::SYNC_PARTS))).layer(DefaultBodyLimit::max(upload::WHOLE_SYNC_BYTES)))
        .api_route("/api/v1/git/{name}", post(git::webhook, doc("git_webhook", "Takes GitHub's or GitLab's signed push event: 202 if the sync is still running", &WEBHOOK)))
        .api_route("/api/v1/prune", post(releases::prune, doc("prune", "Frees the components of retired versions", ADMIT)))
        .api_route("/api/v1/audit", get(releases::audit, doc("list_audit", "Lists who did what, the newest first", STORE)))

        .api_route("/api/v1/agents", post(agents::register, doc("register_agent", "Registers an agent or a worker", &[Conflict, RateLimited, Overloaded, StorageUnavailable])))
        .api_route("/api/v1/agents", get(agents::list, doc("list_agents", "Lists agents and workers", &[])))
        .api_route("/api/v1/agents/{node_id}", delete(agents::unregister, doc("unregister_agent", "Removes a node at once", STORE)))
        .api_route("/api/v1/agents/{node_id}/heartbeat", post(agents::heartbeat, doc("heartbeat", "Says that a node is alive", &[])))
        .api_route("/api/v1/jwks", get(agents::credential_keys, doc("get_jwks", "Gives the keys that sign the host's calls to agents", &[])))

        .api_route("/api/v1/backup", get(backup::download, doc("get_backup", "Gives one consistent state of the whole store", STORE)))
        .api_route("/api/v1/whoami", get(hub::whoami, doc("whoami", "Gives the key behind the request's token", &[])))
        .api_route("/api/v1/catalog", get(hub::catalog, doc("get_catalog", "Gives the versions that an edge caches: 204 if they are as known", &[])))

        .api_route("/api/v1/overview", get(activity::overview, doc("get_overview", "Gives the figures of this host's last five minutes", STORE)))
        .api_route("/api/v1/calls", get(activity::calls, doc("list_calls", "Lists recent direct calls, without their payloads", &[])))
        .api_route("/api/v1/tasks/{id}/timeline", get(activity::timeline, doc("get_timeline", "Gives a stored task with the trail of each attempt", STORE)))
        .api_route("/api/v1/skills/{name}/{version}/review", get(activity::review, doc("review_skill", "Sets a version against the one before it and against its limits", &[])))
        .api_route("/api/v1/fleet", get(activity::fleet, doc("search_agents", "Searches agents and workers, a page at a time", &[])))
        .api_route("/api/v1/agents/{node_id}/drain", put(activity::drain, doc("drain_agent", "Keeps new tasks from a node, or lets it have them again", STORE)))

        .api_route("/api/v1/keys", post(keys::issue, doc("issue_key", "Makes an API key, and shows its token this once", CHANGE)))
        .api_route("/api/v1/keys", get(keys::list, doc("list_keys", "Lists API keys", &[])))
        .api_route("/api/v1/keys/{name}/rotate", post(keys::rotate, doc("rotate_key", "Replaces the token of an API key, and shows the new one this once", CHANGE)))
        .api_route("/api/v1/keys/{name}", delete(keys::revoke, doc("revoke_key", "Revokes an API key", CHANGE)))
}

async fn not_found(uri: Uri) -> Problem {
    NotFound
        .because(format!("there is nothing at {}", uri.path()))
        .into()
}

async fn wrong_method(method: Method, uri: Uri) -> impl IntoResponse {
    let status = StatusCode::METHOD_NOT_ALLOWED;
    let mut error = BadRequest.because(format!("{} does not take {method}", uri.path()));
    error.status = status.as_u16();
    error.title = status.canonical_reason().unwrap_or_default().into();
    (status, Problem(error))
}
