//! One registered version.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use skillhost_contract::grant::GrantReport;
use skillhost_contract::schema::Checked;
use skillhost_contract::{
    Code, Config, Grant, Json, Key, Name, Result, Role, SkillDetail, SkillSummary, Status, Version,
};
use skillhost_store::SkillRecord;

use crate::search::Searchable;
use crate::validator::{ContractValidator, run_blocking};

pub struct Skill {
    record: SkillRecord,
    validator: OnceLock<Result<ContractValidator>>,
    grants: ArcSwapOption<Grants>,
    pub(crate) searchable: Searchable,
}

/// Worked out once for each configuration.
struct Grants {
    /// Weak, so that an idle skill keeps no old configuration and its secrets alive.
    config: Weak<Config>,
    by_variant: BTreeMap<Option<Name>, Arc<Grant>>,
}

impl Deref for Skill {
    type Target = SkillRecord;

    fn deref(&self) -> &SkillRecord {
        &self.record
    }
}

impl Skill {
    pub(crate) fn new(record: SkillRecord) -> Self {
        Self {
            searchable: Searchable::of(&record.manifest),
            record,
            validator: OnceLock::new(),
            grants: ArcSwapOption::empty(),
        }
    }

    pub fn name(&self) -> &Name {
        &self.manifest.name
    }

    pub fn version(&self) -> Version {
        self.manifest.version
    }

    pub fn status(&self) -> Status {
        self.manifest.status
    }

    /// Whether `key` may list and read this version.
    pub fn is_visible_to(&self, key: &Key) -> bool {
        self.is_released_to(key) && (self.is_listed_by(key) || self.is_looked_after_by(key))
    }

    /// Whether the `may_call` of `key` lists this skill's name or its task type.
    pub fn is_listed_by(&self, key: &Key) -> bool {
        self.manifest.task_types().any(|name| key.may_call(name))
    }

    /// Whether `key` may reach the other providers of this skill's task type. Its name permits that
    /// only if an admin registered it, since an author chooses both names.
    pub fn permits_task_type_to(&self, key: &Key) -> bool {
        key.may_call(self.manifest.task_type())
            || (self.registered_by_admin && key.may_call(self.name()))
    }

    /// Whether this version's status makes it known to `key`, whatever that may call.
    pub fn is_released_to(&self, key: &Key) -> bool {
        let insider = || key.is_admin() || key.id == self.owner_id;
        match self.status() {
            Status::Active => true,
            Status::Draft => insider(),
            Status::Staged => insider() || self.manifest.allowed_agents.contains(&key.name),
            Status::Deprecated | Status::Disabled => self.was_active || insider(),
        }
    }

    /// An operator decides on a staged version, though it cannot call or pull it.
    pub(crate) fn awaits_promotion_by(&self, key: &Key) -> bool {
        self.status() == Status::Staged && key.acts_as(Role::Operator)
    }

    /// Whether it runs a task that this key had accepted at that time.
    pub fn takes(&self, key: &Key, accepted_at: Timestamp) -> bool {
        if !self.status().is_retired() {
            return self.is_released_to(key);
        }
        self.deprecated_at.is_some_and(|since| accepted_at < since)
            && (self.is_released_to(key) || self.manifest.allowed_agents.contains(&key.name))
    }

    /// Whether a key may see what is private to the skill, such as its logs and its grant.
    pub fn is_looked_after_by(&self, key: &Key) -> bool {
        key.acts_as(Role::Operator) || key.id == self.owner_id
    }

    /// `None` if there is no such variant.
    pub fn grant(&self, config: &Arc<Config>, variant: Option<&Name>) -> Option<Arc<Grant>> {
        let pick = |grants: &Grants| grants.by_variant.get(&variant.cloned()).cloned();
        if let Some(grants) = self
            .grants
            .load()
            .as_ref()
            .filter(|grants| grants.config.as_ptr() == Arc::as_ptr(config))
        {
            return pick(grants);
        }
        let variants = self
            .manifest
            .variant_constraints()
            .into_keys()
            .map(Some)
            .chain([None]);
        let author = Some(&self.registered_by).filter(|_| !self.registered_by_admin);
        let grant = |variant: Option<Name>| {
            Some((
                variant.clone(),
                Grant::for_author(
                    &self.manifest,
                    self.execution,
                    variant.as_ref(),
                    config,
                    author,
                )?
                .into(),
            ))
        };
        let grants = Arc::new(Grants {
            config: Arc::downgrade(config),
            by_variant: variants.filter_map(grant).collect(),
        });
        self.grants.store(Some(grants.clone()));
        pick(&grants)
    }

    pub fn grant_report(
        &self,
        caller: &Key,
        config: &Arc<Config>,
        variant: Option<&Name>,
    ) -> Result<GrantReport> {
        let id = self.manifest.id();
        if !self.is_looked_after_by(caller) {
            return Err(Code::Forbidden.because(format!(
                "only operators and its author may see the grant of {id}"
            )));
        }
        match (self.component, self.grant(config, variant)) {
            (None, _) => {
                Err(Code::NotFound.because(format!("{id} has no component, so it has no grant")))
            }
            (_, None) => Err(Code::NotFound.because(format!("{id} has no such variant"))),
            (_, Some(grant)) => Ok(grant.report(&self.manifest)),
        }
    }

    pub(crate) fn check_schemas(&self) -> Result<()> {
        self.get_validator()?.check_defaults()
    }

    /// Returns the compiled schemas, compiling them on first use.
    fn get_validator(&self) -> Result<&ContractValidator> {
        let compile = || ContractValidator::compile(&self.manifest.contract);
        self.validator
            .get()
            .unwrap_or_else(|| run_blocking(|| self.validator.get_or_init(compile)))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Checks a payload, and gives the text that this version would be called with.
    pub fn check_input<'a>(&self, payload: &'a str, variant: Option<&Name>) -> Result<Checked<'a>> {
        let variant = variant.and_then(|name| self.manifest.variants.get(name));
        self.get_validator()?.check_input(payload, variant)
    }

    pub fn check_output(&self, result: &str) -> Result<()> {
        let checked = self.get_validator()?.check_output(result);
        checked.map_err(|error| error.context(self.manifest.id()))
    }

    pub(crate) fn take_output(&self, result: String) -> Result<Json> {
        let checked = self.get_validator()?.take_output(result);
        checked.map_err(|error| error.context(self.manifest.id()))
    }

    pub fn summary(&self) -> SkillSummary {
        let manifest = &self.manifest;
        SkillSummary {
            name: manifest.name.clone(),
            version: manifest.version,
            task_type: manifest.task_type().clone(),
            status: manifest.status,
            description: manifest.description.clone().unwrap_or_default(),
            owner: manifest.owner.clone(),
            tags: manifest.tags.clone(),
            runtime_constraints: manifest.runtime_constraints.clone(),
            variants: if self.component.is_some() {
                manifest.variant_constraints()
            } else {
                BTreeMap::new()
            },
            component: self.component,
            registered_by: self.registered_by.clone(),
            registered_at: self.registered_at,
            commit: self.commit.clone(),
            accepted_behavior_change: self.accepted_behavior_change.clone(),
            pruned: self.pruned,
        }
    }

    pub fn detail(&self) -> SkillDetail {
        SkillDetail {
            summary: self.summary(),
            contract: self.manifest.contract.clone(),
            manifest: self.manifest.clone(),
        }
    }
}
