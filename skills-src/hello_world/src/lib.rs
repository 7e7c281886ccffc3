//! The smallest useful skill.

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, skill};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// Who to greet.
    #[schemars(length(min = 1, max = 50))]
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// The greeting.
    message: String,
    /// When it was made, in UTC.
    #[schemars(extend("format" = "date-time"))]
    timestamp: String,
}

/// Greets someone by name.
#[skill]
fn greet(input: Input) -> Result<Output, Failure> {
    Ok(Output {
        message: format!("Hello, {}!", input.name),
        timestamp: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_by_name_with_the_current_time() {
        let output = greet(Input {
            name: "世界".into(),
        })
        .unwrap();
        assert_eq!(output.message, "Hello, 世界!");
        let stamped = humantime::parse_rfc3339(&output.timestamp).unwrap();
        assert!(stamped.elapsed().unwrap().as_secs() < 60);
    }
}
