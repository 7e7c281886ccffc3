//! A backup with changed bytes is refused, or else restores to what was saved.
#![no_main]

use std::io::{Read, Seek};
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use skillhost_contract::Name;
use skillhost_contract::audit::Action;
use skillhost_contract::state::Change;
use skillhost_store::{Backup, Namespace, Store, audit_entry};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().build().unwrap());

/// The file, and where it holds anything: most of it is the unused part of pages.
static SAVED: LazyLock<(Vec<u8>, Vec<usize>)> = LazyLock::new(|| {
    let (store, name) = (Store::in_memory().unwrap(), Name::fixed("skill"));
    let file = RUNTIME.block_on(async {
        let changes = ["a", "b", "c"].map(|key| (key.into(), Change::Set(key.into())));
        let namespace = Namespace::new(&name, &name);
        store
            .change_state(namespace, 1 << 20, changes.into())
            .await
            .unwrap();
        let entry = audit_entry(None, Action::Pruned, name, serde_json::json!({}));
        store.audit(entry).await.unwrap();
        bytes_of(&store).await
    });
    let used = (0..file.len()).filter(|at| file[at.saturating_sub(2)..=*at] != [0; 3]);
    let used = used.collect();
    (file, used)
});

async fn bytes_of(store: &Store) -> Vec<u8> {
    let (mut file, mut bytes) = (store.backup().await.unwrap(), Vec::new());
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

fuzz_target!(|changes: Vec<(u16, u8)>| {
    let (saved, used) = &*SAVED;
    let mut changed = saved.clone();
    for (place, byte) in changes.into_iter().take(3) {
        changed[used[usize::from(place) % used.len()]] = byte;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &changed).unwrap();
    let Ok(backup) = Backup::open(file.path()) else {
        return assert!(changed != *saved);
    };
    RUNTIME.block_on(async {
        let store = Store::in_memory().unwrap();
        store.restore(backup).await.unwrap();
        assert!(bytes_of(&store).await == *saved);
    });
});
