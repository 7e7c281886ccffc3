//! A blocking HTTP client. The manifest asks for it with `network_access` and `allowed_hosts`.
//!
//! ```
//! use skillhost_sdk::{Failure, http};
//! # use skillhost_sdk::testing::{HttpAnswer, answer_http};
//! # answer_http("GET", "https://rates.example/USD?in=CNY", HttpAnswer::new(200).body("7.2"));
//!
//! let response = http::get("https://rates.example/USD").query("in", "CNY").send()?;
//! let rate: f64 = response.error_for_status()?.json()?;
//! assert_eq!(rate, 7.2);
//! # Ok::<(), Failure>(())
//! ```
//!
//! Up to five redirects are followed. Each is a new request, so the host checks every hop. The host
//! also limits the time and the bytes.

mod error;
mod redirect;
mod request;
mod response;
mod url;

pub use error::Error;
pub use request::Request;
pub use response::Response;

pub(crate) use {request::Outgoing, url::Url};

/// Starts a `GET` request.
pub fn get(url: &str) -> Request {
    request("GET", url)
}

/// Starts a `POST` request.
pub fn post(url: &str) -> Request {
    request("POST", url)
}

/// Starts a request with any method, such as `"PUT"`.
pub fn request(method: &'static str, url: &str) -> Request {
    Request::new(method, url)
}
