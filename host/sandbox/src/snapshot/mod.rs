//! Runs a component's init function, and makes a component that starts where that left off.

mod memory;
mod refusal;

use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_contract::grant::Execution;
use skillhost_contract::limits::{COMPONENT_BYTES, MB};
use skillhost_contract::{Code, Config, Error, Grant, Manifest, Name, Result, TaskId};
use wasmparser::{Parser, Payload};
use wasmtime::component::{Component, ComponentNamedList, Instance, InstancePre, Lower};
use wasmtime::{Store, Trap};
use wasmtime_wizer::{ComponentContext, Wizer};

use crate::guest::Guest;
use crate::limiter::Limiter;
use crate::schedule::{self, Scheduler};
use crate::verdict::{self, Breach, Phase};
use crate::{Call, Outside, engine};
use memory::{Patch, Reader};
use refusal::Refused;

pub(crate) const INIT: &str = "skillhost:skill/init@1.0.0";

// A manifest's limits are for a call, which a snapshot makes far cheaper than its init function.
const LEAST_FUEL: u64 = 10_000_000_000;
const LEAST_TIME_MS: u64 = 120_000;

pub struct Snapshot {
    pub wasm: Vec<u8>,
    /// What the init function logged.
    pub log: String,
}

/// Whether a component exports an init function.
pub fn has_init(wasm: &[u8]) -> bool {
    Parser::new(0)
        .parse_all(wasm)
        .map_while(Result::ok)
        .any(|payload| match payload {
            Payload::ComponentExportSection(exports) => exports
                .into_iter()
                .flatten()
                .any(|export| export.name.name == INIT),
            _ => false,
        })
}

/// The same component always gives the same bytes. It is compiled in this process and the caller
/// is blocked, so this is for an author's own build and not for a server.
pub fn snapshot(wasm: &[u8], manifest: &Manifest) -> Result<Snapshot> {
    let work = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(unsupported)?;
        runtime.block_on(take(wasm, manifest))
    };
    // The caller may be inside a runtime of its own, and wizer panics at some shapes.
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|_| Err(unsupported("wizer does not support its shape")))
}

async fn take(wasm: &[u8], manifest: &Manifest) -> Result<Snapshot> {
    let (context, instrumented) = Wizer::new()
        .instrument_component(wasm)
        .map_err(unsupported)?;
    let engine = engine::for_compiling().map_err(unsupported)?;
    let component = Component::new(&engine, instrumented).map_err(unsupported)?;
    let subject = Subject {
        context,
        pre: refusal::link(&component).map_err(unsupported)?,
        grant: grant(manifest)?.into(),
        scheduler: Scheduler::start(&engine).map_err(unsupported)?,
    };

    let (_, undrawn) = subject.after("hash-keys", (false,), &[]).await?;
    let (_, drawn) = subject.after("hash-keys", (true,), &[]).await?;
    let forget_keys = memory::undo(&undrawn, &drawn);
    let (snapshot, _) = subject.after("run", (), &forget_keys).await?;
    if snapshot.wasm.len() > COMPONENT_BYTES {
        return Err(Code::TooLarge.because(format!(
            "with what its init function built, the component has {} MB, and may have at most {} MB",
            snapshot.wasm.len().div_ceil(MB),
            COMPONENT_BYTES / MB
        )));
    }
    Ok(snapshot)
}

/// Every call starts with the snapshot's memory, so the manifest's limit on that holds here too.
fn grant(manifest: &Manifest) -> Result<Grant> {
    let mut grant = Grant::of(manifest, Execution::Compiled, None, &Config::default())
        .ok_or_else(|| unsupported("its manifest gives no limits"))?;
    grant.id = format!("the init function of {}", grant.id);
    grant.deterministic = true;
    grant.fuel.value = grant.fuel.value.max(LEAST_FUEL);
    grant.time_ms.value = grant.time_ms.value.max(LEAST_TIME_MS);
    Ok(grant)
}

struct Subject<'a> {
    context: ComponentContext<'a>,
    pre: InstancePre<Guest>,
    grant: Arc<Grant>,
    scheduler: Scheduler,
}

impl Subject<'_> {
    /// Calls a function in a fresh instance, and gives its snapshot and its memories.
    async fn after(
        &self,
        function: &'static str,
        arguments: impl ComponentNamedList + Lower + 'static,
        patches: &[Patch],
    ) -> Result<(Snapshot, Vec<Vec<u8>>)> {
        let (pre, mut store) = (self.pre.clone(), self.store());
        let called = self.scheduler.drive(Box::pin(async move {
            let instance = call(&mut store, &pre, function, arguments).await;
            (store, instance)
        }));
        let (mut store, instance) = called
            .await
            .map_err(|reason| unsupported(format!("the init function was stopped: {reason}")))?;
        let instance = instance.map_err(|error| explain(&error, store.data()))?;
        let log = written(store.data());
        // The C library keeps its handle to a stream, and no call would have that handle.
        if !store.data().table.is_empty() {
            return Err(Code::InvalidComponent.because(format!(
                "{} used stdin, stdout or stderr, which no call could then use: write with \
                 `skillhost_sdk::log` in place of `println!`, `eprintln!` or `dbg!`\n{log}",
                self.grant.id
            )));
        }

        // Wizer reads an instance by running code in it, and that grows its memory.
        store.data_mut().limiter = Limiter::new(usize::MAX);
        store.set_fuel(u64::MAX).map_err(unsupported)?;
        store.set_epoch_deadline(u32::MAX.into());
        store.set_hostcall_fuel(usize::MAX);
        let mut reader = Reader::new(store, instance, patches);
        let wasm = Wizer::new()
            .snapshot_component(&self.context, &mut reader)
            .await;
        let memories = reader.finish().map_err(unsupported)?;
        let wasm = wasm.map_err(unsupported)?;
        Ok((Snapshot { wasm, log }, memories))
    }

    fn store(&self) -> Store<Guest> {
        let deadline = Instant::now() + Duration::from_millis(self.grant.time_ms.value);
        let call = Call {
            grant: self.grant.clone(),
            task_id: TaskId::FIXED,
            caller: Name::fixed("build"),
            group: Name::fixed("build"),
            fallback: false,
            deadline,
            nested: false,
            record: false,
            outside: Outside::default(),
        };
        let mut store = Store::new(self.pre.engine(), Guest::new(call, deadline));
        store.limiter(|guest| &mut guest.limiter);
        schedule::take_turns(&mut store, deadline);
        store
    }
}

async fn call(
    store: &mut Store<Guest>,
    pre: &InstancePre<Guest>,
    function: &str,
    arguments: impl ComponentNamedList + Lower + 'static,
) -> wasmtime::Result<Instance> {
    store.set_fuel(store.data().grant.fuel.value)?;
    let instance = pre.instantiate_async(&mut *store).await?;
    let function = memory::exported::<_, ()>(store, instance, INIT, function)?;
    function.call_async(store, arguments).await?;
    Ok(instance)
}

fn explain(error: &wasmtime::Error, guest: &Guest) -> Error {
    let grant = &*guest.grant;
    let endless = |spent: String, limit: &str| {
        format!(
            "{} was stopped after {spent}: look for an endless loop, or raise {limit} above that",
            grant.id
        )
    };
    let message = if let Some(refused) = error.downcast_ref::<Refused>() {
        format!("{} {refused}", grant.id)
    } else if error.downcast_ref() == Some(&Trap::OutOfFuel) {
        endless(format!("{} fuel", grant.fuel.value), "max_fuel")
    } else if matches!(error.downcast_ref(), Some(Breach::Time)) {
        endless(
            format!("{} ms", grant.time_ms.value),
            "max_execution_time_ms",
        )
    } else {
        let mut journal = guest.journal.lock();
        verdict::of_stop(error, Phase::Starting, true, grant, &mut journal).to_string()
    };
    // A trap's backtrace is in the journal by now, and a refusal's shows which library asked.
    let asked_by = error
        .downcast_ref::<wasmtime::WasmBacktrace>()
        .filter(|_| error.is::<Refused>())
        .map(ToString::to_string);
    let lines = format!(
        "{message}\n{}{}",
        written(guest),
        asked_by.unwrap_or_default()
    );
    Code::InvalidComponent.because(lines.trim_end())
}

fn written(guest: &Guest) -> String {
    let logs = guest.journal.lock().logs(&guest.grant);
    logs.map(|logs| logs.stdout + &logs.stderr)
        .unwrap_or_default()
}

fn unsupported(reason: impl std::fmt::Display) -> Error {
    Code::InvalidComponent.because(format!(
        "the component cannot be snapshotted: {reason:#}. Use a `LazyLock` in place of #[init]"
    ))
}
