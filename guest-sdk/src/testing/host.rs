//! The pretend host, in the same shape as the real one in `wasi`.

use std::{cell::RefCell, collections::HashMap, time::Duration};

pub(crate) use super::{http, state};
use crate::{Context, Failure, log::Level};

thread_local! {
    pub(super) static CONTEXT: RefCell<Context> = RefCell::new(Context {
        task_id: "test-task".into(),
        caller: "test".into(),
        variant: None,
        fallback: false,
        remaining: Duration::from_secs(5),
    });
    pub(super) static CONFIG: RefCell<HashMap<String, String>> = RefCell::default();
    pub(super) static ANSWERS: RefCell<HashMap<String, Result<String, Failure>>> = RefCell::default();
    pub(super) static CALLS: RefCell<Vec<(String, String)>> = RefCell::default();
    pub(super) static LOGS: RefCell<Vec<(Level, String)>> = RefCell::default();
}

pub(crate) fn call(task_type: &str, payload: &str) -> Result<String, Failure> {
    CALLS.with_borrow_mut(|calls| calls.push((task_type.to_owned(), payload.to_owned())));
    ANSWERS
        .with_borrow(|answers| answers.get(task_type).cloned())
        .unwrap_or_else(|| {
            Err(Failure::unavailable(
                "no answer was set with testing::answer_call",
            ))
        })
}

pub(crate) fn context() -> Context {
    CONTEXT.with_borrow(Clone::clone)
}

pub(crate) fn config(key: &str) -> Result<Option<String>, Failure> {
    Ok(CONFIG.with_borrow(|config| config.get(key).cloned()))
}

pub(crate) fn log(level: Level, message: &str) {
    LOGS.with_borrow_mut(|logs| logs.push((level, message.to_owned())));
}
