//! Requests to the hub, and what is known of one that failed.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use skillhost_client::Client;
use skillhost_contract::agent::CHAIN_HEADER;
use skillhost_contract::{Code, Error, Key, Result, Role};
use skillhost_router::Provenance;
use tokio::sync::watch;
use tokio::time::timeout;

/// How long the hub gets to answer, beyond the time for which a request asks it to wait.
const MARGIN: Duration = Duration::from_secs(15);

const SLOWEST_BYTES_A_SECOND: usize = 8 * 1024;

pub(crate) struct Hub {
    client: Client,
    /// The edge's own. A token's key never changes.
    key: OnceLock<Key>,
    /// Failed connections in a row.
    failures: watch::Sender<u32>,
}

/// A successful answer of the hub's.
pub struct Passed {
    pub status: StatusCode,
    pub content_type: Option<HeaderValue>,
    pub body: Bytes,
}

pub(crate) enum Miss {
    /// The hub certainly did not act on the request.
    Unsent(Error),
    /// It may have.
    Lost(Error),
    /// It answered with a problem.
    Refused(Error),
}

impl Miss {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused(error) if error.code == Code::NotFound)
    }
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        let (Miss::Unsent(error) | Miss::Lost(error) | Miss::Refused(error)) = miss;
        error
    }
}

fn lost(cause: impl std::fmt::Display) -> Miss {
    Miss::Lost(Code::OutcomeUnknown.because(format!("the hub's answer did not arrive: {cause}")))
}

/// The outer errors only say that a request failed, and to which address.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes.last().map(ToString::to_string).unwrap_or_default()
}

impl Passed {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Miss> {
        serde_json::from_slice(&self.body).map_err(lost)
    }
}

pub(crate) fn from(origin: &Provenance, request: RequestBuilder) -> RequestBuilder {
    let request = request.header(CHAIN_HEADER, origin.depth);
    origin
        .trace
        .get_headers()
        .fold(request, |request, (name, value)| {
            request.header(name, value)
        })
}

impl Hub {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        Ok(Self {
            client: Client::new(url, token).map_err(|error| Code::BadRequest.because(error))?,
            key: OnceLock::new(),
            failures: watch::Sender::new(0),
        })
    }

    pub fn failures(&self) -> u32 {
        *self.failures.borrow()
    }

    pub fn is_connected(&self) -> bool {
        self.failures() == 0 && self.key.get().is_some()
    }

    /// Marked when the count of failures changes.
    pub fn changes(&self) -> watch::Receiver<u32> {
        self.failures.subscribe()
    }

    /// `path` is below `/api/v1/`, and `wait` is how long the hub may rightly take.
    pub fn request(&self, method: Method, path: &str, wait: Duration) -> RequestBuilder {
        self.client
            .request(method, path)
            .timeout(wait.saturating_add(MARGIN))
    }

    /// Tries the hub with a request that carries no task.
    pub async fn probe(&self) -> Result<&Key, Miss> {
        let answer = async {
            self.send(self.request(Method::GET, "whoami", Duration::ZERO))
                .await?
                .json::<Key>()
        };
        match answer.await {
            Ok(key) => Ok(self.key.get_or_init(|| key)),
            Err(miss) => Err(Miss::Unsent(Error::from(miss).recode(Code::NoProvider))),
        }
    }

    pub async fn key(&self) -> Result<&Key, Miss> {
        match self.key.get() {
            Some(key) => Ok(key),
            None => self.probe().await,
        }
    }

    /// Refuses a caller to whom the edge's key would give a role that its own key lacks.
    pub async fn lend_to(&self, caller: &Key) -> Result<(), Miss> {
        let role = self.key().await?.role;
        if role == Role::Agent || caller.acts_as(role) {
            return Ok(());
        }
        Err(Miss::Refused(Code::Forbidden.because(format!(
            "this edge's key at the hub has the role {role}, which the key {} lacks: give the edge a key with the role agent",
            caller.name
        ))))
    }

    pub async fn send_for(&self, caller: &Key, request: RequestBuilder) -> Result<Passed, Miss> {
        self.lend_to(caller).await?;
        self.send(request).await
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Passed, Miss> {
        let answer = exchange(request).await;
        self.failures.send_if_modified(|failures| {
            let before = *failures;
            *failures = match &answer {
                Err(Miss::Unsent(_) | Miss::Lost(_)) => before.saturating_add(1),
                Ok(_) | Err(Miss::Refused(_)) => 0,
            };
            *failures != before
        });
        match answer {
            // The caller's own token is sound, so it must not be told otherwise.
            Err(Miss::Refused(error)) if error.code == Code::Unauthorized => {
                Err(Miss::Unsent(Code::NoProvider.because(format!(
                    "the hub refuses this edge's key (edge.token): {error}"
                ))))
            }
            answer => answer,
        }
    }
}

/// The request's timeout covers only the wait for the answer's start, so that a slow link is no fault.
async fn exchange(request: RequestBuilder) -> Result<Passed, Miss> {
    let (client, request) = request.build_split();
    let mut request = request.map_err(|error| Miss::Refused(Code::BadRequest.because(error)))?;
    let bytes = request
        .body()
        .and_then(reqwest::Body::as_bytes)
        .map_or(0, <[u8]>::len);
    let upload = Duration::from_secs((bytes / SLOWEST_BYTES_A_SECOND) as u64);
    let patience = request.timeout_mut().take().unwrap_or(MARGIN) + upload;
    let response = timeout(patience, client.execute(request))
        .await
        .map_err(lost)?;
    let mut response = response.map_err(|error| match error.is_connect() {
        true => Miss::Unsent(
            Code::NoProvider.because(format!("the hub is out of reach: {}", root_cause(&error))),
        ),
        false => lost(root_cause(&error)),
    })?;
    let (status, content_type) = (
        response.status(),
        response.headers().get(http::header::CONTENT_TYPE).cloned(),
    );
    let mut body = Vec::new();
    while let Some(chunk) = timeout(MARGIN, response.chunk())
        .await
        .map_err(lost)?
        .map_err(|error| lost(root_cause(&error)))?
    {
        body.extend_from_slice(&chunk);
    }
    let body = Bytes::from(body);
    if status.is_success() {
        return Ok(Passed {
            status,
            content_type,
            body,
        });
    }
    // A proxy's own error does not say whether it had passed the request on.
    Err(serde_json::from_slice(&body).map_or_else(
        |_| lost(format!("something in front of it answered {status}")),
        Miss::Refused,
    ))
}
