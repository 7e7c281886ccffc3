//! The rules of a skill's key-value state, shared by the live store and the throwaway one.

use crate::{Code, Result};

const LONGEST_KEY: usize = 512;

/// What an entry costs beyond its key and value, so that many tiny ones fill a quota too.
const ENTRY_OVERHEAD: u64 = 64;

/// Keys in one answer to `list-keys`.
pub const PAGE: u64 = 1000;

#[derive(Debug, Clone)]
pub enum Change {
    Set(Vec<u8>),
    Delete,
    /// Counters are decimal text, and a missing one is 0.
    Add(u64),
}

/// How much of its quota one namespace holds.
#[derive(Debug, Clone, Copy)]
pub struct Quota {
    pub used: u64,
    pub limit: u64,
}

pub fn check_key(key: &str) -> Result<()> {
    if key.len() > LONGEST_KEY || key.contains('\0') {
        return Err(
            Code::BadRequest.because(format!("a key has at most {LONGEST_KEY} bytes and no NUL"))
        );
    }
    Ok(())
}

pub fn counter(value: &[u8]) -> Result<u64> {
    let number = std::str::from_utf8(value)
        .ok()
        .and_then(|text| text.parse().ok());
    number.ok_or_else(|| Code::BadRequest.because("the value is not a counter"))
}

impl Change {
    /// The key's new value. `quota` is updated only if the change is allowed.
    pub fn apply(
        self,
        key: &str,
        old: Option<&[u8]>,
        quota: &mut Quota,
    ) -> Result<Option<Vec<u8>>> {
        let new = match self {
            Self::Set(value) => Some(value),
            Self::Delete => None,
            Self::Add(delta) => {
                let sum = old.map_or(Ok(0), counter)?.checked_add(delta);
                Some(
                    sum.ok_or_else(|| Code::BadRequest.because("the counter would overflow"))?
                        .to_string()
                        .into_bytes(),
                )
            }
        };
        let cost = |value: Option<&[u8]>| {
            value.map_or(0, |value| (key.len() + value.len()) as u64 + ENTRY_OVERHEAD)
        };
        let used = quota.used.saturating_sub(cost(old)) + cost(new.as_deref());
        // Shrinking is always allowed, so that a lowered quota can be got under.
        if used > quota.limit && used > quota.used {
            return Err(Code::TooLarge.because(format!(
                "the state would pass its quota of {} bytes (state_quota_mb)",
                quota.limit
            )));
        }
        quota.used = used;
        Ok(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_namespace_can_shrink_but_not_grow() {
        let mut quota = Quota {
            used: 0,
            limit: 100,
        };
        let value = Change::Set(vec![0; 35])
            .apply("k", None, &mut quota)
            .unwrap();
        assert_eq!(quota.used, 100);
        assert!(Change::Add(1).apply("n", None, &mut quota).is_err());
        quota.limit = 1;
        assert_eq!(
            Change::Delete
                .apply("k", value.as_deref(), &mut quota)
                .unwrap(),
            None
        );
        assert_eq!(quota.used, 0);
    }
}
