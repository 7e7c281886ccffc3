//! An edge's tables.

use jiff::Timestamp;
use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::config::Queue;
use skillhost_contract::stored::{Progress, TaskView};
use skillhost_contract::{Code, Digest, Key, Name, Result, Role};

use super::server::Postgres;
use super::suite::on_both;
use super::ticket;
use crate::sql::Row;
use crate::{Stage, Store, audit_entry};

on_both!(
    a_task_gives_its_room_back_once_when_it_stops_waiting,
    a_purge_lets_other_writes_in_between_its_batches,
);

fn view(nth: u8) -> TaskView {
    TaskView::new(&ticket(nth), Progress::default())
}

/// To a queue in which its caller may have two tasks.
async fn add(store: &Store, nth: u8) -> Result<(), Code> {
    let bound = Queue {
        max_tasks: 4,
        ..Queue::default()
    };
    let added = store
        .add_outgoing(&view(nth), &ticket(nth), None, bound)
        .await;
    added.map(drop).map_err(|error| error.code)
}

async fn script(store: &Store, text: &'static str) {
    store.write(move |sql| sql.script(text)).await.unwrap();
}

async fn a_task_gives_its_room_back_once_when_it_stops_waiting(store: Store) {
    let takes_one = async |nth| {
        let added = [add(&store, nth).await, add(&store, 50).await];
        assert_eq!(added, [Ok(()), Err(Code::Overloaded)]);
    };
    let moves = async |from, to| store.move_outgoing(from, to, &view(1)).await.unwrap();
    add(&store, 1).await.unwrap();
    takes_one(2).await;
    assert!(moves(Stage::Waiting, Stage::AtHub).await);
    assert!(!moves(Stage::Waiting, Stage::AtHub).await);
    assert!(moves(Stage::AtHub, Stage::Ended).await);
    takes_one(3).await;
    assert!(store.forget_outgoing(ticket(2).id).await.unwrap());
    takes_one(4).await;
    assert!(store.move_unsent(Stage::Ended, &view(3)).await.unwrap());
    takes_one(5).await;
}

#[tokio::test]
async fn a_full_queue_refuses_without_counting_its_tasks_again() {
    let store = Store::in_memory().unwrap();
    add(&store, 1).await.unwrap();
    add(&store, 2).await.unwrap();
    // Only a count would notice this.
    script(&store, "DELETE FROM edge_tasks").await;
    assert_eq!(add(&store, 3).await, Err(Code::Overloaded));
}

#[tokio::test]
async fn a_task_that_could_not_be_stored_takes_no_room() {
    let store = Store::in_memory().unwrap();
    add(&store, 1).await.unwrap();
    let fail =
        "CREATE TRIGGER fail BEFORE INSERT ON edge_tasks BEGIN SELECT RAISE(ABORT, 'full'); END";
    script(&store, fail).await;
    assert_eq!(add(&store, 2).await, Err(Code::Internal));
    script(&store, "DROP TRIGGER fail").await;
    assert_eq!(add(&store, 2).await, Ok(()));
}

async fn a_purge_lets_other_writes_in_between_its_batches(store: Store) {
    let fill = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2500)
                INSERT INTO edge_tasks (id, caller, group_name, task_type, stage, sends, bytes, status, ended_ms, last_view, ticket)
                SELECT CAST(n AS TEXT), '', '', '', 'ended', 0, 0, '', n, '', '' FROM numbers";
    script(&store, fill).await;
    let rows = async || {
        let count = store
            .write(|sql| sql.first("SELECT COUNT(*) FROM edge_tasks", &[], Row::integer::<i64>));
        count.await.unwrap().unwrap()
    };
    let (release, released) = std::sync::mpsc::channel();
    let _held = store.write(move |_| Ok(released.recv()));
    // The count is queued behind the purge's first write, before that can end.
    let purge = store.purge_outgoing(Timestamp::from_millisecond(2401).unwrap());
    let (purged, meanwhile, ()) =
        tokio::join!(biased; purge, rows(), async { release.send(()).unwrap() });
    purged.unwrap();
    assert_eq!(meanwhile, 1500);
    assert_eq!(rows().await, 100);
}

#[tokio::test]
async fn while_another_host_shares_the_store_only_revoked_keys_nodes_are_freed() {
    let server = Postgres::start();
    let store = Store::postgres(&server.url).await.unwrap();
    let other = Store::postgres(&server.url).await.unwrap();
    store.renew_host().await.unwrap();
    other.renew_host().await.unwrap();
    let entry = || audit_entry(None, Action::KeyIssued, "key", json!({}));
    for name in ["kept", "revoked"].map(Name::fixed) {
        let key = Key::new(name.clone(), Role::Agent);
        store
            .add_key(Digest::of(&*name), key, entry())
            .await
            .unwrap();
        store
            .claim_node(name.clone(), name.to_string(), name)
            .await
            .unwrap();
    }
    store
        .revoke_key(Name::fixed("revoked"), entry())
        .await
        .unwrap();
    let left = async || {
        store
            .release_claims(store.node_claims().await.unwrap())
            .await
            .unwrap();
        Vec::from_iter(
            store
                .node_claims()
                .await
                .unwrap()
                .into_iter()
                .map(|claim| claim.label),
        )
    };
    assert_eq!(left().await, ["kept"]);
    script(&store, "DELETE FROM hosts").await;
    store.renew_host().await.unwrap();
    assert!(left().await.is_empty());
}
