//! What a call leaves behind besides its result, with the secrets taken out.

use std::sync::Arc;

use parking_lot::Mutex;
use skillhost_contract::manifest::CannedResponse;
use skillhost_contract::{Grant, GuestLogs};

use crate::mask::{redact, secrets};

const MOST_DENIALS: usize = 10;

/// Shared with the call's streams and requests, which outlive a borrow of its store.
pub(crate) type SharedJournal = Arc<Mutex<Journal>>;

#[derive(Default)]
pub(crate) struct Journal {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub truncated: bool,
    pub denials: Vec<String>,
    pub recorded: Vec<CannedResponse>,
    /// Whether a canned answer was used.
    pub canned: bool,
    /// HTTP requests, file changes and state writes that may have had a side effect. It is a count
    /// because they can overlap, and each retracts only its own.
    effect_count: u64,
    /// Whether the call's outcome has been reported.
    closed: bool,
    /// Whether a nested call was refused for its depth.
    pub too_deep: bool,
    pub http_bytes: u64,
    pub file_bytes: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

impl Journal {
    /// Must precede the operation, since the call can be stopped while that is in progress.
    pub fn record_effect(&mut self) {
        self.effect_count += 1;
    }

    /// Undoes one `record_effect`, for an operation that is known to have changed nothing.
    pub fn retract_effect(&mut self) {
        self.effect_count = self.effect_count.saturating_sub(1);
    }

    /// Ends the call, and returns whether it may have had a side effect.
    pub fn close(&mut self) -> bool {
        self.closed = true;
        self.effect_count > 0
    }

    /// If true, a background task must not start a side effect that it has not already recorded.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8], cap: usize) {
        let kept = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        let room = cap.saturating_sub(kept.len());
        kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.truncated |= bytes.len() > room;
    }

    pub fn deny(&mut self, denial: String) {
        if self.denials.len() < MOST_DENIALS && !self.denials.contains(&denial) {
            self.denials.push(denial);
        }
    }

    pub fn logs(&self, grant: &Grant) -> Option<GuestLogs> {
        let text = |mut bytes: &[u8]| {
            // The cap may have cut a secret in two.
            for secret in secrets(grant).filter(|_| self.truncated).map(str::as_bytes) {
                let cut = (1..secret.len())
                    .rev()
                    .find_map(|length| bytes.strip_suffix(&secret[..length]));
                bytes = cut.unwrap_or(bytes);
            }
            redact(grant, &String::from_utf8_lossy(bytes))
        };
        (!self.stdout.is_empty() || !self.stderr.is_empty()).then(|| GuestLogs {
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
            truncated: self.truncated,
        })
    }
}
