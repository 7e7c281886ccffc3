//! Stored tasks.

use std::fmt::Write;

use jiff::Timestamp;
use skillhost_contract::stored::{Progress, TaskQuery, Ticket};
use skillhost_contract::{Key, KeyId, Name, Result, Role, TaskId, TaskStatus};

use crate::sql::{Owned, Param, Row, RowWrite, Sql, ToParam, json, params};
use crate::writer::Space;
use crate::{HostId, Store};

pub enum Published {
    New,
    /// The caller has used this idempotency key before, for that task, or the id is taken.
    Already(TaskId),
}

/// Whose tasks a list may show.
pub enum TaskFilter {
    All,
    Group(Name),
    Caller(KeyId),
}

impl TaskFilter {
    /// The tasks that a key may read.
    pub fn of(key: &Key) -> Self {
        match key.role {
            Role::Admin => Self::All,
            Role::Operator => Self::Group(key.group.clone()),
            Role::Author | Role::Agent => Self::Caller(key.id.clone()),
        }
    }
}

pub struct StoredTask {
    pub ticket: Ticket,
    pub progress: Progress,
    pub owner: HostId,
}

/// Where the store has a task. It moves on only from there.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub owner: HostId,
    pub status: TaskStatus,
    pub attempt: u32,
}

pub(crate) const TASK_COLUMNS: &str = "caller, ticket, progress, owner";

/// Reads the columns `caller` and `ticket`.
pub(crate) fn read_ticket(row: &mut Row) -> Result<Ticket> {
    let caller_id = row.parsed()?;
    Ok(Ticket {
        caller_id,
        ..row.json()?
    })
}

pub(crate) fn read_task(row: &mut Row) -> Result<StoredTask> {
    Ok(StoredTask {
        ticket: read_ticket(row)?,
        progress: row.json()?,
        owner: HostId(row.integer()?),
    })
}

fn task(sql: &mut dyn Sql, id: TaskId) -> Result<Option<StoredTask>> {
    sql.first(
        &format!("SELECT {TASK_COLUMNS} FROM tasks WHERE id = ?1"),
        params![id.to_string()],
        read_task,
    )
}

impl Store {
    /// Queued at once, so a later [`Self::advance_task`] comes after it.
    pub fn add_task(
        &self,
        ticket: &Ticket,
        idempotency_key: Option<String>,
    ) -> impl Future<Output = Result<Published>> + use<> {
        let (id, caller, store) = (ticket.id, ticket.caller_id.clone(), self.clone());
        let insert = || {
            Ok(self.0.writer.write_row(RowWrite {
                sql: "INSERT INTO tasks (id, caller, group_name, task_type, idempotency_key, status, attempt, progress, ticket, owner, created_ms)
                      SELECT ?1, ?2, ?3, ?4, ?5, 'pending', 0, ?6, ?7, ?8, ?9 /* for each row */ WHERE true ON CONFLICT DO NOTHING",
                id: id.to_string(),
                others: vec![
                    Owned::text(&*caller),
                    Owned::text(&*ticket.group),
                    Owned::text(&*ticket.request.task_type),
                    Owned::Text(idempotency_key.clone()),
                    Owned::text(json(&Progress::default())?),
                    Owned::text(json(ticket)?),
                    Owned::integer(self.host().0),
                    Owned::integer(ticket.created_at.as_millisecond()),
                ],
            }))
        };
        let added: Result<_> = insert();
        async move {
            if added?.await? {
                return Ok(Published::New);
            }
            // The earlier task has the same idempotency key, or else the same id.
            let earlier = match idempotency_key {
                Some(key) => store.task_with_key(caller, key).await?,
                None => None,
            };
            Ok(Published::Already(earlier.unwrap_or(id)))
        }
    }

    /// Moves a task on, only if it is still at `from`. It is then this host's.
    pub fn advance_task(
        &self,
        id: TaskId,
        from: Position,
        to: &Progress,
        settled: Option<Timestamp>,
    ) -> impl Future<Output = Result<bool>> + use<> {
        let space = Space::reserve_if(to.status == TaskStatus::Cancelled);
        let changed = json(to).map(|progress| {
            self.0.writer.write_row_using(space, RowWrite {
                sql: "UPDATE tasks SET status = ?5, attempt = ?6, owner = ?7, progress = ?8, settled_ms = ?9 /* for each row */
                      WHERE id = ?1 AND status = ?2 AND attempt = ?3 AND owner = ?4",
                id: id.to_string(),
                others: vec![
                    Owned::text(<&str>::from(from.status)),
                    Owned::integer(from.attempt),
                    Owned::integer(from.owner.0),
                    Owned::text(<&str>::from(to.status)),
                    Owned::integer(to.attempt),
                    Owned::integer(self.host().0),
                    Owned::text(progress),
                    Owned::Integer(settled.map(Timestamp::as_millisecond)),
                ],
            })
        });
        async { changed?.await }
    }

    pub async fn task(&self, id: TaskId) -> Result<Option<StoredTask>> {
        self.read(move |sql| task(sql, id)).await
    }

    pub async fn task_with_key(
        &self,
        caller: KeyId,
        idempotency_key: String,
    ) -> Result<Option<TaskId>> {
        self.read(move |sql| {
            sql.first(
                "SELECT id FROM tasks WHERE caller = ?1 AND idempotency_key = ?2",
                params![caller, idempotency_key],
                Row::parsed,
            )
        })
        .await
    }

    /// This host's tasks that have not ended or whose callback is still due, as of every write so far.
    pub async fn own_task_ids(&self) -> Result<Vec<TaskId>> {
        let HostId(owner) = self.host();
        self.write_one(move |sql| {
            sql.all(
                "SELECT id FROM tasks WHERE settled_ms IS NULL AND owner = ?1",
                params![owner],
                Row::parsed,
            )
        })
        .await
    }

    /// Those of `ids` that are still this host's and unsettled.
    pub async fn own_tasks(&self, ids: Vec<TaskId>) -> Result<Vec<StoredTask>> {
        let (HostId(owner), query) = (
            self.host(),
            format!(
                "SELECT {TASK_COLUMNS} FROM tasks WHERE id = ?1 AND owner = ?2 AND settled_ms IS NULL"
            ),
        );
        self.read(move |sql| {
            ids.iter()
                .filter_map(|id| {
                    sql.first(&query, params![id.to_string(), owner], read_task)
                        .transpose()
                })
                .collect()
        })
        .await
    }

    /// For each type, when the oldest task that has not settled was accepted, on any host.
    pub async fn oldest_tasks(&self) -> Result<Vec<(Name, Timestamp)>> {
        self.read(|sql| {
            let oldest = "SELECT task_type, MIN(created_ms) FROM tasks WHERE settled_ms IS NULL GROUP BY task_type";
            sql.all(oldest, &[], |row| Ok((row.parsed()?, Timestamp::from_millisecond(row.integer()?).unwrap_or_default())))
        })
        .await
    }

    /// The ids of one page, the newest first.
    pub async fn task_ids(
        &self,
        filter: TaskFilter,
        query: TaskQuery,
        limit: usize,
    ) -> Result<Vec<TaskId>> {
        self.read(move |sql| {
            let (status, cursor) = (
                query.status.map(<&str>::from),
                query.cursor.map(|id| id.to_string()),
            );
            let owner = match &filter {
                TaskFilter::All => None,
                TaskFilter::Group(group) => Some(("group_name =", group.param())),
                TaskFilter::Caller(caller) => Some(("caller =", caller.param())),
            };
            let conditions = [
                owner,
                status.map(|status| ("status =", status.param())),
                query
                    .task_type
                    .as_ref()
                    .map(|name| ("task_type =", name.param())),
                cursor.as_ref().map(|id| ("id <", id.param())),
            ];
            let mut text = String::from("SELECT id FROM tasks WHERE 1 = 1");
            // Few tasks are unsettled, and an index finds them.
            if query.status.is_some_and(|status| !status.has_ended()) {
                text.push_str(" AND settled_ms IS NULL");
            }
            let mut values = vec![Param::Integer(Some(limit as i64))];
            for (test, value) in conditions.into_iter().flatten() {
                values.push(value);
                write!(text, " AND {test} ?{}", values.len()).ok();
            }
            sql.all(
                &format!("{text} ORDER BY id DESC LIMIT ?1"),
                &values,
                Row::parsed,
            )
        })
        .await
    }
}
