//! The steps of every change to a writable directory: charge the call, lock the directory, reserve
//! quota, and record the side effect.

use std::fs::File;
use std::io;
use std::sync::Arc;

use skillhost_contract::Grant;
use skillhost_contract::limits::MB;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::quota::{DiskUsageGuard, Quota};
use crate::journal::SharedJournal;

/// One call's permission to change one directory.
pub(super) struct WriteAccess {
    pub journal: SharedJournal,
    quota: Quota,
    max_call_write_mb: u32,
}

impl WriteAccess {
    pub fn new(quota: Quota, grant: &Grant, journal: &SharedJournal) -> Self {
        Self {
            journal: journal.clone(),
            quota,
            max_call_write_mb: grant.resources.max_file_write_mb,
        }
    }

    pub fn shares_quota_with(&self, other: &Self) -> bool {
        self.quota.has_same_directory(&other.quota)
    }

    /// Counts `bytes` towards the call's `max_file_write_mb`.
    pub fn charge_call(&self, bytes: u64) -> Result<(), ErrorCode> {
        let mut journal = self.journal.lock();
        let total_bytes = journal.file_bytes.saturating_add(bytes);
        if total_bytes > u64::from(self.max_call_write_mb) * MB as u64 {
            journal.deny(format!(
                "one call may write only {} MB to files (limits.resources.max_file_write_mb).",
                self.max_call_write_mb
            ));
            return Err(ErrorCode::Quota);
        }
        journal.file_bytes = total_bytes;
        Ok(())
    }

    /// Waits until no other call on this host is changing the directory.
    pub async fn lock(self: Arc<Self>) -> DirectoryLock {
        DirectoryLock {
            usage: self.quota.lock_usage().await,
            access: self,
        }
    }
}

pub(super) struct DirectoryLock {
    access: Arc<WriteAccess>,
    usage: DiskUsageGuard,
}

impl DirectoryLock {
    /// Reserves `growth_bytes` of the quota, and records a possible side effect.
    pub async fn begin(self, growth_bytes: u64) -> Result<Mutation, ErrorCode> {
        let Self { access, usage } = self;
        match access.quota.reserve_bytes(usage, growth_bytes).await {
            Ok(usage) => {
                access.journal.lock().record_effect();
                Ok(Mutation(Self { access, usage }))
            }
            Err(denial) => {
                access.journal.lock().deny(denial);
                Err(ErrorCode::Quota)
            }
        }
    }
}

/// A change in progress, which holds the directory's lock. Dropping it keeps the side effect.
pub(super) struct Mutation(DirectoryLock);

impl Mutation {
    /// Retracts the side effect if `result` shows that the operation was rejected.
    pub fn finish<T>(self, result: FsResult<T>) -> FsResult<T> {
        let error_code = result.as_ref().err().and_then(|error| error.downcast_ref());
        if error_code.is_some_and(|code| *code != ErrorCode::Io) {
            self.0.access.journal.lock().retract_effect();
        }
        result
    }
}

/// How much `file` grows when `length` bytes are written at `offset`, or appended if that is `None`.
pub(super) fn compute_growth(file: &File, offset: Option<u64>, length: u64) -> io::Result<u64> {
    Ok(match offset {
        Some(offset) => offset
            .saturating_add(length)
            .saturating_sub(file.metadata()?.len()),
        None => length,
    })
}
