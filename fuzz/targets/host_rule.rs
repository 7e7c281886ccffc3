//! Two allow-list entries and a URL, with spaces between. Nothing is resolved or reached.
#![no_main]

use libfuzzer_sys::fuzz_target;
use skillhost_contract::manifest::CannedUrl;
use skillhost_contract::{HostRule, Origin};
use skillhost_fuzz::printed_back;

fn origin(text: &str) -> Option<Origin> {
    printed_back::<CannedUrl>(text);
    let origin = Origin::of(&text.parse().ok()?).ok()?;
    // A browser must find the same place in it, but for a name's final dot.
    if let Ok(url) = url::Url::parse(text) {
        let host = url.host_str().unwrap().trim_end_matches('.');
        assert_eq!(origin.host.to_string(), host);
        assert_eq!(Some(origin.port), url.port_or_known_default());
    }
    let own: HostRule = origin.to_string().parse().unwrap();
    assert!(own.allows(&origin));
    Some(origin)
}

fuzz_target!(|text: &str| {
    let rules = Vec::from_iter(text.split(' ').take(3).filter_map(printed_back::<HostRule>));
    let named = rules.iter().filter_map(HostRule::origin);
    let origins = Vec::from_iter(text.split(' ').take(3).filter_map(origin).chain(named));
    for (a, b) in rules.iter().flat_map(|a| rules.iter().map(move |b| (a, b))) {
        assert!(a.covers(a));
        assert_eq!(a.overlaps(b), b.overlaps(a));
        for origin in origins.iter().filter(|origin| b.allows(origin)) {
            assert!(!a.covers(b) || a.allows(origin), "{a} {b} {origin}");
            assert!(!a.allows(origin) || a.overlaps(b), "{a} {b} {origin}");
        }
    }
});
