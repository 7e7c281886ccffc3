//! The arithmetic.

use rust_decimal::{Decimal, RoundingStrategy};
use skillhost_sdk::Number;

/// A `Decimal` silently sheds places to stay within 28 digits. Below this it keeps at least six.
const INCOME_LIMIT: u128 = 10_u128.pow(22);

/// The number exactly, or `None` if it would have to be rounded.
pub fn decimal(number: &Number) -> Option<Decimal> {
    let text = number.as_str();
    match text.split_once(['e', 'E']) {
        None => Decimal::from_str_exact(text).ok(),
        // `from_scientific` would round a mantissa that is too long.
        Some((mantissa, _)) => Decimal::from_str_exact(mantissa)
            .and_then(|_| Decimal::from_scientific(text))
            .ok(),
    }
}

/// The tax in CNY, or `None` if the income is too large to work with.
pub fn tax(income: Decimal, exchange_rate: Decimal, tax_rate: Decimal) -> Option<Decimal> {
    let converted = income.checked_mul(exchange_rate)?;
    if converted >= Decimal::from(INCOME_LIMIT) {
        return None;
    }
    let tax = converted.checked_mul(tax_rate)?;
    Some(
        tax.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero)
            .normalize(),
    )
}
