//! A provider that the host pushes tasks to.

use std::pin::pin;
use std::time::Duration;

use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillhost_contract::Code;
use skillhost_contract::agent::{AgentRegistration, AgentStatus, Heartbeat};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::credential::Trust;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::function::Function;
use super::{Verifier, leave, unless_outage};
use crate::{Client, Error, MARGIN, RETRY_DELAY, Result, read};

/// Even with a long `ttl`, a host that has forgotten the node is noticed soon.
const LONGEST_BEAT: Duration = Duration::from_secs(10);

/// Registers an endpoint with the host, and keeps it registered.
#[derive(Debug)]
pub struct Node {
    client: Client,
    registration: AgentRegistration,
    verifier: Verifier,
    verifies: bool,
    /// The time between heartbeats, while the host knows the node.
    beat_every: Option<Duration>,
}

impl Node {
    pub fn new(client: Client, registration: AgentRegistration) -> Self {
        Self {
            client,
            verifier: Verifier::new(registration.node_id.clone()),
            registration,
            verifies: true,
            beat_every: None,
        }
    }

    /// Says that running a task twice does no harm. A `Capability` says it for one task type.
    #[must_use]
    pub fn idempotent(mut self) -> Self {
        self.registration.idempotent = true;
        self
    }

    /// Lets anybody who can reach the listener call the function.
    #[must_use]
    pub fn without_verification(self) -> Self {
        Self {
            verifies: false,
            ..self
        }
    }

    /// For an agent with its own server, to check each call with while [`Self::run`] runs.
    pub fn verifier(&self) -> Verifier {
        self.verifier.clone()
    }

    /// Keeps your own server's endpoint registered until `shutdown` ends, then unregisters.
    ///
    /// It waits out a host that is away, and fails only when the host refuses it.
    pub async fn run(mut self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let end = self.beat_until(AgentStatus::Healthy, shutdown).await;
        self.leave().await;
        end
    }

    /// As [`Self::run`], and serves `function` to the host. Running calls finish before it leaves.
    ///
    /// The registration's `endpoint` is the listener's address when absent.
    pub async fn serve<I: DeserializeOwned, O: Serialize, F>(
        mut self,
        listener: TcpListener,
        function: impl Fn(I) -> F + Send + Sync + 'static,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()>
    where
        F: Future<Output = Result<O, Failure>> + Send + 'static,
    {
        if self.registration.endpoint.is_none() {
            self.registration.endpoint = Some(address_of(&listener)?);
        }
        let endpoint = Endpoint {
            function: Function::new(function),
            verifier: self.verifies.then(|| self.verifier()),
        };
        let stop = CancellationToken::new();
        let _stops_when_dropped = stop.drop_guard_ref();
        let server = tokio::spawn(endpoint.serve(listener, stop.clone().cancelled_owned()));
        self.beat_until(AgentStatus::Healthy, shutdown).await?;
        // Heartbeats outlast the server: the host gives up on the tasks of a silent node.
        let drained = async {
            stop.cancel();
            server.await.ok();
        };
        let end = self.beat_until(AgentStatus::Draining, drained).await;
        self.leave().await;
        end
    }

    /// Beats at least once, and never breaks off a request, which could then land after a later one.
    async fn beat_until(
        &mut self,
        status: AgentStatus,
        end: impl Future<Output = ()>,
    ) -> Result<()> {
        let mut end = pin!(end);
        loop {
            let answer = self.beat(status).await;
            unless_outage(&self.registration.node_id, answer)?;
            tokio::select! {
                () = &mut end => return Ok(()),
                () = sleep(self.beat_every.unwrap_or(RETRY_DELAY)) => {}
            }
        }
    }

    async fn beat(&mut self, status: AgentStatus) -> Result<()> {
        if self.beat_every.is_some() {
            let heartbeat = Heartbeat {
                status,
                ..Heartbeat::default()
            };
            match self
                .client
                .heartbeat(&self.registration.node_id, &heartbeat)
                .await
            {
                Err(error) if error.code() == Some(Code::NotFound) => self.beat_every = None,
                answer => return answer,
            }
        }
        if status == AgentStatus::Healthy {
            self.register().await?;
        }
        Ok(())
    }

    async fn register(&mut self) -> Result<()> {
        // A host has a new key only with a new store, and then it has forgotten this node.
        let keys = read(self.client.request(Method::GET, "jwks").timeout(MARGIN)).await?;
        let mut trust = self.verifier.trust.write().await;
        let registered = self.client.register_agent(&self.registration).await?;
        for hint in &registered.hints {
            tracing::warn!(node_id = %registered.node_id, "{hint}");
        }
        let third = Duration::try_from_secs_f64(registered.ttl / 3.0).unwrap_or(LONGEST_BEAT);
        self.beat_every = Some(third.min(LONGEST_BEAT));
        *trust = Some(Trust {
            keys,
            group: registered.group,
        });
        Ok(())
    }

    async fn leave(&self) {
        if self.beat_every.is_some() {
            leave(&self.client, &self.registration.node_id).await;
        }
    }
}

fn address_of(listener: &TcpListener) -> Result<Url> {
    let address = listener
        .local_addr()
        .ok()
        .filter(|address| !address.ip().is_unspecified());
    address
        .and_then(|address| format!("http://{address}/").parse().ok())
        .ok_or_else(|| {
            Error::Unusable(
                "the listener has no one address to call: set the registration's endpoint".into(),
            )
        })
}
