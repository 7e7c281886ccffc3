use std::{cell::OnceCell, fmt};

use serde::Deserialize;

use super::{Error, Url};
use crate::host::http::Incoming;

/// A server's answer, with all of its body.
pub struct Response {
    url: Url,
    status: u16,
    body: Vec<u8>,
    incoming: Incoming,
    /// Fetched on first use: most skills read none, and each costs two allocations.
    headers: OnceCell<Vec<(String, String)>>,
}

impl Response {
    pub(super) fn read(url: Url, status: u16, incoming: Incoming) -> Result<Self, Error> {
        let body = incoming
            .body()
            .map_err(|problem| Error::at(&url, problem))?;
        Ok(Self {
            url,
            status,
            body,
            incoming,
            headers: OnceCell::new(),
        })
    }

    /// The URL that answered, after any redirects.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The response if its status is 2xx, and an error if not.
    pub fn error_for_status(self) -> Result<Self, Error> {
        match self.status {
            200..=299 => Ok(self),
            status => Err(Error::at(
                &self.url,
                format_args!("answered with status {status}"),
            )),
        }
    }

    /// The first value of a header, whose name may be in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers()
            .find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    }

    /// Every header's name and value.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let headers = self.headers.get_or_init(|| self.incoming.headers());
        headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body, which must be UTF-8.
    pub fn text(&self) -> Result<&str, Error> {
        std::str::from_utf8(&self.body)
            .map_err(|error| Error::at(&self.url, format_args!("the body is not UTF-8: {error}")))
    }

    /// The body, read as JSON.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::at(
                &self.url,
                format_args!("the body is not the JSON expected: {error}"),
            )
        })
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Response({} from {})", self.status, self.url)
    }
}
