//! The W3C Trace Context of a task, which is forwarded to its providers.

use skillhost_contract::stored::Ticket;

/// The length of a `traceparent` of version 00. A later version may append fields.
const TRACEPARENT_LENGTH: usize = 55;

/// The specification asks that at least 512 characters of `tracestate` be forwarded.
const MAX_TRACESTATE_BYTES: usize = 1024;

/// Empty for a task whose caller sent no trace: an invented parent would decide sampling for every
/// provider that follows its parent.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct TraceContext {
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
}

impl TraceContext {
    /// Reads a `traceparent` header. A malformed one is ignored, as the specification requires.
    pub(crate) fn from_traceparent(header: Option<&[u8]>) -> Self {
        Self {
            traceparent: header.and_then(normalize_traceparent),
            tracestate: None,
        }
    }

    pub fn from_ticket(ticket: &Ticket) -> Self {
        Self {
            traceparent: ticket.traceparent.clone(),
            tracestate: ticket.tracestate.clone(),
        }
    }

    /// Joins the `tracestate` headers in `values`, dropping whole entries past the size limit. They
    /// are ignored without a valid `traceparent`.
    pub(crate) fn set_tracestate<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let values = values.filter_map(|value| str::from_utf8(value).ok());
        let entries = values.flat_map(|value| value.split(',')).map(str::trim);
        let is_valid = |entry: &&str| {
            entry.contains('=') && entry.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        };
        let mut total_bytes = 0;
        let retained = entries.filter(is_valid).take_while(|entry| {
            total_bytes += entry.len() + 1;
            total_bytes <= MAX_TRACESTATE_BYTES
        });
        let joined = Vec::from_iter(retained).join(",");
        self.tracestate = (self.traceparent.is_some() && !joined.is_empty()).then_some(joined);
    }

    /// Returns the names and values of the headers to send.
    pub fn get_headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            ("traceparent", &self.traceparent),
            ("tracestate", &self.tracestate),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}

/// Returns `header` as version 00, or `None` if it is malformed.
fn normalize_traceparent(header: &[u8]) -> Option<String> {
    let (known, rest) = header.split_at_checked(TRACEPARENT_LENGTH)?;
    let fields = Vec::from_iter(str::from_utf8(known).ok()?.split('-'));
    let [version, trace_id, parent_id, flags] = fields[..] else {
        return None;
    };
    let is_hex = |field: &&str| {
        field
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_zero = |id: &str| id.bytes().all(|byte| byte == b'0');
    let is_valid = fields.iter().map(|field| field.len()).eq([2, 32, 16, 2])
        && fields.iter().all(is_hex)
        && version != "ff"
        && !is_zero(trace_id)
        && !is_zero(parent_id)
        && (rest.is_empty() || (version != "00" && rest.starts_with(b"-")));
    // Only the flags `sampled` and `random` are defined.
    let flags = u8::from_str_radix(flags, 16).ok()? & 0b11;
    is_valid.then(|| format!("00-{trace_id}-{parent_id}-{flags:02x}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traceparent_with_a_zero_id_or_an_invalid_version_is_ignored() {
        let is_accepted = |version: &str, trace_id: u8, parent_id: u8, suffix: &str| {
            let header = format!("{version}-{trace_id:032x}-{parent_id:016x}-00{suffix}");
            normalize_traceparent(header.as_bytes()).is_some()
        };
        assert!(is_accepted("00", 1, 1, "") && is_accepted("01", 1, 1, "-later"));
        assert!(
            !is_accepted("00", 0, 1, "")
                && !is_accepted("00", 1, 0, "")
                && !is_accepted("ff", 1, 1, "")
        );
        assert!(!is_accepted("00", 1, 1, "-later") && !is_accepted("01", 1, 1, "later"));
    }
}
