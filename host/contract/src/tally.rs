//! What waits in a queue, as its bound counts it.

use std::collections::HashMap;

use crate::KeyId;

/// Tasks and bytes: in all, and of each key that has any.
#[derive(Default)]
pub struct Tally {
    all: (u64, u64),
    by_caller: HashMap<KeyId, (u64, u64)>,
}

impl Tally {
    pub fn all(&self) -> (u64, u64) {
        self.all
    }

    pub fn of(&self, caller: &KeyId) -> (u64, u64) {
        self.by_caller.get(caller).copied().unwrap_or_default()
    }

    pub fn callers(&self) -> impl Iterator<Item = &KeyId> {
        self.by_caller.keys()
    }

    pub fn add(&mut self, caller: KeyId, tasks: u64, bytes: u64) {
        for held in [&mut self.all, self.by_caller.entry(caller).or_default()] {
            *held = (held.0 + tasks, held.1 + bytes);
        }
    }

    /// Takes off one task.
    pub fn remove(&mut self, caller: &KeyId, bytes: u64) {
        for held in [&mut self.all]
            .into_iter()
            .chain(self.by_caller.get_mut(caller))
        {
            *held = (held.0.saturating_sub(1), held.1.saturating_sub(bytes));
        }
        if self.of(caller).0 == 0 {
            self.by_caller.remove(caller);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_forgotten_with_its_last_task() {
        let (mut tally, key) = (Tally::default(), KeyId::generate());
        tally.add(key.clone(), 1, 3);
        tally.add(key.clone(), 1, 4);
        tally.remove(&key, 3);
        assert_eq!(tally.of(&key), (1, 4));
        tally.remove(&key, 4);
        assert!(tally.by_caller.is_empty());
    }
}
