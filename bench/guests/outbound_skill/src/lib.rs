//! The `outbound` case under skillhost.

use quote_logic::{ForeignOrder, Quote, RATE_PATH, Rate, quote};
use skillhost_sdk::{Failure, http, skill};

/// Prices an order at an exchange rate that it looks up.
#[skill]
fn price(input: ForeignOrder) -> Result<Quote, Failure> {
    let url = ["http://", &input.rates_server, RATE_PATH].concat();
    let Rate { rate } = http::get(&url).send()?.error_for_status()?.json()?;
    Ok(quote(input.order, rate))
}
