//! The operator's `skillhost.toml`. Every key has a default, and an unknown key is an error.

mod audit;
mod directory;
mod edge;
mod git;
mod grants;
mod mcp;
mod network;
mod resources;
mod routing;
mod server;
mod traces;

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

pub use audit::Audit;
pub use directory::Directory;
pub use edge::{Edge, FallbackMode};
pub use git::GitSource;
pub use grants::{Policy, Secret, SecretSource, SkillPolicy};
pub use mcp::Mcp;
pub use network::Network;
pub use resources::{CallLimits, CompileLimits, Limits, Pool, ResourceLimits};
pub use routing::{Agents, Alerts, Breakers, Escalate, Ladder, Queue, Routing, Tier, Webhook};
pub use server::Server;
pub use traces::Traces;

use crate::manifest::check_guest_path;
use crate::{Code, Name, Origin, Result, Scheme};

const POSITIVE: &str = "a whole number above 0, with no quotes or unit";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where people reach this host, for links to the console. None: the address that it listens on.
    pub public_url: Option<Url>,
    pub limits: Limits,
    pub pool: Pool,
    pub compile: CompileLimits,
    pub server: Server,
    pub mcp: Mcp,
    pub network: Network,
    pub routing: Routing,
    pub breakers: Breakers,
    pub agents: Agents,
    pub queue: Queue,
    pub audit: Audit,
    pub alerts: Alerts,
    pub edge: Edge,
    pub traces: Traces,
    pub tasks: BTreeMap<Name, Ladder>,
    pub git: BTreeMap<Name, GitSource>,
    pub skills: BTreeMap<Name, SkillPolicy>,
    pub keys: BTreeMap<Name, Policy>,
}

fn check_web_address(key: &str, url: &Option<Url>) -> Result<(), String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    };
    match url.as_ref().is_none_or(is_plain) {
        true => Ok(()),
        false => Err(format!(
            "{key} must be an http:// or https:// URL with no user, query or fragment"
        )),
    }
}

impl Config {
    /// Reads the text. Secrets are still to be fetched: see [`SecretSource`].
    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text).map_err(|error| {
            // The error's own rendering quotes the line, which may hold a credential.
            let before = error
                .span()
                .and_then(|span| text.get(..span.start))
                .unwrap_or_default();
            Code::BadRequest.because(format!(
                "line {}: {}{}",
                before.matches('\n').count() + 1,
                error
                    .message()
                    .replace("a nonzero u32", POSITIVE)
                    .replace("a nonzero u64", POSITIVE),
                crate::pasted::hint(text.as_bytes())
            ))
        })?;
        config
            .check()
            .map_err(|reason| Code::BadRequest.because(reason))?;
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        check_web_address("public_url", &self.public_url)?;
        self.traces.check()?;
        if let Some(proxy) = &self.network.proxy {
            let origin = Origin::of(proxy).map_err(|reason| format!("network.proxy: {reason}"))?;
            if origin.scheme != Scheme::Http {
                return Err(
                    "network.proxy must be an http:// URL; requests are tunnelled through it"
                        .into(),
                );
            }
        }
        if let Some(key) = self.useless_zero() {
            return Err(format!(
                "{key} must be at least 1: 0 does not mean no limit"
            ));
        }
        for (name, skill) in &self.skills {
            for path in skill.directories.keys() {
                check_guest_path(path).map_err(|reason| format!("skills.{name}.{reason}"))?;
            }
        }
        match self
            .tasks
            .iter()
            .find(|(_, ladder)| ladder.order.is_empty())
        {
            Some((name, _)) => Err(format!("tasks.{name}.order must list at least one tier")),
            None => Ok(()),
        }
    }

    /// A limit at 0 that would stop the host from doing anything.
    fn useless_zero(&self) -> Option<&'static str> {
        macro_rules! zeros {
            ($($table:ident $(.$key:ident)+),*) => {
                [$((concat!(stringify!($table) $(, ".", stringify!($key))+), self.$table$(.$key)+ == 0)),*]
            };
        }
        let zeros = zeros!(
            pool.max_calls,
            pool.memory_mb,
            pool.max_loaded,
            compile.max_parallel,
            compile.max_time_ms,
            compile.max_memory_mb,
            server.max_body_mb,
            server.idle_ms,
            limits.resources.max_output_mb,
            limits.resources.max_handles,
            limits.resources.max_http_time_ms
        );
        zeros
            .into_iter()
            .find_map(|(key, zero)| zero.then_some(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_is_named_with_its_line() {
        let error = Config::parse("[limits.default]\nmax_memroy_mb = 1\n").unwrap_err();
        assert!(
            error
                .detail
                .starts_with("line 2: unknown field `max_memroy_mb`"),
            "{error}"
        );
    }

    #[test]
    fn what_came_along_from_a_web_page_is_named() {
        for (text, cause) in [
            (
                "[pool]\nmax_calls =\u{a0}3\n",
                "Line 2 has a no-break space",
            ),
            ("```toml\n[pool]\n```\n", "Markdown fence"),
        ] {
            let error = Config::parse(text).unwrap_err();
            assert!(error.detail.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config = Config::parse("\u{feff}[pool]\r\nmax_calls = 3 # 三\r\n").unwrap();
        assert_eq!(config.pool.max_calls, 3);
    }

    #[test]
    fn a_secret_written_in_the_file_is_refused_and_not_repeated() {
        for line in [
            r#"secrets = { key = "hunter2" }"#,
            r#"secrets = "hunter2""#,
            r#"secrets.key.value = "hunter2""#,
        ] {
            let error = Config::parse(&format!("[skills.a]\n{line}\n")).unwrap_err();
            assert!(
                error.detail.contains("env") && !error.detail.contains("hunter2"),
                "{error}"
            );
        }
    }
}
