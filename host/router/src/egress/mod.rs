//! The one HTTP client: for guests' requests, agents, callbacks and webhooks.

mod connector;
mod content_coding;
mod proxy;
mod redirect;
mod retry_after;

use std::error::Error as _;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue, USER_AGENT};
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use ipnet::IpNet;
use rustls::{ClientConfig, RootCertStore};
use skillhost_contract::{Code, HostRule, Origin};
use skillhost_sandbox::{Http, HttpBody, HttpError};
use url::Url;

use crate::Router;
use connector::{Connector, PrivateAccess};
pub(crate) use content_coding::DecodeError;
use content_coding::{decode_body, list_codings};
use proxy::ProxySettings;
use redirect::{MAX_REDIRECTS, redirect_request};
pub(crate) use retry_after::parse_retry_after;

const USER_AGENT_VALUE: HeaderValue =
    HeaderValue::from_static(concat!("skillhost/", env!("CARGO_PKG_VERSION")));

/// Under the 5 s after which Node and uvicorn close an idle connection: a request sent as they
/// close it would have an unknown outcome.
const IDLE: Duration = Duration::from_secs(4);

/// Reading the system's roots takes longer than most calls, so it waits for the first request.
static TLS: LazyLock<Result<ClientConfig, rustls::Error>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs();
    found
        .errors
        .iter()
        .for_each(|error| tracing::warn!("a TLS root could not be read: {error}"));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    #[expect(deprecated, reason = "ring builds with no tools but a C compiler")]
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
});

type Pool = legacy::Client<HttpsConnector<Connector>, Full<Bytes>>;

/// Marks a response that came from the target of a redirect.
#[derive(Clone)]
pub(crate) struct Redirected;

pub(crate) struct Client {
    connector: Connector,
    pool: OnceLock<Pool>,
}

impl Client {
    /// Reaches public addresses, and the private ones that `private` names.
    pub fn new(private: Vec<HostRule>, proxy: &Option<Uri>) -> Self {
        Self::with_access(PrivateAccess::Listed(private.into()), proxy)
    }

    /// Reaches public addresses and `networks`. With `allows_loopback`, it also reaches a URL whose
    /// host is `localhost` or a loopback address.
    pub fn for_callers(networks: &[IpNet], allows_loopback: bool, proxy: &Option<Uri>) -> Self {
        let rules = networks.iter().copied().map(HostRule::from).collect();
        let access = match allows_loopback {
            true => PrivateAccess::ListedAndLoopback(rules),
            false => PrivateAccess::Listed(rules),
        };
        Self::with_access(access, proxy)
    }

    pub fn unrestricted(proxy: &Option<Uri>) -> Self {
        Self::with_access(PrivateAccess::All, proxy)
    }

    fn with_access(private: PrivateAccess, proxy: &Option<Uri>) -> Self {
        let proxies = ProxySettings::new(proxy.as_ref(), |name| std::env::var(name).ok());
        Self {
            connector: Connector {
                private,
                proxies: Arc::new(proxies),
            },
            pool: OnceLock::new(),
        }
    }

    /// Refuses now what would be refused on connecting to `url`, the value of the request's
    /// `field`. A name that does not resolve yet passes, since each connection is checked too.
    async fn check_url(&self, field: &str, url: &Option<Url>) -> skillhost_contract::Result<()> {
        let Some(url) = url else { return Ok(()) };
        let refuse = |reason: String| Code::BadRequest.because(format!("{field}: {reason}"));
        let uri = url.as_str().parse::<Uri>();
        let uri = uri.map_err(|error| refuse(error.to_string()))?;
        match self
            .connector
            .resolve(&Origin::of(&uri).map_err(refuse)?)
            .await
        {
            Err(error @ HttpError::PrivateAddress(_)) => Err(refuse(format!(
                "{error}: add its range to [agents] allowed_networks"
            ))),
            _ => Ok(()),
        }
    }

    /// Sends one of the host's own requests, follows 307 and 308, and reads the response.
    ///
    /// The body is decoded, and is `None` if it is larger than `max_bytes` before or after that.
    /// A body that cannot be decoded is returned as it came, with a `DecodeError` extension.
    pub async fn exchange(
        &self,
        mut request: Request<Bytes>,
        max_bytes: usize,
    ) -> Result<Response<Option<Bytes>>, HttpError> {
        // Without this header, a server may choose any coding.
        let identity = HeaderValue::from_static("identity");
        request
            .headers_mut()
            .entry(ACCEPT_ENCODING)
            .or_insert(identity);
        let (mut head, body) = self.follow_redirects(request).await?.into_parts();
        let body = match Limited::new(body, max_bytes).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return Ok(Response::from_parts(head, None));
            }
            Err(error) => return Err(HttpError::Lost(error.to_string())),
        };
        let codings = list_codings(&head.headers);
        if codings.is_empty() || body.is_empty() {
            return Ok(Response::from_parts(head, Some(body)));
        }
        let encoded = body.clone();
        let decoded =
            tokio::task::spawn_blocking(move || decode_body(&codings, encoded, max_bytes));
        match decoded
            .await
            .map_err(|error| HttpError::Lost(error.to_string()))?
        {
            Ok(decoded) => {
                head.headers.remove(CONTENT_ENCODING);
                head.headers.remove(CONTENT_LENGTH);
                Ok(Response::from_parts(head, decoded))
            }
            Err(error) => {
                head.extensions.insert(error);
                Ok(Response::from_parts(head, Some(body)))
            }
        }
    }

    /// Returns the first response that is not followed. The connector checks each hop's address.
    pub async fn follow_redirects(
        &self,
        mut request: Request<Bytes>,
    ) -> Result<Response<Incoming>, HttpError> {
        let mut response = self.request(request.clone()).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(redirected) = redirect_request(request, &response) else {
                break;
            };
            request = redirected;
            // The first server has received the request, whatever happens to this one.
            let next = self.request(request.clone()).await;
            response =
                next.map_err(|error| HttpError::Lost(format!("after a redirect: {error}")))?;
            response.extensions_mut().insert(Redirected);
        }
        Ok(response)
    }

    async fn request(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>, HttpError> {
        request
            .headers_mut()
            .entry(USER_AGENT)
            .or_insert(USER_AGENT_VALUE);
        let tls = TLS
            .as_ref()
            .map_err(|error| HttpError::Tls(error.to_string()))?;
        let pool = self.pool.get_or_init(|| {
            let connector = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
                .enable_http1();
            legacy::Client::builder(TokioExecutor::new())
                .pool_idle_timeout(IDLE)
                .pool_timer(TokioTimer::new())
                .build(connector.wrap_connector(self.connector.clone()))
        });
        pool.request(request.map(Full::new)).await.map_err(|error| {
            let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
            let reason = || {
                causes()
                    .last()
                    .map_or_else(|| error.to_string(), ToString::to_string)
            };
            match causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
                Some(own) => own.clone(),
                // The connector gives its own errors, so any other before the request is TLS's.
                None if error.is_connect() => HttpError::Tls(reason()),
                None => HttpError::Lost(reason()),
            }
        })
    }
}

impl Router {
    /// Refuses an agent's `url` that the host would not connect to. A loopback URL passes if the
    /// host listens only on loopback.
    pub async fn check_address(
        &self,
        field: &str,
        url: &Option<Url>,
    ) -> skillhost_contract::Result<()> {
        self.policy
            .load_full()
            .checked_client
            .check_url(field, url)
            .await
    }

    /// As [`Self::check_address`], for a `url` from a caller that may be on another machine:
    /// loopback passes only if `agents.allowed_networks` lists it.
    pub async fn check_remote_address(
        &self,
        field: &str,
        url: &Option<Url>,
    ) -> skillhost_contract::Result<()> {
        self.policy
            .load_full()
            .remote_client
            .check_url(field, url)
            .await
    }
}

#[async_trait]
impl Http for Client {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<HttpBody>, HttpError> {
        let response = self.request(request).await?;
        Ok(response.map(|body| {
            body.map_err(|error| HttpError::Lost(error.to_string()))
                .boxed_unsync()
        }))
    }
}
