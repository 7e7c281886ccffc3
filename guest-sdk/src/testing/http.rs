//! Canned HTTP answers.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use crate::http::{Outgoing, Url};

thread_local! {
    static ANSWERS: RefCell<HashMap<(String, String), HttpAnswer>> = RefCell::default();
    static REQUESTS: RefCell<Vec<HttpRequest>> = RefCell::default();
}

/// What a pretend server says.
#[derive(Debug, Clone)]
#[must_use]
pub struct HttpAnswer {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl HttpAnswer {
    /// An answer with no headers and no body.
    pub fn new(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers
            .push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }
}

/// A request that the skill made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HttpRequest {
    /// The method.
    pub method: String,
    /// The URL, escaped and with no fragment.
    pub url: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// The body.
    pub body: Vec<u8>,
}

/// Answers every request with this method and URL. A request with no answer fails.
pub fn answer_http(method: &str, url: &str, answer: HttpAnswer) {
    let url = Url::parse(url).map_or_else(|_| url.to_owned(), |url| url.as_str().to_owned());
    ANSWERS.with_borrow_mut(|answers| answers.insert((method.to_owned(), url), answer));
}

/// Every request so far, with one for each hop of a redirect.
pub fn http_requests() -> Vec<HttpRequest> {
    REQUESTS.with_borrow(Clone::clone)
}

pub(crate) struct Incoming(HttpAnswer);

pub(crate) fn send(outgoing: &Outgoing) -> Result<Incoming, String> {
    let headers = outgoing.headers.iter();
    let request = HttpRequest {
        method: outgoing.method.to_owned(),
        url: outgoing.url.as_str().to_owned(),
        headers: headers
            .map(|(name, value)| (name.clone(), String::from_utf8_lossy(value).into_owned()))
            .collect(),
        body: outgoing.body.clone().unwrap_or_default(),
    };
    let key = (request.method.clone(), request.url.clone());
    REQUESTS.with_borrow_mut(|requests| requests.push(request));
    ANSWERS
        .with_borrow(|answers| answers.get(&key).cloned().map(Incoming))
        .ok_or_else(|| "no answer was set with testing::answer_http".to_owned())
}

impl Incoming {
    pub(crate) fn status(&self) -> u16 {
        self.0.status
    }

    pub(crate) fn headers(&self) -> Vec<(String, String)> {
        self.0.headers.clone()
    }

    pub(crate) fn body(&self) -> Result<Vec<u8>, String> {
        Ok(self.0.body.clone())
    }
}
