//! The operator's configuration, with the throttles and clients that it calls for.

use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::HashMap;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use skillhost_contract::config::{self, Ladder};
use skillhost_contract::{Code, Config, Error, Json, Name, Result};
use skillhost_registry::{Catalog, TaskType};

use crate::Router;
use crate::egress::Client;
use crate::recording::{Recorder, recorders};
use crate::retry::may_degrade;
use crate::task::Task;
use crate::throttle::{Throttle, Turn};

/// Seconds of the retry budget that may be spent at once.
const RETRY_BURST: NonZeroU32 = NonZeroU32::MIN.saturating_add(9);

pub(crate) struct Policy {
    pub config: Arc<Config>,
    default_ladder: Ladder,
    pub key_throttles: HashMap<Name, Throttle>,
    pub skill_throttles: HashMap<Name, Throttle>,
    /// A pool of connections each, so that one skill never rides a connection that only another
    /// was allowed to open.
    pub skill_clients: HashMap<Name, Arc<Client>>,
    /// For the URLs that agents register.
    pub checked_client: Client,
    /// For callbacks. A host on loopback may be behind a proxy, so it has no implicit loopback access.
    pub remote_client: Client,
    /// For addresses in the operator's own file.
    pub operator_client: Client,
    pub recorders: HashMap<Name, Recorder>,
    retries: DefaultKeyedRateLimiter<Name>,
}

impl Policy {
    pub fn new(config: Config, on_loopback: bool, earlier: Option<&Self>) -> Self {
        fn throttles<'a>(
            table: &str,
            policies: impl Iterator<Item = (&'a Name, config::Policy)>,
            earlier: Option<&HashMap<Name, Throttle>>,
        ) -> HashMap<Name, Throttle> {
            let throttle = |name: &Name, policy| {
                Throttle::new(
                    format!("{table}.{name}"),
                    policy,
                    earlier.and_then(|all| all.get(name)),
                )
            };
            policies
                .filter_map(|(name, policy)| Some((name.clone(), throttle(name, policy)?)))
                .collect()
        }
        let proxy = &config.network.proxy;
        let networked = config
            .skills
            .iter()
            .filter(|(_, skill)| !skill.allowed_hosts.is_empty());
        let rate = config.routing.retries_per_second;
        Self {
            default_ladder: Ladder::default(),
            key_throttles: throttles(
                "keys",
                config.keys.iter().map(|(name, key)| (name, *key)),
                earlier.map(|policy| &policy.key_throttles),
            ),
            skill_throttles: throttles(
                "skills",
                config
                    .skills
                    .iter()
                    .map(|(name, skill)| (name, skill.policy())),
                earlier.map(|policy| &policy.skill_throttles),
            ),
            skill_clients: networked
                .map(|(name, skill)| {
                    (
                        name.clone(),
                        Client::new(skill.allowed_hosts.clone(), proxy).into(),
                    )
                })
                .collect(),
            checked_client: Client::for_callers(
                &config.agents.allowed_networks,
                on_loopback,
                proxy,
            ),
            remote_client: Client::for_callers(&config.agents.allowed_networks, false, proxy),
            operator_client: Client::unrestricted(proxy),
            retries: RateLimiter::keyed(
                Quota::per_second(rate).allow_burst(rate.saturating_mul(RETRY_BURST)),
            ),
            recorders: recorders(&config),
            config: config.into(),
        }
    }

    /// Returns `[tasks.TYPE]` of `task_type`, or else of the type for which `registered` is an alias.
    pub fn ladder(&self, task_type: &str, registered: Option<&TaskType>) -> &Ladder {
        let tasks = &self.config.tasks;
        let configured = tasks
            .get(task_type)
            .or_else(|| tasks.get(registered?.get_alias_target()?));
        configured.unwrap_or(&self.default_ladder)
    }

    pub fn check_depth(&self, task: &Task) -> Result<()> {
        let most = self.config.routing.max_depth.get();
        if task.depth > most {
            let task_type = &task.request.task_type;
            return Err(Code::MaxDepthExceeded.because(format!(
                "calling {task_type} would pass the depth of {most} (routing.max_depth)"
            )));
        }
        Ok(())
    }

    /// Whether the caller may ask for this task at all.
    pub fn permit(&self, task: &Task, catalog: &Catalog) -> Result<()> {
        let (key, task_type) = (&task.caller, &task.request.task_type);
        if !catalog.is_callable_by(key, task_type) {
            return Err(Code::Forbidden.because(format!(
                "the key {} may not call {task_type} (may_call)",
                key.name
            )));
        }
        self.check_depth(task)
    }

    /// Permits a direct call, and counts it against its key's limits.
    pub fn admit(&self, task: &Task, catalog: &Catalog) -> Result<Option<Turn>> {
        self.permit(task, catalog)?;
        self.key_throttles
            .get(&task.caller.name)
            .map(Throttle::enter)
            .transpose()
    }

    /// Permits a stored task, and counts it against its key's rate.
    pub fn admit_stored(&self, task: &Task, catalog: &Catalog) -> Result<()> {
        self.permit(task, catalog)?;
        task.request.check_storable()?;
        let throttle = self.key_throttles.get(&task.caller.name);
        throttle.map_or(Ok(()), Throttle::check_rate)
    }

    /// Spends one retry of a key's budget, if there is one.
    pub fn spend_retry(&self, key: &Name) -> bool {
        self.retries.check_key(key).is_ok()
    }

    /// Forgets the keys whose retry budget is whole again.
    pub fn forget_whole_budgets(&self) {
        self.retries.retain_recent();
        self.retries.shrink_to_fit();
    }
}

impl Router {
    /// Returns the `[tasks.TYPE]` settings that apply to `task_type`.
    pub(crate) fn get_routing_config<'p>(&self, policy: &'p Policy, task_type: &str) -> &'p Ladder {
        policy.ladder(
            task_type,
            self.registry
                .catalog()
                .task_type(task_type)
                .map(|known| &**known),
        )
    }

    /// Returns the degraded response of `task_type`, if it has one that may replace `error`.
    pub(crate) fn get_degraded_response(&self, task_type: &str, error: &Error) -> Option<Json> {
        let policy = self.policy.load();
        let template = self
            .get_routing_config(&policy, task_type)
            .degraded_response
            .as_ref();
        serde_json::value::to_raw_value(template.filter(|_| may_degrade(error))?).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn a_key_is_forgotten_once_its_retry_budget_is_whole() {
        let policy = Policy::new(Config::default(), true, None);
        assert!(policy.spend_retry(&Name::fixed("key")));
        let deadline = Instant::now() + Duration::from_secs(60);
        while !policy.retries.is_empty() {
            assert!(Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(10));
            policy.forget_whole_budgets();
        }
    }
}
