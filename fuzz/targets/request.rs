//! Bodies with constraints and capabilities, which are stored and must be read back.
#![no_main]

use libfuzzer_sys::fuzz_target;
use skillhost_contract::agent::AgentRegistration;
use skillhost_contract::{Constraints, TaskRequest};
use skillhost_fuzz::stored_back;

fn check(constraints: &Constraints) {
    stored_back(constraints);
    assert_eq!(constraints.unmet_by(constraints), None);
    assert_eq!(constraints.not_kept_by(constraints), None);
    assert_eq!(constraints.widened_by(constraints), None);
}

fuzz_target!(|text: &str| {
    if let Ok(constraints) = serde_json::from_str(text) {
        check(&constraints);
    }
    if let Ok(task) = serde_json::from_str::<TaskRequest>(text) {
        let payload = task.payload.get();
        assert!(text.contains(payload) && stored_back(&task).contains(payload));
        task.constraints.inspect(|constraints| check(constraints));
    }
    if let Ok(agent) = serde_json::from_str::<AgentRegistration>(text) {
        stored_back(&agent);
    }
});
