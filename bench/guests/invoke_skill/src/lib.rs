//! The `invoke` case under skillhost.

use quote_logic::{Order, Quote, quote};
use skillhost_sdk::{Failure, skill};

/// Prices an order.
#[skill]
fn price(order: Order) -> Result<Quote, Failure> {
    Ok(quote(order, 1.0))
}
