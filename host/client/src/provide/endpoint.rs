//! The HTTP endpoint that the host posts a node's tasks to.

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use skillhost_contract::{Code, Json};
use tokio::net::TcpListener;
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::Verifier;
use super::failure::Failure;
use super::function::Function;

#[derive(Clone)]
pub(super) struct Endpoint {
    pub function: Function,
    pub verifier: Option<Verifier>,
}

impl Endpoint {
    /// Returns once `stop` has ended and the running calls are answered.
    pub async fn serve(self, listener: TcpListener, stop: WaitForCancellationFutureOwned) {
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        // On every path, since a proxy may sit in front.
        let routes = axum::Router::new().fallback_service(post(respond).with_state(self));
        // axum documents that this never fails.
        axum::serve(listener, routes)
            .with_graceful_shutdown(stop)
            .await
            .ok();
    }

    async fn answer(&self, request: Request) -> Result<Json, Failure> {
        let (head, body) = request.into_parts();
        // Before the body, so that a stranger cannot fill the memory.
        if let Some(verifier) = &self.verifier {
            let verdict = verifier.verify(&head.headers).await;
            verdict.map_err(|error| Failure::new(error.code, error))?;
        }
        let body = axum::body::to_bytes(body, usize::MAX).await;
        let body = body.map_err(|error| Failure::new(Code::BadRequest, error))?;
        let task = serde_json::from_slice(&body).map_err(|error| {
            Failure::new(Code::BadRequest, format!("the body is not a task: {error}"))
        })?;
        self.function.answer(task, &head.headers).await
    }
}

async fn respond(State(endpoint): State<Endpoint>, request: Request) -> Response {
    match endpoint.answer(request).await {
        Ok(result) => axum::Json(result).into_response(),
        Err(failure) => (failure.to_status(), axum::Json(failure.report())).into_response(),
    }
}
