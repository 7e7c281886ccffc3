//! Keeps a copy of the skills that the edge's key may call.

use std::time::Duration;

use http::{Method, StatusCode};
use skillhost_contract::{Code, Digest, Result};

use crate::Edge;

impl Edge {
    pub(crate) async fn keep_cache(&self) {
        let mut link = self.hub.changes();
        loop {
            // Failed connections are the courier's to find.
            link.wait_for(|failures| *failures == 0)
                .await
                .map(drop)
                .ok();
            self.refresh_cache().await;
            tokio::time::timeout(self.retry_interval(), link.changed())
                .await
                .ok();
        }
    }

    pub(crate) async fn refresh_cache(&self) {
        if let Err(error) = self.copy_catalog().await {
            tracing::warn!("the cache of the hub's skills is out of date: {error}");
        }
    }

    async fn copy_catalog(&self) -> Result<()> {
        let mut cached = self.cached.lock().await;
        let get = |path: String| {
            self.hub
                .send(self.hub.request(Method::GET, &path, Duration::ZERO))
        };
        let answer = get(format!(
            "catalog?known={}",
            cached.as_deref().unwrap_or_default()
        ))
        .await?;
        if answer.status == StatusCode::NO_CONTENT {
            return Ok(());
        }
        let mirror: skillhost_registry::Mirror = answer.json()?;
        let revision = mirror.revision.clone();
        let fetch = |name, version, digest| async move {
            let wasm = get(format!("skills/{name}/{version}/component"))
                .await?
                .body;
            match skillhost_registry::off_the_runtime(wasm.len(), || Digest::of(&wasm)) == digest {
                true => Ok(wasm),
                false => {
                    Err(Code::InvalidComponent.because(format!("{name}@{version} arrived damaged")))
                }
            }
        };
        self.router.registry().copy_hub(mirror, fetch).await?;
        *cached = Some(revision);
        Ok(())
    }
}
