//! Where people reach this host.

use std::net::SocketAddr;

use crate::Router;

impl Router {
    /// Notes where the host listens, for links to its console.
    pub fn listens_at(&self, address: SocketAddr) {
        self.address.get_or_init(|| address);
    }

    /// `None` for a host that listens on every address and has no `public_url`.
    pub fn console_url(&self) -> Option<String> {
        let listening = self
            .address
            .get()
            .filter(|address| !address.ip().is_unspecified());
        match &self.config().public_url {
            Some(url) => Some(format!("{}/ui", url.as_str().trim_end_matches('/'))),
            None => listening.map(|address| format!("http://{address}/ui")),
        }
    }
}
