//! What agents and workers call.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use skillhost_contract::agent::{
    AgentList, AgentRegistered, AgentRegistration, Answer, Heartbeat, Lease, LeaseExtension,
    LeaseRequest, ReportedFailure,
};
use skillhost_contract::{Json, Name};

use crate::{Client, MARGIN, Result, parse, read, send};

/// How long the host holds a poll that names no wait.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);

impl Client {
    /// With a time limit, as one request that hangs would stop every later heartbeat.
    async fn tell<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        read(self.request(Method::POST, path).json(body).timeout(MARGIN)).await
    }

    pub async fn register_agent(&self, agent: &AgentRegistration) -> Result<AgentRegistered> {
        self.tell("agents", agent).await
    }

    pub async fn agents(&self) -> Result<AgentList> {
        read(self.request(Method::GET, "agents")).await
    }

    pub async fn heartbeat(&self, node_id: &Name, heartbeat: &Heartbeat) -> Result<()> {
        self.tell::<IgnoredAny>(&format!("agents/{node_id}/heartbeat"), heartbeat)
            .await
            .map(drop)
    }

    pub async fn unregister_agent(&self, node_id: &Name) -> Result<()> {
        let request = self.request(Method::DELETE, &format!("agents/{node_id}"));
        send(request.timeout(MARGIN)).await.map(drop)
    }

    /// `None` when no task came in time.
    pub async fn lease(&self, request: &LeaseRequest) -> Result<Option<Lease>> {
        let wait = request.wait_ms.map_or(DEFAULT_WAIT, Duration::from_millis);
        let request = self.request(Method::POST, "leases").json(request);
        let response = send(request.timeout(wait + MARGIN)).await?;
        if response.status() == StatusCode::NO_CONTENT {
            Ok(None)
        } else {
            parse(response).await
        }
    }

    pub async fn extend(&self, lease: &Lease) -> Result<LeaseExtension> {
        self.tell(
            &format!("leases/{}/extend", lease.lease_id),
            &LeaseExtension::default(),
        )
        .await
    }

    pub async fn complete(&self, lease: &Lease, result: Json) -> Result<()> {
        self.tell::<IgnoredAny>(
            &format!("leases/{}/complete", lease.lease_id),
            &Answer { result },
        )
        .await
        .map(drop)
    }

    pub async fn fail(&self, lease: &Lease, failure: &ReportedFailure) -> Result<()> {
        self.tell::<IgnoredAny>(&format!("leases/{}/fail", lease.lease_id), failure)
            .await
            .map(drop)
    }
}
