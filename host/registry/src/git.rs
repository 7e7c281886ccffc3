//! Applies a repository that the operator has named, when its webhook says so.

use std::sync::Arc;

use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::config::GitSource;
use skillhost_contract::release::SyncReport;
use skillhost_contract::{Code, Config, Error, Name, Result};
use skillhost_store::audit_entry;

use crate::{Registry, Repository};

impl Registry {
    /// Fetches the branch's head and syncs it. A refusal is audited, as nobody may be watching.
    pub async fn sync_source(
        &self,
        config: &Arc<Config>,
        name: &Name,
        source: &GitSource,
    ) -> Result<SyncReport> {
        // One at a time, so that an older head is never applied after a newer one.
        let _turn = self.0.fetching.lock().await;
        let mut commit = None;
        let synced = async {
            let missing = || {
                Code::Forbidden.because(format!(
                    "git.{name}.key: there is no key named {}",
                    source.key
                ))
            };
            let key = self.keyring().named(&source.key).ok_or_else(missing)?;
            let batch = Repository::fetch(&source.url, Some(&source.branch), &source.path)
                .await?
                .batch;
            commit.clone_from(&batch.commit);
            self.sync(&key, config, batch).await
        }
        .await
        .map(remove_report_cases)
        .map_err(without_cases);
        if let Err(error) = &synced {
            tracing::warn!(
                source = &**name,
                commit,
                error = error.detail,
                "a sync was refused"
            );
            let detail = json!({"source": name, "code": error.code, "detail": error.detail});
            let subject = commit.unwrap_or_else(|| name.to_string());
            self.0
                .store
                .audit(audit_entry(
                    Some(&source.key),
                    Action::SyncRefused,
                    subject,
                    detail,
                ))
                .await?;
        }
        synced
    }
}

/// An accepted behaviour change lists its cases, which the Git service must not receive either.
fn remove_report_cases(mut report: SyncReport) -> SyncReport {
    let gates = report
        .skills
        .iter_mut()
        .filter_map(|skill| skill.gate.as_mut());
    for comparison in gates.flat_map(|gate| &mut gate.comparisons) {
        comparison.differences.clear();
    }
    report
}

/// The cases may be callers' recorded payloads, which must not reach a log or the Git service.
fn without_cases(mut error: Error) -> Error {
    let mut comparisons = error.gate.iter().flat_map(|gate| &gate.comparisons);
    if comparisons.any(|comparison| !comparison.differences.is_empty()) {
        let headline = error.detail.lines().next().unwrap_or_default();
        error.detail = format!("{headline} `skillhost sync --dry-run` shows the cases.");
        error.gate = None;
    }
    error
}
