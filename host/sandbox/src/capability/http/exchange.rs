//! One allowed request: its secrets added, and its bytes and time capped.
//!
//! Both bodies are read whole. That is what lets the host take a secret back out of an answer.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use skillhost_contract::limits::MB;
use skillhost_contract::{Grant, Origin};
use tokio::time::Instant;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

use super::{coding, connection, record, secrets};
use crate::journal::SharedJournal;
use crate::{Http, HttpError};

pub(super) enum Source {
    Canned(Response<Bytes>),
    Live(Arc<dyn Http>),
}

pub(super) struct Exchange {
    pub grant: Arc<Grant>,
    pub journal: SharedJournal,
    pub origin: Origin,
    pub source: Source,
    pub record: bool,
}

/// The guest's limits on waiting for a body. The default has none.
#[derive(Default)]
struct BodyTimeouts {
    first_byte_deadline: Option<Instant>,
    between_bytes: Option<Duration>,
}

impl Exchange {
    pub async fn complete(
        self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Result<Response<Bytes>, Error> {
        let exchange = Arc::new(self);
        let max_time_ms = exchange.grant.resources.max_http_time_ms;
        let response = exchange.send(request, options.unwrap_or_default());
        tokio::time::timeout(Duration::from_millis(max_time_ms), response)
            .await
            .unwrap_or_else(|_| {
                exchange.deny(format!(
                    "waited {max_time_ms} ms for {} (limits.resources.max_http_time_ms)",
                    exchange.origin
                ));
                Err(Error::HttpResponseTimeout)
            })
    }

    async fn send(
        self: &Arc<Self>,
        request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<Response<Bytes>, Error> {
        let (mut head, body) = request.into_parts();
        let body = self
            .read_body(body, BodyTimeouts::default(), |error| error)
            .await?
            .ok_or(Error::HttpRequestBodySize(None))?;
        let client = match &self.source {
            Source::Canned(response) => return Ok(response.clone()),
            Source::Live(client) => client,
        };
        let sent = self.record.then(|| (head.method.clone(), head.uri.clone()));
        // RFC 9110, section 8.6. The HTTP client states only a length above zero.
        if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&head.method) {
            head.headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        let has_secret = secrets::add_secrets(&self.grant, &self.origin, &mut head.headers)?;
        let request = Request::from_parts(head, body);
        let mut response = self.fetch_response(&**client, request, options).await?;
        if has_secret {
            self.prepare_for_masking(&mut response).await?;
        }
        secrets::mask_secrets(&self.grant, &mut response);
        if let Some((method, uri)) = sent {
            self.journal.lock().recorded.extend(record::entry(
                &self.grant,
                &method,
                &uri,
                &response,
            ));
        }
        Ok(response)
    }

    /// Sends `request` and reads the whole response, within the timeouts in `options`.
    async fn fetch_response(
        &self,
        client: &dyn Http,
        request: Request<Bytes>,
        options: RequestOptions,
    ) -> Result<Response<Bytes>, Error> {
        let connecting = connection::start_request(client, request, &self.journal);
        let pending_response = await_until(compute_deadline(options.connect_timeout), connecting)
            .await
            .ok_or(Error::ConnectionTimeout)?;
        let timeouts = BodyTimeouts {
            first_byte_deadline: compute_deadline(options.first_byte_timeout),
            between_bytes: options.between_bytes_timeout,
        };
        let (head, body) = await_until(timeouts.first_byte_deadline, pending_response)
            .await
            .ok_or(Error::ConnectionReadTimeout)?
            .map_err(|error| self.for_guest(error))?
            .into_parts();
        let body = self
            .read_body(body, timeouts, |error| self.for_guest(error))
            .await?
            .ok_or(Error::HttpResponseBodySize(None))?;
        Ok(Response::from_parts(head, body))
    }

    /// Reads a body, or gives `None` once all of the call's bodies together pass the cap. Trailers
    /// are discarded, so they need no masking.
    async fn read_body<E>(
        &self,
        mut body: UnsyncBoxBody<Bytes, E>,
        timeouts: BodyTimeouts,
        convert: impl Fn(E) -> Error,
    ) -> Result<Option<Bytes>, Error> {
        let mut bytes = Vec::new();
        loop {
            let deadline = timeouts
                .first_byte_deadline
                .filter(|_| bytes.is_empty())
                .or_else(|| compute_deadline(timeouts.between_bytes));
            let frame = await_until(deadline, body.frame()).await;
            let Some(frame) = frame.ok_or(Error::ConnectionReadTimeout)? else {
                return Ok(Some(bytes.into()));
            };
            if let Ok(chunk) = frame.map_err(&convert)?.into_data() {
                if !self.charge_bytes(chunk.len()) {
                    return Ok(None);
                }
                bytes.extend_from_slice(&chunk);
            }
        }
    }

    /// Counts `byte_count` towards the call's `max_http_mb`, and returns whether it is within that.
    fn charge_bytes(&self, byte_count: usize) -> bool {
        let max_mb = self.grant.resources.max_http_mb;
        let total_bytes = {
            let mut journal = self.journal.lock();
            journal.http_bytes += byte_count as u64;
            journal.http_bytes
        };
        let fits = total_bytes <= u64::from(max_mb) * MB as u64;
        if !fits {
            self.deny(format!(
                "passed its {max_mb} MB of HTTP bodies at {} (limits.resources.max_http_mb)",
                self.origin
            ));
        }
        fits
    }

    /// Decodes the body of `response`, or refuses one in which a secret could not be found.
    async fn prepare_for_masking(
        self: &Arc<Self>,
        response: &mut Response<Bytes>,
    ) -> Result<(), Error> {
        if response.body().is_empty() {
            return Ok(());
        }
        // No denial quotes the response, which is not yet masked.
        let deny_response = |reason: &str| {
            self.deny(format!(
                "may not read a response from {} that {reason}, because a header secret in it could not be masked",
                self.origin
            ));
        };
        if secrets::is_byte_range(response.status(), response.headers()) {
            deny_response("is a byte range (206)");
            return Err(Error::HttpRequestDenied);
        }
        let Some(codings) = coding::parse_codings(response.headers()) else {
            deny_response("has a coding other than gzip or deflate");
            return Err(Error::HttpResponseContentCoding(None));
        };
        if codings.is_empty() {
            return Ok(());
        }
        let (exchange, encoded) = (self.clone(), std::mem::take(response.body_mut()));
        let task = tokio::task::spawn_blocking(move || {
            coding::decode_body(encoded, &codings, |count| exchange.charge_bytes(count))
        });
        let Ok(Ok(decoded)) = task.await else {
            deny_response("is not valid in its declared coding");
            return Err(Error::HttpResponseContentCoding(None));
        };
        let decoded = decoded.ok_or(Error::HttpResponseBodySize(None))?;
        let headers = response.headers_mut();
        headers.remove(CONTENT_ENCODING);
        headers.insert(CONTENT_LENGTH, decoded.len().into());
        *response.body_mut() = decoded;
        Ok(())
    }

    fn for_guest(&self, error: HttpError) -> Error {
        match error {
            HttpError::PrivateAddress(address) => {
                let action = format!(
                    "reach {} at the private address {}",
                    self.origin, address.host
                );
                self.journal.lock().deny(
                    self.grant
                        .not_granted(&action, &self.grant.hosts_line(&address)),
                );
                Error::DestinationIpProhibited
            }
            HttpError::Dns(reason) => Error::DnsError {
                rcode: Some(reason),
                info_code: None,
            },
            HttpError::Tls(_) => {
                self.deny(format!("did not trust {}: {error}", self.origin));
                Error::TlsProtocolError
            }
            HttpError::Connect(_) => Error::ConnectionRefused,
            HttpError::Lost(_) => Error::ConnectionTerminated,
        }
    }

    fn deny(&self, what: String) {
        self.journal
            .lock()
            .deny(format!("{} {what}.", self.grant.id));
    }
}

fn compute_deadline(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

/// Returns the output of `future`, or `None` if `deadline` passes first.
async fn await_until<T>(deadline: Option<Instant>, future: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, future).await.ok(),
        None => Some(future.await),
    }
}
