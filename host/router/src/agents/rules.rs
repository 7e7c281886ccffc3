//! What a registration must look like, and whose place it may take.

use std::time::Instant;

use skillhost_contract::agent::{AgentRegistration, Protocol, anothers_node};
use skillhost_contract::{Code, LOCAL, Result, kept};
use skillhost_store::AgentRecord;

use super::Agent;

const MOST_CAPABILITIES: usize = 256;
const LONGEST_NAME: usize = 200;
const MOST_METADATA_BYTES: usize = 16 * 1024;

pub(super) fn check_form(registration: &AgentRegistration) -> Result<(), String> {
    let AgentRegistration {
        node_id,
        endpoint,
        protocol,
        capabilities,
        ttl,
        metadata,
        ..
    } = registration;
    kept::check(registration).map_err(|reason| format!("the registration {reason}"))?;
    let name = registration.name();
    let faults = [
        (
            [LOCAL, crate::stored::PERSON].contains(&&**node_id),
            format!("the node id {node_id} is reserved"),
        ),
        (
            name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control),
            format!("a name has 1 to {LONGEST_NAME} bytes and no control characters"),
        ),
        (
            *protocol == Some(Protocol::Http) && endpoint.is_none(),
            "the protocol http needs an endpoint".into(),
        ),
        (
            *protocol == Some(Protocol::Pull) && endpoint.is_some(),
            "the protocol pull takes no endpoint".into(),
        ),
        (
            !(1..=MOST_CAPABILITIES).contains(&capabilities.len()),
            format!("list 1 to {MOST_CAPABILITIES} capabilities"),
        ),
        (
            ttl.is_some_and(|ttl| !(0.1..=86_400.0).contains(&ttl)),
            "ttl is in seconds, from 0.1 to 86400".into(),
        ),
        (
            kept::bytes(metadata) > MOST_METADATA_BYTES,
            format!("metadata may have at most {MOST_METADATA_BYTES} bytes"),
        ),
    ];
    faults
        .into_iter()
        .find(|(found, _)| *found)
        .map_or(Ok(()), |(_, reason)| Err(reason))
}

/// Whether a registration may take the place of the nodes that have its id or its name.
pub(super) fn check_rivals(
    new: &AgentRecord,
    same_id: Option<&Agent>,
    same_name: Option<&Agent>,
    now: Instant,
) -> Result<()> {
    let name = new.registration.name();
    if same_id.is_some_and(|old| old.key_id != new.key_id) {
        return Err(anothers_node(&new.registration.node_id));
    }
    match same_name {
        Some(old)
            if old.key_id == new.key_id
                && old.registration.endpoint == new.registration.endpoint =>
        {
            Ok(())
        }
        Some(old) if old.vitals(now).silent_for <= old.ttl => Err(Code::Conflict.because(format!(
            "the live node {} is already named {name:?}",
            old.node_id()
        ))),
        _ => Ok(()),
    }
}
