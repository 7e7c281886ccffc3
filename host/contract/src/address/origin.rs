//! The scheme, host and port of a URL.

use std::fmt;
use std::net::IpAddr;

use http::Uri;
use url::Host;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Scheme {
    Http,
    Https,
}

impl Scheme {
    pub(super) fn port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }
}

/// Where a request goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub scheme: Scheme,
    pub host: Host,
    pub port: u16,
}

impl Origin {
    /// Reads the origin of an absolute URL. The error never quotes it, as it may hold a password.
    pub fn of(uri: &Uri) -> Result<Self, String> {
        let scheme = uri
            .scheme_str()
            .and_then(|scheme| scheme.parse::<Scheme>().ok());
        let (Some(scheme), Some(authority)) = (scheme, uri.authority()) else {
            return Err("the URL must start with http:// or https://".into());
        };
        let (host, port) = split_port(authority.as_str())?;
        Ok(Self {
            scheme,
            host: parse_host(host)?,
            port: port.unwrap_or(scheme.port()),
        })
    }

    /// The address, where the host is one.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.to_canonical()),
        }
    }

    /// Whether the host is a loopback address or `localhost`. No name is resolved.
    pub fn is_loopback(&self) -> bool {
        match &self.host {
            Host::Domain(name) => name == "localhost",
            _ => self.address().is_some_and(|address| address.is_loopback()),
        }
    }

    /// The same scheme and port at an address that the host resolved to.
    #[must_use]
    pub fn at(&self, address: IpAddr) -> Self {
        let host = match address.to_canonical() {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        Self {
            scheme: self.scheme,
            host,
            port: self.port,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)?;
        if self.port != self.scheme.port() {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

pub(super) fn split_port(authority: &str) -> Result<(&str, Option<u16>), String> {
    if authority.contains('@') {
        return Err("a user name or password may not stand before the host".into());
    }
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => match port.parse() {
            Ok(port @ 1..) => Ok((host, Some(port))),
            _ => Err("the port must be a number from 1 to 65535".into()),
        },
        _ => Ok((authority, None)),
    }
}

/// Reads a host as resolvers do, so that `0x7f.1` is seen to be an address.
pub(super) fn parse_host(host: &str) -> Result<Host, String> {
    let mut host = Host::parse(host).map_err(|error| format!("the host is not valid ({error})"))?;
    if let Host::Domain(name) = &mut host
        && name.ends_with('.')
    {
        name.pop();
    }
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    match &host {
        Host::Domain(name) if !name.split('.').all(is_label) => {
            Err("the host must be a name, an address or `*.` and a domain".into())
        }
        _ => Ok(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_may_end_in_one_dot_and_no_more() {
        for host in ["0.0.0.0", "a.example"] {
            assert_eq!(parse_host(&format!("{host}.")).unwrap().to_string(), host);
            assert!(parse_host(&format!("{host}..")).is_err(), "{host}");
        }
    }

    #[test]
    fn a_url_with_userinfo_has_no_origin() {
        assert!(Origin::of(&"https://rates.example@other.example/".parse().unwrap()).is_err());
    }
}
