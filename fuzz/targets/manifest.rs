//! A manifest that is accepted can be stored, and pulled and registered again.
#![no_main]

use libfuzzer_sys::fuzz_target;
use skillhost_contract::Manifest;
use skillhost_fuzz::stored_back;

fuzz_target!(|bytes: &[u8]| {
    let Ok(manifest) = Manifest::parse(bytes) else {
        return;
    };
    let json = stored_back(&manifest);
    let stored: Manifest = serde_json::from_str(&json).unwrap();
    assert_eq!(Manifest::parse(json.as_bytes()).expect(&json), stored);
    assert_eq!(manifest.fixed_field_changed_in(&stored), None, "{json}");
    if let Ok(as_json) = serde_json::from_slice::<Manifest>(bytes) {
        assert_eq!(manifest, as_json);
    }
});
