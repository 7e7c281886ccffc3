//! `[network]`: outbound connections.

use serde::Deserialize;
use serde_with::{DisplayFromStr, serde_as};

#[serde_as]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// An HTTP proxy for outbound connections, except to loopback and the hosts in `NO_PROXY`.
    /// None by default, so that `HTTP_PROXY` and `HTTPS_PROXY` apply.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub proxy: Option<http::Uri>,
}
