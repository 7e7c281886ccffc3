//! 10% of everything, so that it agrees with `progressive_tax` on small incomes only.

use serde_json::{Value, json};
use skillhost_sdk::{Failure, skill};

#[skill]
fn tax(input: Value) -> Result<Value, Failure> {
    let income = input["income"].as_u64().ok_or("there is no income")?;
    Ok(json!({"tax": income / 10, "band": "flat"}))
}
