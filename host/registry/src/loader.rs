//! Finds a component's native code: in memory, in the disk cache, or by compiling it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use quick_cache::sync::Cache;
use skillhost_contract::config::Pool;
use skillhost_contract::{Code, Digest, Json, Key, Name, Result, Version};
use skillhost_sandbox::{Call, Component, Entry, Run, Sandbox, lazy_timer};
use skillhost_store::{SkillRecord, Store};

use crate::{Registry, Shared, Skill, uninterrupted};

#[derive(Clone)]
pub(crate) struct Loader {
    store: Store,
    sandbox: Arc<Sandbox>,
    loaded: Arc<Cache<Digest, Loaded>>,
}

#[derive(Clone)]
struct Loaded {
    component: Component,
    /// Whether it has been asked for since the last sweep.
    used: Arc<AtomicBool>,
}

impl Loader {
    pub fn new(store: Store, sandbox: Arc<Sandbox>, pool: &Pool) -> Self {
        let loaded = Arc::new(Cache::<Digest, Loaded>::new(pool.max_loaded));
        let (swept, pause) = (
            Arc::downgrade(&loaded),
            Duration::from_millis(pool.unload_after_ms.get().into()),
        );
        // An idle component gives back its file handle, its memory and its warm pool slots.
        tokio::spawn(async move {
            while swept
                .upgrade()
                .inspect(|loaded| loaded.retain(|_, one| one.used.swap(false, Ordering::Relaxed)))
                .is_some()
            {
                tokio::time::sleep(pause).await;
            }
        });
        Self {
            store,
            sandbox,
            loaded,
        }
    }

    /// Takes the bytes from the store, unless they are given.
    pub async fn load(&self, digest: Digest, wasm: Option<Bytes>) -> Result<Component> {
        self.load_for_key(digest, wasm, None).await
    }

    /// Like [`Self::load`], but a compilation waits in the queue of the API key `key_name`.
    pub async fn load_for_key(
        &self,
        digest: Digest,
        wasm: Option<Bytes>,
        key_name: Option<&Name>,
    ) -> Result<Component> {
        if let Some(Loaded { component, used }) = self.loaded.get(&digest) {
            // Reading first keeps a busy component's flag in every core's cache.
            if !used.load(Ordering::Relaxed) {
                used.store(true, Ordering::Relaxed);
            }
            return Ok(component);
        }
        let Self {
            store,
            sandbox,
            loaded,
        } = self.clone();
        let key_name = key_name.cloned();
        // A compile may take longer than any one caller waits, and the next caller needs it too.
        Box::pin(uninterrupted(async move {
            let load = async {
                if let Some(component) = sandbox.cached(digest).await {
                    return Ok(component);
                }
                let wasm = match wasm {
                    Some(wasm) => wasm,
                    None => store.component(digest).await?.into(),
                };
                sandbox.compile(digest, wasm, key_name).await
            };
            let fresh = async {
                load.await.map(|component| Loaded {
                    component,
                    used: Arc::new(true.into()),
                })
            };
            Ok(loaded.get_or_insert_async(&digest, fresh).await?.component)
        }))
        .await
    }

    pub fn is_loaded(&self, digest: Digest) -> bool {
        self.loaded.contains_key(&digest)
    }

    pub fn unload(&self, digest: Digest) {
        self.loaded.remove(&digest);
    }
}

/// The components that these versions have given up.
pub(crate) fn pruned<'a>(versions: impl IntoIterator<Item = &'a SkillRecord>) -> Vec<Digest> {
    let pruned = versions.into_iter().filter(|version| version.pruned);
    pruned.filter_map(|version| version.component).collect()
}

impl Shared {
    /// Unloads those that no version holds, and frees their disk cache too.
    pub fn forget_unless_held(&self, digests: Vec<Digest>) {
        if digests.is_empty() {
            return;
        }
        let mut unused = foldhash::HashSet::from_iter(digests);
        for held in self
            .catalog
            .load()
            .skills()
            .filter_map(|skill| skill.held_component())
        {
            unused.remove(&held);
        }
        unused.iter().for_each(|digest| self.loader.unload(*digest));
        self.sandbox.forget(&Vec::from_iter(unused));
    }
}

impl Registry {
    /// Runs a version on a checked input, and checks its result.
    pub async fn run(&self, skill: &Skill, input: String, call: Call) -> Run<Json> {
        let id = || skill.manifest.id();
        let loaded = match skill.component {
            Some(digest) => tokio::select! {
                biased;
                loaded = self.0.loader.load_for_key(digest, None, Some(&skill.registered_by)) => loaded,
                () = lazy_timer(call.deadline) => {
                    Err(Code::Timeout.because(format!("{} is still being loaded", id())))
                }
            },
            None => Err(Code::NoProvider.because(format!("{} has no component", id()))),
        };
        match loaded {
            Ok(component) => self.run_loaded(skill, component, input, call).await,
            // The component was sound when it was admitted, so this is not the caller's fault.
            Err(error) if error.code == Code::InvalidComponent => {
                Run::never_started(error.recode(Code::SkillFailed))
            }
            Err(error) => Run::never_started(error),
        }
    }

    pub(crate) async fn run_loaded(
        &self,
        skill: &Skill,
        component: Component,
        input: String,
        call: Call,
    ) -> Run<Json> {
        let entry = Entry::new(skill.manifest.export.as_deref(), input);
        let run = self.0.sandbox.run(component, entry, call).await;
        run.and_then(|result| skill.take_output(result))
    }

    /// Keeps every version that takes tasks in the disk cache, so that this host can still run it
    /// when a shared store is down. It never ends.
    pub async fn prefetch(&self) {
        let (loader, mut changes, mut cached) =
            (&self.0.loader, self.changes(), foldhash::HashSet::default());
        loop {
            let in_use = |skill: &Arc<Skill>| {
                skill
                    .held_component()
                    .filter(|_| !skill.status().is_retired())
            };
            let wanted: foldhash::HashSet<Digest> =
                self.catalog().skills().filter_map(in_use).collect();
            cached.retain(|digest| wanted.contains(digest));
            for digest in wanted {
                if !cached.contains(&digest)
                    && (loader.is_loaded(digest)
                        || loader
                            .load(digest, None)
                            .await
                            .inspect(|_| loader.unload(digest))
                            .is_ok())
                {
                    cached.insert(digest);
                }
            }
            // One that failed is tried again at the next change, or at its first call.
            changes.changed().await.ok();
        }
    }

    /// The component of a version that the key may see and call.
    pub async fn download(&self, caller: &Key, name: &Name, version: Version) -> Result<Vec<u8>> {
        let skill = self.catalog().visible_skill(caller, name, version)?;
        let id = skill.manifest.id();
        if !skill.is_looked_after_by(caller) {
            if !skill
                .manifest
                .task_types()
                .any(|name| caller.may_call(name))
            {
                return Err(Code::Forbidden.because(format!(
                    "the key {} may not call {name}, so it may not pull it",
                    caller.name
                )));
            }
            if skill.status().is_retired() {
                return Err(Code::Forbidden.because(format!("{id} is {}", skill.status())));
            }
        }
        let digest = skill.held_component().ok_or_else(|| {
            Code::NotFound.because(format!("{id} has no component, or it was pruned"))
        })?;
        self.0.store.component(digest).await
    }
}
