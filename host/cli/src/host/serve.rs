//! `serve`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skillhost_contract::Config;
use skillhost_edge::Edge;
use skillhost_router::Router;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::admin_token::TokenSource;
use super::config_names::warn_of_unmatched_names;
use super::logging::{self, LogFormat};
use super::storage::Storage;
use super::{admin_token, assemble, default_data_dir, load_config};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// Where a host listens and keeps its files.
#[derive(Args)]
pub(super) struct Place {
    /// The address to listen on; port 0 takes a free one
    #[arg(long, env = "SKILLHOST_LISTEN", default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// Holds the store, the compiled components and admin.token [default: the user's data folder]
    #[arg(long, env = "SKILLHOST_DATA_DIR")]
    data_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    place: Place,
    /// Grants, limits and routing, read again on SIGHUP [default: skillhost.toml in the data folder]
    #[arg(long, env = "SKILLHOST_CONFIG")]
    config: Option<PathBuf>,
    /// memory (nothing is kept), sqlite (in the data folder), or a postgres:// URL that hosts share
    #[arg(
        long,
        env = "SKILLHOST_STORAGE",
        hide_env_values = true,
        default_value = "sqlite"
    )]
    storage: String,
    /// Run as an edge of this hub, with the token in SKILLHOST_UPSTREAM_TOKEN or [edge] token
    #[arg(long, env = "SKILLHOST_UPSTREAM", value_name = "URL")]
    upstream: Option<String>,
    #[arg(
        long,
        env = "SKILLHOST_LOG_FORMAT",
        value_enum,
        default_value = "pretty"
    )]
    log_format: LogFormat,
}

/// A host that has its port and its store, and is not serving yet.
pub(super) struct Opened {
    pub router: Router,
    pub url: String,
    /// Known only at a store's first start.
    pub admin_token: Option<String>,
    edge: Option<Arc<Edge>>,
    listener: TcpListener,
    stop: [Signal; 2],
}

impl Place {
    fn data_dir(&self) -> Result<PathBuf> {
        self.data_dir.clone().map_or_else(default_data_dir, Ok)
    }

    pub async fn open(
        &self,
        storage: Storage,
        token_source: TokenSource,
        config: Config,
        upstream: Option<&str>,
    ) -> Result<Opened> {
        let stop = [
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ];
        // Each connection and each loaded component holds a file handle.
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: most,
                maximum: most,
            },
        )
        .ok();
        // With this handled, a limit on file size fails the write as a full disk does, and does not kill the host.
        drop(signal(SignalKind::from_raw(
            rustix::process::Signal::XFSZ.as_raw(),
        ))?);

        let data_dir = self.data_dir()?;
        let store = storage.open(&data_dir).await?;
        if upstream.is_some() {
            store.become_edge().await?;
        }
        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("cannot listen on {} (--listen)", self.listen))?;
        // The default backlog drops connections when a thousand clients come at once.
        rustix::net::listen(&listener, 4096)?;
        let address = listener.local_addr()?;
        let on_loopback = address.ip().is_loopback();
        let router = assemble(store, config, data_dir.join("cache"), Some(on_loopback)).await?;
        let admin_token = admin_token::ensure_admin(
            router.registry().keyring(),
            &data_dir,
            token_source,
            on_loopback,
        )
        .await?;
        router.listens_at(address);
        let edge = upstream.map(|url| link_to(url, &router)).transpose()?;
        router.start().await?;
        edge.clone().map(|edge| tokio::spawn(edge.run()));
        Ok(Opened {
            router,
            url: format!("http://{address}"),
            admin_token,
            edge,
            listener,
            stop,
        })
    }
}

impl Opened {
    pub async fn serve(self) {
        let [mut terminate, mut interrupt] = self.stop;
        tracing::info!(url = self.url, "listening");
        let stop = async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            // Whoever presses Ctrl-C during the drain does not want to wait for it.
            tokio::spawn(async move {
                interrupt.recv().await;
                std::process::exit(130)
            });
        };
        skillhost_server::serve(self.listener, self.router.clone(), self.edge, stop).await;
        self.router.finish_traces().await;
    }
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        logging::start(self.log_format, "info");
        let mut hangups = signal(SignalKind::hangup())?;
        let in_data_dir = self.place.data_dir()?.join("skillhost.toml");
        let load = move || {
            load_config(
                self.config
                    .as_deref()
                    .or(in_data_dir.exists().then_some(&in_data_dir)),
            )
        };
        let token_source = match self.storage.as_str() {
            "memory" => TokenSource::ExistingFile,
            _ => TokenSource::NewFile,
        };
        let opened = self
            .place
            .open(
                self.storage.as_str().into(),
                token_source,
                load()?,
                self.upstream.as_deref(),
            )
            .await?;
        let router = opened.router.clone();
        warn_of_unmatched_names(&router);
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                match load() {
                    Ok(config) => reconfigure(&router, config),
                    Err(error) => {
                        tracing::error!("the old configuration stays in force: {error:#}")
                    }
                }
            }
        });
        opened.serve().await;
        Ok(())
    }
}

fn edge_token(config: &Config) -> Option<&str> {
    Some(config.edge.token.as_ref()?.value.expose())
}

fn link_to(url: &str, router: &Router) -> Result<Arc<Edge>> {
    let token = edge_token(&router.config())
        .map(str::to_owned)
        .or_else(|| std::env::var("SKILLHOST_UPSTREAM_TOKEN").ok())
        .filter(|token| !token.trim().is_empty());
    let token = token.context("--upstream needs a key of the hub's: set SKILLHOST_UPSTREAM_TOKEN, or token = { file = \"PATH\" } under [edge]")?;
    Edge::new(router.clone(), url, &token).context("--upstream")
}

fn reconfigure(router: &Router, mut config: Config) {
    let old = router.config();
    if (config.pool, config.compile) != (old.pool, old.compile) {
        tracing::warn!("[pool] and [compile] change only at a restart");
        (config.pool, config.compile) = (old.pool, old.compile);
    }
    if config.traces != old.traces {
        tracing::warn!("[traces] changes only at a restart");
        config.traces = old.traces.clone();
    }
    if edge_token(&config) != edge_token(&old) {
        tracing::warn!("[edge] token changes only at a restart");
        config.edge.token = old.edge.token.clone();
    }
    router.reconfigure(config);
    warn_of_unmatched_names(router);
    tracing::info!("the configuration was reloaded");
}
