//! Takes a failing provider out of use, and lets it back.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skillhost_contract::config::Breakers;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Closed,
    Cooling,
    Removed,
}

#[derive(Default)]
pub(crate) struct Breaker {
    in_a_row: u32,
    recent: VecDeque<Instant>,
    trip: Option<Trip>,
}

#[derive(Clone, Copy)]
struct Trip {
    standing: Standing,
    since: Instant,
    until: Instant,
}

/// The provider has just been removed.
#[derive(Debug, PartialEq)]
pub(crate) struct Alert;

fn millis(ms: u32) -> Duration {
    Duration::from_millis(ms.into())
}

impl Breaker {
    pub fn standing(&self, now: Instant) -> Standing {
        self.trip
            .filter(|trip| now < trip.until)
            .map_or(Standing::Closed, |trip| trip.standing)
    }

    /// The first attempt after a trip is a probe, and the others wait for its outcome.
    pub fn begin(&mut self, rules: &Breakers, now: Instant) {
        if let Some(trip) = self.trip.as_mut().filter(|trip| now >= trip.until) {
            trip.until = now + millis(rules.cool_ms);
        }
    }

    pub fn succeed(&mut self, started: Instant) {
        self.in_a_row = 0;
        // An attempt from before the trip says nothing about the provider now.
        if self
            .trip
            .take_if(|trip| started >= trip.since)
            .is_some_and(|trip| trip.standing == Standing::Removed)
        {
            self.recent.clear();
        }
    }

    pub fn fail(&mut self, rules: &Breakers, now: Instant) -> Option<Alert> {
        self.in_a_row = self.in_a_row.saturating_add(1);
        self.recent.push_back(now);
        let most = usize::from(rules.remove_above);
        while self.recent.len() > most + 1
            || self
                .recent
                .front()
                .is_some_and(|at| now - *at > millis(rules.window_ms))
        {
            self.recent.pop_front();
        }
        let was_removed = self
            .trip
            .is_some_and(|trip| trip.standing == Standing::Removed);
        let (standing, ms) = if was_removed || self.recent.len() > most {
            (Standing::Removed, rules.remove_ms)
        } else if self.in_a_row >= rules.cool_after.get() {
            (Standing::Cooling, rules.cool_ms)
        } else {
            return None;
        };
        self.trip = Some(Trip {
            standing,
            since: now,
            until: now + millis(ms),
        });
        (standing == Standing::Removed && !was_removed).then_some(Alert)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    #[test]
    fn two_failures_in_a_row_cool_it_for_ten_seconds() {
        let (at, rules, mut breaker) = (clock(), Breakers::default(), Breaker::default());
        breaker.fail(&rules, at(0));
        breaker.succeed(at(0));
        breaker.fail(&rules, at(1));
        assert_eq!(breaker.standing(at(1)), Standing::Closed);
        breaker.fail(&rules, at(2));
        assert_eq!(breaker.standing(at(11)), Standing::Cooling);
        assert_eq!(breaker.standing(at(12)), Standing::Closed);
    }

    #[test]
    fn a_sixth_failure_in_a_minute_removes_it_once_and_one_probe_lets_it_back() {
        let (at, rules, mut breaker) = (clock(), Breakers::default(), Breaker::default());
        let alerts: Vec<_> = (0..7)
            .map(|second| breaker.fail(&rules, at(second)).is_some())
            .collect();
        assert_eq!(alerts, [false, false, false, false, false, true, false]);
        breaker.succeed(at(3));
        assert_eq!(breaker.standing(at(305)), Standing::Removed);
        assert_eq!(breaker.standing(at(306)), Standing::Closed);
        breaker.begin(&rules, at(306));
        assert_eq!(breaker.standing(at(307)), Standing::Removed);
        breaker.succeed(at(306));
        assert_eq!(breaker.standing(at(307)), Standing::Closed);
    }

    #[test]
    fn failures_spread_over_more_than_a_minute_never_remove_it() {
        let (at, rules, mut breaker) = (clock(), Breakers::default(), Breaker::default());
        assert!((0..20).all(|nth| breaker.fail(&rules, at(nth * 13)).is_none()));
    }
}
