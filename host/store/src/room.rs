//! The bound on an edge's waiting tasks.

use skillhost_contract::config::Queue;
use skillhost_contract::{Code, KeyId, Result, Tally};

use crate::Store;
use crate::sql::{Row, Sql};
use crate::writer::Space;

/// The tasks that wait. They are counted once, and then followed as they come and go.
#[derive(Default)]
pub(crate) struct Room(Option<Tally>);

fn count(sql: &mut dyn Sql) -> Result<Tally> {
    let mut waiting = Tally::default();
    let rows: Vec<(KeyId, u64, u64)> = sql.all(
        "SELECT caller, COUNT(*), CAST(SUM(bytes) AS BIGINT) FROM edge_tasks WHERE stage = 'waiting' GROUP BY caller",
        &[],
        |row| Ok((row.parsed()?, row.integer()?, row.integer()?)),
    )?;
    for (caller, tasks, bytes) in rows {
        waiting.add(caller, tasks, bytes);
    }
    Ok(waiting)
}

impl Room {
    pub fn take(
        &mut self,
        sql: &mut dyn Sql,
        caller: &KeyId,
        bytes: u64,
        bound: &Queue,
    ) -> Result<()> {
        // Other hosts change a shared store unseen.
        let known = self.0.take().filter(|_| !sql.is_shared());
        let waiting = self.0.insert(known.map_or_else(|| count(sql), Ok)?);
        if bound.is_full(waiting.all(), bytes) || bound.is_half(waiting.of(caller)) {
            return Err(Code::Overloaded.because(
                "too many tasks are waiting for the hub (queue.max_tasks, queue.max_payload_mb; one key may have half)",
            ));
        }
        waiting.add(caller.clone(), 1, bytes);
        Ok(())
    }

    /// Takes the `caller` and `bytes` of a task that has stopped waiting.
    pub fn give_back(&mut self, task: &mut Row) -> Result<()> {
        let (caller, bytes): (KeyId, u64) = (task.parsed()?, task.integer()?);
        if let Some(waiting) = &mut self.0 {
            waiting.remove(&caller, bytes);
        }
        Ok(())
    }
}

impl Store {
    /// For a write that may change which tasks wait.
    pub(crate) async fn write_with_room<T: Send + 'static>(
        &self,
        space: Space,
        work: impl FnOnce(&mut dyn Sql, &mut Room) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let room = self.0.room.clone();
        let written = self
            .write_using(space, move |sql| work(sql, &mut room.lock()))
            .await;
        // The count may hold a change that was rolled back.
        written.inspect_err(|error| {
            if matches!(error.code, Code::StorageUnavailable | Code::Internal) {
                *self.0.room.lock() = Room::default();
            }
        })
    }
}
