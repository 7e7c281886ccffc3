//! A routing policy: it chooses the agent whose `metadata.region` is the payload's `region`.

use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../../wit", world: "skillhost:skill/skill", generate_all });

struct RegionPolicy;

fn choose(question: &str) -> Option<usize> {
    let question: Value = serde_json::from_str(question).ok()?;
    let region = &question["payload"]["region"];
    let mut candidates = question["candidates"].as_array()?.iter();
    candidates.position(|candidate| candidate["metadata"]["region"] == *region)
}

impl Guest for RegionPolicy {
    fn invoke(question: String) -> Result<String, Failure> {
        let choice = choose(&question).ok_or(Failure::Failed("no agent is there".into()))?;
        Ok(json!({"choice": choice}).to_string())
    }
}

export!(RegionPolicy);
