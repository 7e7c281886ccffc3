//! The host's side of one instance.

use std::sync::Arc;
use std::time::Instant;

use skillhost_contract::limits::MB;
use skillhost_contract::{Grant, Name, TaskId};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::Call;
use crate::capability::{calls, clock, config, files, http, state, stdio};
use crate::journal::SharedJournal;
use crate::limiter::Limiter;

/// One `get-random-bytes`. It cannot be interrupted, and this much takes well under a turn.
const MOST_RANDOM_BYTES: u64 = MB as u64;

pub(crate) struct Guest {
    pub grant: Arc<Grant>,
    pub journal: SharedJournal,
    pub task_id: TaskId,
    pub caller: Name,
    pub fallback: bool,
    pub deadline: Instant,
    pub limiter: Limiter,
    pub table: ResourceTable,
    /// Made on first use: it seeds two generators, and most calls never touch WASI.
    wasi: Option<WasiCtx>,
    pub http: http::Outbound,
    pub files: files::WritableDirectories,
    pub state: state::Keys,
    pub calls: calls::Nested,
    pub logged_bytes: usize,
}

impl Guest {
    pub fn new(call: Call, deadline: Instant) -> Self {
        let Call {
            grant,
            task_id,
            caller,
            fallback,
            outside,
            record,
            ..
        } = call;
        let journal = SharedJournal::default();
        let mut table = ResourceTable::new();
        table.set_max_capacity(grant.resources.max_handles as usize);
        Self {
            limiter: Limiter::new((grant.memory_mb.value as usize).saturating_mul(MB)),
            http: http::Outbound::new(&grant, &journal, outside.http, record),
            state: state::Keys::new(&grant, outside.state),
            calls: calls::Nested::new(outside.calls),
            files: files::WritableDirectories::default(),
            wasi: None,
            logged_bytes: 0,
            grant,
            journal,
            task_id,
            caller,
            fallback,
            deadline,
            table,
        }
    }

    /// Opens the granted directories, the one part of WASI's set-up that can fail.
    pub fn open_directories(
        &mut self,
        mounts: Vec<files::Mount>,
    ) -> skillhost_contract::Result<()> {
        if !mounts.is_empty() {
            let mut builder = wasi_builder(&self.grant, &self.journal);
            self.files = files::prepare(&mut builder, mounts, &self.grant, &self.journal)?;
            self.wasi = Some(builder.build());
        }
        Ok(())
    }
}

/// Nothing of the host's own environment, and no arguments, input or sockets.
fn wasi_builder(grant: &Grant, journal: &SharedJournal) -> WasiCtxBuilder {
    let mut builder = WasiCtxBuilder::new();
    builder
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(MOST_RANDOM_BYTES);
    stdio::prepare(&mut builder, grant, journal);
    clock::prepare(&mut builder, grant);
    config::prepare(&mut builder, grant);
    builder
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self
            .wasi
            .get_or_insert_with(|| wasi_builder(&self.grant, &self.journal).build());
        WasiCtxView {
            ctx,
            table: &mut self.table,
        }
    }
}
