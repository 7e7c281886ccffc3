//! The registrations and polls that are under way, which the hub's list of nodes may not show yet.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use skillhost_contract::Name;
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Enrolling {
    /// By a node's id or name.
    labels: HashMap<String, Use>,
    /// By key. Marked when it is revoked.
    keys: HashMap<Name, watch::Sender<()>>,
}

#[derive(Default)]
struct Use {
    /// Each open request has a clone.
    open: Arc<()>,
    /// Whether one has been open since the last [`Enrolling::age`].
    is_recent: bool,
}

impl Use {
    fn is_open(&self) -> bool {
        Arc::strong_count(&self.open) > 1
    }
}

/// One request, which is open until this is dropped.
pub(crate) struct Enrolment {
    // First, so that the labels are closed by the time a revocation stops waiting.
    _labels: [Arc<()>; 2],
    key: watch::Receiver<()>,
}

impl Enrolment {
    pub async fn revoked(&mut self) {
        self.key.changed().await.ok();
    }
}

impl Enrolling {
    pub fn begin(&mut self, key: &Name, labels: [&str; 2]) -> Enrolment {
        Enrolment {
            _labels: labels.map(|label| {
                let used = self.labels.entry(label.to_owned()).or_default();
                used.is_recent = true;
                used.open.clone()
            }),
            key: self.keys.entry(key.clone()).or_default().subscribe(),
        }
    }

    /// Tells a key's open requests at once. The future waits until they have ended.
    pub fn revoke(&mut self, key: &Name) -> impl Future<Output = ()> + use<> {
        let requests = self.keys.remove(key).unwrap_or_default();
        requests.send_replace(());
        async move { requests.closed().await }
    }

    /// Forgets the labels that have been idle since the last call. A request whose answer was lost
    /// has had that long to reach the hub.
    pub fn age(&mut self) {
        self.labels.retain(|_, used| {
            let is_open = used.is_open();
            std::mem::replace(&mut used.is_recent, is_open)
        });
    }

    pub fn is_idle(&self, label: &str) -> bool {
        !self.labels.contains_key(label)
    }

    pub fn open_labels(&self) -> HashSet<String> {
        let open = self.labels.iter().filter(|(_, used)| used.is_open());
        open.map(|(label, _)| label.clone()).collect()
    }
}
