//! Resolves a host once, checks its addresses, and connects to one that was checked.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::{BoxFuture, select_ok};
use http::Uri;
use hyper_util::rt::TokioIo;
use skillhost_contract::{HostRule, Origin, is_public};
use skillhost_sandbox::HttpError;
use tokio::net::TcpStream;
use tower_service::Service;

use super::proxy::{ProxySettings, open_tunnel};

/// Long enough for two lost SYNs, and short enough to leave time for another provider.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// RFC 8305's delay before trying a host's next address.
const NEXT_ADDRESS_AFTER: Duration = Duration::from_millis(250);

/// The private addresses that a client may connect to. Public addresses are always allowed.
#[derive(Clone)]
pub(super) enum PrivateAccess {
    /// Those that a rule allows.
    Listed(Arc<[HostRule]>),
    /// Those that a rule allows, and loopback for a URL that spells it out. A DNS name does not
    /// qualify, since its owner can point it at loopback after it has been checked.
    ListedAndLoopback(Arc<[HostRule]>),
    All,
}

impl PrivateAccess {
    fn allows_address(&self, origin: &Origin, address: IpAddr) -> bool {
        let resolved = origin.at(address);
        match self {
            Self::All => true,
            Self::ListedAndLoopback(_) if origin.is_loopback() && resolved.is_loopback() => true,
            Self::Listed(rules) | Self::ListedAndLoopback(rules) => {
                is_public(address) || rules.iter().any(|rule| rule.allows(&resolved))
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    pub private: PrivateAccess,
    pub proxies: Arc<ProxySettings>,
}

impl Connector {
    /// The addresses of an origin that may be reached; there is at least one.
    pub async fn resolve(&self, origin: &Origin) -> Result<Vec<SocketAddr>, HttpError> {
        let found: Vec<SocketAddr> = match origin.address() {
            Some(address) => vec![(address, origin.port).into()],
            None => tokio::net::lookup_host((origin.host.to_string(), origin.port))
                .await
                .map_err(|error| HttpError::Dns(error.to_string()))?
                .collect(),
        };
        self.allowed(origin, found)
    }

    fn allowed(
        &self,
        origin: &Origin,
        mut found: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, HttpError> {
        // An IPv4 address is the more useful one to name in a denial.
        let first = found
            .iter()
            .min_by_key(|address| address.is_ipv6())
            .copied();
        let first = first.ok_or_else(|| HttpError::Dns("it has no address".into()))?;
        found.retain(|address| self.private.allows_address(origin, address.ip()));
        if found.is_empty() {
            Err(HttpError::PrivateAddress(origin.at(first.ip())))
        } else {
            Ok(found)
        }
    }

    async fn connect(&self, uri: Uri) -> Result<TokioIo<TcpStream>, HttpError> {
        let origin = &Origin::of(&uri).map_err(HttpError::Connect)?;
        let addresses = match self.resolve(origin).await {
            Ok(addresses) => addresses.into_iter().map(Some).collect(),
            // With no address to check, the proxy may resolve the name.
            Err(HttpError::Dns(_))
                if matches!(self.private, PrivateAccess::All)
                    && self.proxies.select_proxy(origin, None)?.is_some() =>
            {
                vec![None]
            }
            Err(error) => return Err(error),
        };
        let tries = (0..).zip(addresses).map(|(nth, address)| {
            Box::pin(async move {
                if nth > 0 {
                    tokio::time::sleep(NEXT_ADDRESS_AFTER * nth).await;
                }
                self.open_stream(origin, address).await
            })
        });
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, select_ok(tries)).await;
        let (stream, _) = connected.map_err(|_| HttpError::Connect("no answer".into()))??;
        Ok(TokioIo::new(stream))
    }

    /// Connects to `origin` at `address`, which is `None` if only the proxy can resolve it.
    async fn open_stream(
        &self,
        origin: &Origin,
        address: Option<SocketAddr>,
    ) -> Result<TcpStream, HttpError> {
        let to_error = |error: std::io::Error| HttpError::Connect(error.to_string());
        let ip = address.map(|address| address.ip());
        let stream = match self.proxies.select_proxy(origin, ip)? {
            Some(proxy) => open_tunnel(&proxy, &self.select_tunnel_target(origin, ip)).await?,
            None => TcpStream::connect(address.as_slice())
                .await
                .map_err(to_error)?,
        };
        stream.set_nodelay(true).map_err(to_error)?;
        Ok(stream)
    }

    /// A proxy is given the checked address, so that it cannot resolve the name to another one.
    /// Where no address is forbidden it is given the name, which its own rules may need.
    fn select_tunnel_target(&self, origin: &Origin, address: Option<IpAddr>) -> Origin {
        match (&self.private, address) {
            (PrivateAccess::All, _) | (_, None) => origin.clone(),
            (_, Some(address)) => origin.at(address),
        }
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<TcpStream>;
    type Error = HttpError;
    type Future = BoxFuture<'static, Result<Self::Response, HttpError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), HttpError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move { connector.connect(uri).await })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_connector(private: PrivateAccess) -> Connector {
        Connector {
            private,
            proxies: ProxySettings::new(None, |_| None).into(),
        }
    }

    fn parse_origin(url: &str) -> Origin {
        Origin::of(&url.parse().unwrap()).unwrap()
    }

    #[test]
    fn implicit_loopback_access_does_not_extend_to_dns_names() {
        let access = PrivateAccess::ListedAndLoopback(Arc::new([]));
        for (url, address, expected) in [
            ("http://127.0.0.1:9000", "127.0.0.1", true),
            ("http://localhost:9000", "::1", true),
            ("http://localhost:9000", "10.0.0.7", false),
            ("http://agent.example:9000", "127.0.0.1", false),
        ] {
            let is_allowed = access.allows_address(&parse_origin(url), address.parse().unwrap());
            assert_eq!(is_allowed, expected, "{url} at {address}");
        }
    }

    #[test]
    fn proxy_gets_the_checked_address_unless_every_address_is_allowed() {
        let origin = parse_origin("https://rates.example");
        for (access, expected) in [
            (PrivateAccess::Listed(Arc::new([])), "https://192.0.2.1"),
            (PrivateAccess::All, "https://rates.example"),
        ] {
            let address = "192.0.2.1".parse().ok();
            let target = build_connector(access).select_tunnel_target(&origin, address);
            assert_eq!(target.to_string(), expected);
        }
    }

    #[test]
    fn a_name_reaches_a_private_address_only_where_an_entry_names_that_address() {
        let origin = Origin::of(&"https://rates.example".parse().unwrap()).unwrap();
        let allowed = |entries: &[&str], found: &[&str]| {
            let rules = entries.iter().map(|entry| entry.parse().unwrap());
            let connector = build_connector(PrivateAccess::Listed(rules.collect()));
            connector
                .allowed(
                    &origin,
                    found
                        .iter()
                        .map(|address| address.parse().unwrap())
                        .collect(),
                )
                .map(|kept| kept.len())
                .ok()
        };
        assert_eq!(allowed(&["rates.example"], &["10.0.0.7:443"]), None);
        assert_eq!(
            allowed(&["rates.example"], &["10.0.0.7:443", "93.184.216.34:443"]),
            Some(1)
        );
        assert_eq!(allowed(&["10.0.0.7:8443"], &["10.0.0.7:443"]), None);
        assert_eq!(
            allowed(
                &["10.0.0.0/24"],
                &["10.0.0.7:443", "[::ffff:10.0.0.8]:443", "10.0.1.1:443"]
            ),
            Some(2)
        );
    }
}
