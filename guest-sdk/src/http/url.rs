use std::fmt;

use fluent_uri::{Uri, UriRef};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Error;

/// What RFC 3986 forbids after the host, yet people and servers write.
const FORBIDDEN: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// An `http` or `https` URL with a host, and with no userinfo or fragment.
pub(crate) struct Url(Uri<String>);

impl Url {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        Self::checked(Uri::parse(escape(text)).map_err(|(error, _)| invalid(error))?)
    }

    pub(super) fn join(&self, reference: &str) -> Result<Self, Error> {
        let reference = UriRef::parse(escape(reference)).map_err(|(error, _)| invalid(error))?;
        Self::checked(reference.resolve_against(&self.0).map_err(invalid)?)
    }

    pub(super) fn with_query(&self, name: &str, value: &str) -> Result<Self, Error> {
        let separator = if self.0.has_query() { '&' } else { '?' };
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, RESERVED));
        Self::parse(&format!("{}{separator}{name}={value}", self.0))
    }

    fn checked(uri: Uri<String>) -> Result<Self, Error> {
        let url = Self(uri);
        if !url.is_https() && !url.0.scheme().as_str().eq_ignore_ascii_case("http") {
            return Err(invalid("it must start with http:// or https://"));
        }
        match url.0.authority() {
            Some(authority) if authority.has_userinfo() => Err(invalid(
                "it holds a user name or password; send those in an authorization header",
            )),
            Some(authority) if authority.port_to_u16().is_err() => {
                Err(invalid("its port is out of range"))
            }
            Some(authority) if !authority.host().is_empty() => Ok(url),
            _ => Err(invalid("it has no host")),
        }
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme().as_str().eq_ignore_ascii_case("https")
    }

    pub(crate) fn authority(&self) -> &str {
        self.0
            .authority()
            .map_or("", |authority| authority.as_str())
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }

    fn origin(&self) -> Option<(bool, String, u16)> {
        let authority = self.0.authority()?;
        let default_port = if self.is_https() { 443 } else { 80 };
        let port = authority.port_to_u16().ok()?.unwrap_or(default_port);
        Some((self.is_https(), authority.host().to_ascii_lowercase(), port))
    }

    pub(super) fn has_origin_of(&self, other: &Self) -> bool {
        self.origin() == other.origin()
    }

    #[cfg(target_arch = "wasm32")]
    pub(crate) fn path_and_query(&self) -> std::borrow::Cow<'_, str> {
        let (_, tail) = split_after_authority(self.as_str());
        if tail.starts_with('/') {
            tail.into()
        } else {
            ["/", tail].concat().into()
        }
    }
}

/// Leaves out the query, which may hold a credential.
impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}://{}{}",
            self.0.scheme(),
            self.authority(),
            self.0.path()
        )
    }
}

fn invalid(reason: impl fmt::Display) -> Error {
    Error::new(format_args!("the URL cannot be used: {reason}"))
}

/// Drops the fragment and escapes the path and query. The authority is never repaired, since that
/// could change where a request goes.
fn escape(text: &str) -> String {
    let text = text.split_once('#').map_or(text, |(before, _)| before);
    let (head, tail) = split_after_authority(text);
    let mut escaped = String::with_capacity(text.len());
    escaped.push_str(head);
    escaped.extend(utf8_percent_encode(tail, FORBIDDEN));
    escaped
}

fn split_after_authority(text: &str) -> (&str, &str) {
    let delimiter = |from: usize| {
        text[from..]
            .find(['/', '?'])
            .map_or(text.len(), |at| from + at)
    };
    let (scheme, rest) = text.split_at(delimiter(0));
    if rest.starts_with("//") && (scheme.is_empty() || scheme.ends_with(':')) {
        text.split_at(delimiter(scheme.len() + "//".len()))
    } else {
        ("", text)
    }
}
