//! The quota of a writable directory.
//!
//! The file system is the only persistent record. The host measures the directory, and then adds
//! each reservation to that figure, which makes it an upper bound. It measures again before it
//! refuses a reservation, so removed files free their space whoever removed them.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skillhost_contract::limits::MB;
use tokio::sync::{Mutex, OwnedMutexGuard};
use walkdir::WalkDir;

/// What a file, directory or link costs besides its length: one block.
pub(super) const ENTRY_BYTES: u64 = 4096;

/// How long other processes' writes can go unnoticed, unless measuring is slow.
const MIN_MEASUREMENT_TTL: Duration = Duration::from_secs(1);

/// A measurement is valid for at least this multiple of its own duration.
const TTL_PER_MEASUREMENT_TIME: u32 = 100;

/// Locked for each modification, so that no measurement overlaps one.
pub(super) type SharedDiskUsage = Arc<Mutex<DiskUsage>>;

pub(super) type DiskUsageGuard = OwnedMutexGuard<DiskUsage>;

pub(super) struct DiskUsage {
    root: PathBuf,
    used_bytes: u64,
    /// When `used_bytes` must be measured again.
    expires_at: Instant,
}

impl DiskUsage {
    pub fn new_shared(root: PathBuf) -> SharedDiskUsage {
        Arc::new(Mutex::new(Self {
            root,
            used_bytes: 0,
            expires_at: Instant::now(),
        }))
    }

    fn refresh(&mut self, limit_bytes: u64) -> io::Result<()> {
        let started_at = Instant::now();
        self.expires_at = started_at;
        self.used_bytes = measure_directory(&self.root, limit_bytes)?;
        // A measurement that stopped at `limit_bytes` is too low for a grant with a higher quota.
        if self.used_bytes <= limit_bytes {
            let ttl = started_at.elapsed() * TTL_PER_MEASUREMENT_TIME;
            self.expires_at = Instant::now() + ttl.max(MIN_MEASUREMENT_TTL);
        }
        Ok(())
    }
}

/// One grant's limit on a directory.
pub(super) struct Quota {
    usage: SharedDiskUsage,
    limit_mb: u32,
    guest_path: String,
}

impl Quota {
    pub fn new(usage: SharedDiskUsage, limit_mb: u32, guest_path: &str) -> Self {
        Self {
            usage,
            limit_mb,
            guest_path: guest_path.into(),
        }
    }

    pub fn has_same_directory(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.usage, &other.usage)
    }

    pub async fn lock_usage(&self) -> DiskUsageGuard {
        self.usage.clone().lock_owned().await
    }

    /// Adds `growth_bytes` to `usage`, or returns the denial message. Zero always succeeds, so that
    /// a directory over its quota can be shrunk.
    pub async fn reserve_bytes(
        &self,
        mut usage: DiskUsageGuard,
        growth_bytes: u64,
    ) -> Result<DiskUsageGuard, String> {
        if growth_bytes == 0 {
            return Ok(usage);
        }
        let limit_bytes = u64::from(self.limit_mb) * MB as u64;
        let fits = |usage: &DiskUsage| usage.used_bytes.saturating_add(growth_bytes) <= limit_bytes;
        if Instant::now() >= usage.expires_at || !fits(&usage) {
            // The task owns the guard, so a cancelled call cannot leave measurements piling up.
            let task =
                tokio::task::spawn_blocking(move || usage.refresh(limit_bytes).map(|()| usage));
            let result = task.await.unwrap_or_else(|error| Err(error.into()));
            usage = result.map_err(|error| {
                format!(
                    "{} cannot grow, because its size cannot be measured: {error}.",
                    self.guest_path
                )
            })?;
        }
        if !fits(&usage) {
            return Err(format!(
                "{} may hold only {} MB (directories.{:?}.quota_mb).",
                self.guest_path, self.limit_mb, self.guest_path
            ));
        }
        usage.used_bytes += growth_bytes;
        Ok(usage)
    }
}

/// Sums the entries below `root`, and stops once the sum exceeds `limit_bytes`. A sparse file counts
/// with its full length, and a file with several hard links counts once.
fn measure_directory(root: &Path, limit_bytes: u64) -> io::Result<u64> {
    let mut total_bytes = 0_u64;
    let mut linked_inodes = HashSet::new();
    for entry in WalkDir::new(root).min_depth(1) {
        let metadata = match entry.and_then(|entry| entry.metadata()) {
            Ok(metadata) => metadata,
            // The error kind alone, since a guest's caller must not see host paths.
            Err(error) => match io::Error::from(error).kind() {
                // Removed by another process, or closed to guests too, as `lost+found` is.
                io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => continue,
                kind => return Err(kind.into()),
            },
        };
        total_bytes = total_bytes.saturating_add(ENTRY_BYTES);
        if metadata.is_file()
            && (metadata.nlink() == 1 || linked_inodes.insert((metadata.dev(), metadata.ino())))
        {
            total_bytes = total_bytes.saturating_add(metadata.len());
        }
        if total_bytes > limit_bytes {
            break;
        }
    }
    Ok(total_bytes)
}
