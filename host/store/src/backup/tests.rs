use std::collections::BTreeMap;

use tempfile::tempdir;

use super::table::{Cell, Kind};
use super::*;
use crate::sql::params;
use crate::tests::server::Postgres;

type Contents = BTreeMap<String, Vec<Vec<Cell>>>;

/// More than a page.
const ROWS: i64 = 1100;

fn tables() -> Vec<Table> {
    let mut schema = Sqlite::in_memory().unwrap();
    migrations::apply(&mut schema).unwrap();
    Table::all(&mut schema).unwrap()
}

/// Rows in every table, whatever its columns are. A few are larger than a page.
async fn fill(store: &Store, rows: i64) -> Contents {
    let cell = |kind, row: i64| match kind {
        Kind::Bigint | Kind::Integer => Cell::Number(Some(row)),
        Kind::Text => Cell::Text(Some(format!("{row:05} ?1 'é\""))),
        Kind::Bytea => Cell::Bytes(vec![row as u8; if row == 500 { 5 << 20 } else { 3 }]),
    };
    let filled = store.write(move |sql| {
        let mut contents = Contents::new();
        for table in tables() {
            let cells =
                |row| Vec::from_iter(table.columns.iter().map(|column| cell(column.kind, row)));
            let all = Vec::from_iter((1..=rows).map(cells));
            all.iter().try_for_each(|cells| table.insert(sql, cells))?;
            contents.insert(table.name, all);
        }
        Ok(contents)
    });
    filled.await.unwrap()
}

async fn contents(store: &Store) -> Contents {
    let read = store.read(|sql| {
        let mut contents = Contents::new();
        for table in tables() {
            let rows = contents.entry(table.name.clone()).or_default();
            table.scan(sql, |cells| {
                rows.push(cells.to_vec());
                Ok(())
            })?;
        }
        Ok(contents)
    });
    read.await.unwrap()
}

async fn saved(store: &Store) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    std::io::copy(&mut store.backup().await.unwrap(), &mut file).unwrap();
    file
}

#[tokio::test]
async fn every_row_of_every_table_goes_from_sqlite_to_postgres_and_back() {
    let (server, folder) = (Postgres::start(), tempdir().unwrap());
    let (first, last) = (
        Store::in_memory().unwrap(),
        Store::sqlite(folder.path()).unwrap(),
    );
    let shared = Store::postgres(&server.url).await.unwrap();
    let expected = fill(&first, ROWS).await;
    shared
        .restore(Backup::open(saved(&first).await.path()).unwrap())
        .await
        .unwrap();
    last.restore(Backup::open(saved(&shared).await.path()).unwrap())
        .await
        .unwrap();
    assert!(contents(&last).await == expected);

    let next =
        "INSERT INTO audit (action, subject, stem, record) VALUES ('', '', '', '') RETURNING id";
    assert_eq!(
        shared.write(|sql| number(sql, next)).await.unwrap(),
        ROWS + 1
    );
}

#[tokio::test]
async fn a_backup_leaves_out_only_what_running_hosts_know_of_each_other() {
    let server = Postgres::start();
    let shared = Store::postgres(&server.url).await.unwrap();
    let columns = "SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = ?1
                   AND table_name NOT IN ('hosts', 'messages', 'revisions', 'migrations')";
    let mut stored = shared
        .read(|sql| sql.all(columns, params!["public"], Row::text))
        .await
        .unwrap();
    let mut copied = vec!["tasks.owner".to_owned()];
    for table in tables() {
        copied.extend(
            table
                .columns
                .iter()
                .map(|column| format!("{}.{}", table.name, column.name)),
        );
    }
    stored.sort();
    copied.sort();
    assert_eq!(stored, copied);
}

#[tokio::test]
async fn an_older_backup_is_migrated_and_a_newer_one_refused_and_neither_file_changes() {
    let older = NamedTempFile::new().unwrap();
    let sql = &mut Sqlite::file(older.path(), OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap();
    sql.script("CREATE TABLE migrations (version BIGINT PRIMARY KEY)")
        .unwrap();
    seal(sql).unwrap();
    let before = std::fs::read(&older).unwrap();
    let mut migrated = Backup::open(older.path()).unwrap();
    assert_eq!(
        format_of(&mut migrated.contents).unwrap(),
        migrations::FORMAT
    );
    Store::in_memory().unwrap().restore(migrated).await.unwrap();
    assert!(std::fs::read(&older).unwrap() == before);

    sql.script("INSERT INTO migrations VALUES (999)").unwrap();
    let before = std::fs::read(&older).unwrap();
    assert!(
        Backup::open(older.path())
            .err()
            .unwrap()
            .detail
            .contains("newer skillhost")
    );
    assert!(std::fs::read(&older).unwrap() == before);
}

#[tokio::test]
async fn a_backup_with_a_changed_byte_is_refused_or_restores_the_same() {
    let store = Store::in_memory().unwrap();
    let expected = fill(&store, 40).await;
    let file = saved(&store).await;
    let (sound, mut random, mut refused) = (
        std::fs::read(&file).unwrap(),
        fastrand::Rng::with_seed(1),
        0,
    );
    let in_use = Vec::from_iter((0..sound.len()).filter(|index| sound[*index] != 0));
    for _ in 0..60 {
        let mut bytes = sound.clone();
        bytes[in_use[random.usize(..in_use.len())]] ^= 1 << random.u8(..8);
        std::fs::write(&file, bytes).unwrap();
        let Ok(backup) = Backup::open(file.path()) else {
            refused += 1;
            continue;
        };
        let restored = Store::in_memory().unwrap();
        restored.restore(backup).await.unwrap();
        assert!(contents(&restored).await == expected);
    }
    assert!(refused > 0);
}
