//! What is particular to SQLite.

use skillhost_contract::Code;

use super::{namespace, set};
use crate::Store;

#[tokio::test]
async fn one_host_at_a_time_opens_a_directory_and_finds_what_was_written() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::sqlite(directory.path()).unwrap();
    store
        .change_state(namespace(), 1000, vec![set("a", 3), set("empty", 0)])
        .await
        .unwrap();
    assert!(
        Store::sqlite(directory.path())
            .err()
            .unwrap()
            .detail
            .contains("another skillhost")
    );
    drop(store);
    let store = Store::sqlite(directory.path()).unwrap();
    assert_eq!(
        store.state_value(namespace(), "a".into()).await.unwrap(),
        Some(vec![1; 3])
    );
    assert_eq!(
        store
            .state_value(namespace(), "empty".into())
            .await
            .unwrap(),
        Some(vec![])
    );
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused_untouched() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::sqlite(directory.path()).unwrap();
    store
        .write(|sql| sql.script("INSERT INTO migrations VALUES (999)"))
        .await
        .unwrap();
    drop(store);
    let bytes = || std::fs::read(directory.path().join("skillhost.db")).unwrap();
    let before = bytes();
    assert!(
        Store::sqlite(directory.path())
            .err()
            .unwrap()
            .detail
            .contains("newer skillhost")
    );
    assert_eq!(bytes(), before);
}

#[tokio::test]
async fn write_that_panics_is_rolled_back_as_internal_and_the_writer_continues() {
    let store = Store::in_memory().unwrap();
    let panicked = store.write::<(), _>(|sql| {
        sql.script("INSERT INTO settings VALUES ('name', x'01')")?;
        panic!("a bug in a write");
    });
    assert_eq!(panicked.await.unwrap_err().code, Code::Internal);
    assert_eq!(store.setting("name", vec![2]).await.unwrap(), [2]);
}
