//! Decodes a response's content and transfer codings (RFC 9110, section 8.4.1).

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

/// Decoded bytes are counted in steps of this size.
const CHUNK_BYTES: u64 = 64 * 1024;

/// A supported compression of an HTTP body.
#[derive(Clone, Copy)]
pub enum Coding {
    Gzip,
    Deflate,
}

impl Coding {
    /// Returns the coding with the lower-case `name`, or `None` if it is unsupported.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            _ => None,
        }
    }

    /// Returns a reader of the decoded bytes. The caller must limit how many it reads.
    pub fn create_decoder(self, encoded: &[u8]) -> Box<dyn Read + '_> {
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(encoded)),
            Self::Deflate if has_zlib_header(encoded) => Box::new(ZlibDecoder::new(encoded)),
            // Section 8.4.1.2 notes that some servers omit the zlib wrapper.
            Self::Deflate => Box::new(DeflateDecoder::new(encoded)),
        }
    }
}

/// RFC 1950: the compression method is 8, and the first two bytes are a multiple of 31.
fn has_zlib_header(body: &[u8]) -> bool {
    matches!(*body, [method, flags, ..]
        if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

/// The codings that `headers` declare, in the order in which they were applied, or `None` if one
/// is unsupported.
pub(super) fn parse_codings(headers: &HeaderMap) -> Option<Vec<Coding>> {
    let mut codings = Vec::new();
    for header in [CONTENT_ENCODING, TRANSFER_ENCODING] {
        for value in headers.get_all(&header) {
            let value = String::from_utf8_lossy(value.as_bytes());
            for name in value.split(',').map(str::trim) {
                match &*name.to_ascii_lowercase() {
                    "" | "identity" => {}
                    // The HTTP client has removed this one.
                    "chunked" if header == TRANSFER_ENCODING => {}
                    name => codings.push(Coding::from_name(name)?),
                }
            }
        }
    }
    Some(codings)
}

/// Reverses `codings`. Returns `None` as soon as `charge_bytes` refuses a count of decoded bytes.
pub(super) fn decode_body(
    mut body: Bytes,
    codings: &[Coding],
    charge_bytes: impl Fn(usize) -> bool,
) -> io::Result<Option<Bytes>> {
    for coding in codings.iter().rev() {
        let mut decoded = Vec::new();
        let mut decoder = coding.create_decoder(&body);
        loop {
            match decoder
                .by_ref()
                .take(CHUNK_BYTES)
                .read_to_end(&mut decoded)?
            {
                0 => break,
                byte_count if charge_bytes(byte_count) => {}
                _ => return Ok(None),
            }
        }
        drop(decoder);
        body = decoded.into();
    }
    Ok(Some(body))
}
