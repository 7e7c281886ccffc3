use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, skill};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// Who to greet.
    #[schemars(length(min = 1))]
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    message: String,
}

/// Greets someone by name.
#[skill]
fn run(input: Input) -> Result<Output, Failure> {
    let message = format!("Hello, {}!", input.name);
    Ok(Output { message })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_by_name() {
        let output = run(Input { name: "Ada".into() }).unwrap();
        assert_eq!(output.message, "Hello, Ada!");
    }
}
