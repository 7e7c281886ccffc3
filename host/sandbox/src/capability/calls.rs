//! skillhost:skill/host: the call's context, and calls to other skills.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use skillhost_contract::tool::client::ClientCall;
use skillhost_contract::{Code, Error, Name};
use wasmtime::component::{HasSelf, Linker};

use crate::Calls;
use crate::bindings::skillhost::skill::host;
use crate::bindings::skillhost::skill::types::{self, CallContext, Failure};
use crate::guest::Guest;
use crate::mask::redact;

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    host::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

pub(crate) struct Nested {
    router: Option<Arc<dyn Calls>>,
    made: BTreeMap<Name, u32>,
}

impl Nested {
    pub fn new(router: Option<Arc<dyn Calls>>) -> Self {
        Self {
            router,
            made: BTreeMap::new(),
        }
    }
}

impl Guest {
    fn permit_call(&self, task_type: &str) -> Result<(Name, Arc<dyn Calls>), String> {
        let grant = &self.grant;
        if let Some(denial) = grant.refuses_call(task_type) {
            return Err(denial);
        }
        let most = grant.resources.max_nested_calls;
        match (grant.calls.get_key_value(task_type), &self.calls.router) {
            (Some((name, _)), Some(router)) if self.calls.made.values().sum::<u32>() < most => {
                Ok((name.clone(), router.clone()))
            }
            _ => Err(format!(
                "{} may make only {most} nested calls (limits.resources.max_nested_calls).",
                grant.id
            )),
        }
    }

    /// Where notices of this kind go, if the manifest lists it.
    pub(super) fn listener(&self, call: ClientCall) -> Option<&dyn Calls> {
        let router = self.calls.router.as_deref();
        router.filter(|_| self.grant.calls.contains_key(call.name()))
    }
}

impl types::Host for Guest {}

impl host::Host for Guest {
    fn context(&mut self) -> CallContext {
        let remaining = self
            .deadline
            .saturating_duration_since(Instant::now())
            .as_millis() as u64;
        CallContext {
            task_id: self.task_id.to_string(),
            caller: self.caller.to_string(),
            variant_name: self.grant.variant.as_ref().map(Name::to_string),
            fallback: self.fallback,
            remaining_ms: if self.grant.deterministic {
                self.grant.time_ms.value
            } else {
                remaining
            },
        }
    }

    async fn call(&mut self, task_type: String, payload: String) -> Result<String, Failure> {
        // A notice runs nothing, so it is neither counted nor an effect.
        if let Some(call) = ClientCall::of(&task_type)
            && let Some(listener) = self.listener(call)
            && let Some(notice) = call.notice(|| redact(&self.grant, &payload))
        {
            listener.notify(notice.map_err(|error| as_failure(&error))?);
            return Ok("{}".into());
        }
        let (task_type, router) = self.permit_call(&task_type).map_err(|denial| {
            self.journal.lock().deny(denial.clone());
            Failure::Unavailable(denial)
        })?;
        let made = self.calls.made.entry(task_type.clone()).or_default();
        let nth = std::mem::replace(made, *made + 1);
        let answer = router.call(&task_type, nth, payload, self.deadline).await;
        let mut journal = self.journal.lock();
        match answer {
            Ok(answer) => {
                journal.canned |= answer.canned;
                Ok(answer.result)
            }
            Err(error) => {
                journal.too_deep |= error.code == Code::MaxDepthExceeded;
                if error.code == Code::Forbidden {
                    journal.deny(error.to_string());
                }
                Err(as_failure(&error))
            }
        }
    }
}

fn as_failure(error: &Error) -> Failure {
    let message = format!("{}: {error}", error.code);
    match error.code {
        _ if error.side_effects_possible => Failure::Failed(message),
        Code::InvalidInput | Code::BadRequest | Code::TooLarge => Failure::InvalidInput(message),
        code if code.is_transient() || code == Code::Timeout => Failure::Unavailable(message),
        _ => Failure::Failed(message),
    }
}
