//! What a key may call, and at which contract: the tools that a model is offered.

use std::collections::BTreeSet;
use std::sync::Arc;

use skillhost_contract::tool::{self, Tool};
use skillhost_contract::{Code, Json, Key, Name, Outcome, Result, TaskRequest, VersionRange};
use skillhost_registry::{Skill, off_the_runtime};

use crate::task::Task;
use crate::{Provenance, Router};

/// Agents' task types come and go, and a name that was forgotten is found again by a scan.
const MOST_HASHED: usize = 65_536;

/// The task types behind hashed tool names, each found by one scan and then kept.
pub(crate) type HashedTools = papaya::HashMap<String, Name, foldhash::fast::RandomState>;

pub struct Callable {
    task_type: Name,
    version: Option<VersionRange>,
    contract: Option<Arc<Skill>>,
    /// Whether a component, or a node of the caller's group, provides it.
    has_provider: bool,
}

impl Callable {
    pub fn tool(&self) -> Tool<'_> {
        Tool {
            task_type: &self.task_type,
            manifest: self.contract.as_ref().map(|skill| &skill.manifest),
        }
    }

    /// An older version may have stood in, and clients hold its result to the schema that was listed.
    pub fn check_outcome(&self, outcome: &Outcome) -> Result<()> {
        let listed = self.contract.as_ref().filter(|skill| {
            outcome.route.version != Some(skill.version()) && self.tool().output_schema().is_some()
        });
        let result = outcome.result.get();
        listed.map_or(Ok(()), |skill| skill.check_output(result)).map_err(|error| {
            Code::InvalidOutput.because(format!("the task was done by another version, whose result does not fit this tool ({error}). It gave: {result:.2000}"))
        })
    }

    /// The task that a call of the tool asks for.
    pub fn request(&self, arguments: Json) -> Result<TaskRequest> {
        let payload = off_the_runtime(arguments.get().len(), || self.tool().payload(arguments))?;
        Ok(TaskRequest {
            version: self.version.clone(),
            ..TaskRequest::new(self.task_type.clone(), payload)
        })
    }
}

impl Router {
    /// Returns the tools that `caller` can call now, by name. A node that is only unhealthy still
    /// counts, so that the list does not change with every missed heartbeat.
    pub fn callables(&self, caller: &Arc<Key>, version: Option<&VersionRange>) -> Vec<Callable> {
        let task_types = self.task_types_in(&caller.group).into_iter();
        task_types
            .filter(|task_type| caller.may_call(task_type))
            .filter_map(|task_type| self.callable(caller, task_type, version))
            .filter(|callable| callable.has_provider)
            .collect()
    }

    /// Settled just as a task of this type would be.
    pub fn callable(
        &self,
        caller: &Arc<Key>,
        task_type: Name,
        version: Option<&VersionRange>,
    ) -> Option<Callable> {
        if !self.registry.catalog().is_callable_by(caller, &task_type) {
            return None;
        }
        let request = TaskRequest {
            version: version.cloned(),
            ..TaskRequest::new(task_type.clone(), Json::default())
        };
        let task = Task::direct(caller.clone(), request, Provenance::default()).ok()?;
        let target = self.target(&task);
        let contract = target.newest().cloned();
        let offered = || target.offers().iter().any(|offers| !offers.is_empty());
        let is_runnable =
            |skill: &Arc<Skill>| skill.component.is_some() && target.in_range(skill.version());
        (contract.is_some() || (offered() && !target.is_retired())).then(|| Callable {
            task_type,
            version: version.cloned(),
            contract,
            has_provider: offered() || target.in_major().any(is_runnable),
        })
    }

    /// A tool that is hidden from the key is reported just as one that does not exist.
    pub fn tool_named(
        &self,
        caller: &Arc<Key>,
        name: &str,
        version: Option<&VersionRange>,
    ) -> Result<Callable> {
        let task_type = match tool::is_hashed(name) {
            true => self.unhash(&caller.group, name),
            false => tool::spelt_by(name),
        };
        task_type
            .and_then(|task_type| self.callable(caller, task_type, version))
            .ok_or_else(|| {
                Code::NotFound.because(format!(
                    "the key {} has no tool named {name:.130}: list the tools again",
                    caller.name
                ))
            })
    }

    fn unhash(&self, group: &Name, name: &str) -> Option<Name> {
        let known = self.hashed_tools.pin();
        let scan = || {
            let mut task_types = self.task_types_in(group).into_iter();
            let found = task_types.find(|task_type| tool::name_of(task_type) == name)?;
            if known.len() >= MOST_HASHED {
                known.clear();
            }
            Some(known.get_or_insert(name.to_owned(), found))
        };
        known.get(name).or_else(scan).cloned()
    }

    fn task_types_in(&self, group: &Name) -> BTreeSet<Name> {
        let catalog = self.registry.catalog();
        let provided = self.agents.provided(group);
        let names = provided.names().chain(catalog.spellings().names());
        names.cloned().collect()
    }
}
