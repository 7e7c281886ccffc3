//! Commands that talk to a host.

mod agents;
mod audit;
mod backup;
mod invoke;
mod keys;
mod lifecycle;
mod mcp;
mod releases;
mod skills;
mod sync;
mod tasks;
mod tools;
mod transfer;

use anyhow::{Context, Result};
use clap::Args;
use skillhost_client::Client;

pub use agents::Agents;
pub use audit::Audit;
pub use backup::{Backup, Restore};
pub use invoke::Invoke;
pub use keys::Keys;
pub use lifecycle::{Promote, Register, SetStatus};
pub use mcp::Mcp;
pub use releases::{Prune, Rollback};
pub use skills::{Grants, Pull, Skills};
pub use sync::Sync;
pub use tasks::Tasks;
pub use tools::Tools;
pub use transfer::Transfer;

use crate::host::{DEFAULT_ADDRESS, default_data_dir, saved_admin_token};
use crate::output::Format;

#[derive(Args)]
#[command(next_help_heading = "Host")]
struct Remote {
    /// The host [default: http://127.0.0.1:8080]
    #[arg(long, env = "SKILLHOST_URL", global = true)]
    url: Option<String>,
    /// An API token [default: with no --url, admin.token in the data folder]
    #[arg(long, env = "SKILLHOST_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Remote {
    fn client(&self) -> Result<Client> {
        // The local admin's token is never sent to a host that was named by hand.
        let local = || saved_admin_token(&default_data_dir().ok()?).filter(|_| self.url.is_none());
        let token = self.token.clone().or_else(local);
        let token = token.context("there is no token: give --token or set SKILLHOST_TOKEN. A host writes its first one to admin.token in its data folder")?;
        Ok(Client::new(
            self.url
                .as_deref()
                .unwrap_or(&format!("http://{DEFAULT_ADDRESS}")),
            &token,
        )?)
    }
}
