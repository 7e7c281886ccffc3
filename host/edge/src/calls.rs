//! Requests that the hub answers while the caller waits.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use serde::de::DeserializeOwned;
use skillhost_contract::{Explanation, Key, Outcome, Result, Role, TaskRequest};
use skillhost_router::{DIRECT_TIMEOUT_MS, Provenance};

use crate::hub::{self, Miss};
use crate::{Edge, Passed};

/// The hub compiles what is registered before it answers.
const REGISTRATION: Duration = Duration::from_secs(3600);

impl Edge {
    pub(crate) async fn invoke(
        self: Arc<Self>,
        caller: Arc<Key>,
        request: TaskRequest,
        origin: Provenance,
    ) -> Result<Outcome> {
        let request = request.restrict_to_key(&caller);
        match self.ask("invoke", &caller, &request, &origin).await? {
            Some(outcome) => Ok(outcome),
            None => self.router.invoke_here(caller, request, origin).await,
        }
    }

    pub async fn explain(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        origin: Provenance,
    ) -> Result<Explanation> {
        match self.ask("explain", &caller, &request, &origin).await? {
            Some(explanation) => Ok(explanation),
            None => self.router.explain(caller, request, origin),
        }
    }

    /// `None` when the request was never sent, and is the edge's to answer.
    async fn ask<T: DeserializeOwned>(
        &self,
        path: &str,
        caller: &Arc<Key>,
        task: &TaskRequest,
        origin: &Provenance,
    ) -> Result<Option<T>> {
        self.check_single_group(caller)?;
        if self.is_autonomous() {
            return Ok(None);
        }
        let _turn = self
            .router
            .admit_call(caller.clone(), task.clone(), origin.clone())?;
        let wait = Duration::from_millis(task.timeout_ms.unwrap_or(DIRECT_TIMEOUT_MS));
        let request = hub::from(origin, self.hub.request(Method::POST, path, wait)).json(task);
        match self.hub.send_for(caller, request).await {
            Err(Miss::Unsent(_)) if self.is_autonomous() => Ok(None),
            answer => Ok(Some(answer?.json()?)),
        }
    }

    /// Passes on a change to the hub's catalog. The hub would take every author here for one owner,
    /// so it is for admins only.
    pub async fn change_catalog(
        &self,
        caller: &Key,
        method: Method,
        path: &str,
        content_type: Option<HeaderValue>,
        body: impl Future<Output = Result<Bytes>>,
    ) -> Result<Passed> {
        caller.require(
            Role::Admin,
            "change skills through an edge; others do so at the hub",
        )?;
        let request = self
            .hub
            .request(method, path, REGISTRATION)
            .body(body.await?);
        let request = content_type.into_iter().fold(request, |request, value| {
            request.header(CONTENT_TYPE, value)
        });
        let answer = self.hub.send(request).await?;
        self.refresh_cache().await;
        Ok(answer)
    }
}
