//! Takes revoked keys' nodes off the hub, and frees the ids and names of nodes that are gone.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use skillhost_contract::agent::{AgentList, AgentView};
use skillhost_contract::{Key, Name, Result};
use skillhost_registry::uninterrupted;

use crate::Edge;

impl Edge {
    /// Revokes a key and ends its polls. Its nodes leave the hub now, or as soon as that is back.
    pub async fn revoke_key(self: Arc<Self>, caller: Arc<Key>, name: Name) -> Result<()> {
        uninterrupted(async move {
            self.router.revoke_key(&caller, name.clone()).await?;
            let ended = self.enrolling.lock().revoke(&name);
            ended.await;
            self.sweep_nodes().await;
            if self.hub.failures() > 0 {
                self.hurry.notify_one();
            }
            Ok(())
        })
        .await
    }

    pub(crate) async fn keep_nodes(&self) {
        let mut link = self.hub.changes();
        loop {
            self.sweep_nodes().await;
            tokio::time::timeout(self.retry_interval(), link.changed())
                .await
                .ok();
        }
    }

    async fn sweep_nodes(&self) {
        // Held throughout, so that nothing is forgotten that the hub's list is too old to show.
        let mut aged = self.sweeping.lock().await;
        if aged.elapsed() >= self.retry_interval() {
            self.enrolling.lock().age();
            *aged = Instant::now();
        }
        // Failed connections are the courier's to find.
        if self.hub.failures() == 0
            && let Err(error) = self.release_unused().await
        {
            tracing::warn!("nodes that are gone or revoked are not removed yet: {error}");
        }
    }

    async fn release_unused(&self) -> Result<()> {
        let mut claims = self.store().node_claims().await?;
        if claims.is_empty() {
            return Ok(());
        }
        let revoked: HashSet<&str> = claims
            .iter()
            .filter(|claim| claim.key.is_none())
            .map(|claim| &*claim.label)
            .collect();
        // One of these may yet put a node back that is removed here.
        let open = self.enrolling.lock().open_labels();
        let (mut listed, mut removed) = (HashSet::new(), HashSet::new());
        for node in self.nodes_at_hub().await? {
            let labels = [node.node_id.to_string(), node.name];
            if revoked.contains(&*node.node_id) {
                self.evict(&node.node_id).await?;
                removed.extend(labels.into_iter().filter(|label| !open.contains(label)));
            } else {
                listed.extend(labels);
            }
        }
        let _alone = self.claiming.write().await;
        claims.retain(|claim| {
            let is_evicted = claim.key.is_none() && removed.contains(&claim.label);
            is_evicted
                || (!listed.contains(&claim.label) && self.enrolling.lock().is_idle(&claim.label))
        });
        match claims.is_empty() {
            true => Ok(()),
            false => self.store().release_claims(claims).await,
        }
    }

    /// Those of the edge's key: another's may since have taken an id that the edge still holds.
    async fn nodes_at_hub(&self) -> Result<Vec<AgentView>> {
        let own = self.hub.key().await?;
        let request = self.hub.request(Method::GET, "agents", Duration::ZERO);
        let AgentList { mut agents } = self.hub.send(request).await?.json()?;
        agents.retain(|node| node.key == own.name);
        Ok(agents)
    }

    async fn evict(&self, node_id: &Name) -> Result<()> {
        match self.hub.send(self.removal(node_id)).await {
            Err(miss) if !miss.is_not_found() => Err(miss.into()),
            _ => Ok(()),
        }
    }
}
