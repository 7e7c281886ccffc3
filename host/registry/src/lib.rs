//! Admits, versions, finds and loads skills, and knows the API keys.
//!
//! Readers get an immutable snapshot. Every change is committed to the store first, and then a new
//! snapshot is swapped in.

mod admission;
mod amend;
mod batch;
mod behavior;
mod catalog;
mod checkout;
mod edit;
mod examples;
mod gates;
mod git;
mod keyring;
mod lifecycle;
mod loader;
mod mirror;
mod ownership;
mod redaction;
mod repository;
mod search;
mod skill;
mod spelling;
mod validator;

use std::sync::Arc;

use arc_swap::ArcSwap;
use skillhost_contract::config::Pool;
use skillhost_contract::{Code, Result};
use skillhost_sandbox::Sandbox;
use skillhost_store::Store;
use tokio::sync::{Mutex, watch};

pub use admission::{Candidate, Upload};
pub use batch::Batch;
pub use catalog::{Catalog, TaskType};
pub use examples::ExampleRun;
pub use keyring::{Keyring, new_token};
pub use mirror::Mirror;
pub use repository::Repository;
pub use skill::Skill;
pub use skillhost_sandbox::log_internal_error;
pub use spelling::Spellings;
pub use validator::off_the_runtime;

#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    store: Store,
    sandbox: Arc<Sandbox>,
    loader: loader::Loader,
    keyring: Keyring,
    catalog: ArcSwap<Catalog>,
    /// Keeps snapshots in the order of their commits.
    editing: Mutex<()>,
    /// The store's history id when `catalog` was last read.
    history_id: ArcSwap<Option<Vec<u8>>>,
    fetching: Mutex<()>,
    changed: watch::Sender<()>,
}

impl Registry {
    /// Reads the catalog. No schema is compiled and no component is loaded until it is called.
    pub async fn open(store: Store, sandbox: Arc<Sandbox>, pool: &Pool) -> Result<Self> {
        let registry = Self(Arc::new(Shared {
            loader: loader::Loader::new(store.clone(), sandbox.clone(), pool),
            keyring: Keyring::open(store.clone()).await?,
            catalog: ArcSwap::default(),
            editing: Mutex::new(()),
            history_id: ArcSwap::default(),
            fetching: Mutex::new(()),
            changed: watch::Sender::new(()),
            store,
            sandbox,
        }));
        registry.follow().await?;
        Ok(registry)
    }

    pub fn catalog(&self) -> arc_swap::Guard<Arc<Catalog>> {
        self.0.catalog.load()
    }

    /// Catches up with what other hosts have committed.
    pub async fn follow(&self) -> Result<()> {
        let _turn = self.0.editing.lock().await;
        // After a failover the snapshot may hold versions that the store has lost.
        let history_id = self.0.store.get_history_id().await?;
        let is_stale = history_id != **self.0.history_id.load();
        let base = match is_stale {
            true => Arc::<Catalog>::default(),
            false => self.0.catalog.load_full(),
        };
        let known = base.clone();
        let changes = self
            .0
            .store
            .catalog(move |name| known.task_type(name).map(|known| known.revision))
            .await?;
        if is_stale || !changes.0.is_empty() {
            self.0.history_id.store(history_id.into());
            let mut catalog = Catalog::clone(&base);
            let pruned = loader::pruned(&changes.1);
            catalog.absorb(changes);
            self.0.catalog.store(catalog.into());
            self.0.forget_unless_held(pruned);
            self.0.changed.send_replace(());
        }
        Ok(())
    }

    /// Marked after each change to the catalog.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changed.subscribe()
    }

    pub fn keyring(&self) -> &Keyring {
        &self.0.keyring
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.0.sandbox
    }
}

/// Runs work to its end even if the client that asked for it hangs up.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    match tokio::spawn(work).await {
        Ok(result) => result,
        // Only a runtime shutdown cancels the task.
        Err(error) if error.is_cancelled() => {
            Err(Code::Overloaded.because("the host is shutting down"))
        }
        Err(error) => Err(log_internal_error("a background task panicked", error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn panic_in_a_spawned_task_is_an_internal_error_without_the_panic_message() {
        let result = uninterrupted::<()>(async { panic!("private detail") }).await;
        let error = result.unwrap_err();
        assert_eq!((error.code, error.status), (Code::Internal, 500));
        assert!(!error.detail.contains("private detail"), "{error}");
    }
}
