use serde::Serialize;

use super::{Error, Response, Url, redirect};
use crate::host;

/// A request that is being built. A mistake in it is reported by [`Request::send`].
#[must_use = "a request does nothing until it is sent"]
pub struct Request(Result<Outgoing, Error>);

/// One hop.
pub(crate) struct Outgoing {
    pub(crate) method: &'static str,
    pub(crate) url: Url,
    /// Names are in lower case.
    pub(crate) headers: Vec<(String, Vec<u8>)>,
    pub(crate) body: Option<Vec<u8>>,
}

impl Outgoing {
    fn default_header(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        if !self.headers.iter().any(|(existing, _)| existing == name) {
            self.headers.push((name.to_owned(), value.into()));
        }
    }
}

impl Request {
    pub(super) fn new(method: &'static str, url: &str) -> Self {
        Self(Url::parse(url).map(|url| Outgoing {
            method,
            url,
            headers: Vec::new(),
            // Some servers refuse these methods without a length, even a length of zero.
            body: matches!(method, "POST" | "PUT" | "PATCH").then(Vec::new),
        }))
    }

    /// Adds a query parameter, escaping its name and value.
    pub fn query(self, name: &str, value: &str) -> Self {
        self.edit(|request| {
            request.url = request.url.with_query(name, value)?;
            Ok(())
        })
    }

    /// Sets a header, in place of any earlier value.
    pub fn header(self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.edit(|request| {
            let name = name.to_ascii_lowercase();
            request.headers.retain(|(existing, _)| *existing != name);
            request.headers.push((name, value.into()));
            Ok(())
        })
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        self.edit(|request| {
            request.body = Some(body.into());
            Ok(())
        })
    }

    /// Sets the body to `value` as JSON, and the content type unless it is set already.
    pub fn json(self, value: &(impl Serialize + ?Sized)) -> Self {
        self.edit(|request| {
            let body = serde_json::to_vec(value).map_err(|error| {
                Error::at(
                    &request.url,
                    format_args!("the body cannot be written as JSON: {error}"),
                )
            })?;
            request.body = Some(body);
            request.default_header("content-type", "application/json");
            Ok(())
        })
    }

    /// Sends the request and reads the whole answer. A 4xx or 5xx status is not an error here: see
    /// [`Response::error_for_status`].
    pub fn send(self) -> Result<Response, Error> {
        let mut request = self.0?;
        if let Some(length) = request.body.as_ref().map(Vec::len) {
            request.default_header("content-length", length.to_string());
        }
        for _ in 0..=redirect::LIMIT {
            let incoming =
                host::http::send(&request).map_err(|problem| Error::at(&request.url, problem))?;
            let status = incoming.status();
            match redirect::location(status, &incoming) {
                Some(location) => redirect::follow(&mut request, status, &location)?,
                None => return Response::read(request.url, status, incoming),
            }
        }
        Err(Error::at(
            &request.url,
            format_args!("more than {} redirects", redirect::LIMIT),
        ))
    }

    fn edit(self, change: impl FnOnce(&mut Outgoing) -> Result<(), Error>) -> Self {
        Self(
            self.0
                .and_then(|mut request| change(&mut request).map(|()| request)),
        )
    }
}
