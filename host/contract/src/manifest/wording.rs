//! Says what is wrong with a manifest's text in an author's words, and not in Rust's.

use std::borrow::Cow;

use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

struct Plain;

impl MessageFormatter for Plain {
    fn format_message<'a>(&self, error: &'a Error) -> Cow<'a, str> {
        match error.without_snippet() {
            Error::InvalidScalar { ty, .. } if ty.starts_with('u') => {
                "expected a whole number in range, with no quotes, sign or unit".into()
            }
            Error::NullIntoString { .. } => "this needs a value".into(),
            error => UserMessageFormatter.format_message(error),
        }
    }
}

pub(super) fn explain(error: &Error, text: &[u8]) -> String {
    let rendered = error.render_with_formatter(&Plain);
    let message = rendered.strip_prefix("error: ").unwrap_or(&rendered);
    message.to_owned() + &crate::pasted::hint(text)
}
