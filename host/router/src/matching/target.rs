//! Settles what a request means: its major version, and the contract that its payload must fit.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use serde_json::value::RawValue;
use skillhost_contract::schema::{Checked, replace_lone_surrogates};
use skillhost_contract::{Code, Json, Name, Result, Schema, Version};
use skillhost_registry::{Skill, TaskType, off_the_runtime};

use crate::agents::{Offers, Pool};
use crate::task::{Major, Task};

/// A type with no contract still takes only unambiguous JSON of bounded depth.
static ANYTHING: LazyLock<Result<Schema, String>> = LazyLock::new(|| Schema::compile(&true.into()));

fn anything() -> Result<&'static Schema> {
    ANYTHING
        .as_ref()
        .map_err(|reason| Code::InvalidManifest.because(reason))
}

pub(crate) fn check_input<'a>(
    contract: Option<&Skill>,
    payload: &'a str,
    variant: Option<&Name>,
) -> Result<Checked<'a>> {
    match contract {
        Some(skill) => skill.check_input(payload, variant),
        None => off_the_runtime(payload.len(), || anything()?.check_input(payload)),
    }
}

/// Validates a `result` from outside the sandbox, and returns it with lone surrogates replaced.
pub(crate) fn check_output(contract: Option<&Skill>, result: Json) -> Result<Json> {
    let result = match replace_lone_surrogates(result.get()) {
        Cow::Borrowed(_) => result,
        Cow::Owned(text) => {
            RawValue::from_string(text).map_err(|error| Code::InvalidOutput.because(error))?
        }
    };
    let text = result.get();
    match contract {
        Some(skill) => skill.check_output(text)?,
        None => off_the_runtime(text.len(), || anything()?.check_output(text))?,
    }
    Ok(result)
}

pub(crate) struct Target<'t> {
    pub task: &'t Task,
    pub registered: Option<Arc<TaskType>>,
    pub offered: Option<Arc<Offers>>,
    /// True if `offered` belongs to the task type of the skill that the request names.
    uses_alias: bool,
    /// `None` for a type that only agents without versions provide.
    pub major: Option<u32>,
}

impl<'t> Target<'t> {
    pub fn new(
        task: &'t Task,
        registered: Option<Arc<TaskType>>,
        get_offers: impl Fn(&Name) -> Option<Arc<Offers>>,
    ) -> Self {
        // A call by a skill's name reaches the nodes of its task type, unless nodes offer the name.
        let own_offers = get_offers(&task.request.task_type);
        let aliased_skill = registered
            .as_ref()
            .and_then(|known| known.find_aliased_skill());
        let aliased_skill = aliased_skill.filter(|skill| skill.permits_task_type_to(&task.caller));
        let alias_target = aliased_skill.map(|skill| skill.manifest.task_type());
        let alias_target =
            alias_target.filter(|_| own_offers.as_ref().is_none_or(|offers| offers.is_empty()));
        let (uses_alias, offered) = (
            alias_target.is_some(),
            alias_target.map_or(own_offers, &get_offers),
        );
        let mut target = Self {
            task,
            registered,
            offered,
            uses_alias,
            major: None,
        };
        target.major = match task.major {
            Major::Settled(major) => Some(major),
            // It may have run on an agent with no version, and such an agent serves the first major.
            Major::Awaited if task.request.version.is_none() => {
                target.first_major().or_else(|| target.settle_major())
            }
            Major::Open | Major::Awaited => target.settle_major(),
        };
        target
    }

    /// Returns the task type under which nodes offer this task.
    pub fn get_offered_type(&self) -> &Name {
        let registered = self.registered.as_ref().filter(|_| self.uses_alias);
        let alias_target = registered.and_then(|known| known.get_alias_target());
        alias_target.unwrap_or(&self.task.request.task_type)
    }

    fn first_major(&self) -> Option<u32> {
        self.registered.as_ref()?.first_major
    }

    /// Every version that the caller can see, the newest first.
    pub fn visible(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.registered
            .iter()
            .flat_map(|task_type| &task_type.skills)
            .filter(|skill| skill.is_released_to(&self.task.caller) || self.takes(skill))
    }

    pub fn takes(&self, skill: &Skill) -> bool {
        skill.takes(&self.task.caller, self.task.accepted_at)
    }

    pub fn in_range(&self, version: Version) -> bool {
        self.task
            .request
            .version
            .as_ref()
            .is_none_or(|range| range.matches(version))
    }

    fn settle_major(&self) -> Option<u32> {
        let usable = || {
            self.visible()
                .filter(|skill| self.takes(skill))
                .map(|skill| skill.version())
        };
        let offered = self.offered.as_deref();
        let default = self
            .registered
            .as_ref()
            .and_then(|task_type| task_type.default_major);
        // Until a major is activated, those who can see a draft get that, and the rest get agents.
        let default = default
            .or_else(|| usable().next().map(|version| version.major))
            .or_else(|| offered?.default_major());
        if self.task.request.version.is_none() {
            return default;
        }
        let in_range = || {
            usable()
                .chain(offered.into_iter().flat_map(Offers::versions))
                .filter(|version| self.in_range(*version))
        };
        default
            .filter(|major| in_range().any(|version| version.major == *major))
            .or_else(|| in_range().map(|version| version.major).max())
    }

    /// The versions of the settled major that would take a task from this caller.
    pub fn in_major(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.visible()
            .filter(|skill| Some(skill.version().major) == self.major && self.takes(skill))
    }

    /// The version that the request is taken to mean.
    pub fn newest(&self) -> Option<&Arc<Skill>> {
        self.in_major().find(|skill| self.in_range(skill.version()))
    }

    /// A person still answers to the contract after its versions have been retired.
    pub fn contract_for_a_person(&self) -> Option<&Arc<Skill>> {
        self.newest().or_else(|| {
            self.visible()
                .find(|skill| Some(skill.version().major) == self.major)
        })
    }

    /// Whether every version that the request could mean takes no new tasks.
    pub fn is_retired(&self) -> bool {
        let meant = |skill: &&Arc<Skill>| {
            self.in_range(skill.version())
                && self
                    .major
                    .is_none_or(|major| major == skill.version().major)
        };
        self.newest().is_none() && self.visible().find(meant).is_some()
    }

    /// Whether an accepted behaviour change lies after one version, up to another.
    pub fn changes_behavior_after(&self, older: Version, newer: Version) -> bool {
        let all = self
            .registered
            .iter()
            .flat_map(|task_type| &task_type.skills);
        older < newer
            && all
                .take_while(|skill| skill.version() > older)
                .any(|skill| skill.changes_behavior && skill.version() <= newer)
    }

    /// The offers of the settled major: those that name it, and those from before there was one.
    pub fn offers(&self) -> [&Pool; 2] {
        let of = |major| {
            self.offered
                .as_ref()
                .and_then(|offers| offers.by_major.get(&major))
                .unwrap_or(Pool::empty())
        };
        let unversioned = self.major.is_some() && self.first_major() == self.major;
        [
            of(self.major),
            if unversioned { of(None) } else { Pool::empty() },
        ]
    }
}
