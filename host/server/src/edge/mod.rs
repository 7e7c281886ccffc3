//! An edge's routes, in front of the host's own. Tasks need none: the router relays direct
//! calls, and the handlers of stored ones take an [`IfEdge`].

mod nodes;
mod relayed_leases;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{FromRequestParts, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any, delete, get, post};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use skillhost_contract::Code;
use skillhost_edge::{Edge, EdgeStatus, Passed};
use skillhost_router::Router;

use crate::api::WHOLE_SYNC_BYTES;
use crate::extract::{Caller, read_bytes};
use crate::reply::{Json, Reply};
use crate::scope::RequestScope;
pub(crate) use relayed_leases::RelayedLeases;

type Link = Extension<Arc<Edge>>;

/// The edge that this host is, if it is one.
pub(crate) struct IfEdge(pub Option<Arc<Edge>>);

impl FromRequestParts<Router> for IfEdge {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &Router) -> Result<Self, Infallible> {
        Ok(Self(parts.extensions.get().cloned()))
    }
}

impl aide::OperationInput for IfEdge {}

/// The hub's answer as it came.
struct FromHub(Passed);

impl IntoResponse for FromHub {
    fn into_response(self) -> Response {
        let Passed {
            status,
            content_type,
            body,
        } = self.0;
        (
            status,
            content_type.map(|value| [(CONTENT_TYPE, value)]),
            body,
        )
            .into_response()
    }
}

pub(crate) fn routes(
    router: Router,
    edge: Arc<Edge>,
    leases: Arc<RelayedLeases>,
    own: axum::Router,
) -> axum::Router {
    let own = own.layer(Extension(edge.clone()));
    let change = || post(change_catalog).put(change_catalog);
    let routes: [(&str, MethodRouter<Router>); _] = [
        ("edge", get(status)),
        ("agents", post(nodes::register).get(nodes::list)),
        ("agents/{node_id}", delete(nodes::unregister)),
        ("agents/{node_id}/heartbeat", post(nodes::heartbeat)),
        ("leases", post(nodes::poll).layer(Extension(leases.clone()))),
        (
            "leases/{id}/{step}",
            post(nodes::answer).layer(Extension(leases)),
        ),
        ("jwks", get(nodes::credential_keys)),
        ("keys/{name}", delete(nodes::revoke_key)),
        ("skills", change()),
        ("skills/{*rest}", change()),
        ("sync", change()),
        ("prune", change()),
    ];
    let add = |all: axum::Router<Router>, (path, methods): (&str, MethodRouter<Router>)| {
        all.route(
            &format!("/api/v1/{path}"),
            methods.fallback_service(untouched(own.clone())),
        )
    };
    routes
        .into_iter()
        .fold(axum::Router::new(), add)
        .route(
            "/api/v1/git/{name}",
            any(async || {
                crate::reply::Problem(
                    Code::NotFound.because("an edge takes no Git webhooks: send them to the hub"),
                )
            }),
        )
        .layer(Extension(edge))
        .fallback_service(own)
        .with_state(router)
}

/// The host's own routes would add their path parameters to those that were matched here.
fn untouched(own: axum::Router) -> MethodRouter {
    any(async move |mut request: Request| {
        let extensions = request.extensions_mut();
        let scope = extensions.remove::<Arc<RequestScope>>();
        extensions.clear();
        if let Some(scope) = scope {
            extensions.insert(scope);
        }
        tower_service::Service::call(&mut own.clone(), request).await
    })
}

async fn status(_: Caller, Extension(edge): Link) -> Reply<Json<EdgeStatus>> {
    Ok(Json(edge.status().await?))
}

async fn change_catalog(
    Caller(caller): Caller,
    Extension(edge): Link,
    State(router): State<Router>,
    request: Request,
) -> Reply<FromHub> {
    let (head, body) = request.into_parts();
    let path = head.uri.path_and_query().map_or("", |path| path.as_str());
    let path = path.trim_start_matches("/api/v1/");
    let body = read_bytes(
        &head,
        body,
        WHOLE_SYNC_BYTES,
        router.config().server.idle_ms,
    );
    let content_type = head.headers.get(CONTENT_TYPE).cloned();
    Ok(FromHub(
        edge.change_catalog(&caller, head.method.clone(), path, content_type, body)
            .await?,
    ))
}
