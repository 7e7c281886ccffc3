//! Runs a component under a grant, in a fresh instance for every call.

mod backlog;
mod bindings;
mod call;
mod capability;
mod compile;
mod component;
mod engine;
mod export;
mod gate;
mod guest;
mod inspect;
mod internal_error;
mod interpreter;
mod journal;
mod limiter;
mod mask;
mod outside;
mod schedule;
mod snapshot;
mod verdict;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use skillhost_contract::config::{CompileLimits, Pool};
use skillhost_contract::{Digest, Name, Result};
use wasmtime::component::Linker;

pub use call::{Call, Ending, Entry, Run};
pub use capability::http::coding::Coding;
pub use compile::{COMPILE_COMMAND, compile_in_this_process};
pub use component::Component;
pub use gate::Load;
pub use inspect::{Export, Inspection, Mapping};
pub use internal_error::log_internal_error;
pub use interpreter::execution_of;
pub use outside::{Calls, Http, HttpBody, HttpError, NestedAnswer, Outside, State};
pub use schedule::lazy_timer;
pub use snapshot::{Snapshot, has_init, snapshot};

pub struct Settings {
    pub pool: Pool,
    /// Whether to reserve instance slots up front, which pays off only over many calls.
    pub pooling: bool,
    pub compile: CompileLimits,
    /// Holds native code that this process will run, so only its own user may write there.
    pub cache_dir: PathBuf,
    /// A program that calls [`compile_in_this_process`] when given [`COMPILE_COMMAND`].
    pub compiler: PathBuf,
}

pub struct Sandbox {
    linker: Linker<guest::Guest>,
    compiler: compile::Compiler,
    gate: gate::Gate,
    mount_resolver: capability::files::MountResolver,
    scheduler: schedule::Scheduler,
}

impl Sandbox {
    pub fn new(settings: Settings) -> wasmtime::Result<Self> {
        let engine = engine::for_running(settings.pooling.then_some(&settings.pool))?;
        Ok(Self {
            linker: capability::linker(&engine)?,
            gate: gate::Gate::new(settings.pool),
            mount_resolver: Default::default(),
            scheduler: schedule::Scheduler::start(&engine)?,
            compiler: compile::Compiler::new(&engine, settings)?,
        })
    }

    /// The component with this hash, if the disk cache holds an intact copy.
    pub async fn cached(self: &Arc<Self>, digest: Digest) -> Option<Component> {
        let sandbox = self.clone();
        blocking(move || sandbox.link(&sandbox.compiler.cached(digest)?).ok())
            .await
            .ok()?
    }

    /// Compiles a component in a child process, checks its imports, and caches it. Waiting
    /// compilations are served round-robin by `key_name`, which is `None` for the host's own work.
    pub async fn compile(
        self: &Arc<Self>,
        digest: Digest,
        wasm: Bytes,
        key_name: Option<Name>,
    ) -> Result<Component> {
        let native = self.compiler.compile(wasm, key_name).await?;
        let sandbox = self.clone();
        blocking(move || {
            let component = sandbox.link(&native)?;
            sandbox.compiler.keep(digest, &native);
            Ok(component)
        })
        .await?
    }

    /// Frees the disk cache of components that no skill uses.
    pub fn forget(&self, digests: &[Digest]) {
        self.compiler.forget(digests);
    }

    /// How many components this process has compiled.
    pub fn compilations(&self) -> u64 {
        self.compiler.count()
    }

    pub fn load(&self) -> Load {
        self.gate.load()
    }

    fn link(&self, native: &compile::NativeCode) -> Result<Component> {
        Component::link(&self.linker, &native.load(self.linker.engine())?)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| log_internal_error("a component could not be loaded", error))
}
