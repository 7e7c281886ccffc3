//! Verifies a task's callback.

use std::time::SystemTime;

use reqwest::Method;
use reqwest::header::HeaderMap;
use skillhost_contract::Code;
use skillhost_contract::callback::{CallbackSecret, CallbackSecretView};
use skillhost_contract::stored::TaskView;

use crate::{Client, Result, read};

impl Client {
    /// Returns the secret that signs the callbacks of this key's tasks, for [`verify_callback`].
    pub async fn get_callback_secret(&self) -> Result<CallbackSecret> {
        let view: CallbackSecretView = read(self.request(Method::GET, "callback-secret")).await?;
        Ok(view.secret)
    }
}

/// Returns the task in a callback, or `unauthorized` unless it was signed with `secret` within the
/// last five minutes. `body` is the request's body exactly as it was received.
pub fn verify_callback(
    secret: &CallbackSecret,
    headers: &HeaderMap,
    body: &[u8],
) -> skillhost_contract::Result<TaskView> {
    secret.verify_callback(headers, body, SystemTime::now())?;
    serde_json::from_slice(body)
        .map_err(|error| Code::BadRequest.because(format!("the callback is not a task: {error}")))
}
