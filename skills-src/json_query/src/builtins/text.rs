//! Builtins that convert to, from and between strings.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use jaq_core::native::{bome, unary, v};

use super::NativeFilter;
use crate::{
    error::{Error, Result, type_error, unsupported_error},
    value::{
        Number, Value,
        json::{self, ParseError},
    },
};

const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

pub fn list_filters() -> Vec<NativeFilter> {
    vec![
        ("tojson", v(0), |cv| bome(Ok(cv.1.to_string().into()))),
        ("fromjson", v(0), |cv| bome(parse_json(&cv.1))),
        ("tonumber", v(0), |cv| bome(convert_to_number(cv.1))),
        ("implode", v(0), |cv| bome(join_code_points(&cv.1))),
        ("_strindices", v(1), |cv| unary(cv, find_substrings)),
        ("@base64d", v(0), |cv| bome(decode_base64(&cv.1.to_text()))),
        ("@urid", v(0), |cv| bome(decode_uri(&cv.1.to_text()))),
        ("@csv", v(0), |cv| bome(format_csv(&cv.1))),
        ("@tsv", v(0), |cv| bome(format_tsv(&cv.1))),
        ("@sh", v(0), |cv| bome(format_shell_words(&cv.1))),
        ("@html", v(0), |cv| {
            let entities = [
                ('&', "&amp;"),
                ('<', "&lt;"),
                ('>', "&gt;"),
                ('\'', "&apos;"),
                ('"', "&quot;"),
            ];
            bome(Ok(escape_text(&cv.1.to_text(), &entities).into()))
        }),
        ("_type_error", v(1), |cv| {
            unary(cv, |value, problem| {
                Err(type_error(&value, &problem.to_text()))
            })
        }),
        ("_unsupported_error", v(0), |cv| {
            bome(Err(unsupported_error(cv.1.to_text())))
        }),
    ]
}

fn parse_json(value: &Value) -> Result {
    let text = value.require_str()?;
    json::parse_value(text).map_err(|error| match error {
        ParseError::TooDeep => unsupported_error(error),
        ParseError::Syntax(hifijson::Error::Str(error)) if error.is_unicode_error() => {
            unsupported_error("unpaired surrogates in JSON strings")
        }
        ParseError::Syntax(_) => Error::str(format_args!("{error} (while parsing '{text}')")),
    })
}

fn convert_to_number(value: Value) -> Result {
    let number = match &value {
        Value::Number(number) => Some(number.clone()),
        Value::String(text) => Number::parse(text),
        _ => None,
    };
    (number.map(Value::Number)).ok_or_else(|| type_error(&value, "cannot be parsed as a number"))
}

fn join_code_points(array: &Value) -> Result {
    let characters = array.require_array()?.iter().map(|item| match item {
        Value::Number(number) if !number.to_f64().is_nan() => {
            let code_point = u32::try_from(number.to_f64() as i64).ok();
            Ok((code_point.and_then(char::from_u32)).unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        other => Err(type_error(
            other,
            "can't be imploded, unicode codepoint needs to be numeric",
        )),
    });
    Ok(characters.collect::<Result<String>>()?.into())
}

/// Returns the code point index of each occurrence of `needle`, including overlapping ones.
fn find_substrings(text: Value, needle: Value) -> Result {
    let (text, needle) = (text.require_str()?, needle.require_str()?);
    Ok((text.char_indices().enumerate())
        .filter(|(_, (offset, _))| !needle.is_empty() && text[*offset..].starts_with(needle))
        .map(|(index, _)| index.into())
        .collect())
}

fn decode_base64(text: &str) -> Result {
    let unpadded = text.split('=').next().unwrap_or_default();
    let bytes = (LENIENT_BASE64.decode(unpadded))
        .map_err(|_| type_error(&text.into(), "is not valid base64 data"))?;
    let decoded = String::from_utf8(bytes);
    Ok((decoded.map_err(|_| unsupported_error("`@base64d` of data that is not UTF-8"))?).into())
}

fn decode_uri(text: &str) -> Result {
    let has_valid_escapes = (text.split('%').skip(1))
        .all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2);
    match urlencoding::decode(text) {
        Ok(decoded) if has_valid_escapes => Ok(decoded.into_owned().into()),
        _ => Err(type_error(&text.into(), "is not a valid uri encoding")),
    }
}

fn format_csv(row: &Value) -> Result {
    format_row(row, "csv", ",", |text| {
        format!("\"{}\"", escape_text(text, &[('"', "\"\"")]))
    })
}

fn format_tsv(row: &Value) -> Result {
    let escapes = [('\\', "\\\\"), ('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n")];
    format_row(row, "tsv", "\t", |text| escape_text(text, &escapes))
}

fn format_row(
    row: &Value,
    format_name: &str,
    separator: &str,
    format_string: impl Fn(&str) -> String,
) -> Result {
    let Value::Array(fields) = row else {
        let problem = format!("cannot be {format_name}-formatted, only array");
        return Err(type_error(row, &problem));
    };
    let fields = fields.iter().map(|field| match field {
        Value::Null => Ok(String::new()),
        Value::Number(number) if number.to_f64().is_nan() => Ok(String::new()),
        Value::Bool(_) | Value::Number(_) => Ok(field.to_string()),
        Value::String(text) => Ok(format_string(text)),
        _ => Err(type_error(field, "is not valid in a csv row")),
    });
    Ok(fields.collect::<Result<Vec<_>>>()?.join(separator).into())
}

fn format_shell_words(value: &Value) -> Result {
    let words = value.require_array().unwrap_or(std::slice::from_ref(value));
    let words = words.iter().map(|word| match word {
        Value::Array(_) | Value::Object(_) => Err(type_error(word, "can not be escaped for shell")),
        Value::String(text) => Ok(format!("'{}'", escape_text(text, &[('\'', "'\\''")]))),
        _ => Ok(word.to_string()),
    });
    Ok(words.collect::<Result<Vec<_>>>()?.join(" ").into())
}

/// Applies `escapes`, and also escapes NUL, as all of jq's formats do.
fn escape_text(text: &str, escapes: &[(char, &str)]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, replacement)) => escaped.push_str(replacement),
            None if character == '\0' => escaped.push_str("\\0"),
            None => escaped.push(character),
        }
    }
    escaped
}
