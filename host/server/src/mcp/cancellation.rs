//! Cancellation in the revisions up to 2025-11-25: `notifications/cancelled` stops a call, and a
//! disconnect does not. From 2026-07-28 on, a disconnect is the cancellation.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{AbortHandle, AbortRegistration, Abortable};
use http::HeaderMap;
use parking_lot::Mutex;
use rmcp::model::RequestId;
use skillhost_contract::{Key, KeyId};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

use super::message::is_from_stdio;
use super::talk::Session;

/// One key's calls that may run on with no connection, which would otherwise bound their number.
const MAX_DISCONNECTED_CALLS: usize = 256;

/// A request id is unique only in its session, and a session id is valid only with its key.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CallId {
    key_id: KeyId,
    session_id: Option<Uuid>,
    request_id: RequestId,
}

impl CallId {
    fn new(caller: &Key, headers: &HeaderMap, request_id: RequestId) -> Self {
        Self {
            key_id: caller.id.clone(),
            session_id: Session::of(headers).map(|session| session.id),
            request_id,
        }
    }
}

#[derive(Default)]
struct State {
    next_serial: u64,
    /// Clients that send no session id can have several calls with one `CallId`.
    calls: HashMap<CallId, HashMap<u64, AbortHandle>>,
    disconnect_permits: HashMap<KeyId, Arc<Semaphore>>,
}

/// The calls that a notification can cancel.
#[derive(Default)]
pub(super) struct InFlightCalls(Mutex<State>);

impl InFlightCalls {
    /// Makes the request `request_id` of `caller`, in the session that `headers` name, cancellable.
    pub fn register_call(
        self: &Arc<Self>,
        caller: &Key,
        headers: &HeaderMap,
        request_id: RequestId,
    ) -> Registration {
        let id = CallId::new(caller, headers, request_id);
        let (handle, abort) = AbortHandle::new_pair();
        let mut state = self.0.lock();
        state.next_serial += 1;
        let serial = state.next_serial;
        let handles = state.calls.entry(id.clone()).or_default();
        handles.insert(serial, handle);
        Registration {
            entry: Entry {
                calls: self.clone(),
                id,
                serial,
            },
            abort,
            survives_disconnect: !is_from_stdio(headers),
        }
    }

    /// Cancels the matching call. An id that matches none, or is ambiguous, is ignored.
    pub fn cancel_call(&self, caller: &Key, headers: &HeaderMap, request_id: RequestId) {
        let state = self.0.lock();
        let handles = state.calls.get(&CallId::new(caller, headers, request_id));
        if let Some(handles) = handles.filter(|handles| handles.len() == 1) {
            handles.values().for_each(AbortHandle::abort);
        }
    }

    fn acquire_disconnect_permit(&self, key_id: KeyId) -> Option<OwnedSemaphorePermit> {
        let mut state = self.0.lock();
        let permits = state.disconnect_permits.entry(key_id);
        let permits = permits.or_insert_with(|| Semaphore::new(MAX_DISCONNECTED_CALLS).into());
        permits.clone().try_acquire_owned().ok()
    }
}

/// Removes a call from [`InFlightCalls`] on drop.
struct Entry {
    calls: Arc<InFlightCalls>,
    id: CallId,
    serial: u64,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let calls = &mut self.calls.0.lock().calls;
        if let Some(handles) = calls.get_mut(&self.id) {
            handles.remove(&self.serial);
            if handles.is_empty() {
                calls.remove(&self.id);
            }
        }
    }
}

/// A registered call that has not started. Pass it to [`run_call`].
pub(super) struct Registration {
    entry: Entry,
    abort: AbortRegistration,
    survives_disconnect: bool,
}

/// Runs `call`, and returns `None` if a notification cancels it. With no `registration`, only
/// dropping the returned future cancels it.
pub(super) fn run_call<F>(
    registration: Option<Registration>,
    call: F,
) -> impl Future<Output = Option<F::Output>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let call = Box::pin(call);
    async move {
        let Some(registration) = registration else {
            return Some(call.await);
        };
        let running = RunningCall {
            pending: Some((Abortable::new(call, registration.abort), registration.entry)),
            survives_disconnect: registration.survives_disconnect,
        };
        running.await
    }
}

/// Polls a call in its request's task, and moves it to a task of its own only on a disconnect.
struct RunningCall<F: Future<Output: Send> + Send + Unpin + 'static> {
    /// `None` once the call has finished or panicked.
    pending: Option<(Abortable<F>, Entry)>,
    survives_disconnect: bool,
}

impl<F: Future<Output: Send> + Send + Unpin + 'static> Future for RunningCall<F> {
    type Output = Option<F::Output>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some((mut call, entry)) = self.pending.take() else {
            return Poll::Ready(None);
        };
        let polled = Pin::new(&mut call).poll(context);
        if polled.is_pending() {
            self.pending = Some((call, entry));
        }
        polled.map(Result::ok)
    }
}

impl<F: Future<Output: Send> + Send + Unpin + 'static> Drop for RunningCall<F> {
    fn drop(&mut self) {
        if self.survives_disconnect
            && let Some((call, entry)) = self.pending.take()
            && let Some(permit) = (entry.calls).acquire_disconnect_permit(entry.id.key_id.clone())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                call.await.ok();
                drop((entry, permit));
            });
        }
    }
}
