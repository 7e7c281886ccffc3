//! `transfer`.

use anyhow::Result;
use clap::Args;
use skillhost_contract::Name;

use super::Remote;

#[derive(Args)]
pub struct Transfer {
    /// The skill's name
    name: Name,
    /// The author's key that will own it
    key: Name,
    #[command(flatten)]
    remote: Remote,
}

impl Transfer {
    pub async fn run(self) -> Result<()> {
        let transferred = self
            .remote
            .client()?
            .transfer_skill(&self.name, self.key)
            .await;
        self.remote.format.show(transferred, |change| {
            format!("{} now belongs to the key {}", self.name, change.key)
        })
    }
}
