//! Component values to JSON text.

use base64::Engine;
use serde::ser::{Error, Serialize, Serializer};
use wasmtime::component::Val;

use super::shape::{Case, SOME, Shape};

/// The floats that JSON has no number for, as JavaScript and Python read them.
pub(super) const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub(super) fn json(shape: &Shape, value: &Val) -> serde_json::Result<String> {
    serde_json::to_string(&Typed(shape, value))
}

/// The value alone cannot tell empty bytes from an empty list.
struct Typed<'a>(&'a Shape, &'a Val);

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match (self.0, self.1) {
            (_, Val::Bool(value)) => value.serialize(out),
            (_, Val::S8(value)) => value.serialize(out),
            (_, Val::U8(value)) => value.serialize(out),
            (_, Val::S16(value)) => value.serialize(out),
            (_, Val::U16(value)) => value.serialize(out),
            (_, Val::S32(value)) => value.serialize(out),
            (_, Val::U32(value)) => value.serialize(out),
            (_, Val::S64(value)) => value.serialize(out),
            (_, Val::U64(value)) => value.serialize(out),
            (_, Val::Float32(value)) => float(*value, out),
            (_, Val::Float64(value)) => float(*value, out),
            (_, Val::Char(value)) => value.serialize(out),
            (_, Val::String(text) | Val::Enum(text)) => text.serialize(out),
            (_, Val::Flags(set)) => set.serialize(out),
            (Shape::Bytes, Val::List(items)) => {
                let bytes = items.iter().filter_map(|item| match item {
                    Val::U8(byte) => Some(*byte),
                    _ => None,
                });
                let bytes: Vec<u8> = bytes.collect();
                base64::prelude::BASE64_STANDARD
                    .encode(bytes)
                    .serialize(out)
            }
            (Shape::List(shape), Val::List(items)) => {
                out.collect_seq(items.iter().map(|item| Typed(shape, item)))
            }
            (Shape::Tuple(shapes), Val::Tuple(items)) => out.collect_seq(
                shapes
                    .iter()
                    .zip(items)
                    .map(|(shape, item)| Typed(shape, item)),
            ),
            (Shape::Record(shapes), Val::Record(fields)) => {
                let fields = shapes.iter().zip(fields);
                out.collect_map(
                    fields.map(|((name, shape), (_, value))| (name, Typed(shape, value))),
                )
            }
            (_, Val::Option(None)) => out.serialize_none(),
            (Shape::Option(shape), Val::Option(Some(value))) if shape.is_option() => {
                out.collect_map([(SOME, Typed(shape, value))])
            }
            (Shape::Option(shape), Val::Option(Some(value))) => Typed(shape, value).serialize(out),
            (Shape::Variant(cases), Val::Variant(name, payload)) => case(cases, name, payload, out),
            (Shape::Result(cases), Val::Result(Ok(payload))) => {
                case(&cases[..], "ok", payload, out)
            }
            (Shape::Result(cases), Val::Result(Err(payload))) => {
                case(&cases[..], "err", payload, out)
            }
            (shape, _) => Err(S::Error::custom(format!("a value is not a {shape}"))),
        }
    }
}

fn float<S: Serializer>(
    number: impl Serialize + Into<f64> + Copy,
    out: S,
) -> Result<S::Ok, S::Error> {
    let [nan, infinity, negative_infinity] = NOT_FINITE;
    match number.into() {
        wide if wide.is_finite() => number.serialize(out),
        wide if wide.is_nan() => nan.serialize(out),
        wide if wide > 0.0 => infinity.serialize(out),
        _ => negative_infinity.serialize(out),
    }
}

fn case<S: Serializer>(
    cases: &[Case],
    name: &str,
    payload: &Option<Box<Val>>,
    out: S,
) -> Result<S::Ok, S::Error> {
    match (cases.iter().find(|(own, _)| own == name), payload) {
        (Some((_, Some(shape))), Some(value)) => out.collect_map([(name, Typed(shape, value))]),
        _ => name.serialize(out),
    }
}
