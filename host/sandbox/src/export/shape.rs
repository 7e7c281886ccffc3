//! The WIT types that have a JSON form.

use std::fmt;

use skillhost_contract::limits;
use wasmtime::component::Type;

/// Each level adds up to four to the depth of a schema, which must stay storable.
const DEEPEST: usize = 15;

/// No less than one type or member adds to a schema, its name aside.
const SCHEMA_BYTES_EACH: usize = 160;

/// The key around the value of an option that holds another option.
pub(super) const SOME: &str = "some";

pub(super) type Case = (String, Option<Shape>);

pub(super) enum Shape {
    Bool,
    Integer {
        signed: bool,
        bits: u32,
    },
    F32,
    F64,
    Char,
    String,
    Bytes,
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Record(Vec<(String, Shape)>),
    Option(Box<Shape>),
    Enum(Vec<String>),
    Flags(Vec<String>),
    Variant(Vec<Case>),
    /// The cases `ok` and `err`, in that order.
    Result(Box<[Case; 2]>),
}

impl Shape {
    pub fn is_option(&self) -> bool {
        matches!(self, Self::Option(_))
    }
}

/// The least and the greatest integer of a type.
pub(super) fn bounds(signed: bool, bits: u32) -> (i64, u64) {
    match signed {
        true => (i64::MIN >> (64 - bits), u64::MAX >> (65 - bits)),
        false => (0, u64::MAX >> (64 - bits)),
    }
}

/// Counts what it makes, as a few types that share each other can spell out to any size.
#[derive(Default)]
pub(super) struct Shaper {
    schema_bytes: usize,
}

impl Shaper {
    fn name(&mut self, name: &str) -> Result<String, String> {
        self.schema_bytes += SCHEMA_BYTES_EACH / 4 + 2 * name.len();
        if self.schema_bytes > limits::MANIFEST_BYTES {
            return Err(format!(
                "has a type whose schema would pass {} bytes",
                limits::MANIFEST_BYTES
            ));
        }
        Ok(name.into())
    }

    fn names<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Result<Vec<String>, String> {
        names.map(|name| self.name(name)).collect()
    }

    pub fn member(
        &mut self,
        name: &str,
        ty: &Type,
        depth: usize,
    ) -> Result<(String, Shape), String> {
        Ok((self.name(name)?, self.shape(ty, depth)?))
    }

    fn case(&mut self, name: &str, ty: Option<Type>, depth: usize) -> Result<Case, String> {
        let payload = ty.map(|ty| self.shape(&ty, depth)).transpose()?;
        Ok((self.name(name)?, payload))
    }

    pub fn shape(&mut self, ty: &Type, depth: usize) -> Result<Shape, String> {
        if depth >= DEEPEST {
            return Err(format!("has a type nested more than {DEEPEST} deep"));
        }
        self.schema_bytes += SCHEMA_BYTES_EACH;
        self.name("")?;
        let (depth, integer) = (depth + 1, |signed, bits| Shape::Integer { signed, bits });
        Ok(match ty {
            Type::Bool => Shape::Bool,
            Type::S8 => integer(true, 8),
            Type::U8 => integer(false, 8),
            Type::S16 => integer(true, 16),
            Type::U16 => integer(false, 16),
            Type::S32 => integer(true, 32),
            Type::U32 => integer(false, 32),
            Type::S64 => integer(true, 64),
            Type::U64 => integer(false, 64),
            Type::Float32 => Shape::F32,
            Type::Float64 => Shape::F64,
            Type::Char => Shape::Char,
            Type::String => Shape::String,
            Type::List(list) if list.ty() == Type::U8 => Shape::Bytes,
            Type::List(list) => Shape::List(self.shape(&list.ty(), depth)?.into()),
            Type::Option(option) => Shape::Option(self.shape(&option.ty(), depth)?.into()),
            Type::Enum(cases) => Shape::Enum(self.names(cases.names())?),
            Type::Flags(flags) => Shape::Flags(self.names(flags.names())?),
            Type::Tuple(tuple) => {
                let items = tuple.types().map(|ty| self.shape(&ty, depth));
                Shape::Tuple(items.collect::<Result<_, _>>()?)
            }
            Type::Record(record) => {
                let fields = record.fields();
                let fields = fields.map(|field| self.member(field.name, &field.ty, depth));
                Shape::Record(fields.collect::<Result<_, _>>()?)
            }
            Type::Variant(variant) => {
                let cases = variant.cases();
                let cases = cases.map(|case| self.case(case.name, case.ty, depth));
                Shape::Variant(cases.collect::<Result<_, _>>()?)
            }
            Type::Result(result) => Shape::Result(Box::new([
                self.case("ok", result.ok(), depth)?,
                self.case("err", result.err(), depth)?,
            ])),
            Type::Own(_) | Type::Borrow(_) => {
                return Err(
                    "holds a resource, which has no JSON form and could not outlive the call"
                        .into(),
                );
            }
            Type::Future(_)
            | Type::Stream(_)
            | Type::ErrorContext
            | Type::Map(_)
            | Type::FixedLengthList(_) => {
                return Err("holds a type that is newer than WASI 0.2".into());
            }
        })
    }
}

fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub(super) fn members(members: &[(String, Shape)]) -> String {
    commas(members.iter().map(|(name, ty)| format!("{name}: {ty}")))
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Integer { signed: true, bits } => write!(f, "s{bits}"),
            Self::Integer { bits, .. } => write!(f, "u{bits}"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::Char => f.write_str("char"),
            Self::String => f.write_str("string"),
            Self::Bytes => f.write_str("list<u8>"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Option(item) => write!(f, "option<{item}>"),
            Self::Tuple(items) => write!(f, "tuple<{}>", commas(items.iter().map(Self::to_string))),
            Self::Record(fields) => write!(f, "record {{ {} }}", members(fields)),
            Self::Enum(names) => write!(f, "enum {{ {} }}", names.join(", ")),
            Self::Flags(names) => write!(f, "flags {{ {} }}", names.join(", ")),
            Self::Variant(cases) => {
                let cases = cases.iter().map(|case| match case {
                    (name, Some(payload)) => format!("{name}({payload})"),
                    (name, None) => name.clone(),
                });
                write!(f, "variant {{ {} }}", commas(cases))
            }
            Self::Result(cases) => match (&cases[0].1, &cases[1].1) {
                (Some(ok), Some(err)) => write!(f, "result<{ok}, {err}>"),
                (Some(ok), None) => write!(f, "result<{ok}>"),
                (None, Some(err)) => write!(f, "result<_, {err}>"),
                (None, None) => f.write_str("result"),
            },
        }
    }
}
