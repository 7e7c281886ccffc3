//! SQLite connections.

use std::fs::{File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use rusqlite::types::{self, Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};
use skillhost_contract::{Code, Error, Result};

use crate::readers::Readers;
use crate::reserve::{self, Reserve};
use crate::sql::{Access, Param, Row, Sql, Value, report_internal, unavailable};

pub(crate) const FILE_NAME: &str = "skillhost.db";

/// More than the store has statements, so that none is ever parsed twice.
const CACHED_STATEMENTS: usize = 128;

pub(crate) struct Sqlite {
    connection: Connection,
    /// Held for as long as the writer's connection is open.
    _lock: Option<File>,
    /// Only on the writer's connection to a directory.
    reserve: Option<Reserve>,
    /// Whether the current transaction is an [`Access::ReservedWrite`].
    may_use_reserve: bool,
    /// The connection's count of changed rows when the current transaction began.
    change_count_at_begin: u64,
}

/// Tells a row that SQLite rejects from a failure of the database.
fn convert_error(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig | ErrorCode::TypeMismatch) => {
            report_internal("store a record", error)
        }
        _ => unavailable(error),
    }
}

impl Sqlite {
    fn new(connection: rusqlite::Result<Connection>, lock: Option<File>) -> Result<Self> {
        let connection = connection.map_err(unavailable)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(Self {
            connection,
            _lock: lock,
            reserve: None,
            may_use_reserve: false,
            change_count_at_begin: 0,
        })
    }

    pub fn in_memory() -> Result<Self> {
        Self::new(Connection::open_in_memory(), None)
    }

    /// A file that exists, with no lock on its directory.
    pub fn file(path: &Path, flags: OpenFlags) -> Result<Self> {
        Self::new(Connection::open_with_flags(path, flags), None)
    }

    pub fn in_directory(directory: &Path) -> Result<(Self, Arc<Readers>)> {
        let in_directory = |error| unavailable(format!("{}: {error}", directory.display()));
        // SQLite gives its other files the mode of the first, so payloads stay private.
        let private = |path: &Path| {
            File::options()
                .create(true)
                .write(true)
                .truncate(false)
                .mode(0o600)
                .open(path)
                .map_err(in_directory)
        };
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)
            .map_err(in_directory)?;
        let lock = private(&directory.join("skillhost.lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Code::Conflict.because(format!(
                "another skillhost has {} open: stop it, or give this one its own --data-dir",
                directory.display()
            )),
            TryLockError::Error(error) => in_directory(error),
        })?;
        let path = directory.join(FILE_NAME);
        let is_new = private(&path)?.metadata().map_err(in_directory)?.len() == 0;
        let mut writer = Self::new(Connection::open(&path), Some(lock))?;
        // This can be chosen only while the file is empty, and choosing it again would write to it.
        if is_new {
            writer.script("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        writer.script(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA temp_store = MEMORY;
             PRAGMA cache_size = -32768;
             PRAGMA journal_size_limit = 67108864;",
        )?;
        let reserve_file = private(&directory.join(reserve::FILE_NAME))?;
        writer.reserve = Some(Reserve::new(reserve_file).map_err(in_directory)?);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Ok((writer, Readers::new(move || Self::file(&path, flags))))
    }

    fn read_pragma(&self, name: &str) -> Result<u64> {
        self.connection
            .pragma_query_value(None, name, |row| row.get::<_, i64>(0))
            .map(i64::unsigned_abs)
            .map_err(unavailable)
    }

    /// Fails if committing would take space that belongs to the reserve. Free pages count towards
    /// it, so that deleting rows lets a store on a full disk accept writes again.
    fn require_reserve(&mut self) -> Result<()> {
        let Some(reserve) = &mut self.reserve else {
            return Ok(());
        };
        let (missing_bytes, size_limit) = (reserve.refill(), reserve.get_database_size_limit());
        if missing_bytes == 0 && size_limit.is_none() {
            return Ok(());
        }
        let page_size = self.read_pragma("page_size")?;
        let free_bytes = self.read_pragma("freelist_count")? * page_size;
        let used_bytes = self.read_pragma("page_count")? * page_size - free_bytes;
        if let Some(limit) = size_limit.filter(|limit| used_bytes > *limit) {
            return Err(unavailable(format!(
                "the file size limit leaves {limit} bytes for {FILE_NAME}, and it needs {used_bytes}"
            )));
        }
        if missing_bytes > free_bytes {
            return Err(unavailable(format!(
                "the disk is full: {} needs {missing_bytes} more bytes",
                reserve::FILE_NAME
            )));
        }
        Ok(())
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Param::Integer(Some(value)) => ValueRef::Integer(value),
            Param::Text(Some(value)) => ValueRef::Text(value.as_bytes()),
            Param::Bytes(value) => ValueRef::Blob(value),
            Param::Integer(None) | Param::Text(None) => ValueRef::Null,
        };
        value.to_sql(assign)
    }
}

impl Sql for Sqlite {
    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        let changed = self
            .connection
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(params_from_iter(params)));
        Ok(changed.map_err(convert_error)? as u64)
    }

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(unavailable)?;
        let columns = statement.column_count();
        let value = |value| match value {
            types::Value::Integer(value) => Value::Integer(value),
            types::Value::Text(value) => Value::Text(value),
            types::Value::Blob(value) => Value::Bytes(value),
            types::Value::Null | types::Value::Real(_) => Value::Null,
        };
        let read = |row: &rusqlite::Row<'_>| {
            (0..columns)
                .map(|index| row.get(index).map(value))
                .collect::<Result<_, _>>()
                .map(Row::new)
        };
        statement
            .query_map(params_from_iter(params), read)
            .and_then(Iterator::collect)
            .map_err(convert_error)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(unavailable)
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        self.script(sql)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.may_use_reserve = access == Access::ReservedWrite;
        self.change_count_at_begin = self.connection.total_changes();
        if self.may_use_reserve {
            // If it succeeds, the transaction overwrites the write-ahead log and does not extend it.
            self.query("PRAGMA wal_checkpoint(PASSIVE)", &[]).ok();
        }
        self.execute("BEGIN", &[]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        let has_changes = self.connection.total_changes() != self.change_count_at_begin;
        if has_changes && !self.may_use_reserve {
            self.require_reserve()?;
        }
        // SQLite writes at the commit, so other processes have little time to take the freed space.
        let mut reserve = self
            .reserve
            .as_mut()
            .filter(|_| has_changes && self.may_use_reserve);
        if let Some(reserve) = &mut reserve {
            reserve.release().map_err(unavailable)?;
        }
        let commit = self.connection.prepare_cached("COMMIT");
        let committed = commit.and_then(|mut statement| statement.execute([]));
        if let Some(reserve) = reserve {
            reserve.refill();
        }
        committed.map(drop).map_err(unavailable)
    }

    fn rollback(&mut self) {
        if let Some(reserve) = &mut self.reserve {
            reserve.has_write_failed = true;
        }
        self.script("ROLLBACK").ok();
    }

    fn is_space_low(&self) -> bool {
        self.reserve.as_ref().is_some_and(Reserve::is_space_low)
    }

    /// The lock on the directory has done that.
    fn exclude_other_hosts(&mut self) -> Result<()> {
        Ok(())
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn reclaim(&mut self) -> Result<()> {
        // It frees one page for each row that is read.
        self.query("PRAGMA incremental_vacuum", &[]).map(drop)
    }
}
