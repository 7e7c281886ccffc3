//! Backups.

use std::io::Write;

use reqwest::Method;

use crate::{Client, Error, Result, send};

impl Client {
    /// Writes one consistent state of the host's store. It takes an admin's key.
    pub async fn backup(&self, to: &mut impl Write) -> Result<()> {
        let mut response = send(self.request(Method::GET, "backup")).await?;
        while let Some(chunk) = response.chunk().await? {
            to.write_all(&chunk).map_err(|error| {
                Error::Unusable(format!("the backup cannot be written: {error}"))
            })?;
        }
        Ok(())
    }
}
