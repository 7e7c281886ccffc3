//! Posts a JSON message, and retries until the receiver accepts it.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use http::{Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};

use crate::egress::{Client, parse_retry_after};

const INITIAL_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// A finished task stays in memory until its callback is delivered, so a receiver may not defer
/// it by more than this in all.
const MAX_DEFERRAL: Duration = Duration::from_secs(600);

/// Standard Webhooks recommends 15 to 30 seconds.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// A response body is read only so that its connection can be reused.
const MAX_DRAINED_BYTES: usize = 64 * 1024;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Posts `body` to `uri` until it gets a 2xx or a 410, at most `max_attempts` times.
pub(crate) async fn deliver(client: &Client, uri: &Uri, body: String, max_attempts: u32) {
    deliver_with_headers(client, uri, body, max_attempts, |_| HeaderMap::new()).await;
}

/// As [`deliver`]. `build_headers` is called with the body before each attempt.
pub(super) async fn deliver_with_headers(
    client: &Client,
    uri: &Uri,
    body: String,
    max_attempts: u32,
    build_headers: impl Fn(&[u8]) -> HeaderMap,
) {
    let (body, mut backoff) = (Bytes::from(body), INITIAL_BACKOFF);
    let mut remaining_deferral = MAX_DEFERRAL;
    for attempt in 1..=max_attempts {
        let mut request = Request::new(body.clone());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = uri.clone();
        *request.headers_mut() = build_headers(&body);
        let content_type = HeaderValue::from_static("application/json");
        request.headers_mut().insert(CONTENT_TYPE, content_type);

        let (mut is_final, mut retry_after) = (attempt == max_attempts, None);
        let reason = match send_request(client, request).await {
            Ok((status, _)) if status.is_success() => return,
            Ok((status, headers)) => {
                is_final |= status == StatusCode::GONE;
                retry_after = parse_retry_after(&headers, SystemTime::now());
                status.to_string()
            }
            Err(reason) => reason,
        };
        // The path may be a credential.
        tracing::warn!(
            host = uri.host(),
            giving_up = is_final,
            "a message was not delivered: {reason}"
        );
        if is_final {
            return;
        }
        let requested_delay = retry_after.unwrap_or_default().min(remaining_deferral);
        remaining_deferral -= requested_delay;
        tokio::time::sleep(backoff.max(requested_delay)).await;
        backoff = MAX_BACKOFF.min(backoff * 2);
    }
}

/// Only the status decides whether a message was delivered, so an error in the body is ignored.
async fn send_request(
    client: &Client,
    request: Request<Bytes>,
) -> Result<(StatusCode, HeaderMap), String> {
    let response = tokio::time::timeout(REQUEST_TIMEOUT, client.follow_redirects(request))
        .await
        .map_err(|_| format!("no response within {REQUEST_TIMEOUT:?}"))?;
    let (head, body) = response.map_err(|error| error.to_string())?.into_parts();
    let drain = Limited::new(body, MAX_DRAINED_BYTES).collect();
    tokio::time::timeout(DRAIN_TIMEOUT, drain).await.ok();
    Ok((head.status, head.headers))
}
