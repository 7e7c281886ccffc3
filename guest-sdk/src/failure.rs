use std::{error::Error, fmt, iter};

use crate::{CallError, http};

/// Why a skill gave no result. The router decides what to do next from the case.
///
/// `?` turns any error into [`Failure::Failed`], except that an [`http::Error`] and an unavailable
/// callee become [`Failure::Unavailable`]. That conversion is why this type does not itself
/// implement [`Error`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The caller is at fault: no other provider is tried.
    InvalidInput(String),
    /// Something the skill depends on is down: another provider may succeed.
    Unavailable(String),
    /// The skill is at fault: another provider may succeed.
    Failed(String),
}

impl Failure {
    /// Blames the caller.
    pub fn invalid_input(message: impl fmt::Display) -> Self {
        Self::InvalidInput(message.to_string())
    }

    /// Blames something that the skill depends on.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::Unavailable(message.to_string())
    }

    /// Blames the skill.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::Failed(message.to_string())
    }

    /// What went wrong, whoever is to blame.
    pub fn message(&self) -> &str {
        let (Self::InvalidInput(message) | Self::Unavailable(message) | Self::Failed(message)) =
            self;
        message
    }

    fn from_error(error: &(dyn Error + 'static)) -> Self {
        let chain = || iter::successors(Some(error), |&error| error.source());
        let message = chain()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ");
        if chain().any(is_outage) {
            Self::Unavailable(message)
        } else {
            Self::Failed(message)
        }
    }
}

fn is_outage(error: &(dyn Error + 'static)) -> bool {
    error.is::<http::Error>()
        || error
            .downcast_ref::<CallError>()
            .is_some_and(|call| matches!(call.failure, Failure::Unavailable(_)))
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::from_error(&*error.into())
    }
}
