//! The first admin key.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use skillhost_contract::{Code, Key};
use skillhost_registry::{Keyring, new_token};

const VARIABLE: &str = "SKILLHOST_ADMIN_TOKEN";

/// Shorter than this could be guessed over a network.
const SHORTEST: usize = 16;

/// Where the first admin's token comes from, if `SKILLHOST_ADMIN_TOKEN` is not set.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenSource {
    /// A new token, written to `admin.token`. An existing file belongs to another store, so
    /// whoever has read it must not become this store's admin.
    NewFile,
    /// `admin.token`, created if absent. For an in-memory store, which has no key at any start.
    ExistingFile,
    /// A new token that is never written. For the demo, which prints it.
    Ephemeral,
}

pub(super) fn read_token_variable() -> Option<String> {
    let token = std::env::var(VARIABLE).ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn token_path(data_dir: &Path) -> PathBuf {
    data_dir.join("admin.token")
}

pub fn saved_admin_token(data_dir: &Path) -> Option<String> {
    let text = std::fs::read_to_string(token_path(data_dir)).ok()?;
    Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty())
}

/// Creates the admin of a store that has no key, and returns its token. Warns of a configured or
/// saved token that the store does not accept.
pub(super) async fn ensure_admin(
    keyring: &Keyring,
    data_dir: &Path,
    source: TokenSource,
    on_loopback: bool,
) -> Result<Option<String>> {
    let token = match keyring.is_empty() {
        true => create_admin(keyring, data_dir, source, on_loopback).await?,
        false => None,
    };
    let is_stale = |token: String| keyring.authenticate(&token).is_err();
    if read_token_variable().is_some_and(is_stale) {
        tracing::warn!("{VARIABLE} is not a key of this store, and counts only at the first start");
    }
    if source != TokenSource::Ephemeral && saved_admin_token(data_dir).is_some_and(is_stale) {
        tracing::warn!(
            "{} is stale: its token is not a key of this store. Replace it with an admin's token, or delete it",
            token_path(data_dir).display()
        );
    }
    Ok(token)
}

async fn create_admin(
    keyring: &Keyring,
    data_dir: &Path,
    source: TokenSource,
    on_loopback: bool,
) -> Result<Option<String>> {
    let path = token_path(data_dir);
    let write_context = || format!("cannot write {}", path.display());
    // Held until the key is stored, so hosts that share `data_dir` keep each other's token file.
    let _directory_lock;
    let token = match (read_token_variable(), source) {
        (Some(token), _) => token,
        (None, TokenSource::Ephemeral) => new_token()?,
        (None, _) => {
            _directory_lock = lock_directory(data_dir).with_context(write_context)?;
            keyring.follow().await?;
            if !keyring.is_empty() {
                return Ok(None);
            }
            match saved_admin_token(data_dir) {
                Some(token) if source == TokenSource::ExistingFile => {
                    tracing::warn!(
                        "the admin token is the one that was already in {}",
                        path.display()
                    );
                    token
                }
                stale_token => {
                    if stale_token.is_some() {
                        back_up_stale_token(&path).with_context(write_context)?;
                    }
                    save(data_dir, new_token()?).with_context(write_context)?
                }
            }
        }
    };
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the admin token must be ASCII with no spaces"
    );
    ensure!(
        on_loopback || token.len() >= SHORTEST,
        "the admin token must have at least {SHORTEST} characters"
    );
    match keyring.add(None, &token, Key::first_admin()).await {
        // Another host of the cluster started at the same moment.
        Err(error) if error.code == Code::Conflict => Ok(keyring.follow().await.map(|()| None)?),
        added => Ok(added.map(|()| Some(token))?),
    }
}

/// Creates `data_dir` if it is absent, and locks it until the returned file is dropped.
fn lock_directory(data_dir: &Path) -> Result<File> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(data_dir)?;
    let directory = File::open(data_dir)?;
    // Some network file systems cannot lock a directory, and a single host needs no lock.
    tokio::task::block_in_place(|| directory.lock()).ok();
    Ok(directory)
}

/// Renames the file at `path`, which may be the only copy of another store's token.
fn back_up_stale_token(path: &Path) -> Result<()> {
    let backup_path = (1..)
        .map(|number: u32| path.with_extension(format!("token.stale-{number}")))
        .find(|backup_path| !backup_path.exists())
        .context("no backup file name is free")?;
    std::fs::rename(path, &backup_path)?;
    tracing::warn!(
        "{} was stale: this store is new, so it gets a new admin token. The old file is now {}",
        path.display(),
        backup_path.display()
    );
    Ok(())
}

/// On disk before the key is, so that a crash cannot leave an admin whose token nobody has.
fn save(data_dir: &Path, token: String) -> Result<String> {
    // A temporary file has the mode 0600 from the start.
    let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
    writeln!(file, "{token}")?;
    file.as_file().sync_all()?;
    file.persist(token_path(data_dir))?;
    File::open(data_dir)?.sync_all()?;
    tracing::info!("the admin token is in {}", token_path(data_dir).display());
    Ok(token)
}
