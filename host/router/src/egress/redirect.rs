//! Decides whether and how a request follows a redirect (RFC 9110, section 15.4).

use bytes::Bytes;
use http::header::LOCATION;
use http::{Request, Response, StatusCode, Uri};
use skillhost_contract::agent::CHAIN_HEADER;
use skillhost_contract::{Origin, Scheme};
use url::Url;

pub(super) const MAX_REDIRECTS: usize = 5;

/// The only headers that are sent to another origin. This is an allowlist because a credential
/// can have any name, as in `OTEL_EXPORTER_OTLP_HEADERS`. A webhook signature authenticates only
/// the body that it accompanies.
const CROSS_ORIGIN_HEADERS: [&str; 10] = [
    "accept",
    "accept-encoding",
    "content-encoding",
    "content-type",
    CHAIN_HEADER,
    "traceparent",
    "tracestate",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// Returns `request` for the `Location` of `response`, or `None` if it is not to be followed.
///
/// Only 307 and 308 are followed: the other statuses allow a POST to become a GET, and may mean
/// that the server has already acted on the request.
pub(super) fn redirect_request<B>(
    mut request: Request<Bytes>,
    response: &Response<B>,
) -> Option<Request<Bytes>> {
    if !matches!(
        response.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    ) {
        return None;
    }
    let location = str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?;
    let base = Url::parse(&request.uri().to_string()).ok()?;
    let uri: Uri = base.join(location).ok()?.as_str().parse().ok()?;
    let (source, target) = (Origin::of(request.uri()).ok()?, Origin::of(&uri).ok()?);
    let is_downgrade = source.scheme == Scheme::Https && target.scheme == Scheme::Http;
    if is_downgrade || (target.is_loopback() && !source.is_loopback()) {
        return None;
    }
    if source != target {
        let headers = std::mem::take(request.headers_mut());
        for name in CROSS_ORIGIN_HEADERS {
            for value in headers.get_all(name) {
                request.headers_mut().append(name, value.clone());
            }
        }
    }
    *request.uri_mut() = uri;
    Some(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirect(url: &str, status: u16, location: &str) -> Option<Request<Bytes>> {
        let request = Request::post(url)
            .header("content-type", "application/json")
            .header("authorization", "Bearer token")
            .header("x-api-key", "key");
        let response = Response::builder()
            .status(status)
            .header(LOCATION, location);
        redirect_request(
            request.body("{}".into()).unwrap(),
            &response.body(()).unwrap(),
        )
    }

    #[test]
    fn credentials_are_kept_only_within_the_origin() {
        for (location, expected_uri, expected_header_count) in [
            ("v2/?a=1", "http://a.example/tasks/v2/?a=1", 3),
            ("http://A.example:80/", "http://a.example/", 3),
            ("//a.example:81/", "http://a.example:81/", 1),
            ("https://a.example/", "https://a.example/", 1),
            ("http://b.example/#part", "http://b.example/", 1),
        ] {
            let request = redirect("http://a.example/tasks/v1", 308, location).unwrap();
            assert_eq!(request.uri(), expected_uri);
            assert_eq!(request.headers().len(), expected_header_count, "{location}");
            assert_eq!(request.headers()["content-type"], "application/json");
        }
    }

    #[test]
    fn other_statuses_downgrades_and_redirects_into_loopback_are_not_followed() {
        for (status, location) in [
            (301, "/b"),
            (302, "/b"),
            (303, "/b"),
            (307, "http://a.example/"),
            (307, "ftp://a.example/"),
            (307, "https://user:password@b.example/"),
            (307, "https://127.0.0.1/"),
            (307, "https://localhost/"),
        ] {
            let request = redirect("https://a.example/", status, location);
            assert!(request.is_none(), "{status} {location}");
        }
    }
}
