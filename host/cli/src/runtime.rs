//! The process's threads and its allocator.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each thread keeps megabytes for its own use. Spare ones take work in turn, so with a long wait
/// a trickle of work would keep all that a burst has started.
const SPARE_THREAD_WAIT: Duration = Duration::from_millis(100);

const GIVE_BACK_EVERY: Duration = Duration::from_secs(1);

pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    // The router's concurrent maps ask for this. Once there is a second thread, the kernel makes
    // the first to ask wait for about 10 ms, which is half of a `run`.
    #[cfg(target_os = "linux")]
    rustix::thread::membarrier(rustix::thread::MembarrierCommand::RegisterPrivateExpedited).ok();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_keep_alive(SPARE_THREAD_WAIT)
        .enable_all()
        .build()?;
    runtime.spawn(give_back_memory());
    let result = runtime.block_on(work);
    // Whatever is still running was given its time to drain.
    runtime.shutdown_background();
    result
}

/// mimalloc looks for memory that has stayed free only while it is busy, so a host that has gone
/// quiet would stay at its peak.
async fn give_back_memory() {
    loop {
        tokio::time::sleep(GIVE_BACK_EVERY).await;
        tokio::task::spawn_blocking(|| mimalloc::collect(false))
            .await
            .ok();
    }
}
