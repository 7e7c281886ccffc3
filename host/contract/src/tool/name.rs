//! Tool names, which allow fewer characters than task types do.
//!
//! | Task type | Tool |
//! |---|---|
//! | `calculate_tax` | `calculate_tax` |
//! | `finance.analyze` | `finance__analyze` |
//! | any that this would not give back, or a long one | `_`, its start, `_`, and a hash of it |
//!
//! A name depends on nothing but its task type, and no task type starts with `_`. So registering
//! one type never renames another, and no two share a name.

use crate::{Digest, Name};

const LONGEST: usize = 64;
const DOT: &str = "__";

/// 80 bits, so that nobody can craft a type with another's tool name.
const HASH_DIGITS: usize = 20;

pub fn name_of(task_type: &Name) -> String {
    let readable = task_type.replace('.', DOT);
    if spelt_by(&readable).as_ref() == Some(task_type) {
        return readable;
    }
    let start = task_type.replace(['.', ':'], "_");
    let room = LONGEST - HASH_DIGITS - 2;
    let hash = Digest::of(task_type.as_bytes()).hex();
    format!("_{start:.room$}_{hash:.HASH_DIGITS$}")
}

/// The task type that a tool's name spells out. A hashed name spells none.
pub fn spelt_by(tool: &str) -> Option<Name> {
    let fits = tool.len() <= LONGEST && !tool.contains(['.', ':']);
    fits.then(|| tool.replace(DOT, ".").parse().ok())?
}

pub fn is_hashed(tool: &str) -> bool {
    tool.starts_with('_')
}
