//! Puts a match into words: for `explain`, and for `no_provider`.

use std::sync::Arc;

use skillhost_contract::config::Tier;
use skillhost_contract::{Code, Contender, Error, Explanation, Key, LOCAL, Name, Result};
use skillhost_registry::TaskType;

use super::reason::Reason;
use super::{Fit, Matcher};
use crate::Router;
use crate::health::Standing;
use crate::policy::Policy;
use crate::task::Task;

const MOST_EXPLAINED: usize = 200;
const MOST_IN_AN_ERROR: usize = 8;

/// " Did you mean …?", if the caller could call a type with nearly this name.
pub(crate) fn near_misses(router: &Router, caller: &Key, asked: &Name) -> Option<String> {
    let catalog = router.registry.catalog();
    let is_visible =
        |known: &Arc<TaskType>| known.skills.iter().any(|skill| skill.is_visible_to(caller));
    let mut near = catalog.spellings().near(asked);
    near.retain(|(_, name)| catalog.task_type(name).is_some_and(is_visible));
    near.extend(router.agents.provided(&caller.group).near(asked));
    near.retain(|(_, name)| catalog.is_callable_by(caller, name));
    near.sort();
    near.dedup();
    let names: Vec<&str> = near.iter().take(3).map(|(_, name)| &**name).collect();
    (!names.is_empty()).then(|| format!(" Did you mean {}?", names.join(" or ")))
}

impl Matcher<'_, '_> {
    /// Every provider that the caller can see, with its fit or the check that it failed.
    fn everyone(&self) -> impl Iterator<Item = Result<Fit, Contender>> {
        let target = self.target;
        let order = &self.routing.order;
        let local_tiers = order.iter().filter_map(|tier| match tier {
            Tier::Local(variant) => Some(target.task.variant().or_else(|| variant.clone())),
            Tier::Agents => None,
        });
        let mut variants: Vec<_> = local_tiers.collect();
        variants.dedup();
        let listed = !variants.is_empty();
        variants.resize(variants.len().max(1), None);
        let locals = variants.into_iter().flat_map(move |variant| {
            target.visible().map(move |skill| {
                let assessed = if listed || !target.takes(skill) {
                    self.local(skill, variant.as_ref())
                } else {
                    Err(Reason::NotInOrder)
                };
                assessed.map_err(|reason| Contender {
                    route_to: Name::fixed(LOCAL),
                    skill: Some(skill.name().clone()),
                    version: Some(skill.version()),
                    variant: variant.clone(),
                    reason: reason.to_string(),
                })
            })
        });
        let lists = target
            .offered
            .iter()
            .flat_map(|offers| offers.by_major.values());
        let remotes = lists.flat_map(move |list| {
            let of_major = target.offers().iter().any(|own| std::ptr::eq(*own, list));
            list.iter().map(move |offer| {
                let assessed = match (order.contains(&Tier::Agents), of_major) {
                    (false, _) => Err(Reason::NotInOrder),
                    (_, false) => Err(Reason::OtherMajor(target.major)),
                    _ => self.remote(offer),
                };
                assessed.map_err(|reason| Contender {
                    route_to: offer.agent.node_id().clone(),
                    skill: None,
                    version: offer.capability().version,
                    variant: None,
                    reason: reason.to_string(),
                })
            })
        });
        locals.chain(remotes)
    }

    fn why_behind(&self, loser: &Fit, winner: &Fit) -> String {
        let same_tier = std::mem::discriminant(&loser.provider)
            == std::mem::discriminant(&winner.provider)
            && loser.provider.variant() == winner.provider.variant();
        let (own, best) = (loser.rank, winner.rank);
        match own.standing {
            Standing::Cooling => "it is cooling down after failures".into(),
            Standing::Removed => "it is removed for a while after repeated failures".into(),
            _ if loser.in_time == Some(false) && winner.in_time == Some(true) => {
                "its max_execution_time_ms is longer than timeout_ms".into()
            }
            _ if !same_tier => "its tier comes later in `order`".into(),
            _ if own.busy && !best.busy => "it is busy".into(),
            _ if own.demoted && !best.demoted => {
                "it is demoted for its CPU use or its success rate".into()
            }
            _ if own.age > best.age => "a newer version comes first".into(),
            _ => format!(
                "it would do as well, and the strategy {} chose another",
                self.strategy()
            ),
        }
    }
}

impl Router {
    pub(crate) fn explain_task(&self, policy: &Policy, task: &Task) -> Result<Explanation> {
        let target = self.target(task);
        let matcher = self.matcher(&target, policy, &[], false);
        matcher.check_payload()?;
        let task_type = &task.request.task_type;
        // Its own turns, so that asking does not change who is next.
        let turns = super::Turns::default();
        let turn = if target.offered.is_some() || target.registered.is_some() {
            self.turns.take(task_type, 0)
        } else {
            0
        };
        turns.take(task_type, turn);
        let winner = matcher.shortlist(&turns).pick(matcher.strategy(), || turn);
        let others = matcher
            .everyone()
            .filter_map(|assessed| match (assessed, &winner) {
                (Ok(fit), Some(winner)) if fit.provider.tried() != winner.provider.tried() => {
                    Some(fit.provider.contender(matcher.why_behind(&fit, winner)))
                }
                (assessed, _) => assessed.err(),
            });
        let why_chosen = |winner: &Fit| match (&matcher.routing.policy, winner.rank.standing) {
            (_, Standing::Cooling | Standing::Removed) => {
                "it has been failing, and it is the last provider".into()
            }
            (Some(skill), _) => format!(
                "it is among the best of the first tier; on a real call, {skill} chooses among those"
            ),
            (None, _) => "it is the best of the first tier that can take the task".into(),
        };
        Ok(Explanation {
            task_type: task_type.clone(),
            major: target.major,
            others: others.take(MOST_EXPLAINED).collect(),
            chosen: winner
                .as_ref()
                .map(|winner| winner.provider.contender(why_chosen(winner))),
            detail: winner
                .is_none()
                .then(|| self.no_provider(&matcher).to_string()),
        })
    }

    /// Says which check each provider failed.
    pub(crate) fn no_provider(&self, matcher: &Matcher<'_, '_>) -> Error {
        let task = matcher.target.task;
        let (task_type, group) = (&task.request.task_type, &task.caller.group);
        let line = |Contender {
                        route_to,
                        skill,
                        version,
                        reason,
                        ..
                    }: Contender| match skill.zip(version) {
            Some((skill, version)) => format!("{skill}@{version}: {reason}"),
            None => format!("{route_to}: {reason}"),
        };
        let mut reasons: Vec<String> = matcher
            .everyone()
            .filter_map(Result::err)
            .take(MOST_IN_AN_ERROR)
            .map(line)
            .collect();
        let offers_in = |group: &Name| {
            let offers = self.agents.offers(group, matcher.target.get_offered_type());
            offers.filter(|offers| !offers.is_empty())
        };
        if offers_in(group).is_none() && self.agents.in_any_group(offers_in).is_some() {
            reasons.push(format!(
                "wrong group: no agent in the group {group} provides it"
            ));
        }
        Code::NoProvider.because(match reasons.is_empty() {
            true => format!(
                "{task_type} is not registered.{}",
                near_misses(self, &task.caller, task_type).unwrap_or_default()
            ),
            false => format!("no provider can take {task_type}: {}", reasons.join("; ")),
        })
    }
}
