//! Backups. One is an SQLite database with the store's own schema, whichever database it came from.

mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rusqlite::OpenFlags;
use skillhost_contract::{Code, Error, Result};
use tempfile::NamedTempFile;

use crate::postgres::history;
use crate::recovery::{HaltedTask, halt_unfinished_tasks};
use crate::sql::{Access, Row, Sql, report_internal, unavailable};
use crate::sqlite::{self, Sqlite};
use crate::{Store, address, migrations, postgres};
use table::Table;

/// SQLite's `application_id`, which is at this offset of the file.
const MARK: [u8; 4] = *b"skhb";
const MARK_OFFSET: usize = 68;

/// A backup that has been checked, in today's format.
pub struct Backup {
    contents: Sqlite,
    /// Holds an older backup while it is migrated, so that the file itself is never written.
    _copy: Option<NamedTempFile>,
}

/// What an operator must review after a restore.
#[derive(Debug)]
pub struct RestoreReport {
    pub halted_tasks: Vec<HaltedTask>,
    /// The keys that are valid in the backup, even if they were revoked after it was taken.
    pub active_key_names: Vec<String>,
}

fn create_temporary_file() -> Result<NamedTempFile> {
    NamedTempFile::new().map_err(|error| report_internal("create a temporary file", error))
}

fn number(sql: &mut dyn Sql, query: &str) -> Result<i64> {
    Ok(sql.first(query, &[], Row::integer)?.unwrap_or_default())
}

fn format_of(sql: &mut dyn Sql) -> Result<i64> {
    number(sql, "SELECT COALESCE(MAX(version), 0) FROM migrations")
}

/// SQLite's own check does not notice a changed byte inside a value.
fn seal(backup: &mut dyn Sql) -> Result<()> {
    let (mark, checksum) = (i32::from_be_bytes(MARK), table::checksum(backup)?);
    backup.script(&format!(
        "PRAGMA application_id = {mark}; PRAGMA user_version = {checksum}"
    ))
}

/// `store` must be in a transaction, which makes the copy one state of it.
fn write(store: &mut dyn Sql, file: &Path) -> Result<()> {
    let backup: &mut dyn Sql = &mut Sqlite::file(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // A file that is left unfinished is never sealed, so it needs no journal.
    backup.script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    migrations::apply(backup)?;
    let (found, own) = (format_of(store)?, format_of(backup)?);
    if found != own {
        return Err(Code::Conflict.because(format!(
            "the store has format {found}, and this skillhost has {own}: use the release that serves it, or --url"
        )));
    }
    backup.begin(Access::Write)?;
    Table::all(backup)?
        .iter()
        .try_for_each(|table| table.copy(store, backup))?;
    history::clear(backup)?;
    seal(backup)?;
    backup.commit()
}

impl Backup {
    /// Fills an empty file from the store in a directory, which a host may have open. It blocks.
    pub fn write_from_sqlite(directory: &Path, file: &Path) -> Result<()> {
        let path = directory.join(sqlite::FILE_NAME);
        if !path.exists() {
            return Err(
                Code::NotFound.because(format!("there is no store in {}", directory.display()))
            );
        }
        let mut store = Sqlite::file(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        store.begin(Access::Read)?;
        write(&mut store, file)
    }

    /// As [`Self::write_from_sqlite`]. Nothing is written to the database, not even a migration.
    pub fn write_from_postgres(url: &str, file: &Path) -> Result<()> {
        let address = Arc::new(address::Address::parse(url, Access::Read)?);
        postgres::require_dedicated_sessions(&address)?;
        let mut store = postgres::Postgres::new(address)?;
        store.begin(Access::Read)?;
        write(&mut store, file)
    }

    /// Whether a file says that it is a backup.
    pub fn is_at(path: &Path) -> std::io::Result<bool> {
        let mut head = Vec::new();
        File::open(path)?
            .take((MARK_OFFSET + MARK.len()) as u64)
            .read_to_end(&mut head)?;
        Ok(head.get(MARK_OFFSET..) == Some(&MARK))
    }

    /// Reads the whole file, and refuses one that is damaged or from a newer release. It blocks.
    pub fn open(path: &Path) -> Result<Self> {
        let refuse =
            |reason: String| Code::BadRequest.because(format!("{}: {reason}", path.display()));
        if !Self::is_at(path).map_err(|error| refuse(error.to_string()))? {
            return Err(refuse(
                "this is not a file that `skillhost backup` wrote".into(),
            ));
        }
        let damaged = |_: Error| refuse("the backup is damaged or incomplete".into());
        let mut contents = Sqlite::file(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(damaged)?;
        let format = format_of(&mut contents).map_err(damaged)?;
        // First, as a newer release may seal its backups otherwise.
        if format > migrations::FORMAT {
            return Err(refuse(format!(
                "the backup has format {format}, from a newer skillhost, and this one reads up to {}: upgrade skillhost",
                migrations::FORMAT
            )));
        }
        check(&mut contents).map_err(damaged)?;
        if format == migrations::FORMAT {
            return Ok(Self {
                contents,
                _copy: None,
            });
        }
        let mut copy = create_temporary_file()?;
        File::open(path)
            .and_then(|mut file| std::io::copy(&mut file, &mut copy))
            .map_err(|error| report_internal("copy the backup to a temporary file", error))?;
        let mut contents = Sqlite::file(copy.path(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        migrations::apply(&mut contents)?;
        Ok(Self {
            contents,
            _copy: Some(copy),
        })
    }
}

fn check(backup: &mut dyn Sql) -> Result<()> {
    let sealed = number(backup, "PRAGMA user_version")?;
    let verdict = backup.first("PRAGMA quick_check(1)", &[], Row::text)?;
    match verdict.as_deref() == Some("ok") && sealed == i64::from(table::checksum(backup)?) {
        true => Ok(()),
        false => Err(unavailable("the checksum is wrong")),
    }
}

impl Store {
    /// A backup in a temporary file, which only this user may read.
    pub async fn backup(&self) -> Result<File> {
        self.read(|store| {
            let file = create_temporary_file()?;
            write(store, file.path()).map(|()| file.into_file())
        })
        .await
    }

    /// All or nothing, and only into a store that holds nothing. Unfinished tasks that are not
    /// known to be idempotent are halted, since they may have run after the backup was taken.
    pub async fn restore(&self, mut backup: Backup) -> Result<RestoreReport> {
        self.write(move |store| {
            // Taken whole, so that its temporary copy lasts as long as this does.
            let backup = &mut backup;
            let tables = Table::all(&mut backup.contents)?;
            if store.is_shared() {
                // The next page of a large file may be slow to come.
                store.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
                history::clear(store)?;
            }
            for table in &tables {
                if !table.is_empty(store)? {
                    return Err(Code::Conflict.because(
                        "the store is not empty: restore into a new folder or database, before any host starts on it",
                    ));
                }
            }
            tables.iter().try_for_each(|table| table.copy(&mut backup.contents, store))?;
            if store.is_shared() {
                history::verify(store)?;
            }
            let select_keys = "SELECT name FROM api_keys WHERE token_hash IS NOT NULL ORDER BY name";
            Ok(RestoreReport {
                halted_tasks: halt_unfinished_tasks(store, "the store was restored from a backup")?,
                active_key_names: store.all(select_keys, &[], Row::text)?,
            })
        })
        .await
    }
}
