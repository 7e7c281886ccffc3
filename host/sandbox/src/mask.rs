//! Keeps a grant's secrets out of what a guest writes.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use skillhost_contract::Grant;

pub(crate) const MASK: &str = "[secret]";

/// The longest first, so that one secret inside another leaves nothing of either.
pub(crate) fn secrets(grant: &Grant) -> impl Iterator<Item = &str> {
    let mut secrets: Vec<&str> = grant
        .secrets
        .values()
        .map(|secret| secret.value.expose())
        .collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter()
}

const RFC_3986: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

const ENCODE_URI_COMPONENT: &AsciiSet = &RFC_3986
    .remove(b'!')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')')
    .remove(b'*');

/// A secret as it is, and as a URL, JSON, `{:?}` or a host name would show it.
pub(crate) fn spellings(secret: &str) -> Vec<String> {
    let escaped = secret.escape_debug().to_string();
    let encoded = |set| utf8_percent_encode(secret, set).to_string();
    let mut spellings = vec![
        secret.to_owned(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        encoded(RFC_3986),
        // Python's `urlencode`.
        encoded(RFC_3986).replace("%20", "+"),
        encoded(ENCODE_URI_COMPONENT),
        escaped.replace('/', "\\/"),
        escaped,
        // The default JSON encoders of .NET, Go and Gson.
        escape_json(secret, "\"&'+<>`", |code| format!("\\u{code:04X}")),
        escape_json(secret, "&<>", |code| format!("\\u{code:04x}")),
        escape_json(secret, "&'<=>", |code| format!("\\u{code:04x}")),
        secret.to_lowercase(),
    ];
    // Most secrets are spelt the same in most of them.
    spellings.dedup();
    spellings
}

/// `text` as in a JSON string, with each of `escaped_characters` written by `format_escape`.
fn escape_json(text: &str, escaped_characters: &str, format_escape: fn(u32) -> String) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            _ if escaped_characters.contains(character) => {
                escaped += &format_escape(character.into())
            }
            '"' | '\\' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Masks each of the grant's secrets.
pub(crate) fn redact(grant: &Grant, text: &str) -> String {
    secrets(grant)
        .flat_map(spellings)
        .fold(text.to_owned(), |text, form| text.replace(&form, MASK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base64_secret_is_recognised_with_json_unicode_escapes() {
        let patterns = spellings("a+b&c=");
        for expected in [r"a\u002Bb\u0026c=", r"a+b\u0026c=", r"a+b\u0026c\u003d"] {
            assert!(
                patterns.contains(&expected.to_owned()),
                "{expected}: {patterns:?}"
            );
        }
    }

    #[test]
    fn a_secret_is_known_as_each_language_writes_it_in_a_url() {
        let known = spellings("p@ w*~!");
        for (written, by) in [
            ("p%40%20w%2A~%21", "the Rust SDK"),
            ("p%40+w%2A~%21", "urlencode"),
            ("p%40%20w*~!", "encodeURIComponent"),
            ("p%40+w*%7E%21", "URLSearchParams"),
        ] {
            assert!(known.contains(&written.to_owned()), "{by}: {known:?}");
        }
    }
}
