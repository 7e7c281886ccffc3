//! Disk space that an SQLite store keeps for the writes that an operator needs on a full disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

pub(crate) const FILE_NAME: &str = "skillhost.reserve";

/// Cancelling a task rewrites its row, whose payload has up to 16 MiB by default.
const MAX_RESERVE_BYTES: u64 = 32 << 20;

/// A small volume gives at most this fraction of its size to the reserve.
const CAPACITY_DIVISOR: u64 = 8;

/// Space counts as low below this many times the reserve.
const LOW_SPACE_FACTOR: u64 = 4;

const MIN_ALLOCATION_BYTES: u64 = 4096;

/// A file without content, which is truncated to free its blocks.
pub(crate) struct Reserve {
    file: File,
    allocated_bytes: u64,
    volume_bytes: u64,
    /// Set by the first failed transaction, since `statvfs` does not show a disk quota.
    pub has_write_failed: bool,
}

fn get_file_size_limit() -> Option<u64> {
    getrlimit(Resource::Fsize).current
}

impl Reserve {
    pub fn new(file: File) -> io::Result<Self> {
        let volume = fstatvfs(&file)?;
        Ok(Self {
            allocated_bytes: file.metadata()?.len(),
            // Some file systems report no size.
            volume_bytes: match volume.f_blocks.saturating_mul(volume.f_frsize) {
                0 => u64::MAX,
                bytes => bytes,
            },
            file,
            has_write_failed: false,
        })
    }

    pub fn get_target_bytes(&self) -> u64 {
        let capacity = get_file_size_limit().unwrap_or(u64::MAX);
        (capacity.min(self.volume_bytes) / CAPACITY_DIVISOR).min(MAX_RESERVE_BYTES)
    }

    /// Under `RLIMIT_FSIZE`, freeing another file does not help. The database must then stay
    /// below the returned size, except in a transaction that uses the reserve.
    pub fn get_database_size_limit(&self) -> Option<u64> {
        get_file_size_limit().map(|limit| limit.saturating_sub(self.get_target_bytes()))
    }

    /// Whether a write may fail for lack of space.
    pub fn is_space_low(&self) -> bool {
        let threshold = LOW_SPACE_FACTOR * self.get_target_bytes();
        self.has_write_failed
            || get_file_size_limit().is_some()
            || fstatvfs(&self.file)
                .is_ok_and(|volume| volume.f_bavail.saturating_mul(volume.f_frsize) < threshold)
    }

    pub fn release(&mut self) -> io::Result<()> {
        self.allocated_bytes = 0;
        self.file.set_len(0)
    }

    /// Allocates as much of the reserve as fits, and returns how many bytes are still missing.
    pub fn refill(&mut self) -> u64 {
        let target_bytes = self.get_target_bytes();
        let mut step_bytes = target_bytes;
        loop {
            let missing_bytes = target_bytes.saturating_sub(self.allocated_bytes);
            step_bytes = step_bytes.min(missing_bytes);
            if step_bytes == 0 {
                return missing_bytes;
            }
            match self.allocate(step_bytes) {
                Ok(()) => self.allocated_bytes += step_bytes,
                Err(_) if step_bytes <= MIN_ALLOCATION_BYTES => return missing_bytes,
                Err(_) => step_bytes /= 2,
            }
        }
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        let offset = self.allocated_bytes;
        match fallocate(&self.file, FallocateFlags::empty(), offset, length) {
            Err(Errno::OPNOTSUPP | Errno::NOSYS) => {
                // Random, as a compressing file system would allocate nothing for zeros.
                let mut filler = vec![0; length as usize];
                fastrand::Rng::new().fill(&mut filler);
                self.file.write_all_at(&filler, offset)
            }
            result => Ok(result?),
        }
    }
}
