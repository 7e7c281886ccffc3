//! A URL and a redirect's location, a line each, go where a browser would. Nothing is sent.
#![no_main]

#[path = "../../guest-sdk/src/http/error.rs"]
mod error;
#[path = "../../guest-sdk/src/http/url.rs"]
mod sdk;

use error::Error;
use libfuzzer_sys::fuzz_target;
use sdk::Url;

fn as_a_browser(url: &Url) -> Option<url::Url> {
    assert_eq!(Url::parse(url.as_str()).unwrap().as_str(), url.as_str());
    assert!(!Error::at(url, "").to_string().contains('?'));
    let browser = url::Url::parse(url.as_str()).ok()?;
    assert_eq!(browser.scheme() == "https", url.is_https());
    Some(browser)
}

fuzz_target!(|text: &str| {
    let (first, location) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(url) = Url::parse(first) else { return };
    let Some(browser) = as_a_browser(&url) else {
        return;
    };
    if let Ok(written) = url::Url::parse(first) {
        assert_eq!(written.origin(), browser.origin());
    }
    let asked = as_a_browser(&url.with_query(location, first).unwrap()).unwrap();
    assert_eq!(
        asked.query_pairs().last(),
        Some((location.into(), first.into()))
    );
    // Credentials follow a redirect that stays within the origin.
    if let Some(next) = url
        .join(location)
        .ok()
        .filter(|next| next.has_origin_of(&url))
    {
        assert_eq!(as_a_browser(&next).unwrap().origin(), browser.origin());
    }
});
