//! Tax in decimal arithmetic. One component looks rates up live, or runs offline as a variant.

mod money;
mod rates;
#[cfg(test)]
mod tests;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, Number, skill};

use rates::{Currency, Rate};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The income, in `currency`.
    #[schemars(range(min = 0))]
    income: Number,
    /// The share of the income that is due: 0.2 is 20%.
    #[schemars(range(min = 0, max = 0.45))]
    tax_rate: Number,
    /// The currency of the income.
    #[serde(default)]
    currency: Currency,
    /// CNY for one unit of `currency`. Looked up when absent, and not used for an income in CNY.
    #[schemars(extend("exclusiveMinimum" = 0))]
    exchange_rate: Option<Number>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// The tax due, rounded half up to two places.
    tax_amount: Number,
    /// The currency of the tax, which is always CNY.
    currency: &'static str,
    /// True when the exchange rate came from a cache, and so may be out of date.
    cache_hit: bool,
}

/// Works out the tax due on an income, converting it to CNY first.
#[skill]
fn calculate_tax(input: Input) -> Result<Output, Failure> {
    let income = field("income", &input.income)?;
    let tax_rate = field("tax_rate", &input.tax_rate)?;
    let given = input.exchange_rate.as_ref().map(given_rate).transpose()?;
    let rate = match (input.currency, given) {
        (Currency::Cny, _) => Rate::uncached(Decimal::ONE),
        (_, Some(given)) => Rate::uncached(given),
        (currency, None) => rates::look_up(currency)?,
    };
    let tax = money::tax(income, rate.cny, tax_rate).ok_or_else(|| {
        Failure::invalid_input("the income is too large: in CNY it must be below 10^22")
    })?;
    Ok(Output {
        tax_amount: tax.to_string().parse()?,
        currency: Currency::Cny.code(),
        cache_hit: rate.cached,
    })
}

fn field(name: &str, number: &Number) -> Result<Decimal, Failure> {
    money::decimal(number).ok_or_else(|| {
        Failure::invalid_input(format!(
            "{name} is too large or too precise: the limit is 28 digits"
        ))
    })
}

/// Checked here too, since a hand-written contract may let any number through.
fn given_rate(number: &Number) -> Result<Decimal, Failure> {
    match field("exchange_rate", number)? {
        rate if rate > Decimal::ZERO => Ok(rate),
        _ => Err(Failure::invalid_input(
            "exchange_rate must be greater than 0",
        )),
    }
}
