//! How a host stops, and what becomes of requests that would wait meanwhile.

use skillhost_contract::{Code, Result};

use crate::Router;

impl Router {
    /// Starts no more stored tasks, ends long polls, and waits for the attempts that are running.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.attempts.close();
        self.attempts.wait().await;
    }

    /// Hands this host's stored tasks to its cluster. Call it after direct calls have finished too:
    /// from then on, other hosts no longer forward workers' results to this one.
    pub async fn finish_drain(&self) {
        if self.is_clustered() {
            self.leave_cluster().await;
        }
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// `None` if the host begins to shut down first.
    pub async fn unless_draining<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.draining.run_until_cancelled(work).await
    }

    /// Runs a long poll. One that begins during a drain cannot wait, so where it `had_to_wait` it
    /// is refused: a client would take an empty answer as its cue to ask again at once.
    pub async fn long_poll<T>(
        &self,
        poll: impl Future<Output = Result<T>>,
        had_to_wait: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let is_late = self.is_draining();
        let answer = poll.await?;
        if is_late && had_to_wait(&answer) {
            return Err(Code::Overloaded.because("the host is shutting down: ask again shortly"));
        }
        Ok(answer)
    }
}
