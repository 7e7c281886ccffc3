//! Puts a host together, to serve or for one command.

mod admin_token;
mod config_file;
mod config_names;
mod demo;
mod demo_traffic;
mod folder;
mod logging;
mod serve;
mod storage;
mod user_cache;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use skillhost_contract::Config;
use skillhost_registry::Registry;
use skillhost_router::Router;
use skillhost_sandbox::{Sandbox, Settings};
use skillhost_store::Store;

pub use admin_token::saved_admin_token;
pub use config_file::{load_config, read_config};
pub use demo::Demo;
pub use folder::register_directory;
pub use logging::start_error_log;
pub use serve::{DEFAULT_ADDRESS, Serve};
pub use storage::Storage;
pub use user_cache::user_cache_dir;

/// `SKILLHOST_DATA_DIR`, or the user's own place for such data.
pub fn default_data_dir() -> Result<PathBuf> {
    let named = std::env::var_os("SKILLHOST_DATA_DIR").map(PathBuf::from);
    named
        .or_else(|| Some(dirs::data_local_dir()?.join("skillhost")))
        .context("there is no home directory: set SKILLHOST_DATA_DIR")
}

/// A host for one command, which keeps nothing but compiled code.
pub async fn in_process(config: Config) -> Result<Router> {
    start_error_log();
    let cache_dir = user_cache_dir()?;
    user_cache::trim(&cache_dir);
    assemble(Store::in_memory()?, config, cache_dir, None).await
}

/// `listening` says whether it serves and, if so, whether only on loopback.
async fn assemble(
    store: Store,
    config: Config,
    cache_dir: PathBuf,
    listening: Option<bool>,
) -> Result<Router> {
    // On Linux this still names the running binary after an upgrade has replaced its file.
    let compiler = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let settings = Settings {
        pool: config.pool,
        pooling: listening.is_some(),
        compile: config.compile,
        cache_dir: cache_dir.clone(),
        compiler,
    };
    let sandbox = Sandbox::new(settings).map_err(|error| {
        anyhow!(
            "the sandbox cannot start with its cache in {}: {error:#}",
            cache_dir.display()
        )
    })?;
    let registry = Registry::open(store, Arc::new(sandbox), &config.pool).await?;
    Ok(Router::open(registry, config, listening == Some(true)).await?)
}
