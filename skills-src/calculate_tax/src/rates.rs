//! Exchange rates from a rates service.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillhost_sdk::{Failure, config, http};

use crate::money;

pub const DEFAULT_URL: &str = "https://rates.example/latest";

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Currency {
    #[default]
    Cny,
    Usd,
    Eur,
}

impl Currency {
    pub fn code(self) -> &'static str {
        match self {
            Self::Cny => "CNY",
            Self::Usd => "USD",
            Self::Eur => "EUR",
        }
    }
}

pub struct Rate {
    /// What one unit of the currency buys.
    pub cny: Decimal,
    pub cached: bool,
}

impl Rate {
    pub fn uncached(cny: Decimal) -> Self {
        Self { cny, cached: false }
    }
}

pub fn look_up(currency: Currency) -> Result<Rate, Failure> {
    let code = currency.code();
    fetch(code).map_err(|reason| {
        Failure::unavailable(format!(
            "no rate for {code} ({reason}): give exchange_rate, or try later"
        ))
    })
}

fn fetch(code: &str) -> Result<Rate, Failure> {
    let url = config::get("rates_url")?;
    let response = http::get(url.as_deref().unwrap_or(DEFAULT_URL))
        .send()?
        .error_for_status()?;
    // Raw, since a service may put dates and names beside its rates.
    let rates: BTreeMap<String, &RawValue> = response.json()?;
    let cny = rates
        .get(code)
        .and_then(|rate| money::decimal(&rate.get().parse().ok()?))
        .filter(|rate| *rate > Decimal::ZERO)
        .ok_or("the rates service gave no positive number for it")?;
    Ok(Rate {
        cny,
        cached: response.header("age").is_some(),
    })
}
