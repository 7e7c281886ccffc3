//! Which origins a call may reach.

use std::sync::Arc;

use super::{Grant, Source};
use crate::{Constraints, HostRule, Origin};

/// A request must pass every list that applies, and the operator's.
#[derive(Debug, Clone)]
pub struct Network {
    pub(super) closed_by: Option<Source>,
    pub(super) lists: Vec<(Source, Vec<HostRule>)>,
    /// The operator's entries. Only these can open a private address.
    pub given: Arc<[HostRule]>,
}

impl Network {
    pub(super) fn new(asked: &Constraints, given: &[HostRule], withheld: Option<Source>) -> Self {
        let unasked = (!asked.asks_for_network()).then_some(Source::Manifest);
        let mut network = Self {
            closed_by: unasked.or(withheld),
            lists: Vec::new(),
            given: given.into(),
        };
        network.narrow(asked, Source::Manifest);
        network
    }

    pub(super) fn narrow(&mut self, constraints: &Constraints, source: Source) {
        if constraints.network_access == Some(false) {
            self.close(source);
        }
        self.lists.extend(
            constraints
                .allowed_hosts
                .clone()
                .map(|rules| (source, rules)),
        );
    }

    pub(super) fn close(&mut self, source: Source) {
        self.closed_by.get_or_insert(source);
    }

    /// Whether any request at all might be allowed.
    pub fn is_open(&self) -> bool {
        self.closed_by.is_none() && !self.given.is_empty()
    }

    pub fn list_from(&self, source: Source) -> Option<Vec<HostRule>> {
        self.lists
            .iter()
            .find(|(own, _)| *own == source)
            .map(|(_, rules)| rules.clone())
    }

    /// Whether a variant or a request took the network away, which nested calls must honour too.
    pub fn is_closed_by_choice(&self) -> bool {
        matches!(self.closed_by, Some(Source::Variant | Source::Request))
    }
}

impl Grant {
    /// Refuses an origin with a message that names the line that would allow it.
    pub fn check_origin(&self, origin: &Origin) -> Result<(), String> {
        let allows = |rules: &[HostRule]| rules.iter().any(|rule| rule.allows(origin));
        let network = &self.network;
        let unlisted = || {
            network
                .lists
                .iter()
                .find(|(_, rules)| !allows(rules))
                .map(|(source, _)| *source)
        };
        let action = || format!("reach {origin}");
        match network.closed_by.or_else(unlisted) {
            None if allows(&network.given) => Ok(()),
            None | Some(Source::Draft) => {
                Err(self.not_granted(&action(), &self.hosts_line(origin)))
            }
            Some(Source::Manifest) => {
                let line = format!(
                    "runtime_constraints: {{network_access: true, allowed_hosts: [\"{origin}\"]}}"
                );
                Err(self.not_asked(&action(), &line))
            }
            Some(Source::Example) => Err(format!(
                "{} may not {}: examples run offline. Add the answer to the example's http_responses.",
                self.id,
                action()
            )),
            Some(source) => Err(format!(
                "{} may not {}: {source} rules it out.",
                self.id,
                action()
            )),
        }
    }

    /// The operator's `allowed_hosts` as it would stand with one more entry.
    pub fn hosts_line(&self, added: &impl ToString) -> String {
        let entries: Vec<String> = self
            .network
            .given
            .iter()
            .map(ToString::to_string)
            .chain([added.to_string()])
            .collect();
        format!("allowed_hosts = {entries:?}")
    }
}
