//! jq's arithmetic operators.

use std::{
    ops::{Add, Div, Mul, Neg, Rem, Sub},
    rc::Rc,
};

use super::{Number, Object, Value};
use crate::error::{Error, Result, operand_error, type_error, unsupported_error};

/// Converts the operands of `+`, `-`, `*` or `%`. jq silently rounds a long integer such as an id,
/// although a caller expects integer arithmetic to be exact, so that is an error here.
fn convert_operands(left: &Number, right: &Number) -> Result<(f64, f64)> {
    let operands = (left.to_f64(), right.to_f64());
    let are_integers = operands.0.fract() == 0.0 && operands.1.fract() == 0.0;
    match [left, right].into_iter().find(|n| n.is_inexact_integer()) {
        Some(integer) if are_integers => Err(unsupported_error(format_args!(
            "integer arithmetic on {integer}, which 64-bit floating point would round: \
             divide it by 1 first to accept the rounding"
        ))),
        _ => Ok(operands),
    }
}

impl Add for Value {
    type Output = Result;

    fn add(self, other: Self) -> Result {
        match (self, other) {
            (Self::Null, value) | (value, Self::Null) => Ok(value),
            (Self::Number(left), Self::Number(right)) => {
                convert_operands(&left, &right).map(|(left, right)| (left + right).into())
            }
            (Self::String(mut left), Self::String(right)) => {
                Rc::make_mut(&mut left).push_str(&right);
                Ok(Self::String(left))
            }
            (Self::Array(mut left), Self::Array(right)) => {
                Rc::make_mut(&mut left).extend_from_slice(&right);
                Ok(Self::Array(left))
            }
            (Self::Object(mut left), Self::Object(right)) => {
                Rc::make_mut(&mut left).extend(Rc::unwrap_or_clone(right));
                Ok(Self::Object(left))
            }
            (left, right) => Err(operand_error(&left, &right, "cannot be added")),
        }
    }
}

impl Sub for Value {
    type Output = Result;

    fn sub(self, other: Self) -> Result {
        match (&self, &other) {
            (Self::Number(left), Self::Number(right)) => {
                convert_operands(left, right).map(|(left, right)| (left - right).into())
            }
            (Self::Array(left), Self::Array(right)) => {
                let mut removed: Vec<_> = right.iter().collect();
                removed.sort_by(Ord::cmp);
                let is_kept = |item: &&Self| {
                    !(removed.binary_search(item)).is_ok_and(|index| removed[index] == *item)
                };
                Ok(left.iter().filter(is_kept).cloned().collect())
            }
            _ => Err(operand_error(&self, &other, "cannot be subtracted")),
        }
    }
}

impl Mul for Value {
    type Output = Result;

    fn mul(self, other: Self) -> Result {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => {
                convert_operands(&left, &right).map(|(left, right)| (left * right).into())
            }
            (Self::String(text), Self::Number(count))
            | (Self::Number(count), Self::String(text)) => repeat_string(&text, count.to_f64()),
            (Self::Object(mut left), Self::Object(right)) => {
                merge_objects(Rc::make_mut(&mut left), &right);
                Ok(Self::Object(left))
            }
            (left, right) => Err(operand_error(&left, &right, "cannot be multiplied")),
        }
    }
}

fn repeat_string(text: &str, count: f64) -> Result {
    if count < 0.0 || count.is_nan() {
        Ok(Value::Null)
    } else if text.len() as f64 * count >= f64::from(i32::MAX) {
        Err(Error::str("Repeat string result too long"))
    } else {
        Ok(text.repeat(count as usize).into())
    }
}

fn merge_objects(target: &mut Object, source: &Object) {
    for (key, value) in source {
        match (target.entry(Rc::clone(key)).or_default(), value) {
            (Value::Object(old), Value::Object(new)) => merge_objects(Rc::make_mut(old), new),
            (old, new) => *old = new.clone(),
        }
    }
}

impl Div for Value {
    type Output = Result;

    fn div(self, other: Self) -> Result {
        match (&self, &other) {
            (Self::Number(_), Self::Number(right)) if right.to_f64() == 0.0 => Err(operand_error(
                &self,
                &other,
                "cannot be divided because the divisor is zero",
            )),
            (Self::Number(left), Self::Number(right)) => {
                Ok((left.to_f64() / right.to_f64()).into())
            }
            (Self::String(text), Self::String(separator)) => {
                Ok(if text.is_empty() || separator.is_empty() {
                    text.chars().map(|c| c.to_string().into()).collect()
                } else {
                    text.split(separator.as_str()).map(Self::from).collect()
                })
            }
            _ => Err(operand_error(&self, &other, "cannot be divided")),
        }
    }
}

impl Rem for Value {
    type Output = Result;

    fn rem(self, other: Self) -> Result {
        let (Self::Number(left), Self::Number(right)) = (&self, &other) else {
            return Err(operand_error(
                &self,
                &other,
                "cannot be divided (remainder)",
            ));
        };
        match convert_operands(left, right)? {
            (left, right) if left.is_nan() || right.is_nan() => Ok(f64::NAN.into()),
            (_, right) if right as i64 == 0 => Err(operand_error(
                &self,
                &other,
                "cannot be divided (remainder) because the divisor is zero",
            )),
            (left, right) => Ok(((left as i64).wrapping_rem(right as i64) as f64).into()),
        }
    }
}

impl Neg for Value {
    type Output = Result;

    fn neg(self) -> Result {
        match &self {
            Self::Number(number) => Ok(Self::Number(number.negate())),
            other => Err(type_error(other, "cannot be negated")),
        }
    }
}
