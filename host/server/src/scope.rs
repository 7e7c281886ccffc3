//! What one request holds while it is served: its share of the body budgets, and a drain token.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use http::Extensions;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use skillhost_contract::limits::MB;
use skillhost_contract::{Code, Error, Key, KeyId, Result};
use skillhost_router::{Provenance, Router};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::budget::{Account, Budget, Limits, Reservation, attach_reservations};
use crate::reply::Problem;

/// A body up to this size is not counted: a connection's own buffers can be larger.
pub(crate) const UNCOUNTED_BODY_BYTES: usize = 64 * 1024;

const UNREAD_RESPONSES: &str = "unread responses";

/// The state that all requests of one listener share.
pub(crate) struct ServerState {
    router: Router,
    request_budget: Arc<Budget>,
    response_budget: Arc<Budget>,
    direct_calls: TaskTracker,
}

impl ServerState {
    pub fn new(router: Router) -> Arc<Self> {
        Arc::new(Self {
            router,
            request_budget: Arc::default(),
            response_budget: Arc::default(),
            direct_calls: TaskTracker::new(),
        })
    }

    /// Rejects new top-level direct calls from now on, and waits for those in flight.
    pub async fn drain_direct_calls(&self) {
        self.direct_calls.close();
        self.direct_calls.wait().await;
    }
}

/// Every request has one as an extension. A call that outlives its handler keeps a reference.
pub(crate) struct RequestScope {
    server: Arc<ServerState>,
    is_lease_result: bool,
    key_id: OnceLock<KeyId>,
    request_body: Mutex<Option<Reservation>>,
    direct_call: OnceLock<TaskTrackerToken>,
}

impl RequestScope {
    /// Creates the scope of a request to `path`.
    pub fn new(server: Arc<ServerState>, path: &str) -> Arc<Self> {
        Arc::new(Self {
            server,
            is_lease_result: path.starts_with("/api/v1/leases/"),
            key_id: OnceLock::new(),
            request_body: Mutex::default(),
            direct_call: OnceLock::new(),
        })
    }

    pub fn from_extensions(extensions: &Extensions) -> Result<&Arc<Self>> {
        let missing = || Code::Internal.because("the request has no RequestScope extension");
        extensions.get().ok_or_else(missing)
    }

    /// Counts the request's bodies against `key`.
    pub fn set_key(&self, key: &Key) {
        self.key_id.get_or_init(|| key.id.clone());
    }

    fn get_account(&self) -> Account {
        match self.key_id.get().cloned() {
            Some(id) if self.is_lease_result => Account::LeaseResults(id),
            Some(id) => Account::Key(id),
            None => Account::Anonymous,
        }
    }

    fn get_limits(&self) -> Limits {
        Limits::from_config(&self.server.router.config().server)
    }

    /// Waits until a request body of `bytes` fits the budget, and counts it until the scope is
    /// dropped, since the parsed payload stays in memory for that long.
    pub async fn reserve_request_body(&self, bytes: usize) -> Result<()> {
        if bytes <= UNCOUNTED_BODY_BYTES {
            return Ok(());
        }
        let timeout = Duration::from_millis(self.server.router.config().server.idle_ms);
        let reservation = (self.server.request_budget)
            .reserve(&self.get_account(), bytes, self.get_limits(), timeout)
            .await
            .map_err(|exceeded| exceeded.into_error("request bodies"))?;
        *self.request_body.lock() = Some(reservation);
        Ok(())
    }

    /// Reduces the request body's reservation to `bytes`, once a chunked body's length is known.
    pub fn shrink_request_body(&self, bytes: usize) {
        if let Some(reservation) = self.request_body.lock().as_mut() {
            reservation.shrink_to(bytes);
        }
    }

    /// Applies backpressure before work with side effects: waits until the key has read enough of
    /// its earlier responses that this one is unlikely to be discarded.
    pub async fn wait_for_response_capacity(&self) -> Result<()> {
        if self.server.response_budget.is_empty() {
            return Ok(());
        }
        let config = self.server.router.config().server;
        let limits = Limits::from_config(&config).halve_account();
        let expected_bytes = (config.max_body_mb as usize * MB).min(limits.account_bytes / 4);
        let (account, timeout) = (self.get_account(), Duration::from_millis(config.idle_ms));
        let budget = &self.server.response_budget;
        // Boxed, so that the future of every direct call holds no timer.
        Box::pin(budget.wait_for_capacity(&account, expected_bytes, limits, timeout))
            .await
            .map_err(|exceeded| exceeded.into_error(UNREAD_RESPONSES))
    }

    /// Admits a direct call, which a drain then waits for. A nested call is admitted throughout the
    /// drain, since the call above it cannot finish without it.
    pub async fn begin_direct_call(&self, provenance: &Provenance) -> Result<()> {
        let calls = &self.server.direct_calls;
        // Taken before the check, so that the drain cannot end in between.
        let token = calls.token();
        if calls.is_closed() && provenance.depth == 0 {
            return Err(Code::Overloaded.because("the host is shutting down"));
        }
        self.direct_call.get_or_init(|| token);
        self.wait_for_response_capacity().await
    }

    /// Reserves `bytes` for output that can be requested again, or omitted.
    pub fn reserve_repeatable_output(&self, bytes: usize) -> Result<Reservation> {
        self.reserve_output(bytes, self.get_limits().halve_account())
    }

    /// Checks that a response of about `bytes` would fit the budget with half of it to spare.
    pub fn check_output_capacity(&self, bytes: usize) -> Result<()> {
        match bytes > UNCOUNTED_BODY_BYTES {
            true => self.reserve_repeatable_output(bytes).map(drop),
            false => Ok(()),
        }
    }

    /// Reserves `bytes` for the result of work that has run. The error is not retryable.
    pub fn reserve_result(&self, bytes: usize) -> Result<Reservation> {
        let discarded = |error: Error| {
            Code::OutcomeUnknown.because(format!(
                "the request was processed, but its response of {bytes} bytes was discarded: {error}"
            ))
        };
        self.reserve_output(bytes, self.get_limits())
            .map_err(discarded)
    }

    fn reserve_output(&self, bytes: usize, limits: Limits) -> Result<Reservation> {
        (self.server.response_budget)
            .try_reserve(&self.get_account(), bytes, limits)
            .map_err(|exceeded| exceeded.into_error(UNREAD_RESPONSES))
    }

    /// Counts a buffered `response` until it is sent, or replaces it with an error if it exceeds the
    /// budget. `is_safe_method` says that the request had no side effects.
    pub async fn count_response(&self, response: Response, is_safe_method: bool) -> Response {
        // A stream has no exact size, and counts its own chunks.
        let bytes = response.body().size_hint().exact().unwrap_or(0) as usize;
        // What is served with no key is static, and shared between responses.
        if bytes <= UNCOUNTED_BODY_BYTES || (is_safe_method && self.key_id.get().is_none()) {
            return response;
        }
        let counted = async {
            let reservation = match is_safe_method {
                true => self.reserve_repeatable_output(bytes)?,
                false => self.reserve_result(bytes)?,
            };
            let (head, body) = response.into_parts();
            let collected = body.collect().await;
            let data = collected.map_err(|error| Code::Internal.because(error))?;
            let data = attach_reservations(data.to_bytes(), vec![reservation]);
            Ok::<_, Problem>(Response::from_parts(head, Body::from(data)))
        };
        Box::pin(counted).await.into_response()
    }
}
