//! Names, versions, ranges, digests and tool names.
#![no_main]

use libfuzzer_sys::fuzz_target;
use skillhost_contract::{Digest, Name, TaskId, Version, VersionRange, tool};
use skillhost_fuzz::printed_back;

fuzz_target!(|text: &str| {
    printed_back::<Digest>(text);
    printed_back::<TaskId>(text);
    let range = printed_back::<VersionRange>(text);
    if let Some(version) = printed_back::<Version>(text) {
        assert!(range.unwrap().matches(version));
    }
    if let Some(name) = printed_back::<Name>(text) {
        let tool = tool::name_of(&name);
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        assert!(tool.len() <= 64 && tool.bytes().all(is_allowed), "{tool}");
        let expected = (!tool::is_hashed(&tool)).then_some(name);
        assert_eq!(tool::spelt_by(&tool), expected);
    }
});
