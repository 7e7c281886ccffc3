//! `--storage`.

use std::path::Path;

use anyhow::{Result, bail};
use skillhost_store::{Backup, Store};

/// `memory`, `sqlite` or a PostgreSQL URL. It is checked only when it is opened, as the argument
/// parser would quote a mistyped URL with its password.
#[derive(Clone)]
pub struct Storage(String);

impl From<&str> for Storage {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

const CHOICES: &str = "--storage is memory, sqlite or a postgres:// URL";

fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

impl Storage {
    pub async fn open(&self, data_dir: &Path) -> Result<Store> {
        Ok(match self.0.as_str() {
            "memory" => Store::in_memory()?,
            "sqlite" => Store::sqlite(data_dir)?,
            url if is_postgres(url) => Store::postgres(url).await?,
            _ => bail!(CHOICES),
        })
    }

    /// Fills an empty file, whether or not hosts are running. It blocks.
    pub fn back_up(&self, data_dir: &Path, file: &Path) -> Result<()> {
        Ok(match self.0.as_str() {
            "sqlite" => Backup::write_from_sqlite(data_dir, file),
            url if is_postgres(url) => Backup::write_from_postgres(url, file),
            _ => bail!(CHOICES),
        }?)
    }
}
