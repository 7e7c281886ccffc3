//! Makes a store safe to use after it has gone back in time, by a restore or a failover.
//!
//! Any task that is unfinished in such a store may have run since, so only an idempotent one may
//! start again.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use skillhost_contract::stored::{Progress, TaskView, Ticket};
use skillhost_contract::{Code, ErrorSummary, Name, Result, TaskId, TaskStatus};

use crate::sql::{Row, Sql, json, params};
use crate::{AgentRecord, SkillRecord};

/// A task that will not start again. It escalates, or fails with `outcome_unknown`.
#[derive(Debug)]
pub struct HaltedTask {
    pub id: TaskId,
    pub task_type: Name,
    pub caller: Name,
}

impl From<Ticket> for HaltedTask {
    fn from(ticket: Ticket) -> Self {
        Self {
            id: ticket.id,
            task_type: ticket.request.task_type.clone(),
            caller: ticket.caller,
        }
    }
}

/// For each kind of provider, whether all of those that offer a task type declare it idempotent.
#[derive(Default)]
struct IdempotencyDeclarations {
    components: HashMap<Name, bool>,
    contracts: HashMap<Name, bool>,
    /// By group and task type.
    agents: HashMap<(Name, Name), bool>,
    /// The task types of each skill's name, whose agents also serve calls by that name.
    alias_targets: HashMap<Name, HashSet<Name>>,
}

impl IdempotencyDeclarations {
    fn read(sql: &mut dyn Sql) -> Result<Self> {
        let mut declarations = Self::default();
        for skill in sql.all("SELECT record FROM skills", &[], Row::json::<SkillRecord>)? {
            let targets = declarations
                .alias_targets
                .entry(skill.manifest.name.clone());
            targets
                .or_default()
                .insert(skill.manifest.task_type().clone());
            let by_task_type = match skill.component {
                Some(_) => &mut declarations.components,
                None => &mut declarations.contracts,
            };
            for task_type in skill.manifest.task_types() {
                *by_task_type.entry(task_type.clone()).or_insert(true) &= skill.manifest.idempotent;
            }
        }
        for agent in sql.all("SELECT record FROM agents", &[], Row::json::<AgentRecord>)? {
            for capability in &agent.registration.capabilities {
                let key = (agent.group.clone(), capability.task_type.clone());
                *declarations.agents.entry(key).or_insert(true) &=
                    agent.registration.idempotent || capability.idempotent;
            }
        }
        Ok(declarations)
    }

    /// Whether the task is idempotent by its request, or whichever provider may have run it.
    fn is_idempotent(&self, ticket: &Ticket) -> bool {
        let task_type = &ticket.request.task_type;
        let get_remote_declaration = |name: &Name| match self.contracts.get(name) {
            // An idempotent contract speaks for every agent.
            Some(true) => Some(&true),
            contracts => self
                .agents
                .get(&(ticket.group.clone(), name.clone()))
                .or(contracts),
        };
        let names = self
            .alias_targets
            .get(task_type)
            .into_iter()
            .flatten()
            .chain([task_type]);
        let declarations = Vec::from_iter(
            names
                .map(get_remote_declaration)
                .chain([self.components.get(task_type)]),
        );
        ticket.request.idempotent == Some(true)
            || (declarations.contains(&Some(&true)) && !declarations.contains(&Some(&false)))
    }
}

/// Halts every unfinished task that is not known to be idempotent, in the host's queue and in an
/// edge's outbox. `cause` starts each task's error message. `sql` must be in a write transaction.
pub(crate) fn halt_unfinished_tasks(sql: &mut dyn Sql, cause: &str) -> Result<Vec<HaltedTask>> {
    if sql.is_shared() {
        // Parsing a large payload must not end the transaction.
        sql.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
    }
    let select_queued = "SELECT id FROM tasks WHERE settled_ms IS NULL AND status IN ('pending', 'running', 'escalated')";
    let queued_ids = sql.all(select_queued, &[], Row::text)?;
    // The hub or the host's queue has the outcome of an outbox task at any later stage.
    let select_outbox = "SELECT id FROM edge_tasks WHERE stage IN ('waiting', 'withheld')";
    let outbox_ids = sql.all(select_outbox, &[], Row::text)?;
    if queued_ids.is_empty() && outbox_ids.is_empty() {
        return Ok(Vec::new());
    }

    let declarations = IdempotencyDeclarations::read(sql)?;
    let error = Code::OutcomeUnknown.because(format!(
        "{cause}, and has no outcome for this task. It may have been done, and it is not known to be idempotent, so it was not run again"
    ));
    let mut halted_tasks = Vec::new();
    for (table, ids, halt_task) in [
        ("tasks", queued_ids, halt_queued_task as HaltTask),
        ("edge_tasks", outbox_ids, fail_outbox_task),
    ] {
        // One at a time, as each may hold megabytes.
        let select_ticket = format!("SELECT ticket FROM {table} WHERE id = ?1");
        for id in ids {
            let ticket: Option<Ticket> = sql.first(&select_ticket, params![id], Row::json)?;
            if let Some(ticket) = ticket.filter(|ticket| !declarations.is_idempotent(ticket)) {
                halt_task(sql, &id, error.summary())?;
                halted_tasks.push(HaltedTask::from(ticket));
            }
        }
    }
    halted_tasks.sort_by_key(|task| task.id);
    halted_tasks.dedup_by_key(|task| task.id);
    Ok(halted_tasks)
}

type HaltTask = fn(&mut dyn Sql, &str, ErrorSummary) -> Result<()>;

fn halt_queued_task(sql: &mut dyn Sql, id: &str, error: ErrorSummary) -> Result<()> {
    let select = "SELECT progress FROM tasks WHERE id = ?1";
    let Some(mut progress) = sql.first(select, params![id], Row::json::<Progress>)? else {
        return Ok(());
    };
    let update = match &mut progress.running {
        // A host that is still running this attempt keeps the task, and records the real outcome.
        // Any other host treats the attempt as interrupted by a crash.
        Some(running) => {
            running.repeatable = false;
            "UPDATE tasks SET progress = ?2 WHERE id = ?1"
        }
        // A pending task with an error never starts. Without an owner, no host can overwrite that
        // from its copy in memory.
        None => {
            progress.error = Some(error);
            "UPDATE tasks SET progress = ?2, owner = 0 WHERE id = ?1"
        }
    };
    sql.execute(update, params![id, json(&progress)?]).map(drop)
}

/// The hub would deduplicate the task, but the edge may have run or cancelled it instead.
fn fail_outbox_task(sql: &mut dyn Sql, id: &str, error: ErrorSummary) -> Result<()> {
    let select = "SELECT last_view FROM edge_tasks WHERE id = ?1";
    let Some(view) = sql.first(select, params![id], Row::json)? else {
        return Ok(());
    };
    let now = Timestamp::now();
    let view = TaskView {
        status: TaskStatus::Failed,
        error: Some(error),
        finished_at: Some(now),
        ..view
    };
    sql.execute(
        "UPDATE edge_tasks SET stage = 'ended', status = 'failed', last_view = ?2, ended_ms = ?3 WHERE id = ?1",
        params![id, json(&view)?, now.as_millisecond()],
    )
    .map(drop)
}
