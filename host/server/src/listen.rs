//! Accepts connections, times out slow ones, and drains on shutdown.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use http::header::{CONNECTION, HeaderValue};
use http::{Request, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use skillhost_contract::Code;
use skillhost_edge::Edge;
use skillhost_router::Router;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::edge::RelayedLeases;
use crate::reply::Problem;
use crate::scope::{RequestScope, ServerState};

/// How long a refused client may go on sending. Closing at once would reset the connection, and
/// it would never read why it was refused.
const LINGER: Duration = Duration::from_secs(2);

/// Accepting fails when file handles run out, and only waiting helps.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// How long a host may take to leave its cluster once `server.drain_ms` is over.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until `shutdown`, and then for as long as work in flight needs, up to `server.drain_ms`.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    edge: Option<Arc<Edge>>,
    shutdown: impl Future<Output = ()>,
) {
    let own = crate::api::routes(router.clone());
    let relayed_leases = Arc::<RelayedLeases>::default();
    let (app, closing, connections) = (
        edge.into_iter().fold(own, |own, edge| {
            crate::edge::routes(router.clone(), edge, relayed_leases.clone(), own)
        }),
        CancellationToken::new(),
        TaskTracker::new(),
    );
    let server = ServerState::new(router.clone());
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let idle = Duration::from_millis(router.config().server.idle_ms);
                    let (app, server) = (app.clone(), server.clone());
                    connections.spawn(converse(stream, app, server, idle, closing.child_token()));
                }
                Err(error) => {
                    tracing::warn!("a connection could not be accepted: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    };
    // Connections are still accepted while stored tasks and direct calls finish, as workers must be
    // able to extend, complete and fail their leases.
    let drain = async {
        shutdown.await;
        tracing::info!("draining");
        let deadline =
            tokio::time::Instant::now() + Duration::from_millis(router.config().server.drain_ms);
        let finish_calls = async {
            relayed_leases.wait_until_closed().await;
            server.drain_direct_calls().await;
        };
        if tokio::time::timeout_at(deadline, router.drain())
            .await
            .is_ok()
        {
            tokio::time::timeout_at(deadline, finish_calls).await.ok();
            // A direct call that outlasts the drain must not keep the stored tasks from other hosts.
            let handover_deadline = deadline.max(tokio::time::Instant::now() + HANDOVER_TIMEOUT);
            tokio::time::timeout_at(handover_deadline, router.finish_drain())
                .await
                .ok();
        }
        deadline
    };
    let deadline = tokio::select! {
        never = accept => never,
        deadline = drain => deadline,
    };
    drop(listener);
    closing.cancel();
    connections.close();
    if tokio::time::timeout_at(deadline, connections.wait())
        .await
        .is_err()
    {
        tracing::warn!(
            connections = connections.len(),
            "stopping with work unfinished (server.drain_ms)"
        );
    }
}

/// hyper closes a connection whose request was refused before its body came, and does not say so.
/// A client that kept the connection would lose its next request.
fn may_be_unread(length: Option<u64>, status: StatusCode) -> bool {
    const ONE_READ: u64 = 4096;
    let early = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let may_precede_body = status.is_client_error() || status == StatusCode::SERVICE_UNAVAILABLE;
    may_precede_body && length.is_none_or(|bytes| bytes > if early { 0 } else { ONE_READ })
}

/// Serves `request` in a new [`RequestScope`]. A panic in its handler becomes an `internal` error.
async fn serve_request(
    app: &TowerToHyperService<axum::Router>,
    server: Arc<ServerState>,
    mut request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let length = request.body().size_hint().exact();
    let is_safe_method = request.method().is_safe();
    crate::mcp::strip_trailing_slash(request.uri_mut());
    let scope = RequestScope::new(server, request.uri().path());
    request.extensions_mut().insert(scope.clone());
    let response = catch_panic(app.call(request)).await;
    let mut response = scope.count_response(response, is_safe_method).await;
    if may_be_unread(length, response.status()) {
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response)
}

/// The panic hook has already logged the message and the location.
fn catch_panic(
    handler: impl Future<Output = Result<Response, Infallible>>,
) -> impl Future<Output = Response> {
    AssertUnwindSafe(handler)
        .catch_unwind()
        .map(|outcome| match outcome {
            Ok(Ok(response)) => response,
            Err(_) => {
                Problem(Code::Internal.because("the request handler panicked: see the host's log"))
                    .into_response()
            }
        })
}

async fn converse(
    mut stream: TcpStream,
    app: axum::Router,
    server: Arc<ServerState>,
    idle: Duration,
    closing: CancellationToken,
) {
    stream.set_nodelay(true).ok();
    let app = TowerToHyperService::new(app);
    let answer = |request| serve_request(&app, server.clone(), request);
    {
        // An answer that nobody reads would hold its memory and the connection for ever.
        let mut impatient = TimeoutWriter::new(&mut stream);
        impatient.set_timeout(Some(idle));
        tokio::pin!(impatient);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle)
            // Queues a response's own buffer, which holds its reservation, and not a copy.
            .writev(true)
            .serve_connection(TokioIo::new(impatient), service_fn(answer));
        tokio::pin!(connection);
        if closing
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
            return;
        }
    }
    stream.shutdown().await.ok();
    closing
        .run_until_cancelled(tokio::time::timeout(
            LINGER,
            tokio::io::copy(&mut stream, &mut tokio::io::sink()),
        ))
        .await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_handler_is_an_internal_error() {
        let response = catch_panic(async { panic!("a bug in a handler") }).await;
        assert_eq!(response.status(), Code::Internal.status());
    }
}
