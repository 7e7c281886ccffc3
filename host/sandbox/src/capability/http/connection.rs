//! Sends a request, and tracks whether it can have reached the server.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use bytes::Bytes;
use http::{Request, Response};
use hyper_util::client::legacy::connect::capture_connection;
use tokio::task::coop::unconstrained;

use crate::journal::SharedJournal;
use crate::{Http, HttpBody, HttpError};

type SendResult = Result<Response<HttpBody>, HttpError>;

/// A request that has a connection or has already ended. It resolves to the response head.
pub(super) type PendingResponse<'a> = Pin<Box<dyn Future<Output = SendResult> + Send + 'a>>;

/// Drives `request` until `client` has a connection for it. A request with an unsafe method is
/// recorded in `journal` as a side effect from then on, unless `client` reports that it was not sent.
pub(super) async fn start_request<'a>(
    client: &'a dyn Http,
    mut request: Request<Bytes>,
    journal: &'a SharedJournal,
) -> PendingResponse<'a> {
    let is_unsafe = !request.method().is_safe();
    let mut capture = capture_connection(&mut request);
    // This also resolves if `client` drops the request's extensions, which errs towards an effect.
    // Tokio's cooperative budget must not report an established connection as pending.
    let mut connected = pin!(unconstrained(async move {
        capture.wait_for_connection_metadata().await;
    }));
    let mut response = client.send(request);

    // Any poll may send the request while another thread ends the call and reads its journal. So
    // the effect is recorded before each poll, and retracted if there is still no connection.
    let early_result = poll_fn(|context| {
        if is_unsafe {
            let mut journal = journal.lock();
            if journal.is_closed() {
                return Poll::Pending;
            }
            journal.record_effect();
        }
        if let Poll::Ready(result) = response.as_mut().poll(context) {
            return Poll::Ready(Some(result));
        }
        if connected.as_mut().poll(context).is_ready() {
            return Poll::Ready(None);
        }
        if is_unsafe {
            journal.lock().retract_effect();
        }
        Poll::Pending
    })
    .await;

    let result = match early_result {
        Some(result) => result,
        None => {
            return Box::pin(async move { retract_if_unsent(response.await, is_unsafe, journal) });
        }
    };
    Box::pin(std::future::ready(retract_if_unsent(
        result, is_unsafe, journal,
    )))
}

fn retract_if_unsent(result: SendResult, is_unsafe: bool, journal: &SharedJournal) -> SendResult {
    if is_unsafe && result.as_ref().is_err_and(HttpError::is_unsent) {
        journal.lock().retract_effect();
    }
    result
}
