//! What is particular to PostgreSQL.

use std::time::Duration;

use skillhost_contract::state::Change;
use skillhost_contract::stored::Progress;
use skillhost_contract::{Code, TaskStatus};

use super::server::Postgres;
use super::{namespace, set, ticket};
use crate::{Backup, Position, Store};

async fn two_hosts(server: &Postgres) -> (Store, Store) {
    // At once, so that both try to make the tables.
    let (first, second) = tokio::join!(Store::postgres(&server.url), Store::postgres(&server.url));
    (first.unwrap(), second.unwrap())
}

#[tokio::test]
async fn an_expired_host_loses_its_tasks_and_can_no_longer_move_them() {
    let (server, ticket) = (Postgres::start(), ticket(1));
    let (old, new) = two_hosts(&server).await;
    old.renew_host().await.unwrap();
    old.add_task(&ticket, None).await.unwrap();
    new.expire_hosts(Duration::from_secs(600)).await.unwrap();
    assert!(new.take_over_tasks().await.unwrap().is_empty());

    new.expire_hosts(Duration::ZERO).await.unwrap();
    assert!(
        new.take_over_tasks().await.unwrap().is_empty(),
        "a host with no lease of its own judges nobody"
    );

    new.renew_host().await.unwrap();
    new.expire_hosts(Duration::ZERO).await.unwrap();
    assert_eq!(new.take_over_tasks().await.unwrap()[0].ticket.id, ticket.id);
    let from = Position {
        owner: old.host(),
        status: TaskStatus::Pending,
        attempt: 0,
    };
    assert!(
        !old.advance_task(ticket.id, from, &Progress::default(), None)
            .await
            .unwrap()
    );
    assert!(
        old.renew_host().await.unwrap().was_expired && !old.renew_host().await.unwrap().was_expired
    );
}

#[tokio::test]
async fn two_hosts_adding_to_one_counter_lose_no_update() {
    let server = Postgres::start();
    let (first, second) = two_hosts(&server).await;
    let count = async |store: &Store| {
        for _ in 0..50 {
            store
                .change_state(namespace(), 1000, vec![("n".into(), Change::Add(1))])
                .await
                .unwrap();
        }
    };
    tokio::join!(count(&first), count(&second));
    assert_eq!(
        first
            .state_value(namespace(), "n".into())
            .await
            .unwrap()
            .unwrap(),
        b"100"
    );
}

#[tokio::test]
async fn it_is_unavailable_while_its_server_is_down_and_then_resumes_by_itself() {
    let server = Postgres::start();
    let store = Store::postgres(&server.url).await.unwrap();
    store
        .change_state(namespace(), 1000, vec![set("kept", 1)])
        .await
        .unwrap();
    store
        .state_keys(namespace(), String::new(), 0)
        .await
        .unwrap();
    server.crash();
    let refused = store
        .change_state(namespace(), 1000, vec![set("refused", 1)])
        .await;
    assert_eq!(refused.unwrap_err().code, Code::StorageUnavailable);
    server.resume();
    store
        .change_state(namespace(), 1000, vec![set("later", 1)])
        .await
        .unwrap();
    assert_eq!(
        store
            .state_keys(namespace(), String::new(), 0)
            .await
            .unwrap(),
        ["kept", "later"]
    );

    store
        .write(|sql| sql.script("INSERT INTO migrations VALUES (999)"))
        .await
        .unwrap();
    assert!(
        Store::postgres(&server.url)
            .await
            .err()
            .unwrap()
            .detail
            .contains("newer skillhost")
    );
}

#[tokio::test]
async fn tls_checks_the_certificate_and_its_name() {
    let issued = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&root, issued.cert.pem()).unwrap();
    let server = Postgres::with_files(&[
        ("server.crt", &issued.cert.pem()),
        ("server.key", &issued.signing_key.serialize_pem()),
        ("postgresql.auto.conf", "ssl = on"),
        ("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust"),
    ]);
    let open = async |host: &str, query: &str| {
        Store::postgres(&format!(
            "{}?{query}",
            server.url.replace("127.0.0.1", host)
        ))
        .await
        .map(drop)
    };
    let trusted = format!("sslmode=verify-full&sslrootcert={}", root.path().display());
    open("localhost", &trusted).await.unwrap();
    for (host, query) in [
        ("127.0.0.1", trusted.as_str()),
        ("localhost", "sslmode=require"),
    ] {
        assert!(
            open(host, query)
                .await
                .unwrap_err()
                .detail
                .contains("certificate"),
            "{host} {query}"
        );
    }
}

#[tokio::test]
async fn a_clusters_tasks_belong_to_the_lone_host_that_its_backup_is_restored_to() {
    let (server, ticket) = (Postgres::start(), ticket(1));
    let shared = Store::postgres(&server.url).await.unwrap();
    shared.add_task(&ticket, None).await.unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::copy(&mut shared.backup().await.unwrap(), &mut file).unwrap();
    let lone = Store::in_memory().unwrap();
    lone.restore(Backup::open(file.path()).unwrap())
        .await
        .unwrap();
    assert_eq!(lone.own_task_ids().await.unwrap(), [ticket.id]);
}

#[tokio::test]
async fn row_with_a_nul_character_fails_alone() {
    let server = Postgres::start();
    let store = Store::postgres(&server.url).await.unwrap();
    // The writer waits for this sender, so that the three rows share a batch.
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    let blocked = store.write(move |_| Ok(receiver.recv().is_ok()));
    let writes = [(1, "a"), (2, "b\0"), (3, "c")]
        .map(|(index, key)| store.add_task(&ticket(index), Some(key.into())));
    drop(sender);
    blocked.await.unwrap();
    let results = futures_util::future::join_all(writes).await;
    let codes = Vec::from_iter(results.into_iter().map(|result| Some(result.err()?.code)));
    assert_eq!(codes, [None, Some(Code::BadRequest), None]);
    assert_eq!(store.own_task_ids().await.unwrap().len(), 2);
}
