//! An edge's tasks.

use jiff::Timestamp;
use skillhost_contract::config::Queue;
use skillhost_contract::stored::{TaskQuery, TaskView, Ticket};
use skillhost_contract::{Code, Result, TaskId, TaskStatus};

use crate::sql::{Row, json, params};
use crate::tasks::read_ticket;
use crate::writer::Space;
use crate::{Store, TaskFilter};

/// Where a task is. It only ever moves down this list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Waiting,
    AtHub,
    /// It will run here, and the edge's own router may not have it yet.
    Withheld,
    AtEdge,
    Ended,
}

impl Stage {
    fn name(self) -> &'static str {
        self.into()
    }
}

pub struct Outgoing {
    pub ticket: Ticket,
    pub stage: Stage,
    /// Whether any byte of it may have reached the hub.
    pub possibly_sent: bool,
    /// As it was last seen.
    pub view: TaskView,
}

const SELECT: &str = "SELECT caller, ticket, stage, sends, last_view FROM edge_tasks";

fn outgoing(row: &mut Row) -> Result<Outgoing> {
    Ok(Outgoing {
        ticket: read_ticket(row)?,
        stage: row.parsed()?,
        possibly_sent: row.integer::<i64>()? > 0,
        view: row.json()?,
    })
}

impl Store {
    /// Adds nothing, and gives the earlier task, if the id or the caller's key is taken.
    pub async fn add_outgoing(
        &self,
        view: &TaskView,
        ticket: &Ticket,
        idempotency_key: Option<String>,
        bound: Queue,
    ) -> Result<Option<Outgoing>> {
        let (view, text, ticket) = (json(view)?, json(ticket)?, ticket.clone());
        self.write_with_room(Space::Free, move |sql, room| {
            let Ticket { id, caller_id: caller, group, request, .. } = &ticket;
            let (id, bytes) = (id.to_string(), request.queued_bytes() as i64);
            let earlier = format!("{SELECT} WHERE id = ?1 OR (caller = ?2 AND idempotency_key = ?3)");
            if let Some(earlier) = sql.first(&earlier, params![id, caller, idempotency_key], outgoing)? {
                return Ok(Some(earlier));
            }
            room.take(sql, caller, bytes as u64, &bound)?;
            sql.execute(
                "INSERT INTO edge_tasks (id, caller, group_name, task_type, idempotency_key, stage, sends, bytes, status, last_view, ticket)
                 VALUES (?1, ?2, ?3, ?4, ?5, 'waiting', 0, ?6, 'pending', ?7, ?8)",
                params![id, caller, group, request.task_type, idempotency_key, bytes, view, text],
            )?;
            Ok(None)
        })
        .await
    }

    pub async fn outgoing(&self, id: TaskId) -> Result<Option<Outgoing>> {
        self.read(move |sql| {
            sql.first(
                &format!("{SELECT} WHERE id = ?1"),
                params![id.to_string()],
                outgoing,
            )
        })
        .await
    }

    /// The oldest first.
    pub async fn outgoing_at(&self, stage: Stage) -> Result<Vec<TaskId>> {
        let query = "SELECT id FROM edge_tasks WHERE stage = ?1 ORDER BY id";
        self.read(move |sql| sql.all(query, params![stage.name()], Row::parsed))
            .await
    }

    /// One page, the newest first. A task that has not ended may have any status by now.
    pub async fn outgoing_ids(
        &self,
        filter: TaskFilter,
        query: TaskQuery,
        limit: usize,
    ) -> Result<Vec<TaskId>> {
        let (group, caller) = match filter {
            TaskFilter::All => (None, None),
            TaskFilter::Group(group) => (Some(group.to_string()), None),
            TaskFilter::Caller(caller) => (None, Some(caller.to_string())),
        };
        let task_type = query.task_type.map(|name| name.to_string());
        let status = query.status.map(|status| status.to_string());
        let cursor = query.cursor.map(|id| id.to_string());
        self.read(move |sql| {
            sql.all(
                "SELECT id FROM edge_tasks WHERE group_name = COALESCE(?1, group_name) AND caller = COALESCE(?2, caller)
                 AND task_type = COALESCE(?3, task_type) AND (status = COALESCE(?4, status) OR stage NOT IN ('waiting', 'ended'))
                 AND id < COALESCE(?5, 'g') ORDER BY id DESC LIMIT ?6",
                params![group, caller, task_type, status, cursor, limit as i64],
                Row::parsed,
            )
        })
        .await
    }

    /// Counts a send that is about to begin; `None` if the task no longer waits. Gives the timeout
    /// of the first send that may have arrived, as the hub takes another body for another task.
    pub async fn begin_send(
        &self,
        id: TaskId,
        timeout_ms: Option<i64>,
    ) -> Result<Option<Option<u64>>> {
        self.write(move |sql| {
            sql.first(
                "UPDATE edge_tasks SET timeout_ms = CASE WHEN sends = 0 THEN ?2 ELSE timeout_ms END, sends = sends + 1
                 WHERE id = ?1 AND stage = 'waiting' RETURNING timeout_ms",
                params![id.to_string(), timeout_ms],
                |row| row.optional(Row::integer),
            )
        })
        .await
    }

    /// Marks the store as an edge's, whose catalog is a copy of its hub's. An ordinary host's is
    /// refused, as the copy would overwrite its skills.
    pub async fn become_edge(&self) -> Result<()> {
        self.write(|sql| {
            let mark = "INSERT INTO settings (name, value) VALUES ('edge', ?1) ON CONFLICT DO NOTHING";
            let is_new = sql.execute(mark, params![Vec::<u8>::new()])? == 1;
            if is_new && !sql.query("SELECT 1 FROM skills UNION ALL SELECT 1 FROM tasks LIMIT 1", &[])?.is_empty() {
                return Err(Code::Conflict.because("this store holds a host's own skills or tasks: give the edge its own --data-dir"));
            }
            Ok(())
        })
        .await
    }

    /// Takes back a send that certainly left nothing at the hub.
    pub async fn undo_send(&self, id: TaskId) -> Result<()> {
        let undo = "UPDATE edge_tasks SET sends = sends - 1 WHERE id = ?1";
        self.write(move |sql| sql.execute(undo, params![id.to_string()]).map(drop))
            .await
    }

    /// Forgets a task that was refused at its first send, or before it.
    pub async fn forget_outgoing(&self, id: TaskId) -> Result<bool> {
        let forget = "DELETE FROM edge_tasks WHERE id = ?1 AND stage = 'waiting' AND sends <= 1 RETURNING caller, bytes";
        self.write_with_room(Space::Free, move |sql, room| {
            let left = sql.first(forget, params![id.to_string()], |row| room.give_back(row))?;
            Ok(left.is_some())
        })
        .await
    }

    /// Moves a task on, if it is still at `from`.
    pub async fn move_outgoing(&self, from: Stage, to: Stage, view: &TaskView) -> Result<bool> {
        self.move_within(i64::MAX, from, to, view).await
    }

    /// Moves a waiting task on, only if it was certainly never sent.
    pub async fn move_unsent(&self, to: Stage, view: &TaskView) -> Result<bool> {
        self.move_within(0, Stage::Waiting, to, view).await
    }

    async fn move_within(
        &self,
        most_sends: i64,
        from: Stage,
        to: Stage,
        view: &TaskView,
    ) -> Result<bool> {
        let space = Space::reserve_if(view.status == TaskStatus::Cancelled);
        let ended = (to == Stage::Ended).then(|| Timestamp::now().as_millisecond());
        let (id, status, view) = (
            view.task_id.to_string(),
            view.status.to_string(),
            json(view)?,
        );
        self.write_with_room(space, move |sql, room| {
            let moved = sql.first(
                "UPDATE edge_tasks SET stage = ?4, status = ?5, last_view = ?6, ended_ms = ?7
                 WHERE id = ?1 AND stage = ?2 AND sends <= ?3 RETURNING caller, bytes",
                params![id, from.name(), most_sends, to.name(), status, view, ended],
                |row| match from == Stage::Waiting && to != from {
                    true => room.give_back(row),
                    false => Ok(()),
                },
            )?;
            Ok(moved.is_some())
        })
        .await
    }
}
