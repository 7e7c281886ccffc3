//! A typed client for the skillhost HTTP API.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use skillhost_client::{Client, contract::TaskRequest};
//!
//! let client = Client::new("http://127.0.0.1:8080", "TOKEN")?;
//! let payload = serde_json::value::to_raw_value(&serde_json::json!({"name": "Ada"}))?;
//! let outcome = client.invoke(&TaskRequest::new("hello_world".parse()?, payload)).await?;
//! println!("{}", outcome.result);
//! # Ok(()) }
//! ```

mod agents;
mod backup;
mod callback;
mod chain;
mod keys;
mod provide;
mod releases;
mod skills;
mod submit;
mod tasks;
mod tools;

use std::time::Duration;

pub use callback::verify_callback;
pub use chain::{current_task, in_current_chain, serving};
pub use provide::{Failure, Node, Verifier, Worker, shutdown_signal};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use skillhost_contract as contract;
use url::Url;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The host refused the request, or the task failed.
    #[error(transparent)]
    Host(#[from] contract::Error),
    #[error("no answer from the host")]
    Transport(#[from] reqwest::Error),
    /// The response is not one of the host's. It may be a proxy's error page.
    #[error("{message}")]
    InvalidResponse { status: StatusCode, message: String },
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    /// The host's code, if it answered.
    pub fn code(&self) -> Option<contract::Code> {
        match self {
            Self::Host(problem) => Some(problem.code),
            _ => None,
        }
    }

    /// The id of the task that failed, or that [`Client::publish`] tried to store.
    pub fn task_id(&self) -> Option<contract::TaskId> {
        match self {
            Self::Host(problem) => problem.task_id,
            _ => None,
        }
    }

    /// Whether the task may have had an effect, so that sending it again could repeat one.
    pub fn has_possible_side_effects(&self) -> bool {
        matches!(self, Self::Host(problem) if problem.side_effects_possible)
    }

    /// Whether the host is busy or unreachable, directly or behind a proxy.
    fn is_outage(&self) -> bool {
        self.code().is_none_or(contract::Code::is_transient)
    }
}

/// Formats `error` and each of its sources, separated by colons.
fn format_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// The pause before a request that met an outage is sent again.
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// How long the host gets to answer, beyond the time for which a request asks it to wait.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct Client {
    http: reqwest::Client,
    api: String,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let parsed = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed
            .ok_or_else(|| Error::Unusable(format!("{url:?} is not an http:// or https:// URL")))?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::Unusable("the token holds characters that no token has".into()))?;
        bearer.set_sensitive(true);
        #[expect(deprecated, reason = "ring builds with no tools but a C compiler")]
        rustls::crypto::ring::default_provider()
            .install_default()
            .ok();
        let mut builder = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10));
        if parsed.scheme() == "http" {
            // A proxy would read the token, and loading the system's roots would be wasted time.
            builder = builder.no_proxy().tls_certs_only([]);
        }
        Ok(Self {
            http: builder.build()?,
            api: format!("{}/api/v1", parsed.as_str().trim_end_matches('/')),
        })
    }

    /// A request with this client's token, to a path below `/api/v1/`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/{path}", self.api))
            .headers(chain::headers())
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        let query = serde_html_form::to_string(query)
            .map_err(|error| Error::Unusable(error.to_string()))?;
        read(self.request(Method::GET, &format!("{path}?{query}"))).await
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        read(self.request(Method::POST, path).json(body)).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        send(self.request(Method::DELETE, path)).await.map(drop)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    let (status, url) = (response.status(), response.url().clone());
    if status.is_success() {
        return Ok(response);
    }
    Err(
        match serde_json::from_slice::<contract::Error>(&response.bytes().await?) {
            Ok(problem) => problem.into(),
            Err(_) => Error::InvalidResponse {
                status,
                message: format!("{url} answered {status}, and not as skillhost does"),
            },
        },
    )
}

async fn read<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    parse(send(request).await?).await
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T> {
    let status = response.status();
    serde_json::from_slice(&response.bytes().await?).map_err(|error| Error::InvalidResponse {
        status,
        message: format!("the answer is not one that skillhost gives: {error}"),
    })
}
