//! A file's output stream, with each write counted and made under the directory's lock.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use tokio::task::JoinHandle;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::mutation::{WriteAccess, compute_growth};

pub(super) struct MeteredStream(State);

enum State {
    Ready(Writer),
    /// The task is never aborted, so it holds the directory's lock until the write has ended.
    Writing(JoinHandle<StreamResult<Writer>>),
    /// The error has not yet been reported to the guest.
    Failed(StreamError),
    Closed,
}

struct Writer {
    inner: DynOutputStream,
    file: Arc<File>,
    /// The offset of the next write, or `None` to append.
    offset: Option<u64>,
    access: Arc<WriteAccess>,
}

impl Writer {
    async fn write_bytes(mut self, bytes: Bytes) -> StreamResult<Self> {
        let length = bytes.len() as u64;
        let lock = self.access.clone().lock().await;
        let mutation = match compute_growth(&self.file, self.offset, length) {
            Ok(growth) => lock
                .begin(growth)
                .await
                .map_err(|_| create_no_space_error()),
            Err(error) => Err(StreamError::LastOperationFailed(error.into())),
        };
        // `begin` has recorded its own effect if the write goes ahead.
        self.access.journal.lock().retract_effect();
        let _mutation = mutation?;
        self.inner.blocking_write_and_flush(bytes).await?;
        self.offset = self.offset.map(|offset| offset.saturating_add(length));
        Ok(self)
    }
}

fn create_no_space_error() -> StreamError {
    StreamError::LastOperationFailed(std::io::Error::from(rustix::io::Errno::NOSPC).into())
}

impl MeteredStream {
    pub fn new(
        inner: DynOutputStream,
        file: Arc<File>,
        offset: Option<u64>,
        access: Arc<WriteAccess>,
    ) -> Self {
        Self(State::Ready(Writer {
            inner,
            file,
            offset,
            access,
        }))
    }

    /// Closes the stream, and returns the error that explains why it takes no write.
    fn take_error(&mut self) -> StreamError {
        match std::mem::replace(&mut self.0, State::Closed) {
            State::Failed(error) => error,
            _ => StreamError::Closed,
        }
    }
}

#[async_trait::async_trait]
impl OutputStream for MeteredStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        match std::mem::replace(&mut self.0, State::Closed) {
            State::Ready(writer) if bytes.is_empty() => self.0 = State::Ready(writer),
            State::Ready(writer) => {
                let access = &writer.access;
                access
                    .charge_call(bytes.len() as u64)
                    .map_err(|_| create_no_space_error())?;
                // Recorded now, since the call may end before the task starts.
                access.journal.lock().record_effect();
                self.0 = State::Writing(tokio::spawn(writer.write_bytes(bytes)));
            }
            State::Writing(_) => {
                return Err(StreamError::trap(
                    "write was called without a permit from check-write",
                ));
            }
            State::Failed(error) => return Err(error),
            State::Closed => return Err(StreamError::Closed),
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        match &mut self.0 {
            State::Ready(writer) => writer.inner.check_write(),
            State::Writing(_) => Ok(0),
            State::Failed(_) | State::Closed => Err(self.take_error()),
        }
    }

    /// Waits for a write in progress, so that dropping streams cannot accumulate tasks.
    async fn cancel(&mut self) {
        self.ready().await;
    }
}

#[async_trait::async_trait]
impl Pollable for MeteredStream {
    async fn ready(&mut self) {
        if let State::Writing(task) = &mut self.0 {
            self.0 = match task.await {
                Ok(Ok(writer)) => State::Ready(writer),
                Ok(Err(error)) => State::Failed(error),
                Err(error) => State::Failed(StreamError::Trap(error.into())),
            };
        }
    }
}
