//! Decides what follows a failed attempt. It does no I/O and reads no clock.
//!
//! A task that is not idempotent is attempted again only if the host knows that the earlier
//! attempt had no side effect.

use std::time::{Duration, Instant};

use skillhost_contract::{Code, Error};

use crate::matching::Tried;

/// The maximum number of retries after attempts that a provider had started to run.
const MAX_RETRIES: u32 = 20;

const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// The longest `timeout_ms`, 30 days. A longer `Retry-After` could overflow the clock.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(2_592_000);

/// How an attempt failed, and therefore whether it may have had a side effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// It never started, because the host's pool was full or a throttle was reached.
    CapacityExceeded,
    /// It never started, because the worker had closed its poll.
    WorkerDisconnected,
    /// The request was never sent, or the provider asked for it to be retried.
    Unavailable { retry_after: Option<Duration> },
    /// The provider failed before it could have a side effect.
    NoSideEffects,
    /// The provider failed, possibly after a side effect.
    PossibleSideEffects,
    /// No response arrived, so the attempt may even have succeeded.
    OutcomeUnknown,
}

impl FailureKind {
    pub fn may_have_side_effects(self) -> bool {
        matches!(self, Self::PossibleSideEffects | Self::OutcomeUnknown)
    }
}

/// What is known about running an attempt again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idempotency {
    /// A second run may repeat a side effect.
    Undeclared,
    /// The type's owner, the provider, the operator or the caller has declared it harmless.
    Declared,
    /// The provider is a component whose grant allows no side effect.
    Pure,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct FailedAttempt {
    pub code: Code,
    pub kind: FailureKind,
    pub idempotency: Idempotency,
}

impl FailedAttempt {
    /// Whether another attempt could repeat a side effect.
    pub fn is_unsafe_to_repeat(self) -> bool {
        self.kind.may_have_side_effects() && self.idempotency == Idempotency::Undeclared
    }

    /// Returns the error with which the task ends if it is not attempted again.
    pub fn annotate_error(self, mut error: Error) -> Error {
        if !self.is_unsafe_to_repeat() {
            return error;
        }
        if self.kind == FailureKind::OutcomeUnknown {
            return build_outcome_unknown_error(error);
        }
        error.side_effects_possible = true;
        error.detail += ". The attempt may have had effects, and the task is not idempotent, so no other provider was tried";
        error
    }
}

pub(crate) fn build_outcome_unknown_error(cause: impl std::fmt::Display) -> Error {
    Code::OutcomeUnknown.because(format!(
        "{cause}. The task may have been done, and it is not idempotent, so it was not run again"
    ))
}

/// Whether the request itself is wrong, so that no other provider should receive it.
pub(crate) fn is_client_error(code: Code) -> bool {
    matches!(
        code,
        Code::InvalidInput | Code::BadRequest | Code::Forbidden | Code::MaxDepthExceeded
    )
}

/// Whether a degraded response may replace `error`. It must not hide that the caller has to correct
/// its request or slow down, or that the task may have had an effect.
pub(crate) fn may_degrade(error: &Error) -> bool {
    !is_client_error(error.code) && error.code != Code::RateLimited && !error.side_effects_possible
}

/// Returns the delay before the retry that follows `failure_count` earlier ones, with jitter.
pub(crate) fn compute_backoff(failure_count: u32) -> Duration {
    let ceiling = INITIAL_BACKOFF.saturating_mul(2_u32.saturating_pow(failure_count));
    ceiling
        .min(MAX_BACKOFF)
        .mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RetryDecision {
    Stop,
    /// Try another provider, and never this one again.
    NextProvider,
    /// Try another provider now, or this one again after a backoff of at least `min_delay`.
    Backoff {
        min_delay: Duration,
    },
}

/// The settings of one task that bound its retries.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RetryPolicy {
    /// The request's `max_retries`, which bounds attempts of every kind.
    pub requested_max_retries: Option<u32>,
    /// `routing.max_retries`.
    pub default_max_retries: u32,
    /// Only a stored task can wait for a provider to recover.
    pub is_stored: bool,
    /// Whether an operator or a degraded response takes over when the providers have failed.
    pub has_last_resort: bool,
}

/// A task's failed attempts so far, and the providers that are excluded because of them.
#[derive(Default)]
pub(crate) struct RetryState {
    attempt_count: u32,
    /// Attempts that a provider reported as failed, and unknown outcomes past [`MAX_RETRIES`].
    failure_count: u32,
    unknown_outcome_count: u32,
    excluded: Vec<Tried>,
    /// The providers whose exclusion expires or has expired.
    backoffs: Vec<Backoff>,
}

struct Backoff {
    provider: Tried,
    attempt_count: u32,
    /// `None` once it has expired.
    until: Option<Instant>,
    follows_reported_failure: bool,
}

impl RetryPolicy {
    /// Decides what follows `failed`, which `state` has already counted.
    fn decide_retry(&self, state: &RetryState, failed: FailedAttempt) -> RetryDecision {
        let max_retries = self
            .requested_max_retries
            .unwrap_or(self.default_max_retries);
        let counts_every_attempt = !self.is_stored || self.requested_max_retries.is_some();
        if is_client_error(failed.code)
            || failed.is_unsafe_to_repeat()
            || (counts_every_attempt && state.attempt_count > max_retries.min(MAX_RETRIES))
            || state.failure_count > MAX_RETRIES
        {
            return RetryDecision::Stop;
        }
        let backoff = RetryDecision::Backoff {
            min_delay: Duration::ZERO,
        };
        match (failed.kind, failed.idempotency) {
            _ if !self.is_stored => RetryDecision::NextProvider,
            (FailureKind::Unavailable { retry_after }, _) => RetryDecision::Backoff {
                min_delay: retry_after.unwrap_or_default(),
            },
            (FailureKind::OutcomeUnknown, _) if state.unknown_outcome_count <= MAX_RETRIES => {
                backoff
            }
            (_, Idempotency::Undeclared) if state.failure_count > max_retries => {
                RetryDecision::Stop
            }
            (_, Idempotency::Declared) if state.failure_count <= max_retries => backoff,
            _ => RetryDecision::NextProvider,
        }
    }

    /// Whether the task waits for a provider that is unavailable. Once a provider has reported a
    /// failure, a configured last resort takes over without that wait.
    pub fn waits_for_recovery(&self, state: &RetryState) -> bool {
        self.is_stored && !(self.has_last_resort && state.failure_count > 0)
    }
}

impl RetryState {
    /// Counts `failed`, excludes its `provider` as `policy` decides, and returns whether the task
    /// may be attempted again.
    pub fn record_failure(
        &mut self,
        policy: &RetryPolicy,
        failed: FailedAttempt,
        provider: Option<Tried>,
        now: Instant,
    ) -> bool {
        self.attempt_count = self.attempt_count.saturating_add(1);
        self.unknown_outcome_count += u32::from(failed.kind == FailureKind::OutcomeUnknown);
        let is_reported = match failed.kind {
            FailureKind::NoSideEffects | FailureKind::PossibleSideEffects => true,
            FailureKind::OutcomeUnknown => self.unknown_outcome_count > MAX_RETRIES,
            _ => false,
        };
        self.failure_count += u32::from(is_reported);
        match (policy.decide_retry(self, failed), &provider) {
            (RetryDecision::Stop, _) => return false,
            (RetryDecision::Backoff { min_delay }, Some(provider)) => {
                let index = self
                    .backoffs
                    .iter()
                    .position(|backoff| backoff.provider == *provider);
                let earlier_count =
                    index.map_or(0, |index| self.backoffs.swap_remove(index).attempt_count);
                self.backoffs.push(Backoff {
                    provider: provider.clone(),
                    attempt_count: earlier_count + 1,
                    until: Some(
                        now + compute_backoff(earlier_count).max(min_delay.min(MAX_RETRY_AFTER)),
                    ),
                    follows_reported_failure: is_reported,
                });
            }
            // `max_retries` is used up, so no provider that has reported a failure is tried again.
            (RetryDecision::NextProvider, _) if failed.idempotency == Idempotency::Declared => {
                self.backoffs
                    .retain(|backoff| !backoff.follows_reported_failure);
            }
            _ => {}
        }
        self.excluded.extend(provider);
        true
    }

    pub fn get_excluded_providers(&self) -> &[Tried] {
        &self.excluded
    }

    pub fn has_failed(&self) -> bool {
        self.attempt_count > 0
    }

    /// Returns the delay before any next attempt, so that a task does not run through a large pool
    /// of unavailable providers without a pause.
    pub fn compute_pool_backoff(&self) -> Option<Duration> {
        let excess_count = (self.backoffs.len() as u32).checked_sub(MAX_RETRIES)?;
        Some(compute_backoff(excess_count))
    }

    /// Returns when the next excluded provider may be tried again.
    pub fn get_next_retry_time(&self) -> Option<Instant> {
        self.backoffs
            .iter()
            .filter_map(|backoff| backoff.until)
            .min()
    }

    /// Ends the exclusions whose backoff is over at `now`.
    pub fn expire_backoffs(&mut self, now: Instant) {
        for backoff in &mut self.backoffs {
            if backoff.until.take_if(|until| *until <= now).is_some() {
                self.excluded
                    .retain(|provider| *provider != backoff.provider);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use skillhost_contract::Name;

    use super::FailureKind::*;
    use super::*;

    const STORED: RetryPolicy = RetryPolicy {
        requested_max_retries: None,
        default_max_retries: 2,
        is_stored: true,
        has_last_resort: false,
    };
    const UNAVAILABLE: FailureKind = Unavailable { retry_after: None };

    /// Returns how many attempts are made when each fails as `kind`, up to 100.
    fn count_attempts(policy: RetryPolicy, kind: FailureKind, idempotency: Idempotency) -> usize {
        let (mut state, mut now) = (RetryState::default(), Instant::now());
        let failed = FailedAttempt {
            code: Code::SkillFailed,
            kind,
            idempotency,
        };
        let mut is_retried = || {
            let provider = Tried::Node(Name::fixed("only"));
            let is_allowed = state.record_failure(&policy, failed, Some(provider), now);
            now += MAX_BACKOFF;
            state.expire_backoffs(now);
            is_allowed && state.get_excluded_providers().is_empty()
        };
        1 + (1..100).take_while(|_| is_retried()).count()
    }

    #[test]
    fn attempts_on_one_provider_depend_on_the_failure_kind() {
        let direct = RetryPolicy {
            is_stored: false,
            ..STORED
        };
        let bounded = RetryPolicy {
            requested_max_retries: Some(4),
            ..STORED
        };
        for (policy, kind, idempotency, expected) in [
            (STORED, UNAVAILABLE, Idempotency::Undeclared, 100),
            (bounded, UNAVAILABLE, Idempotency::Undeclared, 5),
            (direct, UNAVAILABLE, Idempotency::Declared, 1),
            (STORED, OutcomeUnknown, Idempotency::Declared, 23),
            (STORED, OutcomeUnknown, Idempotency::Undeclared, 1),
            (STORED, PossibleSideEffects, Idempotency::Declared, 3),
            (STORED, PossibleSideEffects, Idempotency::Undeclared, 1),
            (STORED, NoSideEffects, Idempotency::Undeclared, 1),
            (STORED, NoSideEffects, Idempotency::Pure, 1),
        ] {
            let actual = count_attempts(policy, kind, idempotency);
            assert_eq!(actual, expected, "{policy:?} {kind:?} {idempotency:?}");
        }
    }

    #[test]
    fn retry_after_longer_than_the_backoff_sets_the_delay() {
        let (mut state, now, delay) = (
            RetryState::default(),
            Instant::now(),
            Duration::from_secs(90),
        );
        let failed = FailedAttempt {
            code: Code::SkillFailed,
            kind: Unavailable {
                retry_after: Some(delay),
            },
            idempotency: Idempotency::Undeclared,
        };
        assert!(state.record_failure(&STORED, failed, Some(Tried::AllLocal), now));
        assert_eq!(state.get_next_retry_time(), Some(now + delay));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_attempt_follows_a_possible_side_effect_or_a_client_error(
            is_stored: bool,
            has_last_resort: bool,
            requested_max_retries in prop::option::of(0..30_u32),
            failures in prop::collection::vec((
                prop::sample::select(vec![UNAVAILABLE, CapacityExceeded, NoSideEffects, PossibleSideEffects, OutcomeUnknown]),
                prop::sample::select(vec![Code::SkillFailed, Code::SkillFailed, Code::Timeout, Code::InvalidInput]),
            ), 1..30),
        ) {
            let policy = RetryPolicy { is_stored, has_last_resort, requested_max_retries, ..STORED };
            let mut state = RetryState::default();
            for (kind, code) in failures {
                let failed = FailedAttempt { code, kind, idempotency: Idempotency::Undeclared };
                let is_retried = state.record_failure(&policy, failed, None, Instant::now());
                if matches!(kind, PossibleSideEffects | OutcomeUnknown) || code == Code::InvalidInput {
                    prop_assert!(!is_retried);
                    prop_assert!(!may_degrade(&failed.annotate_error(code.because("failed"))));
                }
            }
        }
    }
}
