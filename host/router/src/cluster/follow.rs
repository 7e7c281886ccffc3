//! Keeps this host's snapshots up with the store, and takes in its messages.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use skillhost_contract::Result;
use skillhost_store::Topic;
use tokio::sync::watch;

use crate::Router;

/// A NOTIFY is lost while its connection is down, so the store is also asked this often.
const POLL_EVERY: Duration = Duration::from_millis(250);

/// Lets a burst of changes share one reading. A reading covers its whole topic and holds up this
/// host's own changes, so a longer one is followed by a longer pause.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

impl Router {
    pub(super) async fn follow(&self) {
        let topics = [Topic::Keys, Topic::Catalog, Topic::Agents];
        let revisions: HashMap<Topic, watch::Sender<i64>> = topics
            .map(|topic| (topic, watch::Sender::new(-1)))
            .into_iter()
            .collect();
        // Each on its own, so that a long catalog never delays a revoked key or a message.
        let readers = revisions
            .iter()
            .map(|(topic, revision)| self.follow_topic(*topic, revision.subscribe()));
        let receive = async {
            let store = self.registry.store();
            loop {
                if let Ok(inbox) = store.receive().await {
                    for (topic, revision) in inbox.revisions {
                        revisions.get(&topic).inspect(|known| {
                            _ = known.send_if_modified(|known| {
                                std::mem::replace(known, revision) != revision
                            })
                        });
                    }
                    inbox
                        .messages
                        .into_iter()
                        .for_each(|(waited, body)| self.take_in(waited, &body));
                }
                tokio::time::timeout(POLL_EVERY, store.signalled())
                    .await
                    .ok();
            }
        };
        tokio::join!(futures_util::future::join_all(readers), receive);
    }

    async fn follow_topic(&self, topic: Topic, mut revision: watch::Receiver<i64>) {
        while revision.changed().await.is_ok() {
            let started = Instant::now();
            while self.read_topic(topic).await.is_err() {
                tokio::time::sleep(POLL_EVERY).await;
            }
            let pause = 3 * started.elapsed();
            tokio::time::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    async fn read_topic(&self, topic: Topic) -> Result<()> {
        match topic {
            Topic::Keys => {
                self.registry.keyring().follow().await?;
                self.wake_revoked_tasks();
                Ok(())
            }
            Topic::Catalog => self.registry.follow().await,
            Topic::Agents => self.follow_agents().await,
        }
    }
}
