//! The header that says how deep in a chain of calls a request is.

use skillhost_contract::{Code, Result};

/// How many tasks a `Skillhost-Chain` says are above this one.
pub(crate) fn depth(chain: &[u8]) -> Result<u32> {
    let depth = str::from_utf8(chain).ok().and_then(|it| it.parse().ok());
    depth.ok_or_else(|| {
        Code::BadRequest.because("send Skillhost-Chain back just as the host gave it")
    })
}
