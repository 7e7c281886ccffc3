//! stdout and stderr: kept up to a cap, and dropped after it.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use skillhost_contract::Grant;
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::journal::{SharedJournal, Stream};

/// Also bounds what `write-zeroes` makes the host allocate.
const MOST_IN_ONE_WRITE: usize = 64 * 1024;

pub(crate) fn log_cap(grant: &Grant) -> usize {
    grant.resources.max_log_kb as usize * 1024
}

pub(crate) fn prepare(builder: &mut WasiCtxBuilder, grant: &Grant, journal: &SharedJournal) {
    let capture = |stream| Capture {
        journal: journal.clone(),
        stream,
        cap: log_cap(grant),
    };
    builder
        .stdout(capture(Stream::Stdout))
        .stderr(capture(Stream::Stderr));
}

/// Never fails or blocks: a guest that logs too much should still give its answer.
#[derive(Clone)]
struct Capture {
    journal: SharedJournal,
    stream: Stream,
    cap: usize,
}

impl Capture {
    fn keep(&self, bytes: &[u8]) {
        self.journal.lock().write(self.stream, bytes, self.cap);
    }
}

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.keep(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MOST_IN_ONE_WRITE)
    }
}

#[async_trait::async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Capture {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<std::io::Result<usize>> {
        self.keep(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
