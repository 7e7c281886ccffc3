//! The operator's rate and concurrency limits for one skill or key.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use skillhost_contract::config::Policy;
use skillhost_contract::{Code, Result};

pub(crate) struct Throttle {
    /// Such as `skills.report`.
    table: String,
    max_concurrent: Option<NonZeroU32>,
    rate: Option<(NonZeroU32, Arc<DefaultDirectRateLimiter>)>,
    running: Arc<AtomicU32>,
    /// Whether a timer is running for the tasks that wait for the rate.
    alarm: Arc<AtomicBool>,
}

/// One running call, until dropped.
pub(crate) struct Turn(Arc<AtomicU32>);

impl Throttle {
    /// Carries on from `earlier`, so that a reload neither forgets running calls nor refills a rate.
    pub fn new(table: String, policy: Policy, earlier: Option<&Self>) -> Option<Self> {
        let rate = policy.rate_per_second.map(|rate| {
            let kept = earlier
                .and_then(|earlier| earlier.rate.clone())
                .filter(|(earlier, _)| *earlier == rate);
            kept.unwrap_or_else(|| (rate, RateLimiter::direct(Quota::per_second(rate)).into()))
        });
        let running = earlier
            .map(|earlier| earlier.running.clone())
            .unwrap_or_default();
        (rate.is_some() || policy.max_concurrent.is_some()).then_some(Self {
            table,
            max_concurrent: policy.max_concurrent,
            rate,
            running,
            alarm: Arc::default(),
        })
    }

    pub fn check_rate(&self) -> Result<()> {
        let Some((rate, _)) = self.rate.as_ref().filter(|_| self.spend().is_err()) else {
            return Ok(());
        };
        Err(Code::RateLimited.because(format!(
            "more than {rate} calls a second ({}.rate_per_second)",
            self.table
        )))
    }

    /// Counts a call against the rate, or says how long it is until that allows one.
    fn spend(&self) -> Result<(), Duration> {
        self.rate.as_ref().map_or(Ok(()), |(_, limiter)| {
            limiter
                .check()
                .map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
        })
    }

    fn take_turn(&self) -> Result<Turn> {
        let most = self.max_concurrent.map_or(u32::MAX, NonZeroU32::get);
        self.running
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |running| {
                (running < most).then(|| running + 1)
            })
            .map_err(|_| {
                Code::RateLimited.because(format!(
                    "more than {most} calls at once ({}.max_concurrent)",
                    self.table
                ))
            })?;
        Ok(Turn(self.running.clone()))
    }

    pub fn enter(&self) -> Result<Turn> {
        let turn = self.take_turn()?;
        self.check_rate().map(|()| turn)
    }

    /// For a task that can wait. If the rate refuses it, `wake` is called when that allows a call,
    /// once for all who were refused meanwhile.
    pub fn enter_or_wake(&self, wake: impl FnOnce() + Send + 'static) -> Option<Turn> {
        let turn = self.take_turn().ok()?;
        let Err(pause) = self.spend() else {
            return Some(turn);
        };
        if !self.alarm.swap(true, Ordering::SeqCst) {
            let alarm = self.alarm.clone();
            tokio::spawn(async move {
                tokio::time::sleep(pause).await;
                alarm.store(false, Ordering::SeqCst);
                wake();
            });
        }
        None
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
