//! Posts a finished task to its `callback_url`, with a signature.

use std::time::SystemTime;

use skillhost_contract::KeyId;
use skillhost_contract::callback::CallbackSecret;
use skillhost_contract::stored::{TaskView, Ticket};
use url::Url;

use super::MAX_ATTEMPTS;
use super::delivery::deliver_with_headers;
use crate::Router;

impl Router {
    /// Returns the secret that signs the callbacks of the key `key_id`. Every host that shares
    /// this store derives the same one.
    pub fn derive_callback_secret(&self, key_id: &KeyId) -> CallbackSecret {
        self.signer.derive_callback_secret(key_id)
    }

    /// Returns the secret for a task's callback: the request's own, or else its caller's.
    pub fn select_callback_secret(&self, ticket: &Ticket) -> CallbackSecret {
        let own_secret = ticket.request.callback_secret.clone();
        own_secret.unwrap_or_else(|| self.derive_callback_secret(&ticket.caller_id))
    }

    pub(crate) async fn call_back(&self, url: &Url, ticket: &Ticket, task: &TaskView) {
        let (Ok(uri), Ok(body)) = (url.as_str().parse(), serde_json::to_string(task)) else {
            return;
        };
        let (policy, secret) = (self.policy.load_full(), self.select_callback_secret(ticket));
        let sign = |body: &[u8]| secret.sign_callback(ticket.id, body, SystemTime::now());
        deliver_with_headers(&policy.remote_client, &uri, body, MAX_ATTEMPTS, sign).await;
    }
}
