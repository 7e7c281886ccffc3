//! A libpq connection URL: its servers, credentials and TLS settings.

mod parameters;
mod passfile;
#[cfg(test)]
mod tests;
mod tls;

use std::error::Error as _;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillhost_contract::{Code, Result};
use tokio_postgres::config::{LoadBalanceHosts, SslMode, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::sql::{Access, unavailable};
use parameters::Parameters;
use tls::TlsSettings;

/// Without `connect_timeout`: the limits for one server's TCP connection and its whole handshake.
const DEFAULT_TCP_TIMEOUT: Duration = Duration::from_secs(3);
const DEFAULT_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

const DEFAULT_PORT: u16 = 5432;

/// Where libpq looks for a Unix socket when the URL has no host: on Debian and Red Hat, and elsewhere.
const DEFAULT_SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// Parameters that the driver interprets as libpq does.
const DRIVER_PARAMETERS: [&str; 12] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "options",
    "sslnegotiation",
    "tcp_user_timeout",
    "user",
];

/// Parameters that are accepted only with the values that describe what the driver always does.
const FIXED_PARAMETERS: [(&str, &[&str]); 5] = [
    ("client_encoding", &["UTF8", "UTF-8", "auto"]),
    ("gssdelegation", &["0"]),
    ("gssencmode", &["disable", "prefer"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0"]),
];

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
type Connected = (Client, Connection<Socket, Stream>);

struct Server {
    /// A host name, an IP address or the directory of a Unix socket.
    host: String,
    hostaddr: Option<IpAddr>,
    port: u16,
}

impl Server {
    fn is_unix_socket(&self) -> bool {
        self.hostaddr.is_none() && self.host.starts_with('/')
    }

    fn is_local(&self) -> bool {
        match self.hostaddr.or_else(|| self.host.parse().ok()) {
            Some(address) => address.is_loopback(),
            None => self.host == "localhost" || self.is_unix_socket(),
        }
    }
}

pub(crate) struct Address {
    servers: Vec<Server>,
    /// Every setting that the servers have in common.
    config: Config,
    /// All servers are tried with each of these in turn.
    session_attrs: &'static [TargetSessionAttrs],
    passfile: Option<PathBuf>,
    tls: TlsSettings,
    /// True if an unescaped character may have put part of the password into another parameter.
    is_ambiguous: bool,
}

impl Address {
    /// With `Access::Write`, only a server that accepts writes is ever used. TLS is required, and
    /// the certificate and its name are checked, unless every server is on this machine or the URL
    /// says `sslmode=disable`. An error never quotes the URL's password.
    pub fn parse(url: &str, access: Access) -> Result<Self> {
        // Either character ends a password early, and the rest of it is then read as options.
        let is_ambiguous = url
            .rsplit_once('@')
            .is_some_and(|(credentials, _)| credentials.contains(['@', '?']));
        Parameters::parse(url)
            .and_then(|parameters| Self::from_parameters(parameters, access, is_ambiguous))
            .map_err(|reason| {
                let reason = match is_ambiguous {
                    true => "in a user name or password, write @ as %40 and ? as %3F",
                    false => &reason,
                };
                Code::BadRequest.because(format!("the PostgreSQL URL is not valid: {reason}"))
            })
    }

    fn from_parameters(
        mut parameters: Parameters,
        access: Access,
        is_ambiguous: bool,
    ) -> Result<Self, String> {
        let servers = take_servers(&mut parameters)?;
        let address = Self {
            config: take_driver_config(&mut parameters)?,
            session_attrs: take_session_attrs(&mut parameters, access)?,
            passfile: parameters.take("passfile").map(PathBuf::from),
            tls: TlsSettings::take_from(&mut parameters, servers.iter().all(Server::is_local))?,
            servers,
            is_ambiguous,
        };
        for (name, choices) in FIXED_PARAMETERS {
            parameters.take_choice(name, choices)?;
        }
        parameters.reject_remaining().map(|()| address)
    }

    /// Connects to the first suitable server. The error lists each server's failure.
    pub async fn connect(&self) -> Result<Connected> {
        let mut servers = Vec::from_iter(self.servers.iter().enumerate());
        if self.config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            fastrand::shuffle(&mut servers);
        }
        let mut failures = Vec::new();
        for session_attrs in self.session_attrs {
            failures.clear();
            for (index, server) in &servers {
                match self.connect_to_server(server, *session_attrs).await {
                    Ok(connected) => return Ok(connected),
                    Err(reason) if self.is_ambiguous => {
                        failures.push(format!("server {}: {reason}", index + 1));
                    }
                    Err(reason) => {
                        failures.push(format!("{}:{}: {reason}", server.host, server.port));
                    }
                }
            }
        }
        Err(unavailable(failures.join("; ")))
    }

    async fn connect_to_server(
        &self,
        server: &Server,
        session_attrs: TargetSessionAttrs,
    ) -> Result<Connected, String> {
        let mut config = self.config.clone();
        config
            .host(&server.host)
            .port(server.port)
            .target_session_attrs(session_attrs)
            .ssl_mode(match self.tls.is_required && !server.is_unix_socket() {
                true => SslMode::Require,
                false => SslMode::Disable,
            });
        if let Some(hostaddr) = server.hostaddr {
            config.hostaddr(hostaddr);
        }
        if config.get_password().is_none()
            && let Some(password) = self.read_password(server)?
        {
            config.password(password);
        }
        // The driver's own timeout covers only the TCP connection, which a frozen server accepts.
        let timeout = config.get_connect_timeout().copied();
        config.connect_timeout(timeout.unwrap_or(DEFAULT_TCP_TIMEOUT));
        let timeout = timeout.unwrap_or(DEFAULT_HANDSHAKE_TIMEOUT);
        tokio::time::timeout(timeout, config.connect(self.tls.build_connector()?))
            .await
            .map_err(|_| format!("no response within {timeout:?} (connect_timeout)"))?
            .map_err(|error| describe_error(&error))
    }

    /// Reads the password file for each connection, so that a rotated password needs no restart.
    fn read_password(&self, server: &Server) -> Result<Option<String>, String> {
        let login_name = std::env::var("USER").unwrap_or_default();
        let user = self.config.get_user().unwrap_or(&login_name);
        let host = match DEFAULT_SOCKET_DIRECTORIES.contains(&server.host.as_str()) {
            true => "localhost",
            false => &server.host,
        };
        let port = server.port.to_string();
        let fields = [host, &port, self.config.get_dbname().unwrap_or(user), user];
        if let Some(path) = &self.passfile {
            return passfile::read_password(path, fields);
        }
        // The URL did not ask for a default file, and the server may need no password.
        let default_path = std::env::var_os("PGPASSFILE")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".pgpass")));
        Ok(default_path.filter(|path| path.exists()).and_then(|path| {
            passfile::read_password(&path, fields)
                .inspect_err(|reason| tracing::warn!("{reason}"))
                .ok()?
        }))
    }
}

/// The error's own text is only its kind, and the cause is its source.
pub(crate) fn describe_error(error: &tokio_postgres::Error) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

fn take_servers(parameters: &mut Parameters) -> Result<Vec<Server>, String> {
    let [hosts, hostaddrs, ports] =
        ["host", "hostaddr", "port"].map(|name| parameters.take_list(name));
    let server_count = hosts.len().max(hostaddrs.len()).max(1);
    for (name, list, allowed_count) in [
        ("host", &hosts, 0),
        ("hostaddr", &hostaddrs, 0),
        ("port", &ports, 1),
    ] {
        if list.len() > allowed_count && list.len() != server_count {
            let count = list.len();
            return Err(format!(
                "{name} has {count} values for {server_count} servers"
            ));
        }
    }
    let [packaged_directory, upstream_directory] = DEFAULT_SOCKET_DIRECTORIES;
    let default_host = match Path::new(packaged_directory).exists() {
        true => packaged_directory,
        false => upstream_directory,
    };
    let build_server = |index: usize| {
        let [host, hostaddr, port] = [&hosts, &hostaddrs, &ports].map(|list| {
            let value = list.get(index).or(list.first());
            value.map(String::as_str).filter(|value| !value.is_empty())
        });
        Ok(Server {
            host: host.or(hostaddr).unwrap_or(default_host).into(),
            hostaddr: (hostaddr.map(str::parse).transpose())
                .map_err(|_| "hostaddr must be an IP address")?,
            port: port
                .map_or(Ok(DEFAULT_PORT), str::parse)
                .map_err(|_| "port must be a number up to 65535")?,
        })
    };
    (0..server_count).map(build_server).collect()
}

fn take_driver_config(parameters: &mut Parameters) -> Result<Config, String> {
    let quote_setting = |name: &str| {
        let value = parameters.take(name)?;
        let value = value.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{name}='{value}'"))
    };
    let settings = Vec::from_iter(DRIVER_PARAMETERS.into_iter().filter_map(quote_setting));
    let mut config: Config =
        (settings.join(" ").parse()).map_err(|error| describe_error(&error))?;

    let [libpq_count, driver_count] =
        ["keepalives_count", "keepalives_retries"].map(|name| parameters.take(name));
    if let Some(count) = libpq_count.or(driver_count) {
        match count.parse() {
            // The system's default.
            Ok(0) => {}
            Ok(count) => _ = config.keepalives_retries(count),
            Err(_) => return Err("keepalives_count must be a whole number".into()),
        }
    }
    let fallback_name = parameters.take("fallback_application_name");
    if config.get_application_name().is_none() {
        config.application_name(fallback_name.as_deref().unwrap_or("skillhost"));
    }
    let from_environment = || Some(std::env::var("PGPASSWORD").ok()?.into_bytes());
    let password = parameters.password.take().or_else(from_environment);
    if let Some(password) = password.filter(|password| !password.is_empty()) {
        config.password(password);
    }
    Ok(config)
}

fn take_session_attrs(
    parameters: &mut Parameters,
    access: Access,
) -> Result<&'static [TargetSessionAttrs], String> {
    use TargetSessionAttrs::{Any, ReadOnly, ReadWrite};
    let choices = [
        "any",
        "primary",
        "read-write",
        "prefer-standby",
        "standby",
        "read-only",
    ];
    let choice = parameters.take_choice("target_session_attrs", &choices)?;
    Ok(match (choice.unwrap_or("any"), access) {
        // A standby may lag, so a backup prefers the primary too.
        ("any", Access::Read) => &[ReadWrite, Any],
        ("any" | "primary" | "read-write", _) => &[ReadWrite],
        ("prefer-standby", Access::Read) => &[ReadOnly, Any],
        (_, Access::Read) => &[ReadOnly],
        (choice, _) => {
            return Err(format!(
                "target_session_attrs={choice} selects a standby, and only `backup` can use one"
            ));
        }
    })
}
