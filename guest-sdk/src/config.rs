//! Settings and secrets, which the manifest asks for under `config` and `secrets`.

use crate::{Failure, host};

/// The value of a setting or secret, or `None` if the operator has not given it to this skill.
pub fn get(key: &str) -> Result<Option<String>, Failure> {
    host::config(key)
}
