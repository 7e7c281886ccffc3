//! Detects that the database is a copy, which may lack the original's last transactions.
//!
//! A promoted standby and a point-in-time recovery start a new timeline, and loading a dump gives
//! every table a new OID. The store records both values, and compares them on each new connection
//! of its writer.

use skillhost_contract::Result;

use crate::Store;
use crate::recovery::halt_unfinished_tasks;
use crate::sql::{Row, Sql, params};

const SETTING_NAME: &str = "postgres_history";

/// Exceeds any number of lost changes, so that no host takes a later revision for one that it has.
const REVISION_STEP: i64 = 1 << 32;

fn get_recorded_id(sql: &mut dyn Sql) -> Result<Option<Vec<u8>>> {
    let select = "SELECT value FROM settings WHERE name = ?1";
    sql.first(select, params![SETTING_NAME], Row::bytes)
}

/// Deletes the recorded values, so that the next [`verify`] accepts the database as it is.
pub(crate) fn clear(sql: &mut dyn Sql) -> Result<()> {
    let delete = "DELETE FROM settings WHERE name = ?1";
    sql.execute(delete, params![SETTING_NAME]).map(drop)
}

/// Records the current values, and handles a change like a restore. `sql` must be in a write
/// transaction.
pub(crate) fn verify(sql: &mut dyn Sql) -> Result<()> {
    // A WAL file's name starts with the timeline. The control file learns it only at a checkpoint.
    let identify = "SELECT 'timeline ' || left(pg_walfile_name('0/1'), 8) || ', OID ' || 'settings'::regclass::oid";
    let current_id = sql.first(identify, &[], Row::text)?.unwrap_or_default();
    let is_current =
        |recorded_id: &Option<Vec<u8>>| recorded_id.as_deref() == Some(current_id.as_bytes());
    if is_current(&get_recorded_id(sql)?) {
        return Ok(());
    }
    // Another host may be handling the same change.
    sql.exclude_other_hosts()?;
    let recorded_id = get_recorded_id(sql)?;
    if let Some(previous_id) = recorded_id.as_ref().filter(|_| !is_current(&recorded_id)) {
        let halted_tasks = halt_unfinished_tasks(sql, "the database failed over or was restored")?;
        let raise_revisions = "UPDATE revisions SET revision = revision + ?1";
        sql.execute(raise_revisions, params![REVISION_STEP])?;
        tracing::warn!(
            previous = %String::from_utf8_lossy(previous_id),
            current = current_id,
            halted_task_count = halted_tasks.len(),
            "the database failed over or was restored, and may have lost its last writes: repeat recent key revocations and status changes"
        );
        for task in halted_tasks {
            tracing::warn!(task_id = %task.id, task_type = %task.task_type, "the task may have run already, and will not start again");
        }
    }
    sql.execute(
        "INSERT INTO settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
        params![SETTING_NAME, current_id.into_bytes()],
    )
    .map(drop)
}

impl Store {
    /// Returns a value that changes when the store may have lost committed writes. A snapshot that
    /// was read under another value may hold records that no longer exist.
    pub async fn get_history_id(&self) -> Result<Option<Vec<u8>>> {
        match self.is_shared() {
            true => self.read(get_recorded_id).await,
            false => Ok(None),
        }
    }
}
