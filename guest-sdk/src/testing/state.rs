//! State in memory.

use std::{cell::RefCell, collections::BTreeMap};

use crate::Failure;

thread_local! {
    static STATE: RefCell<BTreeMap<String, Vec<u8>>> = RefCell::default();
}

pub(crate) fn get(key: &str) -> Result<Option<Vec<u8>>, Failure> {
    Ok(STATE.with_borrow(|state| state.get(key).cloned()))
}

pub(crate) fn set(key: &str, value: &[u8]) -> Result<(), Failure> {
    STATE.with_borrow_mut(|state| state.insert(key.to_owned(), value.to_owned()));
    Ok(())
}

pub(crate) fn delete(key: &str) -> Result<(), Failure> {
    STATE.with_borrow_mut(|state| state.remove(key));
    Ok(())
}

pub(crate) fn increment(key: &str, delta: u64) -> Result<u64, Failure> {
    let count = match get(key)? {
        Some(bytes) => String::from_utf8_lossy(&bytes).parse::<u64>().ok(),
        None => Some(0),
    };
    let sum = count
        .and_then(|count| count.checked_add(delta))
        .ok_or_else(|| {
            Failure::Unavailable(format!("state: {key} is not a counter, or would overflow"))
        })?;
    set(key, sum.to_string().as_bytes())?;
    Ok(sum)
}

pub(crate) fn keys() -> Result<Vec<String>, Failure> {
    Ok(STATE.with_borrow(|state| state.keys().cloned().collect()))
}
