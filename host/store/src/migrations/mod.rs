//! The store's format. A released migration never changes; a new format is a new migration.

mod key_ids;

use skillhost_contract::{Code, Result};

use crate::sql::{Access, Row, Sql, params};

struct Migration {
    for_both_databases: &'static str,
    for_postgres: Option<&'static str>,
    /// Runs after the statements, for changes that SQL cannot express on both databases.
    backfill: fn(&mut dyn Sql) -> Result<()>,
}

const MIGRATIONS: [Migration; 2] = [
    Migration {
        for_both_databases: include_str!("001_initial.sql"),
        for_postgres: Some(include_str!("001_cluster.sql")),
        backfill: |_| Ok(()),
    },
    Migration {
        for_both_databases: include_str!("002_key_ids.sql"),
        for_postgres: None,
        backfill: key_ids::backfill_records,
    },
];

pub(crate) const FORMAT: i64 = MIGRATIONS.len() as i64;

pub(crate) fn apply(sql: &mut dyn Sql) -> Result<()> {
    sql.begin(Access::Write)?;
    sql.exclude_other_hosts()?;
    sql.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")?;
    let found: usize = sql
        .first(
            "SELECT COALESCE(MAX(version), 0) FROM migrations",
            &[],
            Row::integer,
        )?
        .unwrap_or(0);
    if found > MIGRATIONS.len() {
        sql.script("ROLLBACK")?;
        return Err(Code::Conflict.because(format!(
            "the store has format {found}, from a newer skillhost, and this one reads up to {}: upgrade skillhost",
            MIGRATIONS.len()
        )));
    }
    for (version, migration) in (1_i64..).zip(MIGRATIONS).skip(found) {
        sql.define(migration.for_both_databases)?;
        if let Some(statements) = migration.for_postgres.filter(|_| sql.is_shared()) {
            sql.define(statements)?;
        }
        (migration.backfill)(sql)?;
        sql.execute(
            "INSERT INTO migrations (version) VALUES (?1)",
            params![version],
        )?;
    }
    sql.commit()
}
