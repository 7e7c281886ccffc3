//! A server on loopback that plays an agent, a webhook or an API, and keeps what it was sent.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub text: String,
    /// Null when the text is not JSON.
    pub json: Value,
}

pub struct Upstream {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    connections: Arc<AtomicUsize>,
    server: JoinHandle<()>,
}

impl Upstream {
    /// The configuration that lets a host send callbacks to an `Upstream`.
    pub const ALLOW_CALLBACKS: &str = "agents.allowed_networks = ['127.0.0.0/8']\n";

    pub async fn start<F, R>(answer: impl Fn(Seen) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = R> + Send,
        R: IntoResponse + 'static,
    {
        let (seen, connections) = (
            Arc::<Mutex<Vec<Seen>>>::default(),
            Arc::<AtomicUsize>::default(),
        );
        let (kept, counted) = (seen.clone(), connections.clone());
        let app = axum::Router::new().fallback(move |request: Request| async move {
            let (head, body) = request.into_parts();
            let text = String::from_utf8_lossy(
                &axum::body::to_bytes(body, usize::MAX)
                    .await
                    .unwrap_or_default(),
            )
            .into_owned();
            let json = serde_json::from_str(&text).unwrap_or_default();
            let request = Seen {
                method: head.method.to_string(),
                path: head.uri.to_string(),
                headers: head.headers,
                text,
                json,
            };
            kept.lock().unwrap().push(request.clone());
            answer(request).await
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(move |stream| {
            stream.set_nodelay(true).unwrap();
            counted.fetch_add(1, Ordering::SeqCst);
        });
        Self {
            url,
            seen,
            connections,
            server: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }),
        }
    }

    /// One that answers everything with the same JSON.
    pub async fn answering(json: Value) -> Self {
        Self::start(move |_| std::future::ready(axum::Json(json.clone()))).await
    }

    /// One that answers everything with `status` and `location`.
    pub async fn redirecting(status: StatusCode, location: &str) -> Self {
        let response = (status, [("location", location.to_owned())]);
        Self::start(move |_| std::future::ready(response.clone())).await
    }

    /// Returns the request at `index`, once it has arrived.
    pub async fn wait_for_request(&self, index: usize) -> Seen {
        super::eventually("a request arrives", async || {
            self.seen().get(index).cloned()
        })
        .await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.server.abort();
    }
}
