//! `mcp`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use skillhost_contract::{Config, Key};
use skillhost_server::mcp::{Listing, Toolbox, needs_catalog, relay};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::Remote;
use crate::host;

#[derive(Args)]
pub struct Mcp {
    /// A skill project, or a folder of projects and manifests, to serve with no host
    folder: Option<PathBuf>,
    /// The grants and limits of the folder's skills; with none, they are granted nothing
    #[arg(long, requires = "folder")]
    config: Option<PathBuf>,
    /// Offer only a search tool and a call tool, for a large catalog
    #[arg(long)]
    search: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Mcp {
    pub async fn run(self) -> Result<()> {
        let search = self.search;
        if let Some(directory) = self.folder {
            let listing = if search {
                Listing::Search
            } else {
                Listing::All
            };
            return serve_directory(
                directory,
                host::load_config(self.config.as_deref())?,
                listing,
            )
            .await;
        }
        let client = self.remote.client()?;
        let relayed = relay(|request| {
            let (client, (head, message)) = (client.clone(), request.into_parts());
            async move {
                let sent = client.mcp(search, head.headers, message).await;
                sent.map(Into::into)
                    .map_err(|error| format!("{:#}", anyhow::Error::from(error)))
            }
        });
        Ok(relayed.await?)
    }
}

/// Serves the skills in `directory` on stdio. They are built in the background, because clients time
/// out a handshake within seconds; only requests for tools wait for the builds.
async fn serve_directory(directory: PathBuf, config: Config, listing: Listing) -> Result<()> {
    let router = host::in_process(config).await?;
    let toolbox = Toolbox::new(router.clone(), Key::first_admin().into(), listing);
    let (loaded_sender, is_loaded) = watch::channel(false);
    let load_skills = async {
        // A build blocks its thread.
        let register =
            move || Handle::current().block_on(host::register_directory(&router, &directory));
        tokio::task::spawn_blocking(register).await??;
        loaded_sender.send_replace(true);
        anyhow::Ok(())
    };
    let relayed = relay(|request| {
        let (toolbox, mut is_loaded) = (toolbox.clone(), is_loaded.clone());
        async move {
            if needs_catalog(&request) {
                let loaded = is_loaded.wait_for(|is_loaded| *is_loaded).await.map(drop);
                loaded.map_err(|_| "the skills could not be loaded")?;
            }
            toolbox.answer_in_process(request).await
        }
    });
    tokio::try_join!(load_skills, async { Ok(relayed.await?) })?;
    Ok(())
}
