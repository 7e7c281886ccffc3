//! Turns a component into native code, in a child process, and keeps the result on disk.

mod child;
mod identify;
mod native;
mod queue;
#[cfg(target_os = "linux")]
mod seccomp;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use skillhost_contract::config::CompileLimits;
use skillhost_contract::{Digest, Name, Result};
use wasmtime::Engine;

pub use child::{COMPILE_COMMAND, compile_in_this_process};
pub(crate) use native::NativeCode;

use crate::Settings;
use queue::CompileQueue;

pub(crate) struct Compiler {
    program: PathBuf,
    limits: CompileLimits,
    queue: CompileQueue,
    cache_dir: PathBuf,
    /// Changes with wasmtime's version, its settings and the processor.
    compatibility: u64,
    count: AtomicU64,
}

impl Compiler {
    pub fn new(engine: &Engine, settings: Settings) -> std::io::Result<Self> {
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&settings.cache_dir)?;
        let mut hasher = DefaultHasher::new();
        (engine.precompile_compatibility_hash(), native::FORM).hash(&mut hasher);
        Ok(Self {
            program: settings.compiler,
            limits: settings.compile,
            queue: CompileQueue::new(settings.compile.max_parallel.into()),
            cache_dir: settings.cache_dir,
            compatibility: hasher.finish(),
            count: AtomicU64::new(0),
        })
    }

    pub async fn compile(&self, wasm: Bytes, key_name: Option<Name>) -> Result<NativeCode> {
        identify::require_component(&wasm)?;
        let _permit = self.queue.acquire_permit(key_name).await;
        self.count.fetch_add(1, Ordering::Relaxed);
        tracing::info!(bytes = wasm.len(), "compiling a component");
        child::compile(&self.program, self.limits, &wasm)
            .await
            .map(NativeCode::compiled)
    }

    pub fn count(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    pub fn cached(&self, digest: Digest) -> Option<NativeCode> {
        let code = NativeCode::checked(self.path(digest)).ok()?;
        if code.is_none() {
            tracing::warn!(%digest, "a cached component is damaged, and will be compiled again");
        }
        code
    }

    /// A cache that cannot be written costs only time, so that is no error.
    pub fn keep(&self, digest: Digest, code: &NativeCode) {
        if let Err(error) = code.save(&self.cache_dir, &self.path(digest)) {
            tracing::warn!(%digest, "a compiled component could not be cached: {error}");
        }
    }

    /// Also what earlier releases made of them, which nothing else would ever remove.
    pub fn forget(&self, digests: &[Digest]) {
        if digests.is_empty() {
            return;
        }
        let unwanted: HashSet<String> = digests.iter().map(|digest| digest.hex()).collect();
        for file in std::fs::read_dir(&self.cache_dir)
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = file.file_name();
            let parts = name.to_str().and_then(|name| name.split_once('-'));
            if parts.is_some_and(|(digest, _)| unwanted.contains(digest)) {
                std::fs::remove_file(file.path()).ok();
            }
        }
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.cache_dir.join(format!(
            "{}-{:016x}.native",
            digest.hex(),
            self.compatibility
        ))
    }
}
