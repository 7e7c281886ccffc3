//! Messages between hosts. Any of them may be lost, and none decides a task's outcome.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use skillhost_contract::agent::{LeaseRequest, ReportedFailure};
use skillhost_contract::{Code, Json, Key, KeyId, Name, Result, TaskId};
use skillhost_store::HostId;
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::Router;
use crate::agents::Beat;

/// A question that has waited this long is dropped, as its asker is about to give up.
const STALE_AFTER: Duration = Duration::from_secs(2);

/// How long a host holds a question about a task that has not ended.
const LONGEST_WATCH: Duration = Duration::from_secs(2);

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Heartbeats that the sender has had.
    Beats(Vec<Beat>),
    /// The task types for which its tasks wait for a worker, each with its best rank.
    Demand(Vec<(Name, i64)>),
    /// A task of the recipient's was cancelled or resolved on the sender.
    Ended(TaskId),
    Ask(u64, Question),
    Reply(u64, Result<Json>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Lease(KeyId, LeaseRequest),
    Extend(KeyId, Uuid, Option<u64>),
    Answer(KeyId, Uuid, Result<Json, ReportedFailure>),
    /// Answered when the task ends, or soon.
    Watch(TaskId),
}

/// Forgets a question whose asker has gone.
struct Awaiting<'a>(&'a Router, u64);

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        self.0.cluster.awaited.lock().remove(&self.1);
    }
}

impl Router {
    /// To one host, or to every other.
    pub(crate) fn tell(
        &self,
        to: Option<HostId>,
        message: &Message,
    ) -> impl Future<Output = Result<()>> + use<> {
        let store = self.registry.store();
        store.send(
            to,
            serde_json::to_string(&(store.host(), message)).unwrap_or_default(),
        )
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        host: HostId,
        question: Question,
    ) -> Result<T> {
        let (id, (sender, reply)) = (
            self.cluster.questions.fetch_add(1, Ordering::Relaxed),
            oneshot::channel(),
        );
        self.cluster.awaited.lock().insert(id, sender);
        let _awaiting = Awaiting(self, id);
        self.tell(Some(host), &Message::Ask(id, question)).await?;
        let silent = || Code::Overloaded.because("the host that has the task did not answer");
        let reply = tokio::time::timeout(PATIENCE, reply)
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(silent)??;
        serde_json::from_str(reply.get()).map_err(|_| silent())
    }

    pub(super) fn take_in(&self, waited: Duration, body: &str) {
        let Ok((from, message)) = serde_json::from_str::<(HostId, Message)>(body) else {
            return tracing::warn!(
                "a message from another host could not be read: are they the same release?"
            );
        };
        match message {
            Message::Beats(beats) => self.hear_beats(beats, waited),
            Message::Demand(demand) => self.cluster.demand.note(from, demand),
            Message::Ended(id) => self
                .stored
                .get(id)
                .into_iter()
                .for_each(|live| live.abandon()),
            Message::Reply(id, reply) => {
                _ = self
                    .cluster
                    .awaited
                    .lock()
                    .remove(&id)
                    .map(|asker| asker.send(reply))
            }
            Message::Ask(..) if waited > STALE_AFTER => {}
            Message::Ask(id, question) => {
                let router = self.clone();
                tokio::spawn(async move {
                    router
                        .tell(
                            Some(from),
                            &Message::Reply(id, router.answer(question).await),
                        )
                        .await
                });
            }
        }
    }

    /// Returns the key with this `id`, which another host may have created a moment ago.
    async fn find_key(&self, id: &KeyId) -> Result<Arc<Key>> {
        let keyring = self.registry.keyring();
        if keyring.find_by_id(id).is_none() {
            keyring.follow().await?;
        }
        keyring
            .find_by_id(id)
            .ok_or_else(|| Code::Unauthorized.because("the key has been revoked"))
    }

    async fn answer(&self, question: Question) -> Result<Json> {
        match question {
            Question::Lease(key, request) => to_raw_value(
                &self
                    .lease_to_guest(&*self.find_key(&key).await?, request)
                    .await?,
            ),
            Question::Extend(key, id, lease_ms) => {
                to_raw_value(&self.extend_here(&key, id, lease_ms)?)
            }
            Question::Answer(key, id, answer) => {
                to_raw_value(&self.answer_here(&key, id, answer).await?)
            }
            Question::Watch(id) => {
                if let Some(live) = self.stored.get(id) {
                    tokio::time::timeout(LONGEST_WATCH, live.ended()).await.ok();
                }
                to_raw_value(&())
            }
        }
        .map_err(|error| Code::Internal.because(error))
    }
}
