//! One call, from the gate to the report of what happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_contract::limits::MB;
use skillhost_contract::manifest::CannedResponse;
use skillhost_contract::{Error, Grant, GuestLogs, Name, Result, TaskId, Usage};
use wasmtime::Store;

use crate::bindings::skillhost::skill::types::Failure;
use crate::capability::files::Mount;
use crate::guest::Guest;
use crate::internal_error::log_internal_error;
use crate::mask::redact;
use crate::verdict::{self, Breach, Phase};
use crate::{Component, Outside, Sandbox, lazy_timer, schedule};

pub struct Call {
    pub grant: Arc<Grant>,
    pub task_id: TaskId,
    pub caller: Name,
    /// The caller's group.
    pub group: Name,
    pub fallback: bool,
    /// When the task's time ends. The grant's own limit starts once the call is admitted.
    pub deadline: Instant,
    /// A nested call never waits for a slot.
    pub nested: bool,
    /// Whether to keep the live HTTP answers, as `http_responses`.
    pub record: bool,
    pub outside: Outside,
}

/// The export to call.
pub enum Entry {
    Invoke(String),
    /// Any other function, with its parameters as the keys of `input`.
    Export {
        name: String,
        input: String,
    },
    Describe,
}

impl Entry {
    /// The call that a manifest with this `export` makes.
    pub fn new(export: Option<&str>, input: String) -> Self {
        match export {
            Some(name) => Self::Export {
                name: name.into(),
                input,
            },
            None => Self::Invoke(input),
        }
    }
}

/// How far a call got, which decides whether its task may be run again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    NeverStarted,
    /// The guest returned a result or a failure of its own.
    Returned,
    /// It trapped or met a limit.
    Stopped,
}

/// `T` is at first the guest's text, which is not yet known to be JSON.
pub struct Run<T = String> {
    pub result: Result<T>,
    pub ending: Ending,
    /// Whether the guest may have had a side effect: an HTTP request with an unsafe method that may
    /// have been sent, or a change to a file or to live state. The router tracks nested calls.
    pub acted: bool,
    pub canned: bool,
    pub usage: Usage,
    pub logs: Option<GuestLogs>,
    pub denials: Vec<String>,
    pub recorded: Vec<CannedResponse>,
}

impl<T> Run<T> {
    pub fn and_then<U>(self, check: impl FnOnce(T) -> Result<U>) -> Run<U> {
        Run {
            result: self.result.and_then(check),
            ending: self.ending,
            acted: self.acted,
            canned: self.canned,
            usage: self.usage,
            logs: self.logs,
            denials: self.denials,
            recorded: self.recorded,
        }
    }

    pub fn never_started(error: Error) -> Self {
        Self {
            result: Err(error),
            ending: Ending::NeverStarted,
            acted: false,
            canned: false,
            usage: Usage::default(),
            logs: None,
            denials: Vec::new(),
            recorded: Vec::new(),
        }
    }
}

impl Sandbox {
    /// Runs one call in a fresh instance. Dropping the future stops the guest and frees its slot.
    pub async fn run(&self, component: Component, entry: Entry, call: Call) -> Run {
        let admission = match self
            .gate
            .admit(call.grant.memory_mb.value, call.nested, call.deadline)
            .await
        {
            Ok(admission) => admission,
            Err(error) => return Run::never_started(error),
        };
        let mounts = match self.mount_resolver.resolve_mounts(&call.grant, &call.group) {
            Ok(mounts) => mounts,
            Err(error) => return Run::never_started(error),
        };
        let run = self.scheduler.drive(Box::pin(async move {
            // Declared first, so that it outlives the instance even when the call is aborted.
            let _admission = admission;
            execute(&component, entry, call, mounts).await
        }));
        run.await.unwrap_or_else(|reason| Run {
            ending: Ending::Stopped,
            acted: true,
            ..Run::never_started(log_internal_error("the host stopped the call", reason))
        })
    }
}

async fn execute(component: &Component, entry: Entry, call: Call, mounts: Vec<Mount>) -> Run {
    let started = Instant::now();
    let own_deadline = started + Duration::from_millis(call.grant.time_ms.value);
    let deadline = own_deadline.min(call.deadline);
    let (fuel, resources) = (call.grant.fuel.value, call.grant.resources);
    let mut guest = Guest::new(call, deadline);
    if let Err(error) = guest.open_directories(mounts) {
        return Run::never_started(error);
    }
    let mut store = Store::new(component.0.pre.engine(), guest);
    store.limiter(|guest| &mut guest.limiter);
    store.set_hostcall_fuel(resources.max_output_mb as usize * MB);
    store.set_max_component_handles(resources.max_handles as usize);
    schedule::take_turns(&mut store, deadline);

    let mut phase = Phase::Starting;
    // Turns end a guest that computes; this ends one that waits.
    let answer = tokio::select! {
        biased;
        answer = enter(&mut store, component, entry, fuel, &mut phase) => answer,
        () = lazy_timer(deadline) => Err(Breach::Time.into()),
    };

    let guest = store.data();
    let (grant, mut journal) = (&*guest.grant, guest.journal.lock());
    let ending = if answer.is_ok() {
        Ending::Returned
    } else {
        Ending::Stopped
    };
    let result = match answer {
        Ok(Ok(text)) => Ok(text),
        Ok(Err(failure)) => Err(verdict::of_failure(&failure, grant, &journal)),
        Err(error) => Err(verdict::of_stop(
            &error,
            phase,
            deadline == own_deadline,
            grant,
            &mut journal,
        )),
    };
    Run {
        result,
        ending,
        acted: journal.close(),
        canned: journal.canned,
        usage: Usage {
            fuel: fuel.saturating_sub(store.get_fuel().unwrap_or(0)),
            memory_bytes: guest.limiter.used as u64,
            duration_us: started.elapsed().as_micros() as u64,
        },
        logs: journal.logs(grant),
        denials: journal
            .denials
            .iter()
            .map(|denial| redact(grant, denial))
            .collect(),
        recorded: std::mem::take(&mut journal.recorded),
    }
}

async fn enter(
    store: &mut Store<Guest>,
    component: &Component,
    entry: Entry,
    fuel: u64,
    phase: &mut Phase,
) -> wasmtime::Result<Result<String, Failure>> {
    store.set_fuel(fuel)?;
    let instance = component.0.pre.instantiate_async(&mut *store).await?;
    *phase = Phase::Calling;
    match entry {
        Entry::Invoke(input) => {
            let export = component.0.invoke.as_ref().map_err(Error::clone)?;
            let invoke = instance
                .get_typed_func::<(&str,), (Result<String, Failure>,)>(&mut *store, export)?;
            Ok(invoke.call_async(store, (&input,)).await?.0)
        }
        Entry::Export { name, input } => {
            let function = component.function(&name)?;
            // Boxed, so that this case does not make the future of every call larger.
            Box::pin(function.call(store, instance, &input)).await
        }
        Entry::Describe => {
            let export = component
                .0
                .describe
                .ok_or_else(|| wasmtime::format_err!("it does not describe itself"))?;
            let contract = instance.get_typed_func::<(), (String,)>(&mut *store, &export)?;
            Ok(Ok(contract.call_async(store, ()).await?.0))
        }
    }
}
