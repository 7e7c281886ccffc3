//! Selects the HTTP proxy for a destination, and opens a `CONNECT` tunnel through it.

use std::net::IpAddr;

use http::Uri;
use http::header::{HeaderMap, USER_AGENT};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use skillhost_contract::{Origin, Scheme};
use skillhost_sandbox::HttpError;
use tokio::net::TcpStream;
use tower_service::Service;

/// The proxy settings for `http://` and `https://` destinations.
pub(super) struct ProxySettings {
    http: SchemeProxy,
    https: SchemeProxy,
}

struct SchemeProxy {
    /// The configuration key or environment variable that names the proxy.
    setting: &'static str,
    /// `None` if the value of `setting` is not a URL.
    matcher: Option<Matcher>,
}

impl ProxySettings {
    /// `configured` is `network.proxy`, which overrides `HTTP_PROXY` and `HTTPS_PROXY`.
    /// `NO_PROXY` applies to all three. `read_variable` looks up an environment variable.
    pub fn new(configured: Option<&Uri>, read_variable: impl Fn(&str) -> Option<String>) -> Self {
        let read_either_case = |name: &str| {
            [name.to_ascii_lowercase(), name.to_owned()]
                .iter()
                .find_map(|name| read_variable(name).filter(|value| !value.is_empty()))
                .unwrap_or_default()
        };
        let build_proxy = |variable: &'static str| {
            let (setting, url) = match configured {
                Some(url) => ("network.proxy", url.to_string()),
                None => (variable, read_either_case(variable)),
            };
            let builder = Matcher::builder().all(url).no(read_either_case("NO_PROXY"));
            SchemeProxy {
                setting,
                matcher: builder.build_strict().ok(),
            }
        };
        Self {
            http: build_proxy("HTTP_PROXY"),
            https: build_proxy("HTTPS_PROXY"),
        }
    }

    /// Returns the proxy for `origin`, or `None` for a direct connection. `address` is the address
    /// that `origin` resolved to; `NO_PROXY` is matched against both.
    ///
    /// An unusable proxy setting is an error, because a direct connection would bypass the proxy.
    pub fn select_proxy(
        &self,
        origin: &Origin,
        address: Option<IpAddr>,
    ) -> Result<Option<Intercept>, HttpError> {
        // A proxy would connect to its own loopback interface, not to this machine's.
        let is_this_machine = address
            .map(|address| address.to_canonical())
            .is_some_and(|address| address.is_loopback() || address.is_unspecified());
        if is_this_machine || origin.is_loopback() {
            return Ok(None);
        }
        let SchemeProxy { setting, matcher } = match origin.scheme {
            Scheme::Http => &self.http,
            Scheme::Https => &self.https,
        };
        let unsupported =
            || HttpError::Connect(format!("the host's {setting} is not an http:// proxy URL"));
        let matcher = matcher.as_ref().ok_or_else(unsupported)?;
        let intercept = |origin: &Origin| {
            let uri = origin.to_string().parse::<Uri>();
            uri.map(|uri| matcher.intercept(&uri))
                .map_err(|error| HttpError::Connect(error.to_string()))
        };
        if let Some(address) = address
            && intercept(&origin.at(address))?.is_none()
        {
            return Ok(None);
        }
        match intercept(origin)? {
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => Err(unsupported()),
            proxy => Ok(proxy),
        }
    }
}

/// Asks `proxy` for a tunnel to the host and port of `target`.
pub(super) async fn open_tunnel(
    proxy: &Intercept,
    target: &Origin,
) -> Result<TcpStream, HttpError> {
    let to_error = |error: &dyn std::error::Error| {
        HttpError::Connect(format!(
            "the proxy did not open a tunnel to port {}: {error}",
            target.port
        ))
    };
    let headers = HeaderMap::from_iter([(USER_AGENT, super::USER_AGENT_VALUE)]);
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new()).with_headers(headers);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    let uri = format!("http://{}:{}", target.host, target.port).parse::<Uri>();
    let stream = tunnel.call(uri.map_err(|error| to_error(&error))?).await;
    Ok(stream.map_err(|error| to_error(&error))?.into_inner())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    fn build_settings(configured: Option<&str>, variables: &[(&str, &str)]) -> ProxySettings {
        let configured = configured.map(|url| url.parse().unwrap());
        ProxySettings::new(configured.as_ref(), |name| {
            let variable = variables.iter().find(|(key, _)| *key == name);
            variable.map(|(_, value)| (*value).to_owned())
        })
    }

    fn parse_origin(url: &str) -> Origin {
        Origin::of(&url.parse().unwrap()).unwrap()
    }

    /// The host name of the selected proxy, `direct`, or the error message.
    fn describe_route(settings: &ProxySettings, url: &str, address: &str) -> String {
        match settings.select_proxy(&parse_origin(url), Some(address.parse().unwrap())) {
            Ok(Some(proxy)) => proxy.uri().host().unwrap().to_owned(),
            Ok(None) => "direct".into(),
            Err(error) => error.to_string(),
        }
    }

    const VARIABLES: [(&str, &str); 3] = [
        ("HTTP_PROXY", "http://plain.example:3128"),
        ("https_proxy", "secure.example:3128"),
        ("NO_PROXY", ".corp.example, 10.0.0.0/8"),
    ];

    #[test]
    fn environment_selects_a_proxy_by_scheme_except_for_no_proxy_and_loopback() {
        let settings = build_settings(None, &VARIABLES);
        for (url, address, expected) in [
            ("http://a.example", "192.0.2.1", "plain.example"),
            ("https://a.example", "2001:db8::1", "secure.example"),
            ("https://a.corp.example", "192.0.2.1", "direct"),
            ("https://a.example", "10.1.2.3", "direct"),
            ("http://localhost:9000", "::1", "direct"),
            ("http://a.example", "::ffff:127.0.0.2", "direct"),
        ] {
            assert_eq!(describe_route(&settings, url, address), expected, "{url}");
        }
        let unset = build_settings(None, &[("HTTP_PROXY", "")]);
        assert_eq!(
            describe_route(&unset, "http://a.example", "192.0.2.1"),
            "direct"
        );
    }

    #[test]
    fn configured_proxy_overrides_the_environment_and_keeps_its_exceptions() {
        let settings = build_settings(Some("http://configured.example:3128"), &VARIABLES);
        for (url, address, expected) in [
            ("http://a.example", "192.0.2.1", "configured.example"),
            ("https://a.example", "192.0.2.1", "configured.example"),
            ("https://a.corp.example", "192.0.2.1", "direct"),
            ("http://127.0.0.1:9000", "127.0.0.1", "direct"),
        ] {
            assert_eq!(describe_route(&settings, url, address), expected, "{url}");
        }
    }

    #[test]
    fn unusable_proxy_variable_is_an_error_that_names_it() {
        for value in ["socks5://a.example:1080", "https://a.example", "not a url"] {
            let settings = build_settings(None, &[("HTTPS_PROXY", value)]);
            let route = describe_route(&settings, "https://b.example", "192.0.2.1");
            assert!(route.contains("HTTPS_PROXY"), "{value}: {route}");
            assert_eq!(
                describe_route(&settings, "http://b.example", "192.0.2.1"),
                "direct"
            );
        }
    }

    #[tokio::test]
    async fn tunnel_request_has_the_target_and_the_credentials_of_the_proxy_url() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let matcher = Matcher::builder().all(format!("http://ada:p%40ss@{address}"));
        let target_url = format!("https://{address}");
        let proxy = matcher
            .build_lossy()
            .intercept(&target_url.parse().unwrap());
        let serve = async {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            (head, stream.read_u8().await.unwrap())
        };
        let connect = async {
            let stream = open_tunnel(&proxy.unwrap(), &parse_origin(&target_url)).await;
            stream.unwrap().write_u8(7).await.unwrap();
        };
        let ((head, tunnelled_byte), ()) = tokio::join!(serve, connect);
        assert!(head.starts_with(&format!("CONNECT {address} ")), "{head}");
        assert!(head.contains("Basic YWRhOnBAc3M="), "{head}");
        assert_eq!(tunnelled_byte, 7);
    }
}
