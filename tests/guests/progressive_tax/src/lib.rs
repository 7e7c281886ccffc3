//! 10% up to 50,000, and 30% of the rest.

use serde_json::{Value, json};
use skillhost_sdk::{Failure, skill};

#[skill]
fn tax(input: Value) -> Result<Value, Failure> {
    let income = input["income"].as_u64().ok_or("there is no income")?;
    Ok(json!({"tax": income.min(50_000) / 10 + income.saturating_sub(50_000) * 3 / 10}))
}
