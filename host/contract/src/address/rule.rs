//! Allow-list entries.
//!
//! | Entry | Allows |
//! |---|---|
//! | `https://rates.example` | That scheme and host, on the scheme's own port |
//! | `rates.example` | `http` on port 80 and `https` on port 443 |
//! | `rates.example:8443` | Either scheme on that port |
//! | `*.rates.example` | Every name below it, but not `rates.example` itself |
//! | `http://127.0.0.1:9000`, `[::1]:9000` | That address, even a private one |
//! | `10.20.0.0/16` | Every address in the range, on any port |
//!
//! ```
//! use skillhost_contract::{HostRule, Origin};
//!
//! let rule: HostRule = "HTTPS://Rates.Example/".parse()?;
//! assert!(rule.allows(&Origin::of(&"https://rates.example/latest".parse()?)?));
//! assert!(!rule.allows(&Origin::of(&"https://rates.example:8443/".parse()?)?));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use url::Host;

use super::origin::{Origin, Scheme, parse_host, split_port};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Target {
    Host(Host),
    /// Holds the domain with its leading dot.
    Below(String),
    Range(IpNet),
}

/// One entry of an allow-list.
#[derive(Debug, Clone, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct HostRule {
    scheme: Option<Scheme>,
    target: Target,
    port: Option<u16>,
}

impl HostRule {
    pub fn allows(&self, origin: &Origin) -> bool {
        self.reaches(&origin.host)
            && self.scheme.is_none_or(|scheme| scheme == origin.scheme)
            && self
                .port_for(origin.scheme)
                .is_none_or(|port| port == origin.port)
    }

    /// Whether this allows everything that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.covers_target(other) && other.schemes().all(|scheme| self.covers_on(other, scheme))
    }

    /// Whether some request is allowed by both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shared = |a: &Self, b: &Self| b.schemes().any(|scheme| a.covers_on(b, scheme));
        (self.covers_target(other) || other.covers_target(self))
            && (shared(self, other) || shared(other, self))
    }

    /// The entries of either list that the other covers, so never more than both allow.
    pub fn within_both(first: &[Self], second: &[Self]) -> Vec<Self> {
        let covered = |rule: &&Self| {
            [first, second]
                .iter()
                .all(|list| list.iter().any(|other| other.covers(rule)))
        };
        first
            .iter()
            .chain(second)
            .filter(covered)
            .cloned()
            .collect()
    }

    /// The one origin that this names, taking `https` where it names no scheme.
    pub fn origin(&self) -> Option<Origin> {
        let Target::Host(host) = &self.target else {
            return None;
        };
        let scheme = self.scheme.unwrap_or(Scheme::Https);
        Some(Origin {
            scheme,
            host: host.clone(),
            port: self.port_for(scheme)?,
        })
    }

    fn schemes(&self) -> impl Iterator<Item = Scheme> {
        [Scheme::Http, Scheme::Https]
            .into_iter()
            .filter(|s| self.scheme.is_none_or(|own| own == *s))
    }

    /// `None` is any port.
    fn port_for(&self, scheme: Scheme) -> Option<u16> {
        (!matches!(self.target, Target::Range(_))).then(|| self.port.unwrap_or(scheme.port()))
    }

    fn covers_on(&self, other: &Self, scheme: Scheme) -> bool {
        self.schemes().any(|own| own == scheme)
            && self
                .port_for(scheme)
                .is_none_or(|port| other.port_for(scheme) == Some(port))
    }

    fn covers_target(&self, other: &Self) -> bool {
        match (&self.target, &other.target) {
            (_, Target::Host(host)) => self.reaches(host),
            (Target::Below(own), Target::Below(other)) => other.ends_with(own),
            (Target::Range(own), Target::Range(other)) => own.contains(other),
            _ => false,
        }
    }

    fn reaches(&self, host: &Host) -> bool {
        match (&self.target, host) {
            (Target::Host(own), _) => own == host,
            (Target::Below(domain), Host::Domain(name)) => name.ends_with(domain),
            (Target::Range(range), Host::Ipv4(address)) => range.contains(&IpAddr::V4(*address)),
            (Target::Range(range), Host::Ipv6(address)) => range.contains(&address.to_canonical()),
            _ => false,
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        if let Ok(range) = text.parse::<IpNet>() {
            return Ok(range.into());
        }
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (
                Some(
                    scheme
                        .parse()
                        .map_err(|_| "the scheme must be http or https")?,
                ),
                rest,
            ),
            None => (None, text),
        };
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        if authority.contains(['/', '?', '#']) {
            return Err("an entry names a host, never a path".into());
        }
        let (host, port) = split_port(authority)?;
        let target = match host.strip_prefix("*.").map(parse_host).transpose()? {
            Some(Host::Domain(domain)) => Target::Below(format!(".{domain}")),
            Some(_) => return Err("`*.` must stand before a domain".into()),
            None => Target::Host(parse_host(host)?),
        };
        let port = port.filter(|port| scheme.map(Scheme::port) != Some(*port));
        Ok(Self {
            scheme,
            target,
            port,
        })
    }
}

impl From<IpNet> for HostRule {
    fn from(range: IpNet) -> Self {
        Self {
            scheme: None,
            target: Target::Range(range.trunc()),
            port: None,
        }
    }
}

impl FromStr for HostRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text.trim()).map_err(|reason| {
            let shown = text.rsplit('@').next().unwrap_or_default();
            format!(
                "{shown:?} could never match: {reason}. Write [scheme://]host[:port], *.domain or an address range"
            )
        })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scheme) = self.scheme {
            write!(f, "{scheme}://")?;
        }
        match &self.target {
            Target::Host(host) => write!(f, "{host}")?,
            Target::Below(domain) => write!(f, "*{domain}")?,
            Target::Range(range) => write!(f, "{range}")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    fn allows(entry: &str, url: &str) -> bool {
        rule(entry).allows(&Origin::of(&url.parse().unwrap()).unwrap())
    }

    #[test]
    fn scheme_and_port_count_but_case_and_a_trailing_slash_do_not() {
        assert!(allows(
            "HTTPS://Rates.Example/",
            "https://RATES.example.:443/x"
        ));
        assert!(!allows("https://rates.example", "http://rates.example/"));
        assert!(!allows("rates.example", "https://rates.example:8443/"));
        assert!(!allows("rates.example", "http://rates.example:443/"));
        assert!(allows("rates.example:8443", "http://rates.example:8443/"));
        assert!(allows("[::1]:9000", "http://[0::1]:9000/"));
        assert!(allows("10.20.0.0/16", "http://10.20.3.4:7/"));
        assert_eq!(rule("https://a.example:443/"), rule("https://A.example"));
    }

    #[test]
    fn a_wildcard_matches_whole_labels_below_its_domain() {
        assert!(allows("*.rates.example", "https://eu.api.rates.example/"));
        assert!(!allows("*.rates.example", "https://rates.example/"));
        assert!(!allows("*.rates.example", "https://badrates.example/"));
        assert!(!allows(
            "rates.example",
            "https://rates.example.other.example/"
        ));
    }

    #[test]
    fn an_entry_that_could_never_match_is_an_error() {
        for bad in [
            "",
            "*",
            "a.*.example",
            "*example.com",
            "ftp://a.example",
            "a.example/v1",
            "a b",
            "a.example:0",
            "a.example:99999",
            "*.10.0.0.1",
            "a.example,b.example",
            "::1",
        ] {
            assert!(bad.parse::<HostRule>().is_err(), "{bad:?}");
        }
        let error = "https://me:hunter2@a.example"
            .parse::<HostRule>()
            .unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }

    #[test]
    fn covering_needs_every_scheme_and_overlapping_needs_one() {
        assert!(rule("*.example").covers(&rule("https://*.a.example")));
        assert!(!rule("https://a.example").covers(&rule("a.example")));
        assert!(rule("https://a.example").overlaps(&rule("*.example")));
        assert!(!rule("https://a.example").overlaps(&rule("a.example:8443")));
        assert!(rule("127.0.0.0/8").covers(&rule("http://127.0.0.1:9")));
    }
}
