//! Frees what is kept by the name of a key or a task type, once there is no such thing.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use skillhost_contract::Name;

use crate::Router;

impl Router {
    pub(crate) fn forget_departed(&self, now: Instant) {
        let (policy, keyring) = (self.policy.load(), self.registry.keyring());
        let (agents, catalog) = (self.agents.all(), self.registry.catalog());
        let offered: HashSet<&Name> = agents.iter().flat_map(|agent| agent.task_types()).collect();
        let is_type = |name: &Name| offered.contains(name) || catalog.task_type(name).is_some();
        // A router inside a command has no keyring, and one caller.
        let is_key = |name: &Name| keyring.is_empty() || keyring.named(name).is_some();

        let local = self.local_health.all();
        for health in local.iter().chain(agents.iter().map(|agent| &agent.health)) {
            health.keep_callers(is_key);
        }
        policy.forget_whole_budgets();
        self.turns.keep(is_type);
        self.hashed_tools.pin().retain(|_, name| is_type(name));
        let grace = Duration::from_millis(policy.config.agents.remove_after_ms);
        self.metrics
            .forget(|name| is_type(name) || is_key(name), grace, now);
    }
}
