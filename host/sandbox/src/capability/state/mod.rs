//! wasi:keyvalue: one bucket, which is the skill's own.

mod throwaway;

use std::sync::Arc;

use skillhost_contract::grant::StateGrant;
use skillhost_contract::limits::MB;
use skillhost_contract::state::{Change, PAGE, check_key, counter};
use skillhost_contract::{Code, Grant};
use wasmtime::component::{HasSelf, Linker, Resource};

use crate::State;
use crate::bindings::wasi::keyvalue::store::{self, Error, KeyResponse};
use crate::bindings::wasi::keyvalue::{atomics, batch};
use crate::guest::Guest;

/// Keeps one guest from holding up the store's one writer.
const MOST_IN_A_BATCH: usize = 1000;

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    store::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    atomics::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    batch::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

pub struct Bucket;

pub(crate) struct Keys {
    state: Option<Arc<dyn State>>,
    /// The cursor that was last given out, and the first key that its page may have.
    next_page: Option<(u64, String)>,
}

impl Keys {
    pub fn new(grant: &Grant, live: Option<Arc<dyn State>>) -> Self {
        let state = match grant.state {
            None => None,
            Some(StateGrant { live: true, .. }) => live,
            Some(StateGrant { quota_bytes, .. }) => {
                Some(Arc::new(throwaway::Throwaway::new(quota_bytes)) as _)
            }
        };
        Self {
            state,
            next_page: None,
        }
    }

    fn granted(&self) -> Result<Arc<dyn State>, Error> {
        self.state.clone().ok_or(Error::AccessDenied)
    }

    /// A cursor counts keys, so that it serves in a later call too. Within a call, a page starts
    /// where the last ended, so changes meanwhile make it miss no key and repeat none.
    async fn page(&mut self, cursor: u64) -> Result<KeyResponse, Error> {
        let (first, skip) = match self.next_page.take() {
            Some((given, first)) if given == cursor => (first, 0),
            _ => (String::new(), cursor),
        };
        let keys = self.granted()?.keys(first, skip).await?;
        // No key has a NUL, so none lies between the last and this.
        self.next_page = keys
            .last()
            .filter(|_| keys.len() as u64 == PAGE)
            .map(|last| (cursor + PAGE, format!("{last}\u{1}")));
        let cursor = self.next_page.as_ref().map(|(cursor, _)| *cursor);
        Ok(KeyResponse { cursor, keys })
    }
}

impl From<skillhost_contract::Error> for Error {
    fn from(error: skillhost_contract::Error) -> Self {
        Self::Other(error.to_string())
    }
}

fn check_batch(keys: usize) -> Result<(), Error> {
    if keys > MOST_IN_A_BATCH {
        return Err(Error::Other(format!(
            "a batch has at most {MOST_IN_A_BATCH} keys"
        )));
    }
    Ok(())
}

impl Guest {
    async fn read_key(&mut self, key: String) -> Result<Option<Vec<u8>>, Error> {
        check_key(&key)?;
        Ok(self.state.granted()?.get(key).await?)
    }

    async fn change_keys(
        &mut self,
        changes: Vec<(String, Change)>,
    ) -> Result<Option<Vec<u8>>, Error> {
        check_batch(changes.len())?;
        changes.iter().try_for_each(|(key, _)| check_key(key))?;
        let state = self.state.granted()?;
        if changes.is_empty() || !self.grant.state.is_some_and(|state| state.live) {
            return Ok(state.change(changes).await?);
        }
        self.journal.lock().record_effect();
        let result = state.change(changes).await;
        // A rejected batch is rolled back. After a storage error it may still have been committed.
        if result
            .as_ref()
            .is_err_and(|error| matches!(error.code, Code::BadRequest | Code::TooLarge))
        {
            self.journal.lock().retract_effect();
        }
        Ok(result?)
    }
}

impl store::Host for Guest {
    fn open(&mut self, identifier: String) -> wasmtime::Result<Result<Resource<Bucket>, Error>> {
        if self.state.state.is_none() {
            let denial = match self.grant.asks_for_state {
                true => self.grant.not_granted("keep state", "state_quota_mb = 16"),
                false => self.grant.not_asked("keep state", "state: true"),
            };
            self.journal.lock().deny(denial);
            return Ok(Err(Error::AccessDenied));
        }
        Ok(match identifier.as_str() {
            "" | "default" => Ok(self.table.push(Bucket)?),
            _ => Err(Error::NoSuchStore),
        })
    }
}

impl store::HostBucket for Guest {
    async fn get(&mut self, _: Resource<Bucket>, key: String) -> Result<Option<Vec<u8>>, Error> {
        self.read_key(key).await
    }

    async fn set(&mut self, _: Resource<Bucket>, key: String, value: Vec<u8>) -> Result<(), Error> {
        self.change_keys(vec![(key, Change::Set(value))])
            .await
            .map(drop)
    }

    async fn delete(&mut self, _: Resource<Bucket>, key: String) -> Result<(), Error> {
        self.change_keys(vec![(key, Change::Delete)])
            .await
            .map(drop)
    }

    async fn exists(&mut self, _: Resource<Bucket>, key: String) -> Result<bool, Error> {
        Ok(self.read_key(key).await?.is_some())
    }

    async fn list_keys(
        &mut self,
        _: Resource<Bucket>,
        cursor: Option<u64>,
    ) -> Result<KeyResponse, Error> {
        self.state.page(cursor.unwrap_or(0)).await
    }

    async fn drop(&mut self, bucket: Resource<Bucket>) -> wasmtime::Result<()> {
        self.table.delete(bucket)?;
        Ok(())
    }
}

impl atomics::Host for Guest {
    async fn increment(
        &mut self,
        _: Resource<Bucket>,
        key: String,
        delta: u64,
    ) -> Result<u64, Error> {
        let sum = self.change_keys(vec![(key, Change::Add(delta))]).await?;
        Ok(counter(&sum.unwrap_or_default())?)
    }
}

impl batch::Host for Guest {
    async fn get_many(
        &mut self,
        _: Resource<Bucket>,
        keys: Vec<String>,
    ) -> Result<Vec<Option<(String, Vec<u8>)>>, Error> {
        check_batch(keys.len())?;
        let mut room = self.grant.resources.max_output_mb as usize * MB;
        let mut entries = Vec::new();
        for key in keys {
            let value = self.read_key(key.clone()).await?;
            let too_large =
                || Error::Other("the values together pass limits.resources.max_output_mb".into());
            room = room
                .checked_sub(value.as_ref().map_or(0, Vec::len))
                .ok_or_else(too_large)?;
            entries.push(value.map(|value| (key, value)));
        }
        Ok(entries)
    }

    async fn set_many(
        &mut self,
        _: Resource<Bucket>,
        entries: Vec<(String, Vec<u8>)>,
    ) -> Result<(), Error> {
        self.change_keys(
            entries
                .into_iter()
                .map(|(key, value)| (key, Change::Set(value)))
                .collect(),
        )
        .await
        .map(drop)
    }

    async fn delete_many(&mut self, _: Resource<Bucket>, keys: Vec<String>) -> Result<(), Error> {
        self.change_keys(keys.into_iter().map(|key| (key, Change::Delete)).collect())
            .await
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_listing_misses_no_key_when_an_earlier_one_is_deleted_meanwhile() {
        let state = Arc::new(throwaway::Throwaway::new(u64::MAX));
        let names = Vec::from_iter((0..=PAGE).map(|number| format!("{number:04}")));
        let set = |name: &String| (name.clone(), Change::Set(Vec::new()));
        state.change(names.iter().map(set).collect()).await.unwrap();
        let call = || Keys {
            state: Some(state.clone()),
            next_page: None,
        };
        let mut keys = call();
        let first = keys.page(0).await.unwrap();
        let (cursor, rest) = (first.cursor.unwrap(), &names[PAGE as usize..]);
        assert_eq!(call().page(cursor).await.unwrap().keys, rest);
        state
            .change(vec![(names[0].clone(), Change::Delete)])
            .await
            .unwrap();
        let second = keys.page(cursor).await.unwrap();
        assert_eq!((&second.keys[..], second.cursor), (rest, None));
    }
}
