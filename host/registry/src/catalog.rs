//! An immutable snapshot of every task type and skill version.

use std::cmp::Reverse;
use std::ops::{Bound, Deref};
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;
use skillhost_contract::{Code, Key, Name, Result, Version};
use skillhost_store::{SkillRecord, TypeRecord};

use crate::{Skill, Spellings};

/// A clone shares its contents, so an edit costs the same however many skills there are.
#[derive(Default, Clone)]
pub struct Catalog {
    types: RedBlackTreeMapSync<Name, Arc<TaskType>>,
    spellings: Spellings,
}

/// A name that callers can ask for, with the versions that answer to it.
#[derive(Clone)]
pub struct TaskType {
    record: TypeRecord,
    /// The newest first.
    pub skills: Vec<Arc<Skill>>,
}

impl Deref for TaskType {
    type Target = TypeRecord;

    fn deref(&self) -> &TypeRecord {
        &self.record
    }
}

impl TaskType {
    /// The versions of the skill that has this name, without those that only joined the type.
    fn own_skills(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills
            .iter()
            .filter(|skill| *skill.name() == self.name)
    }

    /// Returns the skill that has this name, if its `task_type` is another name.
    pub fn find_aliased_skill(&self) -> Option<&Arc<Skill>> {
        let released = self.own_skills().find(|skill| skill.was_active);
        let skill = released.or_else(|| self.own_skills().next());
        skill.filter(|skill| *skill.manifest.task_type() != self.name)
    }

    /// Returns the `task_type` of the skill that has this name, if that is another name.
    pub fn get_alias_target(&self) -> Option<&Name> {
        Some(self.find_aliased_skill()?.manifest.task_type())
    }

    fn position(&self, name: &str, version: Version) -> Result<usize, usize> {
        self.skills
            .binary_search_by_key(&(Reverse(version), name), |skill| {
                (Reverse(skill.version()), skill.name())
            })
    }
}

impl Catalog {
    /// Takes in records from the store. A version that has not changed keeps what it has compiled.
    pub(crate) fn absorb(&mut self, (types, mut skills): (Vec<TypeRecord>, Vec<SkillRecord>)) {
        types.into_iter().for_each(|record| self.put_type(record));
        skills.retain(|record| {
            self.skill(&record.manifest.name, record.manifest.version)
                .is_none_or(|known| ***known != *record)
        });
        // Each then goes at the end of its list.
        skills.sort_by_cached_key(|skill| {
            (Reverse(skill.manifest.version), skill.manifest.name.clone())
        });
        skills
            .into_iter()
            .for_each(|record| self.put_skill(&Skill::new(record).into()));
    }

    pub(crate) fn put_type(&mut self, record: TypeRecord) {
        match self.types.get_mut(&record.name) {
            Some(known) => Arc::make_mut(known).record = record,
            None => {
                self.spellings.insert(&record.name);
                self.types.insert_mut(
                    record.name.clone(),
                    TaskType {
                        record,
                        skills: Vec::new(),
                    }
                    .into(),
                )
            }
        }
    }

    /// Adds or replaces a version, whose types must be there already.
    pub(crate) fn put_skill(&mut self, skill: &Arc<Skill>) {
        for name in skill.manifest.task_types() {
            let Some(task_type) = self.types.get_mut(name).map(Arc::make_mut) else {
                continue;
            };
            match task_type.position(skill.name(), skill.version()) {
                Ok(index) => task_type.skills[index] = skill.clone(),
                Err(index) => task_type.skills.insert(index, skill.clone()),
            }
        }
    }

    pub fn task_type(&self, name: &str) -> Option<&Arc<TaskType>> {
        self.types.get(name)
    }

    pub fn task_types(&self) -> impl Iterator<Item = &Arc<TaskType>> {
        self.types.values()
    }

    /// Whether `key` may call `task_type`. A skill's name and its task type are one permission, so
    /// the key may also call a type if each skill that could serve it is listed under either.
    pub fn is_callable_by(&self, key: &Key, task_type: &str) -> bool {
        let is_listed_by_alias = |known: &Arc<TaskType>| {
            let mut skills = known
                .skills
                .iter()
                .filter(|skill| skill.is_released_to(key))
                .peekable();
            skills.peek().is_some() && skills.all(|skill| skill.permits_task_type_to(key))
        };
        key.may_call(task_type) || self.task_type(task_type).is_some_and(is_listed_by_alias)
    }

    pub fn spellings(&self) -> &Spellings {
        &self.spellings
    }

    /// Every version, once: by name, and then the newest first.
    pub fn skills(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills_from(None)
    }

    /// The same, from a name on.
    pub(crate) fn skills_from(&self, first: Option<Name>) -> impl Iterator<Item = &Arc<Skill>> {
        let names = (
            first.map_or(Bound::Unbounded, Bound::Included),
            Bound::Unbounded,
        );
        self.types
            .range::<Name, _>(names)
            .flat_map(|(_, task_type)| task_type.own_skills())
    }

    /// The versions of one skill, the newest first.
    pub fn versions(&self, name: &str) -> impl Iterator<Item = &Arc<Skill>> {
        let task_type = self.task_type(name).into_iter();
        task_type.flat_map(|task_type| task_type.own_skills())
    }

    pub fn skill(&self, name: &str, version: Version) -> Option<&Arc<Skill>> {
        let task_type = self.task_type(name)?;
        task_type
            .skills
            .get(task_type.position(name, version).ok()?)
    }

    /// A version that is hidden from the key is reported just as one that does not exist.
    pub fn visible_skill(&self, key: &Key, name: &str, version: Version) -> Result<Arc<Skill>> {
        let skill = self
            .skill(name, version)
            .filter(|skill| skill.is_visible_to(key));
        skill.cloned().ok_or_else(|| {
            let visible = self.versions(name).filter(|skill| skill.is_visible_to(key));
            let versions: Vec<String> = visible
                .take(10)
                .map(|skill| skill.version().to_string())
                .collect();
            Code::NotFound.because(match versions.is_empty() {
                true => format!("there is no skill named {name}"),
                false => format!(
                    "{name} has no version {version}; it has {}",
                    versions.join(", ")
                ),
            })
        })
    }
}
