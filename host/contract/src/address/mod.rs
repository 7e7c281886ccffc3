//! Where a request goes, and whether it may.

mod origin;
mod public;
mod rule;

pub use origin::{Origin, Scheme};
pub use public::is_public;
pub use rule::HostRule;
