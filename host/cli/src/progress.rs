//! Shows that a long step is still going.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A step that ends sooner says nothing.
const TICK: Duration = Duration::from_secs(1);

/// A log gets a line only every so many ticks.
const TICKS_A_LINE: u32 = 10;

/// Reports on stderr until it is dropped.
pub struct Progress {
    stop: Sender<()>,
    ticker: Option<JoinHandle<()>>,
}

impl Progress {
    pub fn of(step: impl Into<String>) -> Self {
        let (step, started) = (step.into(), Instant::now());
        let (stop, stopped) = mpsc::channel();
        let ticker = std::thread::spawn(move || {
            let mut stderr = std::io::stderr();
            let (terminal, mut ticks) = (stderr.is_terminal(), 0);
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let line = format!("{step} ({} s)", started.elapsed().as_secs());
                if terminal {
                    write!(stderr, "\r{line}").ok();
                } else if ticks % TICKS_A_LINE == 0 {
                    writeln!(stderr, "{line}").ok();
                }
                ticks += 1;
            }
            if terminal && ticks > 0 {
                writeln!(stderr).ok();
            }
        });
        Self {
            stop,
            ticker: Some(ticker),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.stop.send(()).ok();
        self.ticker.take().map(JoinHandle::join);
    }
}

pub const COMPILING: &str = "Compiling the component to native code";

pub async fn during<T>(step: &str, work: impl Future<Output = T>) -> T {
    let _progress = Progress::of(step);
    work.await
}
