//! The tools that the MCP conformance suite calls. The payload's `kind` chooses one.

use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../../wit", world: "skillhost:skill/skill", generate_all });

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const SILENCE: &str = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAAB9AAACABAAZGF0YQIAAAAAAA==";

struct Fixture;

impl Guest for Fixture {
    fn invoke(input: String) -> Result<String, Failure> {
        let input: Value = serde_json::from_str(&input).unwrap_or_default();
        let image = json!({"type": "image", "data": PIXEL, "mimeType": "image/png"});
        let resource = json!({"type": "resource", "resource": {
            "uri": "test://embedded-resource", "mimeType": "text/plain", "text": "Embedded.",
        }});
        let result = match input["kind"].as_str() {
            Some("text") => json!("This is a simple text response for testing."),
            Some("array") => json!([2, 3, 5]),
            Some("image") => json!({"content": [image]}),
            Some("audio") => {
                json!({"content": [{"type": "audio", "data": SILENCE, "mimeType": "audio/wav"}]})
            }
            Some("resource") => json!({"content": [resource]}),
            Some("mixed") => {
                json!({"content": [{"type": "text", "text": "Mixed:"}, image, resource]})
            }
            _ => return Err(Failure::Failed("this tool fails on purpose".into())),
        };
        Ok(result.to_string())
    }
}

export!(Fixture);
