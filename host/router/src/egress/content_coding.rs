//! Decodes the content codings of a response body (RFC 9110, section 8.4).

use std::io::Read;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, HeaderMap};
use skillhost_sandbox::Coding;

/// Bounds the work for one response, since each coding may expand to the size limit.
const MAX_CODINGS: usize = 3;

/// Why a response body is still encoded. [`super::Client::exchange`] adds it to the response's
/// extensions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DecodeError(pub String);

/// Returns the codings that `Content-Encoding` lists, in the order in which they were applied.
pub(super) fn list_codings(headers: &HeaderMap) -> Vec<String> {
    let values = headers.get_all(CONTENT_ENCODING).iter();
    values
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(|coding| String::from_utf8_lossy(coding).trim().to_ascii_lowercase())
        .filter(|coding| !matches!(coding.as_str(), "" | "identity"))
        .collect()
}

/// Removes `codings` from `body`. Returns `None` if the result is larger than `max_bytes`.
pub(super) fn decode_body(
    codings: &[String],
    mut body: Bytes,
    max_bytes: usize,
) -> Result<Option<Bytes>, DecodeError> {
    if codings.len() > MAX_CODINGS {
        return Err(DecodeError(format!(
            "Content-Encoding lists more than {MAX_CODINGS} codings"
        )));
    }
    for coding in codings.iter().rev() {
        let supported = Coding::from_name(coding).ok_or_else(|| {
            DecodeError(format!(
                "Content-Encoding {coding:.32} is not supported: use gzip, deflate or none"
            ))
        })?;
        let mut decoded = Vec::new();
        supported
            .create_decoder(&body)
            .take((max_bytes as u64).saturating_add(1))
            .read_to_end(&mut decoded)
            .map_err(|error| DecodeError(format!("the body is not valid {coding}: {error}")))?;
        if decoded.len() > max_bytes {
            return Ok(None);
        }
        body = decoded.into();
    }
    Ok(Some(body))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    const TEXT: &[u8] = &[b'a'; 1000];

    fn read_all(mut encoder: impl Read) -> Vec<u8> {
        let mut encoded = Vec::new();
        encoder.read_to_end(&mut encoded).unwrap();
        encoded
    }

    fn encode_gzip(body: &[u8]) -> Vec<u8> {
        read_all(GzEncoder::new(body, Compression::fast()))
    }

    fn decode(header: &str, body: &[u8], max_bytes: usize) -> Result<Option<Bytes>, DecodeError> {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, header.parse().unwrap())]);
        decode_body(&list_codings(&headers), body.to_vec().into(), max_bytes)
    }

    #[test]
    fn supported_codings_are_decoded_up_to_the_size_limit() {
        let zlib = read_all(ZlibEncoder::new(TEXT, Compression::fast()));
        let raw_deflate = read_all(DeflateEncoder::new(TEXT, Compression::fast()));
        for (header, body) in [
            ("GZIP", encode_gzip(TEXT)),
            ("x-gzip", encode_gzip(&TEXT[..500]).repeat(2)),
            ("deflate, identity, gzip", encode_gzip(&zlib)),
            ("deflate", raw_deflate),
        ] {
            assert_eq!(
                decode(header, &body, 1000),
                Ok(Some(TEXT.into())),
                "{header}"
            );
            assert_eq!(decode(header, &body, 999), Ok(None), "{header}");
        }
    }

    #[test]
    fn undecodable_body_is_an_error_that_names_the_cause() {
        let gzip = encode_gzip(TEXT);
        for (header, body, expected) in [
            ("br", &gzip[..], "br is not supported"),
            ("gzip", &gzip[..gzip.len() - 1], "not valid gzip"),
            ("gzip,gzip,gzip,gzip", &gzip[..], "more than 3"),
        ] {
            let DecodeError(message) = decode(header, body, 1000).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
