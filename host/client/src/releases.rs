//! Syncs, rollbacks, pruning and the audit log.

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use skillhost_contract::Name;
use skillhost_contract::audit::{AuditPage, AuditQuery};
use skillhost_contract::release::{Prune, Pruned, Rollback, RolledBack, SyncIndex, SyncReport};

use crate::{Client, Error, Result, read};

impl Client {
    /// Applies many manifests, all or nothing. `components` are those that the index names.
    pub async fn sync(
        &self,
        index: &SyncIndex,
        components: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<SyncReport> {
        let index =
            serde_json::to_vec(index).map_err(|error| Error::Unusable(error.to_string()))?;
        let form = Form::new().part("index", Part::bytes(index));
        let form = components
            .into_iter()
            .fold(form, |form, wasm| form.part("component", Part::bytes(wasm)));
        read(self.request(Method::POST, "sync").multipart(form)).await
    }

    pub async fn roll_back(&self, name: &Name, rollback: &Rollback) -> Result<RolledBack> {
        self.post(&format!("skills/{name}/rollback"), rollback)
            .await
    }

    pub async fn prune(&self, prune: &Prune) -> Result<Pruned> {
        self.post("prune", prune).await
    }

    pub async fn audit(&self, query: &AuditQuery) -> Result<AuditPage> {
        self.get("audit", query).await
    }
}
