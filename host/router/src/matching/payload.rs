//! Whether a task's payload fits each provider's contract.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use skillhost_contract::{Name, Result, Version};
use skillhost_registry::Skill;

use super::reason::Reason;
use super::target::check_input;
use super::{Matcher, Provider};

/// One verdict of a contract on the payload.
struct Verdict<'t> {
    contract: Option<*const Skill>,
    variant: Option<Name>,
    checked: Result<(Cow<'t, str>, bool)>,
}

/// So that the payload is checked once for each contract, however many providers share it.
#[derive(Default)]
pub(super) struct Verdicts<'t> {
    known: RefCell<Vec<Verdict<'t>>>,
    /// The contracts that would not take this payload, though they might take another.
    refusers: RefCell<Vec<Refuser>>,
}

/// A skill, its version and its variant.
pub(crate) type Refuser = (Name, Version, Option<Name>);

impl<'t> Matcher<'_, 't> {
    fn verdict<T>(
        &self,
        contract: Option<&Arc<Skill>>,
        variant: Option<&Name>,
        read: impl FnOnce(&mut Cow<'t, str>, bool) -> T,
    ) -> Result<T> {
        let (mut verdicts, key) = (self.verdicts.known.borrow_mut(), contract.map(Arc::as_ptr));
        let index = verdicts
            .iter()
            .position(|known| known.contract == key && known.variant.as_ref() == variant)
            .unwrap_or_else(|| {
                let checked = check_input(
                    contract.map(|skill| &**skill),
                    self.target.task.request.payload.get(),
                    variant,
                );
                verdicts.push(Verdict {
                    contract: key,
                    variant: variant.cloned(),
                    checked: checked.map(|checked| (checked.text, checked.all_declared)),
                });
                verdicts.len() - 1
            });
        verdicts[index]
            .checked
            .as_mut()
            .map(|(text, all_declared)| read(text, *all_declared))
            .map_err(|error| error.clone())
    }

    /// Refuses a payload that does not fit the contract that the request means.
    pub fn check_payload(&self) -> Result<()> {
        let (target, variant) = (self.target, self.target.task.variant());
        // A variant's own defaults may complete the payload.
        let has_variant = |skill: &&Arc<Skill>| {
            target.in_range(skill.version())
                && variant
                    .as_ref()
                    .is_none_or(|name| skill.manifest.variant(name).is_some())
        };
        self.verdict(
            target.in_major().find(has_variant).or(target.newest()),
            variant.as_ref(),
            |_, _| (),
        )
    }

    /// The text that a provider is to be called with.
    pub fn take_input(&self, provider: &Provider) -> Result<String> {
        self.verdict(provider.contract(), provider.variant(), |text, _| {
            std::mem::take(text).into_owned()
        })
    }

    /// The contracts for which a provider was passed over because of the payload.
    pub fn take_refusers(&self) -> Vec<Refuser> {
        self.verdicts.refusers.take()
    }

    pub(super) fn fits_payload(
        &self,
        contract: Option<&Arc<Skill>>,
        variant: Option<&Name>,
    ) -> Result<(), Reason> {
        let fits = self.judge(contract, variant);
        if let (Err(Reason::Payload(_) | Reason::OlderLacksField(_)), Some(skill)) =
            (&fits, contract)
        {
            let refuser = (skill.name().clone(), skill.version(), variant.cloned());
            let mut refusers = self.verdicts.refusers.borrow_mut();
            if !refusers.contains(&refuser) {
                refusers.push(refuser);
            }
        }
        fits
    }

    fn judge(&self, contract: Option<&Arc<Skill>>, variant: Option<&Name>) -> Result<(), Reason> {
        let all_declared = self
            .verdict(contract, variant, |_, all| all)
            .map_err(|error| Reason::Payload(error.to_string()))?;
        // An older version would ignore a field that it does not know, and answer another question.
        match self.target.newest().zip(contract) {
            Some((newest, own)) if own.version() < newest.version() && !all_declared => {
                Err(Reason::OlderLacksField(newest.version()))
            }
            Some((newest, own))
                if self
                    .target
                    .changes_behavior_after(own.version(), newest.version()) =>
            {
                Err(Reason::BehaviorChanged(newest.version()))
            }
            _ => Ok(()),
        }
    }
}
