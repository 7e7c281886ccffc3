//! The `Retry-After` response header (RFC 9110, section 10.2.3).

use std::time::{Duration, SystemTime};

use http::header::{DATE, HeaderMap, RETRY_AFTER};

/// Returns the delay that `Retry-After` requests, or `None` if it is absent or malformed.
///
/// An HTTP date is measured from the response's `Date`, so that clock skew has no effect, and
/// from `now` if there is none. The result is at most `u32::MAX` seconds, so adding it to an
/// `Instant` cannot overflow.
pub(crate) fn parse_retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let max_delay = Duration::from_secs(u32::MAX.into());
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        let delay = value.parse().map_or(max_delay, Duration::from_secs);
        return Some(delay.min(max_delay));
    }
    let retry_at = httpdate::parse_http_date(value).ok()?;
    let sent_at = headers
        .get(DATE)
        .and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    let delay = retry_at.duration_since(sent_at.unwrap_or(now));
    Some(delay.unwrap_or_default().min(max_delay))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_parsed_from_seconds_and_from_each_date_format() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:00 GMT").unwrap();
        let parse_seconds = |value: &str, date: Option<&str>| {
            let mut headers = HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]);
            headers.extend(date.map(|date| (DATE, date.parse().unwrap())));
            parse_retry_after(&headers, now).map(|delay| delay.as_secs())
        };
        for (value, expected) in [
            ("30", Some(30)),
            ("99999999999999999999999", Some(u32::MAX.into())),
            ("Sun, 06 Nov 1994 08:49:37 GMT", Some(37)),
            ("Sunday, 06-Nov-94 08:49:37 GMT", Some(37)),
            ("Sun Nov  6 08:49:37 1994", Some(37)),
            ("Sun, 06 Nov 1994 08:00:00 GMT", Some(0)),
            ("-1", None),
            ("", None),
        ] {
            assert_eq!(parse_seconds(value, None), expected, "{value}");
        }
        let server_date = Some("Sun, 06 Nov 1994 09:00:00 GMT");
        assert_eq!(
            parse_seconds("Sun, 06 Nov 1994 09:00:05 GMT", server_date),
            Some(5)
        );
    }
}
