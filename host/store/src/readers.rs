//! Read-only connections, so that a read never waits for a commit.

use std::sync::Arc;

use parking_lot::Mutex;
use skillhost_contract::Result;
use tokio::sync::Semaphore;

use crate::sql::{Access, Sql, report_internal};

/// With the writer and the listener, a host then holds at most ten of a server's connections.
const MOST_READERS: usize = 8;

type Connection = Box<dyn Sql + Send>;

pub(crate) struct Readers {
    open: Box<dyn Fn() -> Result<Connection> + Send + Sync>,
    idle: Mutex<Vec<Connection>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new<C: Sql + Send + 'static>(
        open: impl Fn() -> Result<C> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            open: Box::new(move || Ok(Box::new(open()?))),
            idle: Mutex::default(),
            turns: Semaphore::new(MOST_READERS).into(),
        })
    }

    pub async fn read<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turns.clone().acquire_owned().await;
        let read = move || {
            let _turn = turn;
            let reused = self.idle.lock().pop();
            let mut reader = reused.map_or_else(&self.open, Ok)?;
            reader.begin(Access::Read)?;
            let result = work(&mut *reader);
            if reader.execute("ROLLBACK", &[]).is_ok() {
                self.idle.lock().push(reader);
            }
            result
        };
        tokio::task::spawn_blocking(read)
            .await
            .map_err(|error| report_internal("read from the store", error))?
    }
}
