//! JSON text to component values. Numbers are read from their digits, so none passes through a
//! float on its way to a 64-bit integer.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde::Deserialize;
use serde_json::value::RawValue;
use wasmtime::component::Val;

use super::shape::{Case, SOME, Shape};

/// The schema's pattern cannot see the unused bits of the last character, so they are let be.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) type Object<'a> = BTreeMap<String, &'a RawValue>;

enum Misfit {
    /// A manifest's own schema may let in what the function's type does not.
    Type {
        pointer: String,
        expected: String,
    },
    TooLarge,
}

impl Misfit {
    fn within(mut self, step: impl std::fmt::Display) -> Self {
        if let Self::Type { pointer, .. } = &mut self {
            pointer.insert_str(0, &format!("/{step}"));
        }
        self
    }
}

/// The values of a function's parameters, which may take `room` bytes.
pub(super) fn arguments(
    parameters: &[(String, Shape)],
    payload: &str,
    room: usize,
) -> Result<Vec<Val>, String> {
    let object = parse(payload).ok_or("the payload must be an object of the parameters")?;
    match (Reader { room }).fields(parameters, &object) {
        Ok(fields) => Ok(fields.into_iter().map(|(_, value)| value).collect()),
        Err(Misfit::Type { pointer, expected }) => {
            Err(format!("{pointer} must be of the WIT type {expected}"))
        }
        Err(Misfit::TooLarge) => Err(format!(
            "the payload's values take {} bytes each, and together more than the call's memory (max_memory_mb)",
            size_of::<Val>()
        )),
    }
}

struct Reader {
    room: usize,
}

impl Reader {
    fn reserve(&mut self, values: usize, name_bytes: usize) -> Result<(), Misfit> {
        let left = self
            .room
            .checked_sub(values * size_of::<Val>() + name_bytes);
        self.room = left.ok_or(Misfit::TooLarge)?;
        Ok(())
    }

    fn value(&mut self, shape: &Shape, text: &str) -> Result<Val, Misfit> {
        self.reserve(1, 0)?;
        let misfit = || Misfit::Type {
            pointer: String::new(),
            expected: shape.to_string(),
        };
        let value = match shape {
            Shape::Bool => parse(text).map(Val::Bool),
            Shape::Integer { signed, bits } => integer(text, *signed, *bits),
            Shape::F32 => text
                .parse()
                .ok()
                .filter(|n: &f32| n.is_finite())
                .map(Val::Float32),
            Shape::F64 => text
                .parse()
                .ok()
                .filter(|n: &f64| n.is_finite())
                .map(Val::Float64),
            Shape::Char => parse(text).map(Val::Char),
            Shape::String => parse(text).map(Val::String),
            Shape::Enum(cases) => parse(text)
                .filter(|case| cases.contains(case))
                .map(Val::Enum),
            Shape::Flags(flags) => {
                let set: Vec<String> = parse(text).ok_or_else(misfit)?;
                self.reserve(set.len(), 0)?;
                let known = set.iter().all(|flag| flags.contains(flag));
                known.then_some(Val::Flags(set))
            }
            Shape::Bytes => {
                let bytes = bytes(text).ok_or_else(misfit)?;
                self.reserve(bytes.len(), 0)?;
                Some(Val::List(bytes.into_iter().map(Val::U8).collect()))
            }
            Shape::List(item) => {
                let items = parse(text).ok_or_else(misfit)?;
                Some(Val::List(self.items(std::iter::repeat(&**item), items)?))
            }
            Shape::Tuple(shapes) => {
                let items = parse::<Vec<_>>(text).filter(|items| items.len() == shapes.len());
                Some(Val::Tuple(
                    self.items(shapes.iter(), items.ok_or_else(misfit)?)?,
                ))
            }
            Shape::Record(fields) => {
                let object = parse(text).ok_or_else(misfit)?;
                Some(Val::Record(self.fields(fields, &object)?))
            }
            Shape::Option(_) if text == "null" => Some(Val::Option(None)),
            Shape::Option(item) if item.is_option() => match tag(text) {
                Some((tag, Some(inner))) if tag == SOME => {
                    Some(Val::Option(Some(self.member(SOME, item, inner)?.into())))
                }
                _ => None,
            },
            Shape::Option(item) => Some(Val::Option(Some(self.value(item, text)?.into()))),
            Shape::Variant(cases) => self
                .case(cases, text)?
                .map(|(name, payload)| Val::Variant(name, payload)),
            Shape::Result(cases) => self.case(&cases[..], text)?.map(|(name, payload)| {
                Val::Result(if name == "ok" {
                    Ok(payload)
                } else {
                    Err(payload)
                })
            }),
        };
        value.ok_or_else(misfit)
    }

    fn member(&mut self, name: &str, shape: &Shape, raw: &RawValue) -> Result<Val, Misfit> {
        self.reserve(0, size_of::<String>() + name.len())?;
        self.value(shape, raw.get())
            .map_err(|misfit| misfit.within(name))
    }

    fn items<'s>(
        &mut self,
        shapes: impl Iterator<Item = &'s Shape>,
        items: Vec<&RawValue>,
    ) -> Result<Vec<Val>, Misfit> {
        let read = |(index, (shape, raw)): (usize, (_, &RawValue))| {
            self.value(shape, raw.get())
                .map_err(|misfit| misfit.within(index))
        };
        shapes.zip(items).enumerate().map(read).collect()
    }

    fn fields(
        &mut self,
        fields: &[(String, Shape)],
        object: &Object<'_>,
    ) -> Result<Vec<(String, Val)>, Misfit> {
        let read = |(name, shape): &(String, Shape)| {
            let raw = object.get(name).copied().unwrap_or(RawValue::NULL);
            Ok((name.clone(), self.member(name, shape, raw)?))
        };
        fields.iter().map(read).collect()
    }

    fn case(&mut self, cases: &[Case], text: &str) -> Result<Option<Chosen>, Misfit> {
        let Some((name, given)) = tag(text) else {
            return Ok(None);
        };
        let payload = match (cases.iter().find(|(own, _)| *own == name), given) {
            (Some((_, None)), None) => None,
            (Some((_, Some(shape))), Some(raw)) => Some(self.member(&name, shape, raw)?.into()),
            _ => return Ok(None),
        };
        Ok(Some((name, payload)))
    }
}

type Chosen = (String, Option<Box<Val>>);

pub(super) fn bytes(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(parse::<String>(text)?).ok()
}

pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    serde_json::from_str(text).ok()
}

/// `"name"`, or `{"name": payload}`.
fn tag(text: &str) -> Option<(String, Option<&RawValue>)> {
    match parse::<Object<'_>>(text) {
        Some(mut object) if object.len() == 1 => {
            object.pop_first().map(|(name, raw)| (name, Some(raw)))
        }
        _ => parse(text).map(|name| (name, None)),
    }
}

fn integer(text: &str, signed: bool, bits: u32) -> Option<Val> {
    let number = text.parse().ok().or_else(|| whole_number(text))?;
    match (signed, bits) {
        (true, 8) => number.try_into().map(Val::S8),
        (true, 16) => number.try_into().map(Val::S16),
        (true, 32) => number.try_into().map(Val::S32),
        (true, _) => number.try_into().map(Val::S64),
        (false, 8) => number.try_into().map(Val::U8),
        (false, 16) => number.try_into().map(Val::U16),
        (false, 32) => number.try_into().map(Val::U32),
        (false, _) => number.try_into().map(Val::U64),
    }
    .ok()
}

/// JSON Schema counts `2.0` and `1.5e3` as integers.
fn whole_number(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    let zeros = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let power = exponent.parse::<i64>().ok()?.checked_add(zeros)?;
    let scale = 10_i128.checked_pow(power.try_into().ok()?)?;
    significant.parse::<i128>().ok()?.checked_mul(scale)
}
