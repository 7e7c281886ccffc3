//! Statistics in decimal, so that 0.1 and 0.2 sum to 0.3 and long integers keep their digits.

use std::num::NonZeroU64;

use bigdecimal::{BigDecimal, RoundingMode};
use schemars::JsonSchema;
use serde::Serialize;
use skillhost_sdk::{NotANumber, Number};

const SIGNIFICANT_DIGITS: NonZeroU64 = NonZeroU64::new(20).unwrap();

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    min: Number,
    max: Number,
    sum: Number,
    /// To 20 significant digits.
    mean: Number,
    median: Number,
    /// The sample standard deviation, to 20 significant digits. Null for a single value.
    stddev: Option<Number>,
}

/// `None` when there are no values.
pub fn summarise(mut values: Vec<BigDecimal>) -> Result<Option<Summary>, NotANumber> {
    values.sort_unstable();
    let (Some(min), Some(max)) = (values.first(), values.last()) else {
        return Ok(None);
    };
    let count = BigDecimal::from(values.len() as u64);
    let sum: BigDecimal = values.iter().sum();
    let median = (&values[(values.len() - 1) / 2] + &values[values.len() / 2]).half();
    let stddev = (values.len() > 1)
        .then(|| variance(&values, &sum, &count).sqrt())
        .flatten();
    Ok(Some(Summary {
        min: exact(min)?,
        max: exact(max)?,
        sum: exact(&sum)?,
        mean: rounded(&(&sum / &count))?,
        median: exact(&median)?,
        stddev: stddev.as_ref().map(rounded).transpose()?,
    }))
}

/// This form is unstable in floating point, but here nothing is rounded before the division.
fn variance(values: &[BigDecimal], sum: &BigDecimal, count: &BigDecimal) -> BigDecimal {
    let squares: BigDecimal = values.iter().map(BigDecimal::square).sum();
    (squares * count - sum.square()) / (count.square() - count)
}

fn exact(value: &BigDecimal) -> Result<Number, NotANumber> {
    value.normalized().to_plain_string().parse()
}

fn rounded(value: &BigDecimal) -> Result<Number, NotANumber> {
    exact(&value.with_precision_round(SIGNIFICANT_DIGITS, RoundingMode::HalfUp))
}
