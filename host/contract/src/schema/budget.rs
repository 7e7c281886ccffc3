//! Deterministic limits on the time and stack that one validation may use.

use std::fmt;

/// Every validation may take this many steps, plus [`STEPS_PER_BYTE`]. A step is a few nanoseconds.
const BASE_STEPS: usize = 10_000_000;

/// An ordinary schema needs less than one step per byte of JSON text.
const STEPS_PER_BYTE: usize = 32;

/// Nested subschema evaluations: 32 for each level of the deepest payload.
const MAX_DEPTH: usize = 4096;

/// Holds [`MAX_DEPTH`] evaluations of a debug build several times over.
const THREAD_STACK_BYTES: usize = 32 << 20;

/// What a validation may use of its caller's thread: a few milliseconds, and a small part of the stack.
const INLINE_STEPS: usize = 400_000;
const INLINE_DEPTH: usize = 128;

/// Validating this much takes about a millisecond. Callers pass longer texts on a thread that may block.
pub const MAX_INLINE_TEXT_BYTES: usize = 256 * 1024;

/// Runs a closure that blocks, after moving any asynchronous tasks off the current thread.
pub type RunBlocking = fn(&mut dyn FnMut());

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LimitExceeded {
    Steps,
    Depth,
    Memory,
    /// The operating system refused the thread for a long validation.
    Threads,
}

pub(super) type Limited<T> = Result<T, LimitExceeded>;

impl fmt::Display for LimitExceeded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steps => write!(
                formatter,
                "validation exceeds the work limit of {BASE_STEPS} steps plus {STEPS_PER_BYTE} per byte"
            ),
            Self::Depth => write!(
                formatter,
                "validation exceeds the depth limit of {MAX_DEPTH} nested subschemas"
            ),
            Self::Memory => formatter.write_str("validation exceeds its memory limit"),
            Self::Threads => formatter.write_str("the host cannot start a validation thread"),
        }
    }
}

pub(super) struct Budget {
    used_steps: usize,
    max_steps: usize,
    remaining_depth: usize,
    /// Whether [`run_limited`] retries with a higher limit when the limit is exceeded.
    retries_steps: bool,
    retries_depth: bool,
}

impl Budget {
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Limited<()> {
        self.used_steps += steps;
        if self.used_steps > self.max_steps {
            return Err(LimitExceeded::Steps);
        }
        Ok(())
    }

    /// Charges for scanning, hashing or copying `byte_count` bytes.
    #[inline]
    pub fn spend_bytes(&mut self, byte_count: usize) -> Limited<()> {
        self.spend(1 + byte_count / 8)
    }

    #[inline]
    pub fn enter_subschema(&mut self) -> Limited<()> {
        let depth = self.remaining_depth.checked_sub(1);
        self.remaining_depth = depth.ok_or(LimitExceeded::Depth)?;
        Ok(())
    }

    #[inline]
    pub fn leave_subschema(&mut self) {
        self.remaining_depth += 1;
    }

    pub fn used_steps(&self) -> usize {
        self.used_steps
    }

    pub fn is_retried_after(&self, limit: LimitExceeded) -> bool {
        match limit {
            LimitExceeded::Steps => self.retries_steps,
            LimitExceeded::Depth => self.retries_depth,
            LimitExceeded::Memory | LimitExceeded::Threads => false,
        }
    }
}

/// Runs `work` within the limits for a text of `text_bytes`. Work that proves long or deep is
/// restarted through `run_blocking`, on a thread with a large stack.
pub(super) fn run_limited<T: Send>(
    text_bytes: usize,
    run_blocking: RunBlocking,
    work: impl Fn(&mut Budget) -> Limited<T> + Sync,
) -> Limited<T> {
    let max_steps = BASE_STEPS + text_bytes * STEPS_PER_BYTE;
    let is_inline = text_bytes <= MAX_INLINE_TEXT_BYTES;
    let mut budget = Budget {
        used_steps: 0,
        max_steps: if is_inline { INLINE_STEPS } else { max_steps },
        remaining_depth: INLINE_DEPTH,
        retries_steps: is_inline,
        retries_depth: true,
    };
    match work(&mut budget) {
        Err(limit) if budget.is_retried_after(limit) => {}
        result => return result,
    }
    let retry = || {
        work(&mut Budget {
            used_steps: 0,
            max_steps,
            remaining_depth: MAX_DEPTH,
            retries_steps: false,
            retries_depth: false,
        })
    };
    let mut result = Err(LimitExceeded::Threads);
    run_blocking(&mut || {
        std::thread::scope(|scope| {
            let builder = std::thread::Builder::new()
                .name("validation".into())
                .stack_size(THREAD_STACK_BYTES);
            if let Ok(thread) = builder.spawn_scoped(scope, retry) {
                result = (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        });
    });
    result
}

/// A limit on the total of one resource that compiling a schema uses.
pub(super) struct Quota {
    remaining: usize,
    error: &'static str,
}

impl Quota {
    pub fn new(limit: usize, error: &'static str) -> Self {
        Self {
            remaining: limit,
            error,
        }
    }

    pub fn spend(&mut self, amount: usize) -> Result<(), String> {
        self.remaining = self.remaining.checked_sub(amount).ok_or(self.error)?;
        Ok(())
    }
}
