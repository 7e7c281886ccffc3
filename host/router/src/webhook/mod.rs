//! Messages that the host sends of its own accord: escalations, alerts and callbacks.

mod callback;
mod delivery;
mod slack;

use skillhost_contract::{Error, Name};

pub(crate) use delivery::deliver;
pub(crate) use slack::escalation;

use crate::Router;
use crate::matching::Provider;

/// About ten minutes of attempts, unless `Retry-After` asks for longer delays.
const MAX_ATTEMPTS: u32 = 16;

impl Router {
    /// Says that a provider has been removed: for one caller, or for all.
    pub(crate) fn alert(&self, provider: &Provider, caller: Option<&Name>, last: &Error) {
        let name = match provider {
            Provider::Local { grant, .. } => grant.id.clone(),
            Provider::Remote { agent, .. } => format!(
                "The agent {} ({})",
                agent.node_id(),
                agent.registration.name()
            ),
        };
        let whom = caller
            .map(|caller| format!(" for the caller {caller}"))
            .unwrap_or_default();
        let headline =
            format!("{name} keeps failing{whom}, and is removed until a probe succeeds.");
        tracing::warn!(last = last.detail, "{headline}");
        let policy = self.policy.load_full();
        if let Some(hook) = policy.config.alerts.webhook.clone() {
            let body = slack::message(
                &[headline, format!("Last error: {}: {last}", last.code)],
                None,
            );
            tokio::spawn(async move {
                deliver(&policy.operator_client, &hook.uri, body, MAX_ATTEMPTS).await
            });
        }
    }
}
