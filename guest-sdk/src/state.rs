//! Data that outlives a call, private to the skill and its caller's group. The manifest asks for it
//! with `state: true`.

use crate::{Failure, host};

/// The bytes under `key`, if there are any.
pub fn get(key: &str) -> Result<Option<Vec<u8>>, Failure> {
    host::state::get(key)
}

/// Stores `value` under `key`, in place of whatever was there.
pub fn set(key: &str, value: impl AsRef<[u8]>) -> Result<(), Failure> {
    host::state::set(key, value.as_ref())
}

/// Removes `key`, which need not exist.
pub fn delete(key: &str) -> Result<(), Failure> {
    host::state::delete(key)
}

/// Atomically adds to a counter and returns the sum. A missing counter starts at zero.
///
/// A counter is stored as decimal ASCII text, which is how [`get`] returns it and [`set`] resets it.
pub fn increment(key: &str, delta: u64) -> Result<u64, Failure> {
    host::state::increment(key, delta)
}

/// Every key, in no particular order.
pub fn keys() -> Result<Vec<String>, Failure> {
    host::state::keys()
}
