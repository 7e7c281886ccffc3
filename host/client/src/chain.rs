//! The task that this tokio task is serving, whose chain and trace its calls carry on.

use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use skillhost_contract::agent::{Assignment, CHAIN_HEADER, Lease};

const PASSED_ON: [&str; 3] = [CHAIN_HEADER, "traceparent", "tracestate"];

tokio::task_local! {
    static HEADERS: HeaderMap;
    pub(crate) static TASK: Arc<Assignment>;
}

/// Makes the calls in `work` part of the chain and trace that a request's headers name.
///
/// Workers and nodes do this around their functions. It is for an agent with its own server.
pub fn serving<F: Future>(
    headers: &HeaderMap,
    work: F,
) -> impl Future<Output = F::Output> + use<F> {
    let mut passed_on = HeaderMap::new();
    for name in PASSED_ON {
        // `tracestate` may be split over several header lines.
        for value in headers
            .get_all(name)
            .iter()
            .filter(|value| !value.is_empty())
        {
            passed_on.append(name, value.clone());
        }
    }
    HEADERS.scope(passed_on, work)
}

/// Keeps the current chain and trace for a future that is about to be spawned.
pub fn in_current_chain<F: Future>(work: F) -> impl Future<Output = F::Output> {
    serving(&headers(), work)
}

/// The task that the calling function was given.
pub fn current_task() -> Option<Arc<Assignment>> {
    TASK.try_with(Arc::clone).ok()
}

pub(crate) fn headers() -> HeaderMap {
    HEADERS.try_with(HeaderMap::clone).unwrap_or_default()
}

pub(crate) fn headers_of(lease: &Lease) -> HeaderMap {
    let values = [
        Some(&lease.chain),
        Some(&lease.traceparent),
        lease.tracestate.as_ref(),
    ];
    PASSED_ON
        .into_iter()
        .zip(values)
        .filter_map(|(name, value)| {
            Some((
                HeaderName::from_static(name),
                HeaderValue::try_from(value?).ok()?,
            ))
        })
        .collect()
}
