//! Accessors for parsed JSON text that jsonschema's `Node` lacks, or implements slowly.

use std::borrow::Cow;

use jsonschema::json::{JsonTextNode, Node};
use jsonschema_value::LazyInstance;

/// A surrogate pair, written as two escapes.
const MAX_CHARACTER_BYTES: u64 = 12;

/// Below this, setting up serde_json costs more than it saves.
const LONG_STRING_BYTES: usize = 64;

/// Returns the source text of `node`, with the quotes of a string.
#[inline]
pub(crate) fn get_literal(node: JsonTextNode<'_>) -> &[u8] {
    match node.lazy_value() {
        LazyInstance::Deferred { bytes, .. } => bytes,
        // `JsonTextNode` always defers.
        LazyInstance::Ready(_) => &[],
    }
}

/// Returns the value of a string node. jsonschema decodes escapes one character at a time.
#[inline]
pub(crate) fn decode_string(node: JsonTextNode<'_>) -> Cow<'_, str> {
    let literal = get_literal(node);
    if literal.len() >= LONG_STRING_BYTES && memchr::memchr(b'\\', literal).is_some() {
        return Cow::Owned(serde_json::from_slice(literal).unwrap_or_default());
    }
    node.as_string().unwrap_or_default()
}

/// Whether the size of a string's `literal` alone proves that it has `min..=max` characters.
#[inline]
pub(super) fn proves_length_within(literal: &[u8], min: u64, max: u64) -> bool {
    let byte_count = literal.len().saturating_sub(2) as u64;
    min <= byte_count.div_ceil(MAX_CHARACTER_BYTES) && byte_count <= max
}
