//! Exact comparison and divisibility of JSON number literals, at any precision.

use std::cmp::Ordering;

use serde_json::Number;

/// The most decimal digits that always fit a `u64`.
const HEAD_DIGITS: usize = 19;

const POWERS_OF_TEN: [u64; HEAD_DIGITS + 1] = {
    let mut powers = [1; HEAD_DIGITS + 1];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Exponents saturate here, far beyond any number that a schema can hold.
const MAX_EXPONENT: i64 = 1 << 56;

/// The number `sign` × 0.DIGITS × 10^`exponent`, where DIGITS has no leading or trailing zero.
#[derive(Clone, Copy)]
pub(crate) struct Decimal<'a> {
    /// -1, 0 or 1.
    sign: i8,
    exponent: i64,
    /// The first [`HEAD_DIGITS`] digits, padded on the right with zeros.
    head: u64,
    digit_count: usize,
    /// The source text of the digits, which may contain the decimal point.
    digits: &'a [u8],
}

impl<'a> Decimal<'a> {
    /// `literal` must be a valid JSON number.
    #[inline]
    pub fn parse(literal: &'a [u8]) -> Self {
        let is_negative = literal.first() == Some(&b'-');
        let (mut head, mut count, mut digit_count, mut exponent) = (0, 0, 0, 0);
        let (mut start, mut end, mut is_fraction) = (0, 0, false);
        for (index, &byte) in literal.iter().enumerate() {
            match byte {
                b'0' if count == 0 => exponent -= i64::from(is_fraction),
                b'0'..=b'9' => {
                    if count == 0 {
                        start = index;
                    }
                    if count < HEAD_DIGITS {
                        head = head * 10 + u64::from(byte - b'0');
                    }
                    count += 1;
                    exponent += i64::from(!is_fraction);
                    if byte != b'0' {
                        (digit_count, end) = (count, index + 1);
                    }
                }
                b'.' => is_fraction = true,
                b'-' => {}
                _ => {
                    exponent += parse_exponent(&literal[index + 1..]);
                    break;
                }
            }
        }
        Self {
            sign: i8::from(count > 0) * if is_negative { -1 } else { 1 },
            exponent: if count > 0 { exponent } else { 0 },
            head: head * POWERS_OF_TEN[HEAD_DIGITS.saturating_sub(count)],
            digit_count,
            digits: &literal[start..end],
        }
    }

    pub fn is_integer(&self) -> bool {
        self.get_scale() >= 0
    }

    /// Appends an encoding that two literals share only if they are the same number.
    pub fn write_canonical(literal: &[u8], output: &mut Vec<u8>) {
        let number = Decimal::parse(literal);
        if number.exponent.abs() > MAX_EXPONENT / 2 {
            output.push(b'=');
            return output.extend_from_slice(literal);
        }
        output.push(if number.sign < 0 { b'-' } else { b'+' });
        output.extend(number.exponent.to_le_bytes());
        output.extend(number.iter_digits());
    }

    /// Returns the power of ten of the last digit.
    fn get_scale(&self) -> i64 {
        self.exponent - self.digit_count as i64
    }

    fn iter_digits(&self) -> impl Iterator<Item = u8> {
        self.digits.iter().copied().filter(u8::is_ascii_digit)
    }
}

fn parse_exponent(text: &[u8]) -> i64 {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let magnitude = digits.fold(0, |value: i64, digit| {
        (value * 10 + i64::from(digit - b'0')).min(MAX_EXPONENT)
    });
    match text.first() {
        Some(b'-') => -magnitude,
        _ => magnitude,
    }
}

/// A number in a schema. A float stands for its shortest decimal form, so `0.1` is one tenth.
pub(super) struct Constant {
    pub literal: String,
    /// The nearest float.
    pub rounded: Option<f64>,
    sign: i8,
    exponent: i64,
    head: u64,
    /// The digits as an integer, and the power of ten of the last one.
    significand: u128,
    scale: i64,
    digit_count: usize,
}

impl Constant {
    pub fn new(number: &Number) -> Self {
        let literal = number.to_string();
        let decimal = Decimal::parse(literal.as_bytes());
        Self {
            rounded: number.as_f64(),
            sign: decimal.sign,
            exponent: decimal.exponent,
            head: decimal.head,
            significand: (decimal.iter_digits())
                .fold(0, |value, digit| value * 10 + u128::from(digit - b'0')),
            scale: decimal.get_scale(),
            digit_count: decimal.digit_count,
            literal,
        }
    }

    pub fn is_positive(&self) -> bool {
        self.sign > 0
    }

    /// Returns the ordering of `number` relative to this constant.
    #[inline]
    pub fn compare_number(&self, number: &Decimal<'_>) -> Ordering {
        if number.sign != self.sign {
            return number.sign.cmp(&self.sign);
        }
        let mut magnitude = (number.exponent, number.head).cmp(&(self.exponent, self.head));
        if magnitude.is_eq() && number.digit_count.max(self.digit_count) > HEAD_DIGITS {
            let own = Decimal::parse(self.literal.as_bytes());
            magnitude = number.iter_digits().cmp(own.iter_digits());
        }
        match self.sign {
            -1 => magnitude.reverse(),
            _ => magnitude,
        }
    }

    /// Whether `number` is a multiple of this constant, which must be positive.
    pub fn divides(&self, number: &Decimal<'_>) -> bool {
        if number.sign == 0 {
            return true;
        }
        let shift = number.get_scale() - self.scale;
        if shift < 0 || self.significand == 1 {
            return shift >= 0;
        }
        // The significand has fewer than 64 factors of 2 or 5, so further zeros change nothing.
        let zeros = std::iter::repeat_n(b'0', shift.min(64) as usize);
        let remainder = number.iter_digits().chain(zeros).fold(0, |value, digit| {
            let value = value * 10 + u128::from(digit - b'0');
            match value >> 120 {
                0 => value,
                _ => value % self.significand,
            }
        });
        remainder.is_multiple_of(self.significand)
    }
}
