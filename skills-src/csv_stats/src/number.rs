//! Parses a number as a spreadsheet displays it, such as `-1.234,50 €` or `($1,200)`.

use bigdecimal::{
    BigDecimal,
    num_bigint::{BigInt, Sign},
};
use schemars::JsonSchema;
use serde::Deserialize;

/// Keeps every statistic within the range of `f64`, which a consumer of JSON may require. A longer
/// number, such as the id `2e400`, is text.
const MAX_MAGNITUDE: usize = 300;
const MINUS_SIGNS: [char; 3] = ['-', '\u{2212}', '\u{2013}'];
/// Thousands separators that are never a decimal separator.
const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const CURRENCY_SIGNS: &str = "$¢£¥€₹₽₩₺₪₫₴₦₱฿￥元円";
const CURRENCY_NAMES: &str = "AED ARS AUD BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF \
    IDR ILS INR ISK JPY KRW MXN MYR NGN NOK NZD PHP PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD \
    VND ZAR A$ AU$ C$ CA$ HK$ MX$ NT$ NZ$ R$ S$ US$ Fr. Ft Kč kr kr. lei Rp Rs Rs. zł руб.";

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum DecimalSeparator {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl DecimalSeparator {
    pub const ALL: [Self; 2] = [Self::Point, Self::Comma];
}

/// A valid number. Its digits are converted only on demand, since detection needs just validity.
pub struct ParsedNumber<'a> {
    /// A currency, `%`, or an empty string.
    pub unit: &'a str,
    is_negative: bool,
    /// May contain thousands separators.
    integer: &'a str,
    fraction: &'a str,
    exponent: i16,
}

impl ParsedNumber<'_> {
    pub fn to_decimal(&self) -> BigDecimal {
        let digits = self.integer.bytes().chain(self.fraction.bytes());
        let digits = Vec::from_iter(digits.filter(u8::is_ascii_digit).map(|digit| digit - b'0'));
        let sign = if self.is_negative {
            Sign::Minus
        } else {
            Sign::Plus
        };
        let mantissa = BigInt::from_radix_be(sign, &digits, 10).unwrap_or_default();
        BigDecimal::new(
            mantissa,
            self.fraction.len() as i64 - i64::from(self.exponent),
        )
    }
}

pub fn is_number(cell: &str) -> bool {
    (DecimalSeparator::ALL.iter()).any(|separator| parse_number(cell, *separator).is_some())
}

pub fn parse_number(cell: &str, separator: DecimalSeparator) -> Option<ParsedNumber<'_>> {
    let (decimal_mark, group_mark) = match separator {
        DecimalSeparator::Point => (b'.', ','),
        DecimalSeparator::Comma => (b',', '.'),
    };
    let bytes = cell.as_bytes();
    let mut start = bytes.iter().position(u8::is_ascii_digit)?;
    let mut end = bytes.iter().rposition(u8::is_ascii_digit)? + 1;
    // The point in `Rs.5` belongs to the currency, and the one in `.5` to the number.
    if start > 0
        && bytes[start - 1] == decimal_mark
        && !cell[..start - 1].ends_with(char::is_alphabetic)
    {
        start -= 1;
    }
    // `5.` is a number, and `5,-` is a price without cents.
    let mut suffix = &cell[end..];
    if bytes.get(end) == Some(&decimal_mark) {
        end += 1;
        suffix = cell[end..].trim_start_matches(MINUS_SIGNS);
    }
    let (unit, is_negative) = parse_affixes(&cell[..start], suffix)?;
    let (mantissa, exponent) = match cell[start..end].split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (&cell[start..end], 0),
    };
    let (integer, fraction) = mantissa
        .split_once(char::from(decimal_mark))
        .unwrap_or((mantissa, ""));
    let is_valid = is_digits(fraction)
        && (is_digits(integer) || is_grouped(integer, group_mark))
        && integer.len().max(fraction.len()) + usize::from(exponent.unsigned_abs())
            <= MAX_MAGNITUDE;
    is_valid.then_some(ParsedNumber {
        unit,
        is_negative,
        integer,
        fraction,
        exponent,
    })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `integer` is grouped in thousands, or in the Indian style of `12,34,567`.
fn is_grouped(integer: &str, group_mark: char) -> bool {
    let mark = integer
        .chars()
        .find(|character| !character.is_ascii_digit());
    let Some(mark) = mark.filter(|mark| *mark == group_mark || GROUP_SEPARATORS.contains(mark))
    else {
        return false;
    };
    let groups = Vec::from_iter(integer.split(mark));
    let [first, middle @ .., last] = groups.as_slice() else {
        return false;
    };
    let has_group_size =
        |size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    groups.iter().all(|group| is_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (has_group_size(3) || mark == ',' && has_group_size(2))
}

/// Returns the unit and whether the number is negative, if `prefix` and `suffix`, the text around
/// the digits, contain at most one sign and one unit.
fn parse_affixes<'a>(prefix: &'a str, suffix: &'a str) -> Option<(&'a str, bool)> {
    if prefix.is_empty() && suffix.is_empty() {
        return Some(("", false));
    }
    let is_sign = |character| "+()".contains(character) || MINUS_SIGNS.contains(&character);
    let signs = [prefix, suffix].map(|affix| String::from_iter(affix.matches(is_sign)));
    let is_negative = match signs.each_ref().map(String::as_str) {
        ["", ""] | ["+", ""] | ["", "+"] => false,
        ["(", ")"] => true,
        [sign, ""] | ["", sign] if sign.strip_prefix(MINUS_SIGNS) == Some("") => true,
        _ => return None,
    };
    let units =
        [prefix, suffix].map(|affix| affix.trim_matches(|c: char| is_sign(c) || c.is_whitespace()));
    let unit = match units {
        ["", ""] => "",
        ["", "%"] => "%",
        // `EUR-1001` is an id.
        [name, ""]
            if name.ends_with(char::is_alphabetic) && prefix.strip_prefix(name) == Some("-") =>
        {
            return None;
        }
        [unit, ""] | ["", unit] if is_currency(unit) => unit,
        _ => return None,
    };
    Some((unit, is_negative))
}

pub fn is_currency(text: &str) -> bool {
    match text.chars().count() {
        1 => CURRENCY_SIGNS.contains(text),
        2..=4 => {
            CURRENCY_NAMES.contains(text) && CURRENCY_NAMES.split(' ').any(|name| name == text)
        }
        _ => false,
    }
}
