//! Why a provider does not get a task.

use std::fmt;
use std::time::Duration;

use skillhost_contract::agent::AgentStatus;
use skillhost_contract::{Name, Status, Version};

#[derive(Debug, Clone)]
pub(crate) enum Reason {
    Retired(Status),
    OtherMajor(Option<u32>),
    OutOfRange,
    NoComponent,
    NoVariant(Name),
    Constraint(String),
    NotLocal,
    NotInOrder,
    Payload(String),
    OlderLacksField(Version),
    BehaviorChanged(Version),
    Unhealthy(AgentStatus, Duration),
    Superseded(Version),
    Tried,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Retired(status) => write!(f, "its version is {status}"),
            Self::OtherMajor(Some(major)) => {
                write!(f, "contract: it does not serve major version {major}")
            }
            Self::OtherMajor(None) => {
                f.write_str("contract: it does not serve the version that was asked for")
            }
            Self::OutOfRange => {
                f.write_str("contract: its version is not in the range that was asked for")
            }
            Self::NoComponent => {
                f.write_str("it is a contract with no component, for agents to provide")
            }
            Self::NoVariant(name) => write!(f, "contract: it has no variant {name}"),
            Self::Constraint(key) => write!(f, "contract: it does not meet the constraint {key}"),
            Self::NotLocal => {
                f.write_str("contract: a variant or a sandbox needs a local provider")
            }
            Self::NotInOrder => f.write_str("its tier is not in the operator's `order`"),
            Self::Payload(fault) => write!(f, "contract: {fault}"),
            Self::OlderLacksField(newest) => write!(
                f,
                "contract: it is older than {newest} and does not declare every field of the payload"
            ),
            Self::BehaviorChanged(newest) => write!(
                f,
                "contract: an accepted behaviour change lies between it and {newest}"
            ),
            Self::Unhealthy(AgentStatus::Draining, _) => f.write_str("it is draining"),
            Self::Unhealthy(_, silent) => write!(
                f,
                "it is unhealthy (last heartbeat {:.1} s ago)",
                silent.as_secs_f64()
            ),
            Self::Superseded(newer) => write!(f, "it is superseded by {newer}"),
            Self::Tried => f.write_str("it has already failed this task"),
        }
    }
}
