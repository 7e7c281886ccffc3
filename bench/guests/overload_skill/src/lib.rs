//! A fixed amount of work for the `overload` case, so that a starved call takes longer.

use std::hint::black_box;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, skill};

#[derive(Deserialize, JsonSchema)]
struct Input {
    terms: u64,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    sum: u64,
}

/// Adds the numbers below `terms`, the slow way.
#[skill]
fn add_up(input: Input) -> Result<Output, Failure> {
    let sum = (0..input.terms).fold(0, |sum, term| black_box(sum + term));
    Ok(Output { sum })
}
