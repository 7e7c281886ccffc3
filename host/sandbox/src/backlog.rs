//! Keeps the gate's queue to a length that gets served, so that a refusal comes at once.
//!
//! `pool.max_waiting` alone cannot: a thousand places are ten seconds' work for a skill that takes
//! 20 ms on two cores, and each call that was refused would first have waited its whole time.

use std::time::{Duration, Instant};

pub(crate) struct Backlog {
    /// The longest that a call waits.
    patience: Duration,
    /// Calls that have got a slot by waiting.
    served: u64,
    /// Since a wait ran out, until the host has refused nothing for as long as a wait.
    shortened: Option<Shortened>,
}

struct Shortened {
    places: u64,
    last_refusal: Instant,
}

#[derive(Clone, Copy)]
pub(crate) struct Wait {
    since: Instant,
    served_before: u64,
}

impl Backlog {
    pub fn new(patience: Duration) -> Self {
        Self {
            patience,
            served: 0,
            shortened: None,
        }
    }

    /// `None` if a call with so many ahead of it would wait in vain.
    pub fn join(&mut self, ahead: u64, now: Instant) -> Option<Wait> {
        self.shortened
            .take_if(|queue| now - queue.last_refusal > self.patience);
        if let Some(queue) = self.shortened.as_mut().filter(|it| ahead >= it.places) {
            queue.last_refusal = now;
            return None;
        }
        Some(Wait {
            since: now,
            served_before: self.served,
        })
    }

    /// A short wait adds a place, so the queue grows back when calls get quicker.
    pub fn served(&mut self, wait: Wait, now: Instant) {
        self.served += 1;
        if let Some(queue) = &mut self.shortened {
            queue.places += u64::from(now - wait.since < self.patience / 2);
        }
    }

    /// Leaves places for half as many calls as were served during this wait.
    pub fn ran_out(&mut self, wait: Wait, now: Instant) {
        self.shortened = Some(Shortened {
            places: ((self.served - wait.served_before) / 2).max(1),
            last_refusal: now,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(2);

    #[test]
    fn bursts_of_calls_that_wait_on_a_slow_server_win_their_places_back() {
        let (mut backlog, mut now) = after_serving(0);
        let admitted = Vec::from_iter((0..7).map(|_| {
            let waits = Vec::from_iter((0..36).map_while(|ahead| backlog.join(ahead, now)));
            for wait in &waits {
                backlog.served(*wait, now + Duration::from_millis(600));
            }
            now += Duration::from_millis(1500);
            waits.len()
        }));
        assert_eq!(admitted, [1, 2, 4, 8, 16, 32, 36]);
    }

    /// One whose last wait ran out at the time given, after so many calls were served.
    fn after_serving(calls: u64) -> (Backlog, Instant) {
        let (mut backlog, start) = (Backlog::new(PATIENCE), Instant::now());
        let wait = backlog.join(1000, start).unwrap();
        (0..calls).for_each(|_| backlog.served(wait, start));
        backlog.ran_out(wait, start + PATIENCE);
        (backlog, start + PATIENCE)
    }

    #[test]
    fn a_wait_that_runs_out_shortens_the_queue_but_never_to_nothing() {
        for (served, places) in [(200, 100), (0, 1)] {
            let (mut backlog, now) = after_serving(served);
            assert!(backlog.join(places - 1, now).is_some());
            assert!(backlog.join(places, now).is_none());
        }
    }

    #[test]
    fn only_a_short_wait_lengthens_the_queue() {
        let (mut backlog, now) = after_serving(20);
        let wait = backlog.join(0, now).unwrap();
        backlog.served(wait, now + PATIENCE / 2);
        assert!(backlog.join(10, now).is_none());
        backlog.served(wait, now + PATIENCE / 8);
        assert!(backlog.join(10, now).is_some());
    }

    #[test]
    fn the_queue_is_whole_again_once_refusals_have_stopped() {
        let (mut backlog, now) = after_serving(0);
        assert!((1..10).all(|nth| backlog.join(5, now + PATIENCE * nth).is_none()));
        assert!(backlog.join(1000, now + PATIENCE * 11).is_some());
    }
}
