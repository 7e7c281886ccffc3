//! PostgreSQL connections. Each one reconnects by itself at the start of a transaction.

pub(crate) mod history;
mod listen;
mod requirements;
mod session;
mod sets;

use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_contract::{Code, Error, Result};
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

pub(crate) use listen::listen;
pub(crate) use requirements::require_dedicated_sessions;

use crate::address::{Address, describe_error};
use crate::migrations;
use crate::sql::{Access, Param, Row, RowWrite, Sql, Value, report_internal, unavailable};
use session::Session;

/// A database that has stopped answering must not hold up a write for ever.
const PATIENCE: Duration = Duration::from_secs(30);

/// An acknowledged write is on disk whatever the server's default, and a host that freezes in a
/// transaction loses its locks. Every write finds its rows by an index.
const WRITER_SETTINGS: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET idle_in_transaction_session_timeout = '3s';
    SET enable_seqscan = off;
    SET client_min_messages = warning;
    SET jit = off";

/// A standby refuses this, so a host that reached one during a failover connects again.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE";

pub(crate) struct Postgres {
    address: Arc<Address>,
    /// Its own, so that a statement costs no hop between threads. `None` only while it is dropped.
    runtime: Option<Runtime>,
    session: Option<Session>,
    /// Whether each new connection checks for a failover. It needs the store's tables.
    verifies_history: bool,
}

/// Whether the server rejected a statement for its values, so that other statements can succeed.
/// The classes are data exception, integrity violation, program limit and a trigger's error.
fn is_data_error(error: &tokio_postgres::Error) -> bool {
    let class = error.code().and_then(|state| state.code().get(..2));
    matches!(class, Some("22" | "23" | "54" | "P0"))
}

fn reject_nul_character() -> Error {
    Code::BadRequest.because("text cannot hold a NUL character")
}

fn failure(error: &tokio_postgres::Error) -> Error {
    match error.as_db_error().filter(|_| is_data_error(error)) {
        // NUL is the only character of a Rust string that a UTF8 database rejects.
        Some(cause) if *cause.code() == SqlState::CHARACTER_NOT_IN_REPERTOIRE => {
            reject_nul_character()
        }
        // Without the error's detail, which may quote a whole row.
        Some(cause) => report_internal("store a record", cause.message()),
        None => unavailable(describe_error(error)),
    }
}

impl Postgres {
    pub fn new(address: Arc<Address>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| report_internal("start a database connection's runtime", error))?;
        Ok(Self {
            address,
            runtime: Some(runtime),
            session: None,
            verifies_history: false,
        })
    }

    /// Checks the server, migrates the store, and handles a failover since the last run. It blocks.
    pub fn open_writer(address: Arc<Address>) -> Result<Self> {
        require_dedicated_sessions(&address)?;
        requirements::require_unicode(&address)?;
        let mut writer = Self::new(address)?;
        migrations::apply(&mut writer)?;
        writer.verifies_history = true;
        writer.verify_history().map(|()| writer)
    }

    fn start_transaction(&mut self, begin: &str) -> Result<()> {
        if let Some(session) = &mut self.session {
            session.holds_lock = false;
        }
        self.script(begin)
    }

    fn verify_history(&mut self) -> Result<()> {
        // Not `begin`, which would connect again if this failed.
        self.start_transaction(BEGIN_WRITE)?;
        history::verify(self)
            .and_then(|()| self.commit())
            .inspect_err(|_| self.rollback())
    }

    fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let (Some(runtime), Some(session)) = (&self.runtime, &mut self.session) else {
            return Err(unavailable("the connection was lost"));
        };
        match runtime.block_on(async { tokio::time::timeout(PATIENCE, work(session)).await }) {
            Ok(result) => result.map_err(|error| failure(&error)),
            Err(_) => {
                self.session = None;
                Err(unavailable("the database did not answer"))
            }
        }
    }

    fn connect(&mut self, access: Access) -> Result<()> {
        self.session = None;
        let runtime = self
            .runtime
            .as_ref()
            .ok_or_else(|| unavailable("it is closed"))?;
        let (client, connection) = runtime.block_on(self.address.connect())?;
        runtime.spawn(connection);
        self.session = Some(Session::new(client));
        if access == Access::Read {
            return Ok(());
        }
        let prepared = self
            .script(WRITER_SETTINGS)
            .and_then(|()| match self.verifies_history {
                true => self.verify_history(),
                false => Ok(()),
            });
        // No write may use a connection that has not passed both steps.
        prepared.inspect_err(|_| self.session = None)
    }
}

fn bind<'p>(params: &'p [Param<'_>]) -> Result<Vec<&'p (dyn ToSql + Sync)>> {
    let one = |param: &'p Param<'_>| -> Result<&'p (dyn ToSql + Sync)> {
        match param {
            // The server would refuse it too, and with it every other write of the transaction.
            Param::Text(Some(text)) if text.contains('\0') => Err(reject_nul_character()),
            Param::Integer(value) => Ok(value),
            Param::Text(value) => Ok(value),
            Param::Bytes(value) => Ok(value),
        }
    };
    params.iter().map(one).collect()
}

fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let column = |(index, column): (usize, &tokio_postgres::Column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Value::Integer),
            Type::INT4 => row
                .try_get::<_, Option<i32>>(index)?
                .map(|value| Value::Integer(value.into())),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(Value::Bytes),
            _ => row.try_get::<_, Option<String>>(index)?.map(Value::Text),
        };
        Ok(value.unwrap_or(Value::Null))
    };
    row.columns()
        .iter()
        .enumerate()
        .map(column)
        .collect::<Result<_, _>>()
        .map(Row::new)
}

impl Sql for Postgres {
    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        let values = bind(params)?;
        self.run(async |session| {
            let statement = session.prepare(sql, params).await?;
            session.client.execute(&statement, &values).await
        })
    }

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let values = bind(params)?;
        self.run(async |session| {
            let statement = session.prepare(sql, params).await?;
            session
                .client
                .query(&statement, &values)
                .await?
                .iter()
                .map(read)
                .collect()
        })
    }

    fn write_rows(&mut self, writes: &[&RowWrite]) -> Result<Vec<Result<bool>>> {
        match self.run(async |session| session.write_rows(writes).await)? {
            Ok(changed) => Ok(changed.into_iter().map(Ok).collect()),
            Err(data_error) if writes.len() == 1 => Ok(vec![Err(failure(&data_error))]),
            // Bisects to find the rows that the server rejects.
            Err(_) => {
                let (first_half, second_half) = writes.split_at(writes.len() / 2);
                let mut results = self.write_rows(first_half)?;
                results.extend(self.write_rows(second_half)?);
                Ok(results)
            }
        }
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.run(async |session| session.client.batch_execute(sql).await)
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        let numbered = sql.replace(
            "INTEGER PRIMARY KEY",
            "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
        );
        // Text then sorts by its bytes, as it does in SQLite.
        self.script(&numbered.replace(" TEXT", " TEXT COLLATE \"C\""))
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Write | Access::ReservedWrite => BEGIN_WRITE,
        };
        let mut begin = String::from(begin);
        if let Some(session) = &mut self.session
            && !session.has_fresh_plans()
        {
            session.planned = Instant::now();
            begin.push_str("; DISCARD PLANS");
        }
        // A connection learns that its server has restarted only by being used.
        self.start_transaction(&begin).or_else(|_| {
            self.connect(access)
                .and_then(|()| self.start_transaction(&begin))
        })
    }

    fn commit(&mut self) -> Result<()> {
        // After a failed statement, COMMIT alone would roll back and still report success.
        self.script("SELECT; COMMIT")
    }

    fn exclude_other_hosts(&mut self) -> Result<()> {
        if self
            .session
            .as_mut()
            .is_some_and(|session| std::mem::replace(&mut session.holds_lock, true))
        {
            return Ok(());
        }
        self.script("SELECT pg_advisory_xact_lock(hashtext('skillhost.' || current_schema()))")
    }

    fn is_shared(&self) -> bool {
        true
    }

    /// Autovacuum does that.
    fn reclaim(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A plain drop would block, which the caller's own runtime forbids.
        self.runtime
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}
