//! How a stored task moves from status to status. Exactly one outcome is ever recorded.

use jiff::Timestamp;
use skillhost_contract::stored::{Progress, Running};
use skillhost_contract::{Attempt, Code, ErrorSummary, Json, Name, Outcome, Route, TaskStatus};

use crate::retry::build_outcome_unknown_error;

/// The `route_to` of a result that a person gave.
pub(crate) const PERSON: &str = "person";

/// An idempotent task fails once it was running at this many stops of a host: it may be their cause.
const MAX_CRASHES: u32 = 5;

/// A task that waits for an unavailable provider keeps this many attempts, half of them the first.
const MAX_LISTED_ATTEMPTS: usize = 40;

#[derive(Debug, Clone)]
pub(crate) enum Event {
    /// A task that was accepted with no major is about to run on this one.
    Settle(u32),
    Start(Running),
    /// The attempt with this number never started after all.
    Withdraw(u32),
    /// The attempt with this number is over, and the task may be run again.
    Retry(u32, Attempt),
    /// The attempt with this number is over, and the task must not be run again.
    Halt(u32, Attempt, ErrorSummary),
    /// The host stopped while the current attempt ran.
    Recover,
    Succeed(u32, Box<Outcome>),
    Fail(ErrorSummary),
    Degrade(ErrorSummary, Json),
    Escalate(ErrorSummary, Timestamp),
    Resolve(Json, Name),
    Cancel,
    /// The webhook or callback for this status has been dealt with.
    Told(TaskStatus),
}

/// Whether a pending task must not start again: its `error` is set and it only awaits its ending.
pub(crate) fn is_halted(progress: &Progress) -> bool {
    progress.status == TaskStatus::Pending && progress.error.is_some()
}

/// The task after an event, or `None` if the event comes too late or out of turn.
pub(crate) fn apply(before: &Progress, event: Event, now: Timestamp) -> Option<Progress> {
    use TaskStatus::*;
    let current = |attempt: u32| attempt == before.attempt;
    let mut after = before.clone();
    after.running = None;
    after.status = match (before.status, event) {
        (status, Event::Told(told))
            if status == told && (status == Escalated || status.has_ended()) =>
        {
            after.told = true;
            return Some(after);
        }
        (Pending, Event::Settle(major)) if before.major.is_none() => {
            after.major = Some(major);
            Pending
        }
        (Pending, Event::Start(running)) if !is_halted(before) => {
            after.attempt += 1;
            after.running = Some(running);
            Running
        }
        (Running, Event::Withdraw(attempt)) if current(attempt) => Pending,
        (Running, Event::Retry(attempt, record)) if current(attempt) => {
            after.attempts.push(record);
            Pending
        }
        (Running, Event::Halt(attempt, record, error)) if current(attempt) => {
            after.error = Some(error);
            after.attempts.push(record);
            Pending
        }
        (Running, Event::Recover) => {
            const CAUSE: &str = "the host stopped while this attempt ran";
            let running = before.running.as_ref()?;
            let crash_count = before.crash_count.unwrap_or(0) + 1;
            after.crash_count = Some(crash_count);
            after.attempts.push(cut_short(running, CAUSE));
            if !running.repeatable {
                after.error = Some(build_outcome_unknown_error(CAUSE).summary());
            } else if crash_count >= MAX_CRASHES {
                let reason = format!(
                    "a host stopped {crash_count} times while this task ran, so it was not run again"
                );
                after.error = Some(Code::SkillFailed.because(reason).summary());
            }
            Pending
        }
        (Running, Event::Succeed(attempt, outcome)) if current(attempt) => {
            let Outcome {
                result,
                route,
                usage,
                mut attempts,
                ..
            } = *outcome;
            after.attempts.extend(attempts.pop());
            (after.result, after.route, after.usage) = (Some(result), Some(route), Some(usage));
            Succeeded
        }
        (Pending | Escalated, Event::Fail(error)) => {
            after.error = Some(error);
            Failed
        }
        (Pending | Escalated, Event::Degrade(cause, template)) => {
            after.error = Some(
                Code::Degraded
                    .because(format!("nobody answered: {}", cause.message))
                    .summary(),
            );
            after.degraded_response = Some(template);
            Degraded
        }
        (Pending, Event::Escalate(error, until)) => {
            (after.error, after.escalated_until) = (Some(error), Some(until));
            Escalated
        }
        (Escalated, Event::Resolve(result, by)) => {
            let route = Route {
                route_to: Name::fixed(PERSON),
                skill: None,
                version: None,
                variant: None,
                fallback: true,
                canned: false,
                edge: false,
            };
            (after.result, after.route, after.resolved_by, after.error) =
                (Some(result), Some(route), Some(by), None);
            Succeeded
        }
        (Pending | Running | Escalated, Event::Cancel) => {
            let cause = "the task was cancelled while this attempt ran";
            after.attempts.extend(
                before
                    .running
                    .as_ref()
                    .map(|running| cut_short(running, cause)),
            );
            after.error = None;
            Cancelled
        }
        _ => return None,
    };
    if after.attempts.len() > MAX_LISTED_ATTEMPTS {
        after.attempts.remove(MAX_LISTED_ATTEMPTS / 2);
        *after.attempts_omitted.get_or_insert(0) += 1;
    }
    after.told = false;
    after.finished_at = after.status.has_ended().then_some(now);
    Some(after)
}

fn cut_short(running: &Running, cause: &str) -> Attempt {
    Attempt {
        route_to: running.route_to.clone(),
        error: Some(Code::OutcomeUnknown.because(cause).summary()),
        skill: None,
        denials: Vec::new(),
        logs: None,
        trail: None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use skillhost_contract::{TaskId, Usage};

    use super::*;

    fn json(text: &str) -> Json {
        serde_json::from_str(text).unwrap()
    }

    fn running(repeatable: bool) -> Running {
        Running {
            route_to: Name::fixed("node"),
            repeatable,
            is_in_memory_only: false,
        }
    }

    fn succeed(attempt: u32) -> Event {
        let route = Route {
            route_to: Name::fixed("node"),
            skill: None,
            version: None,
            variant: None,
            fallback: false,
            canned: false,
            edge: false,
        };
        let result = json(&attempt.to_string());
        Event::Succeed(
            attempt,
            Box::new(Outcome {
                task_id: TaskId::FIXED,
                status: TaskStatus::Succeeded,
                result,
                route,
                attempts: Vec::new(),
                usage: Usage::default(),
            }),
        )
    }

    /// `None` is a crash of the host.
    fn any_event() -> impl Strategy<Value = Option<Event>> {
        let error = || Code::SkillFailed.because("no").summary();
        let record = move || cut_short(&running(true), "no");
        prop_oneof![
            8 => any::<bool>().prop_map(|repeatable| Some(Event::Start(running(repeatable)))),
            2 => (1..4_u32).prop_map(|major| Some(Event::Settle(major))),
            2 => (0..4_u32).prop_map(|attempt| Some(Event::Withdraw(attempt))),
            6 => (0..4_u32).prop_map(move |attempt| Some(Event::Retry(attempt, record()))),
            2 => (0..4_u32).prop_map(move |attempt| Some(Event::Halt(attempt, record(), error()))),
            4 => (0..4_u32).prop_map(|attempt| Some(succeed(attempt))),
            1 => Just(Some(Event::Fail(error()))),
            1 => Just(Some(Event::Degrade(error(), json("0")))),
            2 => Just(Some(Event::Escalate(error(), Timestamp::UNIX_EPOCH))),
            2 => Just(Some(Event::Resolve(json("null"), Name::fixed("ada")))),
            1 => Just(Some(Event::Cancel)),
            1 => Just(Some(Event::Told(TaskStatus::Succeeded))),
            4 => Just(None),
        ]
    }

    /// Each step that was allowed: the task before, the event, and the task as read back after.
    fn history(events: Vec<Option<Event>>) -> Vec<(Progress, Option<Event>, Progress)> {
        let mut task = Progress::default();
        let step = |event: Option<Event>| {
            let after = apply(
                &task,
                event.clone().unwrap_or(Event::Recover),
                Timestamp::UNIX_EPOCH,
            )?;
            let after: Progress =
                serde_json::from_str(&serde_json::to_string(&after).unwrap()).unwrap();
            Some((std::mem::replace(&mut task, after.clone()), event, after))
        };
        events.into_iter().filter_map(step).collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, cases: 1000, ..Config::default() })]

        #[test]
        fn an_outcome_never_changes(events in prop::collection::vec(any_event(), 0..30)) {
            for (before, _, after) in history(events).into_iter().filter(|(before, ..)| before.status.has_ended()) {
                let text = |progress: Progress| serde_json::to_string(&Progress { told: false, ..progress }).unwrap();
                prop_assert_eq!(text(before), text(after));
            }
        }

        #[test]
        fn a_settled_major_never_changes(events in prop::collection::vec(any_event(), 0..30)) {
            for (before, _, after) in history(events) {
                prop_assert!(before.major.is_none() || before.major == after.major);
            }
        }

        #[test]
        fn only_success_has_a_result_and_only_from_the_current_attempt(events in prop::collection::vec(any_event(), 0..30)) {
            for (_, event, after) in history(events) {
                prop_assert_eq!(after.result.is_some(), after.status == TaskStatus::Succeeded);
                prop_assert_eq!(after.degraded_response.is_some(), after.status == TaskStatus::Degraded);
                prop_assert_eq!(after.running.is_some(), after.status == TaskStatus::Running);
                prop_assert_eq!(after.finished_at.is_some(), after.status.has_ended());
                if let Some(Event::Succeed(..)) = event {
                    prop_assert_eq!(after.result.unwrap().to_string(), after.attempt.to_string());
                }
            }
        }

        #[test]
        fn nothing_starts_after_an_unrepeatable_attempt_was_cut_short(events in prop::collection::vec(any_event(), 0..30)) {
            let mut barred = false;
            for (before, event, _) in history(events) {
                prop_assert!(!(barred && matches!(event, Some(Event::Start(_)))));
                barred |= matches!(event, Some(Event::Halt(..))) || (event.is_none() && !before.running.unwrap().repeatable);
            }
        }

        #[test]
        fn a_task_that_has_not_ended_can_always_end(events in prop::collection::vec(any_event(), 0..30)) {
            for (.., task) in history(events).into_iter().filter(|(.., task)| !task.status.has_ended()) {
                let idle = apply(&task, Event::Recover, Timestamp::UNIX_EPOCH).unwrap_or(task);
                let failed = apply(&idle, Event::Fail(Code::Timeout.because("late").summary()), Timestamp::UNIX_EPOCH);
                prop_assert_eq!(failed.map(|task| task.status), Some(TaskStatus::Failed));
            }
        }
    }

    #[test]
    fn attempt_list_keeps_the_first_and_latest_and_counts_the_rest() {
        let retry =
            |number: u32| Event::Retry(number, cut_short(&running(true), &number.to_string()));
        let events = (1..=100).flat_map(|number| [Event::Start(running(true)), retry(number)]);
        let (.., task) = history(events.map(Some).collect()).pop().unwrap();
        let numbers = task.attempts.iter().map(|attempt| {
            attempt
                .error
                .as_ref()
                .unwrap()
                .message
                .parse::<u32>()
                .unwrap()
        });
        assert!(numbers.eq((1..=20).chain(81..=100)));
        assert_eq!(task.attempts_omitted, Some(60));
    }

    #[test]
    fn late_result_from_a_superseded_attempt_is_refused() {
        let steps = history(vec![
            Some(Event::Start(running(true))),
            None,
            Some(Event::Start(running(true))),
            Some(succeed(1)),
        ]);
        assert_eq!(
            steps.last().map(|(.., task)| (task.status, task.attempt)),
            Some((TaskStatus::Running, 2))
        );
    }
}
