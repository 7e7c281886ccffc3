//! Durable records. A write is answered only once it is on disk.

mod address;
mod agents;
mod audit;
mod backup;
mod catalog;
mod cluster;
mod keys;
mod migrations;
mod nodes;
mod outbox;
mod postgres;
mod purge;
mod readers;
mod recordings;
mod recovery;
mod reserve;
mod room;
mod sql;
mod sqlite;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;
use std::sync::Arc;

use skillhost_contract::Result;
use tokio::sync::Notify;

pub use agents::AgentRecord;
pub use audit::entry as audit_entry;
pub use backup::{Backup, RestoreReport};
pub use catalog::{CatalogEdit, Declared, Owner, SkillRecord, TypeRecord};
pub use cluster::{HostId, Topic};
pub use keys::StoredKey;
pub use nodes::Claim;
pub use outbox::{Outgoing, Stage};
pub use recovery::HaltedTask;
pub use state::Namespace;
pub use tasks::{Position, Published, StoredTask, TaskFilter};

use sql::{Access, Sql};
use writer::{Scope, Space};

#[derive(Clone)]
pub struct Store(Arc<Connections>);

struct Connections {
    writer: writer::Writer,
    /// None in memory, where the writer's connection is the only one.
    readers: Option<Arc<readers::Readers>>,
    host: HostId,
    signal: Arc<Notify>,
    room: Arc<parking_lot::Mutex<room::Room>>,
}

impl Store {
    /// A store that ends with the process.
    pub fn in_memory() -> Result<Self> {
        let mut connection = sqlite::Sqlite::in_memory()?;
        migrations::apply(&mut connection)?;
        Self::start(connection, None)
    }

    /// Opens the store in a directory, which no other host may have open.
    pub fn sqlite(directory: &Path) -> Result<Self> {
        let (mut connection, readers) = sqlite::Sqlite::in_directory(directory)?;
        migrations::apply(&mut connection)?;
        Self::start(connection, Some(readers))
    }

    /// Opens a store that any number of hosts may share.
    pub async fn postgres(url: &str) -> Result<Self> {
        let address = Arc::new(address::Address::parse(url, Access::Write)?);
        let (for_readers, for_writer) = (address.clone(), address.clone());
        let readers = readers::Readers::new(move || postgres::Postgres::new(for_readers.clone()));
        let open = || Self::start(postgres::Postgres::open_writer(for_writer)?, Some(readers));
        let store = tokio::task::spawn_blocking(open)
            .await
            .map_err(|error| sql::report_internal("open the store", error))??;
        tokio::spawn(postgres::listen(
            address,
            [cluster::EVERYONE.into(), store.host().channel()],
            store.0.signal.clone(),
        ));
        Ok(store)
    }

    fn start(
        connection: impl Sql + Send + 'static,
        readers: Option<Arc<readers::Readers>>,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Connections {
            host: HostId(if connection.is_shared() {
                fastrand::i64(1..)
            } else {
                0
            }),
            writer: writer::Writer::start(connection)?,
            readers,
            signal: Arc::default(),
            room: Arc::default(),
        })))
    }

    pub fn host(&self) -> HostId {
        self.0.host
    }

    /// Whether other hosts may be using it.
    pub fn is_shared(&self) -> bool {
        self.host() != HostId::default()
    }

    /// Runs `work` all or nothing. It is queued at once, and goes ahead even if the future is dropped.
    fn write<T: Send + 'static, F: FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        self.write_using(Space::Free, work)
    }

    /// As [`Self::write`], with a choice of `space`.
    fn write_using<T: Send + 'static, F: FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static>(
        &self,
        space: Space,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        self.0.writer.submit(Scope::Isolated, space, work)
    }

    /// As [`Self::write`], but cheaper, for work of the kind that [`Scope::OneStatement`] describes.
    fn write_one<T: Send + 'static, F: FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        self.0.writer.submit(Scope::OneStatement, Space::Free, work)
    }

    /// Runs `work` against one committed state.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match self.0.readers.clone() {
            Some(readers) => readers.read(work).await,
            None => self.write(work).await,
        }
    }
}
