//! jq's numbers: a literal keeps its digits until arithmetic converts it to `f64`.

use std::{cmp::Ordering, fmt, rc::Rc};

use bigdecimal::BigDecimal;

/// An integer with at most this many digits is exact as an `f64`, and prints the same.
const MAX_EXACT_DIGITS: u32 = 15;

#[derive(Clone)]
pub enum Number {
    Float(f64),
    Literal(Rc<Literal>),
}

pub struct Literal {
    value: f64,
    /// In the canonical form of [`canonicalize_literal`].
    text: Box<str>,
}

impl Number {
    /// Parses what jq's `tonumber` accepts, which includes `+1`, `.5`, `01` and `nan`.
    pub fn parse(text: &str) -> Option<Self> {
        let value: f64 = text.parse().ok()?;
        let unsigned = text.trim_start_matches(['+', '-']);
        let is_small_integer = unsigned.len() <= MAX_EXACT_DIGITS as usize
            && unsigned.bytes().all(|byte| byte.is_ascii_digit());
        if is_small_integer || unsigned.starts_with(char::is_alphabetic) {
            return Some(Self::Float(value));
        }
        let sign = if text.starts_with('-') { "-" } else { "" };
        let text = [sign, &canonicalize_literal(unsigned)?].concat().into();
        Some(Self::Literal(Rc::new(Literal { value, text })))
    }

    pub fn from_integer(integer: i64) -> Self {
        let value = integer as f64;
        if integer.unsigned_abs() < 10_u64.pow(MAX_EXACT_DIGITS) {
            return Self::Float(value);
        }
        let text = integer.to_string().into();
        Self::Literal(Rc::new(Literal { value, text }))
    }

    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Float(value) => *value,
            Self::Literal(literal) => literal.value,
        }
    }

    /// Whether this is an integer literal that `to_f64` rounds.
    pub fn is_inexact_integer(&self) -> bool {
        matches!(self, Self::Literal(literal)
            if !literal.text.contains(['.', 'E']) && format!("{:.0}", literal.value) != *literal.text)
    }

    pub fn negate(&self) -> Self {
        let value = 0.0 - self.to_f64();
        let Self::Literal(literal) = self else {
            return Self::Float(value);
        };
        let text = match literal.text.strip_prefix('-') {
            Some(unsigned) => unsigned.into(),
            None if value == 0.0 => literal.text.clone(),
            None => format!("-{}", literal.text).into(),
        };
        Self::Literal(Rc::new(Literal { value, text }))
    }

    /// A total order, with NaN first. Two literals are compared exactly.
    pub fn compare(&self, other: &Self) -> Ordering {
        let (left, right) = (self.to_f64(), other.to_f64());
        let is_exact = |number: &Self| match number {
            Self::Literal(_) => true,
            // `parse` stores a small integer literal as a float.
            Self::Float(value) => value.fract() == 0.0 && value.abs() < 1e15,
        };
        match (left.partial_cmp(&right), self, other) {
            (None, ..) => right.is_nan().cmp(&left.is_nan()),
            (Some(ordering), Self::Float(_), Self::Float(_)) => ordering,
            (_, Self::Literal(left), Self::Literal(right)) if left.text == right.text => {
                Ordering::Equal
            }
            (Some(Ordering::Equal), ..) if is_exact(self) && is_exact(other) => {
                let [left, right] =
                    [self, other].map(|side| side.to_string().parse::<BigDecimal>().ok());
                left.cmp(&right)
            }
            (Some(ordering), ..) => ordering,
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.to_f64() == other.to_f64() && self.compare(other).is_eq()
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = match self {
            Self::Literal(literal) => return formatter.write_str(&literal.text),
            Self::Float(value) if value.is_nan() => return formatter.write_str("null"),
            Self::Float(value) => value.clamp(f64::MIN, f64::MAX),
        };
        if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
            return write!(formatter, "{value}");
        }
        let scientific = format!("{value:e}");
        let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        let digit_count = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
        // jq pads with up to 15 zeros before it uses an exponent.
        if (0..digit_count + 15).contains(&exponent) {
            write!(formatter, "{value}")
        } else {
            write!(formatter, "{mantissa}e{exponent:+03}")
        }
    }
}

/// Formats an unsigned decimal as jq does, by the General Decimal Arithmetic specification's
/// to-scientific-string: `1.10` is unchanged, and `1e3` becomes `1E+3`.
fn canonicalize_literal(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let digits = [integer, fraction].concat();
    let digits = match digits.trim_start_matches('0') {
        "" => "0",
        significant => significant,
    };
    let point_index = digits.len() as i64 - scale;
    Some(if scale == 0 {
        digits.to_owned()
    } else if scale < 0 || point_index < -5 {
        let (first, rest) = digits.split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        format!("{first}{point}{rest}E{:+}", point_index - 1)
    } else if point_index > 0 {
        let (integer, fraction) = digits.split_at(point_index as usize);
        [integer, ".", fraction].concat()
    } else {
        ["0.", &"0".repeat(-point_index as usize), digits].concat()
    })
}
