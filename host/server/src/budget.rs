//! Limits the bytes of HTTP bodies that the host holds in memory, in total and for each API key.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Bytes;
use parking_lot::Mutex;
use skillhost_contract::config::Server;
use skillhost_contract::limits::MB;
use skillhost_contract::{Code, Error, KeyId};
use tokio::sync::Notify;
use tokio::time::Instant;

/// A waiter fails once its account's usage has not changed for this long. A burst that is making
/// progress queues, while requests behind stalled connections fail immediately.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The owner of a set of reservations.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    /// Requests with no API key, which are Git webhooks.
    Anonymous,
    Key(KeyId),
    /// A key's lease results. The calls that wait for them may hold all of [`Self::Key`].
    LeaseResults(KeyId),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub account_bytes: usize,
    pub total_bytes: usize,
}

impl Limits {
    pub fn from_config(server: &Server) -> Self {
        let total_bytes = server.max_buffered_mb.get() as usize * MB;
        Self {
            account_bytes: total_bytes.min(server.max_buffered_per_key_mb.get() as usize * MB),
            total_bytes,
        }
    }

    /// The limits for repeatable work, which leave half of an account for results of calls that ran.
    pub fn halve_account(self) -> Self {
        Self {
            account_bytes: self.account_bytes / 2,
            ..self
        }
    }
}

/// The limit that a reservation would exceed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exceeded {
    Account,
    Total,
}

impl Exceeded {
    /// `bodies` names what the budget counts, such as "request bodies".
    pub fn into_error(self, bodies: &str) -> Error {
        match self {
            Self::Account => Code::RateLimited.because(format!(
                "the host buffers too many bytes of {bodies} for this key (server.max_buffered_per_key_mb)"
            )),
            Self::Total => Code::Overloaded.because(format!(
                "the host buffers too many bytes of {bodies} (server.max_buffered_mb)"
            )),
        }
    }
}

struct Usage {
    bytes: usize,
    changed_at: Instant,
}

#[derive(Default)]
struct State {
    accounts: HashMap<Account, Usage>,
    /// Whether a body larger than `Limits::account_bytes`, such as a large sync, is reserved.
    has_oversized_body: bool,
}

/// The buffered bodies of one direction: requests or responses.
#[derive(Default)]
pub(crate) struct Budget {
    state: Mutex<State>,
    /// Written only while `state` is locked. Atomic so that [`Self::is_empty`] takes no lock.
    total_bytes: AtomicUsize,
    released: Notify,
}

impl Budget {
    pub fn is_empty(&self) -> bool {
        self.total_bytes.load(Ordering::Relaxed) == 0
    }

    /// Reserves `bytes` for `account` if `limits` allow it now.
    ///
    /// The last quarter of the total is only for accounts that use little, so that a few keys cannot
    /// exhaust it. One body at a time may be larger than an account's limit, if the account has no
    /// other; it counts as that limit.
    pub fn try_reserve(
        self: &Arc<Self>,
        account: &Account,
        bytes: usize,
        limits: Limits,
    ) -> Result<Reservation, Exceeded> {
        let mut state = self.state.lock();
        self.check_capacity(&state, account, bytes, limits)?;
        let is_oversized = bytes > limits.account_bytes;
        let bytes = bytes.min(limits.account_bytes);
        let changed_at = Instant::now();
        let usage = state.accounts.entry(account.clone()).or_insert(Usage {
            bytes: 0,
            changed_at,
        });
        usage.bytes += bytes;
        usage.changed_at = changed_at;
        state.has_oversized_body |= is_oversized;
        self.total_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(Reservation {
            budget: self.clone(),
            account: account.clone(),
            bytes,
            is_oversized,
        })
    }

    /// As [`Self::try_reserve`], but waits up to `timeout` for capacity.
    pub async fn reserve(
        self: &Arc<Self>,
        account: &Account,
        bytes: usize,
        limits: Limits,
        timeout: Duration,
    ) -> Result<Reservation, Exceeded> {
        let attempt = || self.try_reserve(account, bytes, limits);
        self.retry_on_release(account, timeout, attempt).await
    }

    /// Waits up to `timeout` until `bytes` could be reserved, and reserves nothing.
    pub async fn wait_for_capacity(
        &self,
        account: &Account,
        bytes: usize,
        limits: Limits,
        timeout: Duration,
    ) -> Result<(), Exceeded> {
        let attempt = || self.check_capacity(&self.state.lock(), account, bytes, limits);
        self.retry_on_release(account, timeout, attempt).await
    }

    fn check_capacity(
        &self,
        state: &State,
        account: &Account,
        bytes: usize,
        limits: Limits,
    ) -> Result<(), Exceeded> {
        let used_bytes = state.accounts.get(account).map_or(0, |usage| usage.bytes);
        let counted_bytes = bytes.min(limits.account_bytes);
        if used_bytes + counted_bytes > limits.account_bytes {
            return Err(Exceeded::Account);
        }
        let uses_little = used_bytes == 0 || used_bytes + bytes <= limits.account_bytes / 4;
        let available_bytes = match uses_little {
            true => limits.total_bytes,
            false => limits.total_bytes / 4 * 3,
        };
        if self.total_bytes.load(Ordering::Relaxed) + counted_bytes > available_bytes
            || (bytes > counted_bytes && state.has_oversized_body)
        {
            return Err(Exceeded::Total);
        }
        Ok(())
    }

    async fn retry_on_release<T>(
        &self,
        account: &Account,
        timeout: Duration,
        attempt: impl Fn() -> Result<T, Exceeded>,
    ) -> Result<T, Exceeded> {
        let started_at = Instant::now();
        loop {
            // Created before the attempt, so that no release in between is missed.
            let released = self.released.notified();
            let exceeded = match attempt() {
                Ok(value) => return Ok(value),
                Err(exceeded) => exceeded,
            };
            let changed_at = (self.state.lock().accounts.get(account))
                .map_or(started_at, |usage| usage.changed_at);
            let remaining = STALL_TIMEOUT
                .saturating_sub(changed_at.elapsed())
                .min(timeout.saturating_sub(started_at.elapsed()));
            if remaining.is_zero() {
                return Err(exceeded);
            }
            tokio::time::timeout(remaining, released).await.ok();
        }
    }

    fn release(&self, account: &Account, bytes: usize, is_oversized: bool) {
        {
            let mut state = self.state.lock();
            state.has_oversized_body &= !is_oversized;
            self.total_bytes.fetch_sub(bytes, Ordering::Relaxed);
            if let Some(usage) = state.accounts.get_mut(account) {
                usage.bytes -= bytes;
                usage.changed_at = Instant::now();
                if usage.bytes == 0 {
                    state.accounts.remove(account);
                }
            }
        }
        self.released.notify_waiters();
    }
}

/// Bytes that count against a [`Budget`] until this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    account: Account,
    bytes: usize,
    is_oversized: bool,
}

impl Reservation {
    /// Releases everything above `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        if bytes < self.bytes {
            let was_oversized = std::mem::take(&mut self.is_oversized);
            self.budget
                .release(&self.account, self.bytes - bytes, was_oversized);
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget
            .release(&self.account, self.bytes, self.is_oversized);
    }
}

/// Returns `data` as bytes that keep `reservations` until the last of them is written to the socket.
pub(crate) fn attach_reservations(data: Bytes, reservations: Vec<Reservation>) -> Bytes {
    struct Owner {
        data: Bytes,
        _reservations: Vec<Reservation>,
    }
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.data
        }
    }
    Bytes::from_owner(Owner {
        data,
        _reservations: reservations,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits {
        account_bytes: 100,
        total_bytes: 400,
    };

    fn try_reserve(
        budget: &Arc<Budget>,
        key: &'static str,
        bytes: usize,
    ) -> Result<Reservation, Exceeded> {
        budget.try_reserve(&Account::Key(key.parse().unwrap()), bytes, LIMITS)
    }

    #[test]
    fn the_last_quarter_of_the_total_is_only_for_accounts_that_use_little() {
        let budget = Arc::default();
        let _full = ["a", "b", "c"].map(|key| try_reserve(&budget, key, 100).unwrap());
        assert_eq!(try_reserve(&budget, "a", 1).err(), Some(Exceeded::Account));
        let _small = [10, 15].map(|bytes| try_reserve(&budget, "d", bytes).unwrap());
        assert_eq!(try_reserve(&budget, "d", 1).err(), Some(Exceeded::Total));
        let _first = try_reserve(&budget, "e", 75).unwrap();
        assert_eq!(try_reserve(&budget, "f", 1).err(), Some(Exceeded::Total));
    }

    #[test]
    fn only_one_body_at_a_time_exceeds_the_account_limit() {
        let budget = Arc::default();
        let mut first = try_reserve(&budget, "a", 1000).unwrap();
        assert_eq!(try_reserve(&budget, "b", 101).err(), Some(Exceeded::Total));
        try_reserve(&budget, "b", 100).unwrap();
        first.shrink_to(10);
        let second = try_reserve(&budget, "b", 1000).unwrap();
        drop((first, second));
        assert!(budget.is_empty() && budget.state.lock().accounts.is_empty());
    }
}
