//! Content negotiation with the `Accept` header (RFC 9110, section 12.5.1).

use http::HeaderMap;
use http::header::ACCEPT;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENT_STREAM: &str = "text/event-stream";
pub(super) const JSON_OR_EVENT_STREAM: &str = "application/json, text/event-stream";

/// Whether the most specific media range that matches `media_type` has a weight above 0. A request
/// with no `Accept` header accepts everything.
pub(super) fn accepts_media_type(headers: &HeaderMap, media_type: &str) -> bool {
    let top_level_type = media_type.split('/').next().unwrap_or_default();
    let match_range = |range: &str| {
        let mut parts = range.split(';').map(str::trim);
        let name = parts.next()?;
        let specificity = match name.strip_suffix("/*") {
            Some("*") => 0,
            Some(prefix) if prefix.eq_ignore_ascii_case(top_level_type) => 1,
            None if name.eq_ignore_ascii_case(media_type) => 2,
            _ => return None,
        };
        let is_excluded = parts
            .filter_map(|parameter| parameter.split_once('='))
            .any(|(name, value)| name.eq_ignore_ascii_case("q") && value.parse() == Ok(0.0));
        Some((specificity, !is_excluded))
    };
    let values = headers.get_all(ACCEPT).into_iter();
    let ranges = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let best_match = ranges.filter_map(match_range).max();
    best_match.map_or(!headers.contains_key(ACCEPT), |(_, accepted)| accepted)
}
