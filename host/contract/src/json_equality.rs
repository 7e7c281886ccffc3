//! Equality of JSON texts, without rounding any number.

use jsonschema::JsonType;
use jsonschema::json::{Array, JsonText, JsonTextNode, Node, Object};
use serde_json::value::RawValue;

use crate::schema::{Decimal, decode_string, get_literal};

#[derive(Clone, Copy)]
pub(crate) enum NumberEquality {
    /// `1.10` equals `1.1`, as in JSON Schema.
    Value,
    /// `1.10` differs from `1.1`, as it may for a provider, which receives the literal.
    Literal,
}

/// Whether two texts differ only in whitespace, key order and string escapes.
pub(crate) fn is_same_json(left: &RawValue, right: &RawValue) -> bool {
    let encode = |json: &RawValue| encode_canonical(json.get(), NumberEquality::Literal);
    left.get() == right.get() || encode(left).is_some_and(|left| Some(left) == encode(right))
}

/// Returns the encoding of [`write_canonical`], or `None` if `text` cannot be parsed.
pub(crate) fn encode_canonical(text: &str, numbers: NumberEquality) -> Option<Vec<u8>> {
    let document = JsonText::parse(text.as_bytes()).ok()?;
    let mut output = Vec::new();
    write_canonical(document.root(), numbers, &mut output);
    Some(output)
}

/// Appends an encoding of `node` that two values share only if they are equal.
pub(crate) fn write_canonical(
    node: JsonTextNode<'_>,
    numbers: NumberEquality,
    output: &mut Vec<u8>,
) {
    /// Ends every value and key. UTF-8 never contains this byte.
    const TERMINATOR: u8 = 0xFF;

    if let Some(object) = node.as_object() {
        let mut members = Vec::from_iter(object.members());
        members.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        output.push(b'{');
        for (key, value) in members {
            output.push(b'"');
            output.extend_from_slice(key.as_bytes());
            output.push(TERMINATOR);
            write_canonical(value, numbers, output);
        }
    } else if let Some(array) = node.as_array() {
        output.push(b'[');
        for element in array.elements() {
            write_canonical(element, numbers, output);
        }
    } else {
        match (node.json_type(), numbers) {
            (JsonType::String, _) => {
                output.push(b'"');
                output.extend_from_slice(decode_string(node).as_bytes());
            }
            (JsonType::Number, NumberEquality::Value) => {
                Decimal::write_canonical(get_literal(node), output);
            }
            _ => output.extend_from_slice(get_literal(node)),
        }
    }
    output.push(TERMINATOR);
}
