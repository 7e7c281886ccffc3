//! Deletes tasks that have been kept for long enough.

use jiff::Timestamp;
use skillhost_contract::Result;

use crate::Store;
use crate::sql::{Sql, params};
use crate::writer::Space;

/// Deleting more at once would hold up the writer.
const BATCH: i64 = 1000;

impl Store {
    /// Deletes the tasks that were settled before a time.
    pub async fn purge_tasks(&self, before: Timestamp) -> Result<()> {
        self.purge("tasks", "settled_ms", before).await
    }

    /// Deletes an edge's tasks that ended before a time.
    pub async fn purge_outgoing(&self, before: Timestamp) -> Result<()> {
        self.purge("edge_tasks", "ended_ms", before).await
    }

    async fn purge(&self, table: &str, time: &str, before: Timestamp) -> Result<()> {
        let delete = format!(
            "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {time} < ?1 LIMIT ?2)"
        );
        let batch =
            move |sql: &mut dyn Sql| sql.execute(&delete, params![before.as_millisecond(), BATCH]);
        while self.write_using(Space::Reserved, batch.clone()).await? == BATCH as u64 {}
        Ok(())
    }
}
