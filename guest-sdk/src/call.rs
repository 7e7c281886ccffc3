use std::fmt;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Failure, host};

/// Runs another task within this call's deadline. The manifest must list it under `calls`.
pub fn call<In, Out>(task_type: &str, input: &In) -> Result<Out, CallError>
where
    In: Serialize + ?Sized,
    Out: DeserializeOwned,
{
    exchange(task_type, input).map_err(|failure| CallError {
        task_type: task_type.to_owned(),
        failure,
    })
}

fn exchange<In, Out>(task_type: &str, input: &In) -> Result<Out, Failure>
where
    In: Serialize + ?Sized,
    Out: DeserializeOwned,
{
    let result = host::call(task_type, &serde_json::to_string(input)?)?;
    serde_json::from_str(&result)
        .map_err(|error| Failure::Failed(format!("unexpected result: {error}")))
}

/// A [`call()`] that gave no result.
///
/// This skill wrote the callee's input, so `?` reports a refused input as [`Failure::Failed`]. To
/// pass the blame on to this skill's own caller, return [`CallError::failure`] instead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallError {
    /// The task that was called.
    pub task_type: String,
    /// The failure, from the callee's point of view.
    pub failure: Failure,
}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task_type, failure } = self;
        let outcome = match failure {
            Failure::InvalidInput(_) => "refused the input that this skill gave it",
            Failure::Unavailable(_) => "is unavailable",
            Failure::Failed(_) => "failed",
        };
        write!(formatter, "{task_type} {outcome}: {failure}")
    }
}

impl std::error::Error for CallError {}
