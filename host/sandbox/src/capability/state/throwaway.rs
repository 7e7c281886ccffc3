//! State that starts empty and ends with the call: for variants, drafts and examples.

use std::collections::BTreeMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use skillhost_contract::Result;
use skillhost_contract::state::{Change, PAGE, Quota};

use crate::State;

pub(super) struct Throwaway(Mutex<(BTreeMap<String, Vec<u8>>, Quota)>);

impl Throwaway {
    pub fn new(limit: u64) -> Self {
        Self(Mutex::new((BTreeMap::new(), Quota { used: 0, limit })))
    }
}

#[async_trait]
impl State for Throwaway {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().0.get(&key).cloned())
    }

    async fn keys(&self, first: String, skip: u64) -> Result<Vec<String>> {
        Ok(self
            .0
            .lock()
            .0
            .range(first..)
            .map(|(key, _)| key)
            .skip(skip as usize)
            .take(PAGE as usize)
            .cloned()
            .collect())
    }

    async fn change(&self, changes: Vec<(String, Change)>) -> Result<Option<Vec<u8>>> {
        let (entries, quota) = &mut *self.0.lock();
        let (mut staged, mut after, mut last) = (BTreeMap::new(), *quota, None);
        for (key, change) in changes {
            let old = staged.get(&key).map_or(entries.get(&key), Option::as_ref);
            last = change.apply(&key, old.map(Vec::as_slice), &mut after)?;
            staged.insert(key, last.clone());
        }
        *quota = after;
        for (key, value) in staged {
            match value {
                Some(value) => entries.insert(key, value),
                None => entries.remove(&key),
            };
        }
        Ok(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_batch_that_passes_the_quota_changes_nothing() {
        let state = Throwaway::new(200);
        let set = |key: &str| (key.to_owned(), Change::Set(vec![0; 35]));
        assert!(
            state
                .change(vec![set("a"), set("b"), set("c")])
                .await
                .is_err()
        );
        assert!(state.keys(String::new(), 0).await.unwrap().is_empty());
        state
            .change(vec![set("b"), set("c"), set("c")])
            .await
            .unwrap();
    }
}
