//! The `payload` case under skillhost.

use quote_logic::{Batch, Quotes, quote_all};
use skillhost_sdk::{Failure, skill};

/// Prices a batch of orders.
#[skill]
fn price(batch: Batch) -> Result<Quotes, Failure> {
    Ok(quote_all(batch))
}
