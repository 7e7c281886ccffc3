//! Provides tasks from an async function: as a worker that asks for them, or a node that is called.

mod credential;
mod endpoint;
mod failure;
mod function;
mod node;
mod worker;

pub use credential::Verifier;
pub use failure::Failure;
pub use node::Node;
use skillhost_contract::{Code, Name};
pub use worker::Worker;

use crate::{Client, Result};

/// Ends at SIGTERM or Ctrl-C. It listens from this call on, which must be inside a tokio runtime.
#[cfg(unix)]
pub fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Ends at Ctrl-C. It listens from this call on, which must be inside a tokio runtime.
#[cfg(windows)]
pub fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

/// `None` for an outage, which is worth waiting out. A refusal stays an error.
fn unless_outage<T>(node_id: &Name, answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is_outage() => {
            tracing::warn!(%node_id, %error, "the host is unavailable, and will be tried again");
            Ok(None)
        }
        answer => answer.map(Some),
    }
}

/// A node that cannot say that it leaves is dropped by the host in time, so this never fails.
async fn leave(client: &Client, node_id: &Name) {
    if let Err(error) = client.unregister_agent(node_id).await
        && error.code() != Some(Code::NotFound)
    {
        tracing::warn!(%node_id, %error, "could not unregister");
    }
}
