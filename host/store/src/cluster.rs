//! What hosts on one PostgreSQL know of each other: who is alive, what has changed, and messages.
//! Every time here is the database's.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillhost_contract::Result;

use crate::Store;
use crate::sql::{Row, Sql, params};
use crate::tasks::{StoredTask, TASK_COLUMNS, read_task};

/// Wakes every host. Each also has a channel of its own.
pub(crate) const EVERYONE: &str = "skillhost";

/// Taking more at once would hold up the writer.
const TAKEOVER_BATCH: i64 = 2000;

/// One run of one host. The only host of an SQLite store is 0.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct HostId(pub i64);

impl HostId {
    pub(crate) fn channel(self) -> String {
        format!("{EVERYONE}_{}", self.0)
    }
}

/// What hosts keep a snapshot of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Agents,
    Catalog,
    Keys,
}

/// Tells other hosts, when this transaction commits, to read a topic again.
pub(crate) fn announce(sql: &mut dyn Sql, topic: Topic) -> Result<()> {
    if sql.is_shared() {
        sql.execute(
            "UPDATE revisions SET revision = revision + 1 WHERE topic = ?1",
            params![<&str>::from(topic)],
        )?;
        sql.execute("SELECT pg_notify(?1, '')", params![EVERYONE])?;
    }
    Ok(())
}

pub struct Renewal {
    /// Whether this host had been given up for dead, so that its tasks may be another's now.
    pub was_expired: bool,
    pub hosts: Vec<HostId>,
}

pub struct Inbox {
    /// The oldest first, each with how long it waited.
    pub messages: Vec<(Duration, String)>,
    pub revisions: Vec<(Topic, i64)>,
}

impl Store {
    /// Renews this host's lease on its tasks.
    pub async fn renew_host(&self) -> Result<Renewal> {
        let HostId(own) = self.host();
        self.write_one(move |sql| {
            let hosts = sql.all(
                "WITH renewed AS (INSERT INTO hosts VALUES (?1, clock_timestamp()) ON CONFLICT (id) DO UPDATE SET renewed_at = clock_timestamp())
                 SELECT id FROM hosts",
                params![own],
                |row| row.integer().map(HostId),
            )?;
            // The query sees the table as it was before its own insert.
            Ok(Renewal { was_expired: !hosts.contains(&HostId(own)), hosts })
        })
        .await
    }

    /// Gives up the hosts that have not renewed their lease for this long.
    /// It does nothing unless this host's own lease is fresh, as it may have been queued across a stall.
    pub async fn expire_hosts(&self, lease: Duration) -> Result<()> {
        let HostId(own) = self.host();
        self.write_one(move |sql| {
            sql.execute(
                "WITH expired AS (DELETE FROM hosts WHERE id IN
                     (SELECT id FROM hosts WHERE renewed_at < now() - ?1 * interval '1 ms' AND id <> ?2
                      AND EXISTS (SELECT FROM hosts WHERE id = ?2 AND renewed_at > now() - interval '2 s') FOR UPDATE SKIP LOCKED))
                 DELETE FROM messages WHERE id IN
                     (SELECT id FROM messages WHERE sent_at < now() - ?1 * interval '1 ms' FOR UPDATE SKIP LOCKED)",
                params![lease.as_millis() as i64, own],
            )
            .map(drop)
        })
        .await
    }

    /// Ends this host's lease, so that its tasks are taken over at once.
    pub async fn leave(&self) -> Result<()> {
        let HostId(own) = self.host();
        self.write_one(move |sql| {
            sql.execute("DELETE FROM hosts WHERE id = ?1", params![own])
                .map(drop)
        })
        .await
    }

    /// Makes some of the tasks that have no living host this one's.
    pub async fn take_over_tasks(&self) -> Result<Vec<StoredTask>> {
        let HostId(own) = self.host();
        self.write_one(move |sql| {
            let claim = format!(
                "UPDATE tasks SET owner = ?1 WHERE id IN
                     (SELECT id FROM tasks WHERE settled_ms IS NULL AND owner <> ?1 AND owner NOT IN (SELECT id FROM hosts)
                      LIMIT ?2 FOR UPDATE SKIP LOCKED)
                 RETURNING {TASK_COLUMNS}"
            );
            sql.all(&claim, params![own, TAKEOVER_BATCH], read_task)
        })
        .await
    }

    /// Queues a message for one host, or for every other. It may be lost.
    pub fn send(
        &self,
        to: Option<HostId>,
        body: String,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (own, channel) = (self.host().0, to.map_or(EVERYONE.into(), HostId::channel));
        self.write_one(move |sql| {
            sql.execute(
                "WITH sent AS (INSERT INTO messages (recipient, body) SELECT id, ?3 FROM hosts WHERE id = COALESCE(?2, id) AND id <> ?1)
                 SELECT pg_notify(?4, '')",
                params![own, to.map(|host| host.0), body, channel],
            )
            .map(drop)
        })
    }

    /// Ends when there may be something to [`Self::receive`].
    pub async fn signalled(&self) {
        self.0.signal.notified().await;
    }

    pub async fn receive(&self) -> Result<Inbox> {
        let HostId(own) = self.host();
        self.write_one(move |sql| {
            let messages = sql.all(
                "WITH taken AS (DELETE FROM messages WHERE recipient = ?1 RETURNING *)
                 SELECT GREATEST(0, EXTRACT(EPOCH FROM clock_timestamp() - sent_at) * 1000)::bigint, body FROM taken ORDER BY id",
                params![own],
                |row| Ok((Duration::from_millis(row.integer()?), row.text()?)),
            )?;
            let revisions = sql.all("SELECT topic, revision FROM revisions", &[], |row: &mut Row| Ok((row.parsed()?, row.integer()?)))?;
            Ok(Inbox { messages, revisions })
        })
        .await
    }
}
