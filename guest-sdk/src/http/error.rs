use std::fmt;

use super::Url;

/// A request that gave no usable answer. `?` turns it into [`crate::Failure::Unavailable`].
///
/// The message leaves out the URL's query and userinfo, which often hold credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(super) fn new(problem: impl fmt::Display) -> Self {
        Self(problem.to_string())
    }

    pub(super) fn at(url: &Url, problem: impl fmt::Display) -> Self {
        Self(format!("{url}: {problem}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
