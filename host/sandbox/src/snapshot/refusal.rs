//! Stops an init function that asks for anything that differs between calls, as a snapshot would
//! give every call the build's answer.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, ResourceType};

use crate::capability;
use crate::guest::Guest;

/// A build's environment is empty, a panic needs stderr, and hash keys are forgotten afterwards.
const ALLOWED: [&str; 4] = [
    "wasi:cli/",
    "wasi:io/",
    "wasi:logging/",
    "wasi:random/insecure-seed",
];

const ATTEMPTS: [(&str, &str); 8] = [
    ("skillhost:skill/", "use a call's context, or run a task"),
    ("wasi:clocks/", "use a clock"),
    ("wasi:config/", "read a setting or a secret"),
    (
        "wasi:filesystem/",
        "use files (`include_bytes!` embeds one)",
    ),
    ("wasi:http/", "use the network"),
    ("wasi:keyvalue/", "use state"),
    ("wasi:random/", "draw random numbers"),
    ("wasi:sockets/", "use the network"),
];

#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "tried to {attempt}, through {interface}. It runs once, in the build, and every call would get \
     the same answer: do that in the skill's function"
)]
pub(super) struct Refused {
    attempt: &'static str,
    interface: String,
}

/// A resource of a refused interface, of which there is never a value.
enum Never {}

pub(super) fn link(component: &Component) -> wasmtime::Result<InstancePre<Guest>> {
    let engine = component.engine();
    let mut linker = capability::linker(engine)?;
    linker.allow_shadowing(true);
    let mut known = Vec::new();
    for (name, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(interface) = import.ty else {
            continue;
        };
        let refused = refusal(name);
        for (member, export) in interface.exports(engine) {
            match (export.ty, refused.clone()) {
                // An interface also lists the resources that it takes from earlier ones.
                (ComponentItem::Resource(resource), refused) if !known.contains(&resource) => {
                    known.push(resource);
                    if refused.is_some() {
                        let never = ResourceType::host::<Never>();
                        linker
                            .instance(name)?
                            .resource(member, never, |_, _| Ok(()))?;
                    }
                }
                (ComponentItem::ComponentFunc(_), Some(refused)) => linker
                    .instance(name)?
                    .func_new(member, move |_, _, _, _| Err(refused.clone().into()))?,
                _ => {}
            }
        }
    }
    linker.instantiate_pre(component)
}

fn refusal(interface: &str) -> Option<Refused> {
    if ALLOWED.iter().any(|start| interface.starts_with(start)) {
        return None;
    }
    let attempt = ATTEMPTS
        .iter()
        .find(|(start, _)| interface.starts_with(start));
    Some(Refused {
        attempt: attempt.map_or("call the host", |(_, attempt)| attempt),
        interface: interface.into(),
    })
}
