//! Where tasks wait for a provider.
//!
//! Tasks that the same providers would take stand in one line, and only the first looks for one.
//! So a provider that comes free wakes one task, however many are waiting. Where several lines
//! could use it, their first tasks look one after another, in the order of their ranks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use skillhost_contract::{Name, Priority, TaskId};
use tokio::sync::Notify;

/// A priority is a head start, so a low one is delayed and never starved.
pub(crate) fn rank(accepted_us: i64, priority: Priority, aging_ms: u32) -> i64 {
    let steps = match priority {
        Priority::High => 0,
        Priority::Normal => 1,
        Priority::Low => 2,
    };
    accepted_us + steps * i64::from(aging_ms) * 1000
}

type Line = BTreeMap<(i64, TaskId), Arc<Waiter>>;

struct Waiter {
    woken: Notify,
    /// `None` once it has left its line.
    relays: Mutex<Option<Vec<Relay>>>,
}

/// The tasks that are still to look at a free provider, the best last. Dropping it wakes the next.
pub(crate) struct Relay(Vec<Arc<Waiter>>);

impl Drop for Relay {
    fn drop(&mut self) {
        while let Some(next) = self.0.pop() {
            if let Some(relays) = &mut *next.relays.lock() {
                if !self.0.is_empty() {
                    relays.push(Self(std::mem::take(&mut self.0)));
                }
                return next.woken.notify_one();
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Lines {
    /// By task type, and then by whatever else sets tasks apart.
    lines: Mutex<HashMap<Name, HashMap<String, Line>>>,
    /// Lets a direct call skip the lock.
    waiting: AtomicUsize,
}

/// A place in a line, until dropped.
pub(crate) struct Place<'a> {
    lines: &'a Lines,
    task_type: Name,
    pub line: String,
    position: (i64, TaskId),
    waiter: Arc<Waiter>,
}

fn wake_first(line: &Line) {
    line.first_key_value()
        .inspect(|(_, waiter)| waiter.woken.notify_one());
}

impl Lines {
    pub fn enter(&self, task_type: &Name, line: String, rank: i64, id: TaskId) -> Place<'_> {
        let waiter = Arc::new(Waiter {
            woken: Notify::new(),
            relays: Mutex::new(Some(Vec::new())),
        });
        self.waiting.fetch_add(1, Ordering::SeqCst);
        self.lines
            .lock()
            .entry(task_type.clone())
            .or_default()
            .entry(line.clone())
            .or_default()
            .insert((rank, id), waiter.clone());
        Place {
            lines: self,
            task_type: task_type.clone(),
            line,
            position: (rank, id),
            waiter,
        }
    }

    /// A provider of these types has come or come free. True if any task was waiting.
    pub fn wake<'n>(&self, task_types: impl IntoIterator<Item = &'n Name>) -> bool {
        if self.waiting.load(Ordering::SeqCst) == 0 {
            return false;
        }
        let all = self.lines.lock();
        let lines = task_types
            .into_iter()
            .filter_map(|name| all.get(name))
            .flat_map(HashMap::values);
        let mut firsts: Vec<_> = lines.filter_map(Line::first_key_value).collect();
        firsts.sort_unstable_by_key(|(position, _)| std::cmp::Reverse(**position));
        let relay = Relay(
            firsts
                .into_iter()
                .map(|(_, waiter)| waiter.clone())
                .collect(),
        );
        drop(all);
        !relay.0.is_empty()
    }

    /// The best rank among the waiting tasks of each wanted type.
    pub fn best_ranks(&self, wanted: impl Fn(&Name) -> bool) -> Vec<(Name, i64)> {
        let best = |lines: &HashMap<String, Line>| {
            lines
                .values()
                .filter_map(|line| Some(line.first_key_value()?.0.0))
                .min()
        };
        self.lines
            .lock()
            .iter()
            .filter(|(name, _)| wanted(name))
            .filter_map(|(name, lines)| Some((name.clone(), best(lines)?)))
            .collect()
    }

    /// The catalog or the configuration has changed, so any task may belong in another line.
    pub fn wake_everyone(&self) {
        self.lines
            .lock()
            .values()
            .flat_map(HashMap::values)
            .flat_map(Line::values)
            .for_each(|waiter| waiter.woken.notify_one());
    }
}

impl Place<'_> {
    pub async fn woken(&self) {
        self.waiter.woken.notified().await;
    }

    /// To be held while the task looks for a provider.
    pub fn take_relays(&self) -> Vec<Relay> {
        self.waiter
            .relays
            .lock()
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default()
    }

    pub fn is_first(&self) -> bool {
        let lines = self.lines.lines.lock();
        let first = lines
            .get(&self.task_type)
            .and_then(|lines| lines.get(&self.line)?.first_key_value());
        first.is_some_and(|(position, _)| *position == self.position)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.lines.waiting.fetch_sub(1, Ordering::SeqCst);
        let relays = self.waiter.relays.lock().take();
        drop(relays);
        let mut all = self.lines.lines.lock();
        let Some(lines) = all.get_mut(&self.task_type) else {
            return;
        };
        let Some(line) = lines.get_mut(&self.line) else {
            return;
        };
        line.remove(&self.position);
        wake_first(line);
        if line.is_empty() {
            lines.remove(&self.line);
        }
        if lines.is_empty() {
            all.remove(&self.task_type);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_firsts_of_several_lines_are_woken_one_at_a_time_by_rank() {
        let (lines, types) = (Lines::default(), ["a", "b"].map(Name::fixed));
        let enter = |nth: usize, line: &str, rank| {
            lines.enter(&types[nth], line.into(), rank, TaskId::FIXED)
        };
        let (last, first, leaver, second) = (
            enter(0, "x", 4),
            enter(1, "x", 1),
            enter(1, "y", 2),
            enter(0, "y", 3),
        );
        let woken = |place: &Place<'_>| place.woken().now_or_never().is_some();
        assert!(lines.wake(&types));
        assert_eq!([&first, &second, &last].map(woken), [true, false, false]);
        drop(leaver);
        drop(first.take_relays());
        assert_eq!([&first, &second, &last].map(woken), [false, true, false]);
        drop(second);
        assert!(woken(&last));
    }

    #[test]
    fn a_low_priority_task_yields_to_new_ones_only_until_it_has_aged() {
        let at = |seconds: i64, priority| rank(seconds * 1_000_000, priority, 30_000);
        assert!(at(59, Priority::High) < at(0, Priority::Low));
        assert!(at(0, Priority::Low) < at(61, Priority::High));
        assert!(at(0, Priority::Normal) < at(1, Priority::Normal));
    }
}
