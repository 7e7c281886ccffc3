//! One suite, run on both databases.

use jiff::Timestamp;
use serde_json::json;
use skillhost_contract::agent::AgentRegistration;
use skillhost_contract::audit::{Action, AuditQuery};
use skillhost_contract::gate::RecordedCall;
use skillhost_contract::manifest::Example;
use skillhost_contract::state::Change;
use skillhost_contract::stored::{Progress, TaskQuery};
use skillhost_contract::{Code, Digest, Key, Name, TaskStatus};

use super::server::Postgres;
use super::{namespace, set, ticket};
use crate::*;

macro_rules! on_both {
    ($($promise:ident),* $(,)?) => {$(
        mod $promise {
            #[tokio::test]
            async fn on_sqlite() {
                let directory = tempfile::tempdir().unwrap();
                super::$promise(crate::Store::sqlite(directory.path()).unwrap()).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                let server = super::Postgres::start();
                super::$promise(crate::Store::postgres(&server.url).await.unwrap()).await;
            }
        }
    )*};
}

pub(super) use on_both;

on_both!(
    a_refused_write_changes_nothing_and_spares_the_rest_of_its_batch,
    an_edit_checked_against_an_old_revision_is_refused_whole,
    a_task_moves_only_from_where_it_is_and_is_purged_once_settled,
    writes_that_share_a_commit_answer_as_if_done_in_turn,
    keys_and_grants_are_audited_with_their_changes,
    agents_settings_and_recordings_read_back,
);

async fn a_refused_write_changes_nothing_and_spares_the_rest_of_its_batch(store: Store) {
    let (first, refused, last) = tokio::join!(
        store.change_state(namespace(), 1000, vec![set("a", 0), set("B", 1)]),
        store.change_state(namespace(), 1000, vec![set("b", 1), set("c", 1000)]),
        store.change_state(namespace(), 1000, vec![("n".into(), Change::Add(7))]),
    );
    assert_eq!(
        (first.unwrap(), last.unwrap()),
        (Some(vec![1]), Some(b"7".to_vec()))
    );
    assert_eq!(refused.unwrap_err().code, Code::TooLarge);
    assert_eq!(
        store
            .state_keys(namespace(), String::new(), 0)
            .await
            .unwrap(),
        ["B", "a", "n"]
    );
    assert_eq!(
        store.state_value(namespace(), "a".into()).await.unwrap(),
        Some(vec![])
    );
}

async fn an_edit_checked_against_an_old_revision_is_refused_whole(store: Store) {
    let record = |revision| TypeRecord {
        name: Name::fixed("t"),
        owner: (&Key::first_admin()).into(),
        first_major: None,
        default_major: Some(2),
        revision,
    };
    let edit = |revision, wasm: &'static [u8]| CatalogEdit {
        types: vec![record(revision)],
        components: vec![(Digest::of(wasm), wasm.into())],
        ..CatalogEdit::default()
    };
    store.edit_catalog(edit(1, b"first")).await.unwrap();
    assert_eq!(
        store.edit_catalog(edit(1, b"late")).await.unwrap_err().code,
        Code::Conflict
    );
    assert!(store.component(Digest::of(b"late")).await.is_err());
    store.edit_catalog(edit(2, b"next")).await.unwrap();
    assert_eq!(store.component(Digest::of(b"next")).await.unwrap(), b"next");
    assert_eq!(store.catalog(|_| Some(1)).await.unwrap().0, [record(2)]);
    assert_eq!(store.catalog(|_| Some(2)).await.unwrap().0, []);
}

async fn a_task_moves_only_from_where_it_is_and_is_purged_once_settled(store: Store) {
    let [first, second, repeat] = [1, 2, 3].map(ticket);
    assert!(matches!(
        store.add_task(&first, Some("key".into())).await,
        Ok(Published::New)
    ));
    assert!(matches!(
        store.add_task(&second, None).await,
        Ok(Published::New)
    ));
    assert!(
        matches!(store.add_task(&repeat, Some("key".into())).await, Ok(Published::Already(id)) if id == first.id)
    );
    assert_eq!(
        store.oldest_tasks().await.unwrap(),
        [(Name::fixed("t"), first.created_at)]
    );

    let pending = Position {
        owner: store.host(),
        status: TaskStatus::Pending,
        attempt: 0,
    };
    let cancelled = Progress {
        status: TaskStatus::Cancelled,
        ..Progress::default()
    };
    let cancel = async |from| {
        store
            .advance_task(first.id, from, &cancelled, Some(first.created_at))
            .await
            .unwrap()
    };
    assert!(
        !cancel(Position {
            attempt: 1,
            ..pending
        })
        .await
            && !cancel(Position {
                owner: HostId(-1),
                ..pending
            })
            .await
    );
    assert!(cancel(pending).await && !cancel(pending).await);

    let stored = store.task(first.id).await.unwrap().unwrap();
    assert_eq!(
        (stored.progress.status, stored.ticket.request.payload.get()),
        (TaskStatus::Cancelled, first.request.payload.get())
    );
    assert_eq!(store.own_task_ids().await.unwrap(), [second.id]);
    let list = async |query| {
        store
            .task_ids(TaskFilter::Caller(ticket(0).caller_id), query, 9)
            .await
            .unwrap()
    };
    assert_eq!(list(TaskQuery::default()).await, [second.id, first.id]);
    assert_eq!(
        list(TaskQuery {
            status: Some(TaskStatus::Cancelled),
            cursor: Some(second.id),
            ..TaskQuery::default()
        })
        .await,
        [first.id]
    );
    store.purge_tasks(Timestamp::MAX).await.unwrap();
    assert_eq!(list(TaskQuery::default()).await, [second.id]);
}

async fn writes_that_share_a_commit_answer_as_if_done_in_turn(store: Store) {
    let (release, released) = std::sync::mpsc::channel();
    let held = store.write(move |_| Ok(released.recv()));
    let at = |status, attempt| Position {
        owner: store.host(),
        status,
        attempt,
    };
    let to = |status, attempt, bytes| Progress {
        status,
        attempt,
        result: serde_json::value::to_raw_value(&"x".repeat(bytes)).ok(),
        ..Progress::default()
    };
    let tickets = Vec::from_iter((0..40).map(ticket));
    // Neighbours share a key, so every second task is a repeat, and has no row to move.
    let added = Vec::from_iter(
        (0..40).map(|nth| store.add_task(&tickets[nth], Some((nth / 2).to_string()))),
    );
    let moved = Vec::from_iter(tickets.iter().map(|ticket| {
        use TaskStatus::*;
        [
            (at(Pending, 0), to(Running, 1, 0)),
            (at(Pending, 0), to(Cancelled, 0, 0)),
            (at(Running, 1), to(Succeeded, 1, 400_000)),
        ]
        .map(|(from, to)| store.advance_task(ticket.id, from, &to, None))
    }));
    release.send(()).unwrap();
    held.await.unwrap().unwrap();

    for (nth, (added, moved)) in added.into_iter().zip(moved).enumerate() {
        let is_new = nth % 2 == 0;
        match added.await.unwrap() {
            Published::New => assert!(is_new),
            Published::Already(id) => assert_eq!((is_new, id), (false, tickets[nth - 1].id)),
        }
        let moved = futures_util::future::try_join_all(moved).await.unwrap();
        assert_eq!(moved, [is_new, false, is_new]);
        let stored = store.task(tickets[nth].id).await.unwrap();
        let length = stored.map(|task| task.progress.result.unwrap().get().len());
        assert_eq!(length, is_new.then_some(400_002));
    }
}

async fn keys_and_grants_are_audited_with_their_changes(store: Store) {
    let (key, entry) = (Key::first_admin(), |action| {
        audit_entry(None, action, "admin", json!({}))
    });
    let add = async |token| {
        store
            .add_key(Digest::of(token), key.clone(), entry(Action::KeyIssued))
            .await
    };
    add("first").await.unwrap();
    assert_eq!(add("second").await.unwrap_err().code, Code::Conflict);
    store
        .revoke_key(key.name.clone(), entry(Action::KeyRevoked))
        .await
        .unwrap();
    add("second").await.unwrap();
    assert_eq!(
        store.keys().await.unwrap(),
        [crate::StoredKey {
            key: key.clone(),
            token_hash: Digest::of("second"),
            previous_token: None
        }]
    );
    for calls in ["a", "a", "b"] {
        store
            .audit_grants([(Name::fixed("skill"), json!({"calls": [calls]}))].into())
            .await
            .unwrap();
    }
    let actions = async |query| {
        Vec::from_iter(
            store
                .audit_page(query)
                .await
                .unwrap()
                .entries
                .iter()
                .map(|entry| entry.action),
        )
    };
    assert_eq!(
        actions(AuditQuery {
            subject: Some("admin".into()),
            ..AuditQuery::default()
        })
        .await,
        [Action::KeyIssued, Action::KeyRevoked, Action::KeyIssued]
    );
    assert_eq!(
        actions(AuditQuery {
            action: Some(Action::Granted),
            ..AuditQuery::default()
        })
        .await
        .len(),
        2
    );
    assert_eq!(
        actions(AuditQuery {
            actor: Some(key.name),
            ..AuditQuery::default()
        })
        .await,
        []
    );
}

async fn agents_settings_and_recordings_read_back(store: Store) {
    let [group, node, skill] = ["dev", "node", "skill"].map(Name::fixed);
    let registration = AgentRegistration::new(node.clone(), vec![skill.clone().into()]);
    let agent: AgentRecord = serde_json::from_value(json!({"registration": registration, "group": group, "key": "k", "key_id": "k", "majors": {}, "first_majors": {}})).unwrap();
    store
        .replace_agents(Vec::new(), Some(agent.clone()))
        .await
        .unwrap();
    assert_eq!(store.agents().await.unwrap(), [agent]);
    store
        .replace_agents(vec![(group, node)], None)
        .await
        .unwrap();
    assert_eq!(store.agents().await.unwrap(), []);

    assert_eq!(
        [
            store.setting("seed", vec![1]).await.unwrap(),
            store.setting("seed", vec![2]).await.unwrap()
        ],
        [[1]; 2]
    );

    let caller = Key::first_admin();
    let call = |input: u8| {
        let example = Example {
            input: input.into(),
            ..Example::default()
        };
        RecordedCall::new(example, &caller)
    };
    for input in [1, 2, 2, 3] {
        store
            .record_call(skill.clone(), 1, &call(input), 2)
            .await
            .unwrap();
    }
    assert_eq!(
        store.recorded_calls(skill.clone(), 1).await.unwrap(),
        [call(2), call(3)]
    );
    store.keep_recordings_of(Vec::new()).await.unwrap();
    assert_eq!(store.recorded_calls(skill, 1).await.unwrap(), []);
}
