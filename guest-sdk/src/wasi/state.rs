//! State through wasi:keyvalue.

use super::bindings::wasi::keyvalue::{
    atomics,
    store::{self, Bucket, Error},
};
use crate::Failure;

pub(crate) fn get(key: &str) -> Result<Option<Vec<u8>>, Failure> {
    with_bucket(|bucket| bucket.get(key))
}

pub(crate) fn set(key: &str, value: &[u8]) -> Result<(), Failure> {
    with_bucket(|bucket| bucket.set(key, value))
}

pub(crate) fn delete(key: &str) -> Result<(), Failure> {
    with_bucket(|bucket| bucket.delete(key))
}

pub(crate) fn increment(key: &str, delta: u64) -> Result<u64, Failure> {
    with_bucket(|bucket| atomics::increment(bucket, key, delta))
}

pub(crate) fn keys() -> Result<Vec<String>, Failure> {
    with_bucket(|bucket| {
        let mut page = bucket.list_keys(None)?;
        let mut keys = page.keys;
        while page.cursor.is_some() {
            page = bucket.list_keys(page.cursor)?;
            keys.extend(page.keys);
        }
        Ok(keys)
    })
}

fn with_bucket<T>(action: impl FnOnce(&Bucket) -> Result<T, Error>) -> Result<T, Failure> {
    store::open("").and_then(|bucket| action(&bucket)).map_err(|error| match error {
        Error::AccessDenied | Error::NoSuchStore => Failure::failed(
            "this call has no state: the manifest must say `state: true` and the operator must allow it",
        ),
        Error::Other(reason) => Failure::Unavailable(format!("state: {reason}")),
    })
}
