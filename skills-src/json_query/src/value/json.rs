//! Parses and prints JSON without rounding any number.

use std::{
    collections::HashSet,
    fmt::{self, Write},
    rc::Rc,
};

use hifijson::{Expect, Read, SliceLexer, str::LexAlloc, token::Lex};

use super::{Number, Object, Value};

/// The parser recurses, so deeper input could overflow the stack.
const MAX_DEPTH: usize = 512;

pub enum ParseError {
    Syntax(hifijson::Error),
    TooDeep,
}

impl From<Expect> for ParseError {
    fn from(expected: Expect) -> Self {
        Self::Syntax(expected.into())
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(error) => error.fmt(formatter),
            Self::TooDeep => write!(formatter, "JSON nested over {MAX_DEPTH} levels deep"),
        }
    }
}

pub fn parse_value(text: &str) -> Result<Value, ParseError> {
    let mut parser = Parser::default();
    SliceLexer::new(text.trim_start_matches('\u{feff}').as_bytes())
        .exactly_one(Lex::ws_peek, |next, lexer| parser.parse(next, lexer, 0))
}

#[derive(Default)]
struct Parser {
    /// Interned, because the records of an array repeat the same keys.
    keys: HashSet<Rc<String>, foldhash::fast::FixedState>,
}

impl Parser {
    fn parse(
        &mut self,
        next: u8,
        lexer: &mut SliceLexer<'_>,
        depth: usize,
    ) -> Result<Value, ParseError> {
        match next {
            _ if depth > MAX_DEPTH => Err(ParseError::TooDeep),
            b'"' => Ok(parse_string(lexer)?.into()),
            b'[' => {
                let mut items = Vec::new();
                lexer.discarded().seq(b']', Lex::ws_peek, |next, lexer| {
                    self.parse(next, lexer, depth + 1)
                        .map(|item| items.push(item))
                })?;
                items.shrink_to_fit();
                Ok(Value::Array(Rc::new(items)))
            }
            b'{' => {
                let mut object = Object::default();
                lexer.discarded().seq(b'}', Lex::ws_peek, |next, lexer| {
                    let key = self.parse_key(next, lexer)?;
                    let next = lexer.ws_peek().ok_or(Expect::Value)?;
                    object.insert(key, self.parse(next, lexer, depth + 1)?);
                    Ok::<_, ParseError>(())
                })?;
                object.shrink_to_fit();
                Ok(Value::Object(Rc::new(object)))
            }
            _ => Ok(parse_scalar(lexer).ok_or(Expect::Value)?),
        }
    }

    fn parse_key(
        &mut self,
        next: u8,
        lexer: &mut SliceLexer<'_>,
    ) -> Result<Rc<String>, ParseError> {
        if next != b'"' {
            return Err(Expect::String.into());
        }
        let key = parse_string(lexer)?;
        lexer.expect(Lex::ws_peek, b':').ok_or(Expect::Colon)?;
        if let Some(interned) = self.keys.get(&key) {
            return Ok(Rc::clone(interned));
        }
        let key = Rc::new(key);
        self.keys.insert(Rc::clone(&key));
        Ok(key)
    }
}

fn parse_string(lexer: &mut SliceLexer<'_>) -> Result<String, ParseError> {
    match lexer.discarded().str_string() {
        Ok(text) => Ok(text.into_owned()),
        Err(error) => Err(ParseError::Syntax(error.into())),
    }
}

fn parse_scalar(lexer: &mut SliceLexer<'_>) -> Option<Value> {
    let rest = lexer.as_slice();
    lexer.skip_until(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(&byte));
    match str::from_utf8(&rest[..rest.len() - lexer.as_slice().len()]).ok()? {
        "null" => Some(Value::Null),
        "true" => Some(Value::Bool(true)),
        "false" => Some(Value::Bool(false)),
        token => Number::parse(token).map(Value::Number),
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Bool(value) => value.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::String(text) => write_string(formatter, text),
            Self::Array(items) => {
                formatter.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    formatter.write_str(if index == 0 { "" } else { "," })?;
                    item.fmt(formatter)?;
                }
                formatter.write_char(']')
            }
            Self::Object(object) => {
                formatter.write_char('{')?;
                for (index, (key, value)) in object.iter().enumerate() {
                    formatter.write_str(if index == 0 { "" } else { "," })?;
                    write_string(formatter, key)?;
                    formatter.write_char(':')?;
                    value.fmt(formatter)?;
                }
                formatter.write_char('}')
            }
        }
    }
}

fn write_string(formatter: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let json = serde_json::to_string(text).map_err(|_| fmt::Error)?;
    // jq escapes DEL, and serde_json does not.
    if json.contains('\u{7f}') {
        return formatter.write_str(&json.replace('\u{7f}', "\\u007f"));
    }
    formatter.write_str(&json)
}
