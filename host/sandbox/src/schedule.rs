//! Keeps long calls from delaying quick ones.
//!
//! A call starts on the thread that received it, which is all that a quick call needs. One that is
//! still computing after a tick or two moves to a second, lower-priority runtime, where such calls
//! take turns.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::thread::Thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::verdict::Breach;

const TICK: Duration = Duration::from_millis(1);

/// The first tick may come at once, so a call has between one and two.
const TICKS_IN_A_TURN: u64 = 2;

/// A call that keeps its thread for longer than this costs far more than refusing one does.
const COSTLY: Duration = Duration::from_micros(250);

/// Long calls get about a quarter of a core that quick ones also want.
#[cfg(target_os = "linux")]
const BACKGROUND_NICENESS: i32 = 5;

thread_local! {
    /// Whether the guest that was just polled stopped because its turn was over.
    static TURN_ENDED: Cell<bool> = const { Cell::new(false) };
    /// Whether the last guest on this thread was costly.
    static HELD_UP: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Scheduler {
    background: Option<Runtime>,
    running: Arc<AtomicUsize>,
    ticker: Thread,
}

impl Scheduler {
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let background = tokio::runtime::Builder::new_multi_thread()
            .thread_name("long-calls")
            // Each poll is a whole turn, so look for new calls and timers after every one.
            .global_queue_interval(2)
            .event_interval(1)
            .on_thread_start(lower_priority)
            .enable_all()
            .build()?;
        let running = Arc::new(AtomicUsize::new(0));
        let (engine, watched) = (engine.weak(), Arc::downgrade(&running));
        let ticker = std::thread::Builder::new()
            .name("ticker".into())
            .spawn(move || {
                while let Some(running) = watched
                    .upgrade()
                    .map(|running| running.load(Ordering::SeqCst))
                {
                    if running == 0 {
                        std::thread::park();
                    }
                    std::thread::sleep(TICK);
                    engine.upgrade().inspect(Engine::increment_epoch);
                }
            })?;
        Ok(Self {
            background: Some(background),
            running,
            ticker: ticker.thread().clone(),
        })
    }

    /// Drives a call to its end. Dropping the future stops the call, wherever it has moved.
    /// The error describes a panic in the host's code, or the runtime's shutdown.
    pub async fn drive<T: Send + 'static>(
        &self,
        mut call: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    ) -> Result<T, String> {
        // Otherwise a host with too many such calls leaves them unread in their sockets, where
        // the gate can neither count nor refuse them.
        if HELD_UP.get() {
            tokio::task::yield_now().await;
        }
        let _running = Running::begin(&*self.running, &self.ticker);
        let finished = poll_fn(|context| {
            TURN_ENDED.set(false);
            let started = Instant::now();
            let poll = match catch_unwind(AssertUnwindSafe(|| call.as_mut().poll(context))) {
                Ok(poll) => poll.map(Ok),
                Err(payload) => Poll::Ready(Err(describe_panic(&*payload))),
            };
            HELD_UP.set(started.elapsed() > COSTLY);
            match (poll, TURN_ENDED.take()) {
                (Poll::Pending, true) => Poll::Ready(None),
                (poll, _) => poll.map(Some),
            }
        });
        match finished.await {
            None => {
                // An abort takes effect only when the guest's turn ends, so the ticks must go on
                // after this future is dropped.
                let running = Running::begin(self.running.clone(), &self.ticker);
                let background = self
                    .background
                    .as_ref()
                    .ok_or("the runtime has shut down")?;
                let moved = background.spawn(async move {
                    let _running = running;
                    call.await
                });
                AbortOnDropHandle::new(moved)
                    .await
                    .map_err(|error| error.to_string())
            }
            Some(output) => output,
        }
    }
}

fn describe_panic(payload: &(dyn std::any::Any + Send)) -> String {
    let message = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", message.unwrap_or("no message"))
}

/// Makes a guest yield after each turn, and stop at its deadline.
pub(crate) fn take_turns<T>(store: &mut Store<T>, deadline: Instant) {
    store.set_epoch_deadline(TICKS_IN_A_TURN);
    store.epoch_deadline_callback(move |_| {
        if Instant::now() >= deadline {
            return Err(Breach::Time.into());
        }
        TURN_ENDED.set(true);
        Ok(UpdateDeadline::Yield(TICKS_IN_A_TURN))
    });
}

/// Makes its timer only when first polled, so it costs nothing behind work that is done at once.
pub async fn lazy_timer(deadline: Instant) {
    Box::pin(tokio::time::sleep_until(deadline.into())).await;
}

/// Only Linux gives each thread a priority of its own.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    rustix::process::nice(BACKGROUND_NICENESS).ok();
}

/// Keeps the ticker awake; an idle host does not wake a thousand times a second.
struct Running<Count: Deref<Target = AtomicUsize>>(Count);

impl<Count: Deref<Target = AtomicUsize>> Running<Count> {
    fn begin(count: Count, ticker: &Thread) -> Self {
        if count.fetch_add(1, Ordering::SeqCst) == 0 {
            ticker.unpark();
        }
        Self(count)
    }
}

impl<Count: Deref<Target = AtomicUsize>> Drop for Running<Count> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        // A plain drop would block, which the caller's own runtime forbids.
        if let Some(runtime) = self.background.take() {
            runtime.shutdown_background();
        }
        self.running = Arc::default();
        self.ticker.unpark();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_call_is_returned_as_an_error_with_its_message() {
        let scheduler = Scheduler::start(&Engine::default()).unwrap();
        let result: Result<(), _> = scheduler
            .drive(Box::pin(async { panic!("broken invariant") }))
            .await;
        assert_eq!(result.unwrap_err(), "panicked: broken invariant");
    }
}
