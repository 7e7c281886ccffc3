//! The behaviour gate: the same cases through two versions, offline and on a fixed clock.

use serde_json::{Value, json};
use skillhost_contract::gate::{Difference, RedactedDifference};
use skillhost_contract::manifest::{Example, first_difference};
use skillhost_contract::{Code, Config, Error, Key, Result, compat};
use skillhost_sandbox::Component;

use crate::edit::Edit;
use crate::redaction::DeclaredKeys;
use crate::{Registry, Skill};

/// Bounds the time that one registration can take.
const MOST_EXAMPLES: usize = 300;
const MOST_DIFFERENCES: usize = 5;

/// A generated input can run until a resource limit stops it, which takes up to a minute. After
/// this many such inputs, the remaining ones are skipped.
const MAX_LIMIT_FAILURES: usize = 2;

#[derive(Default)]
pub(crate) struct ReplayReport {
    pub case_count: usize,
    pub differences: Vec<Difference>,
    pub redacted_differences: Vec<RedactedDifference>,
}

#[derive(Clone, Copy, PartialEq)]
enum CaseKind {
    /// An example, or a recorded call that the caller may read.
    Readable,
    /// A recorded call whose input, results and errors must not reach the caller.
    Private,
    Generated,
}

impl ReplayReport {
    fn add_redacted_difference(&mut self, path: Option<String>) {
        let differences = &mut self.redacted_differences;
        if let Some(existing) = differences
            .iter_mut()
            .find(|existing| existing.path == path)
        {
            existing.call_count += 1;
        } else if differences.len() < MOST_DIFFERENCES {
            differences.push(RedactedDifference {
                path,
                call_count: 1,
            });
        }
    }
}

impl Registry {
    /// Runs the same cases through `earlier` and `later`, if both have a component. The report
    /// contains only data that `edit.caller` may read.
    pub(crate) async fn compare_behavior(
        &self,
        config: &Config,
        edit: &Edit<'_>,
        earlier: &Skill,
        later: &Skill,
        sources: &[&Skill],
    ) -> Result<ReplayReport> {
        let mut report = ReplayReport::default();
        let Some((old_digest, new_digest)) = earlier.held_component().zip(later.held_component())
        else {
            return Ok(report);
        };
        let cases = self.collect_cases(edit.caller, earlier, sources).await?;
        if cases.is_empty() {
            return Ok(report);
        }
        let load = |digest| {
            self.0
                .loader
                .load(digest, edit.components.get(&digest).cloned())
        };
        let (old_component, new_component) = (load(old_digest).await?, load(new_digest).await?);

        let declared_keys = DeclaredKeys::collect(earlier.manifest.contract.output_schema.as_ref());
        let mut limit_failure_count = 0;
        for (kind, case) in cases {
            if limit_failure_count == MAX_LIMIT_FAILURES {
                break;
            }
            let old = self.answer(config, earlier, &old_component, &case).await?;
            if kind == CaseKind::Generated && old.as_ref().is_err_and(is_limit_failure) {
                limit_failure_count += 1;
                continue;
            }
            let new = self.answer(config, later, &new_component, &case).await?;
            if kind == CaseKind::Generated && new.as_ref().is_err_and(is_limit_failure) {
                limit_failure_count += 1;
            }
            // No caller could have relied on a payload that the earlier schema refuses.
            let was_allowed = || {
                earlier
                    .check_input(&case.input.to_string(), case.variant.as_ref())
                    .is_ok()
                    && has_variant(earlier, &case)
            };
            let detail = match (&old, &new) {
                (Ok(old), Ok(new)) => first_difference(old, Some(new), ""),
                (Ok(_), Err(_)) => {
                    Some("the earlier version answers, and the later one fails".into())
                }
                (Err(_), Ok(_)) if was_allowed() => {
                    Some("the earlier version fails, and the later one answers".into())
                }
                // A failure that nobody expected means that the case could not be replayed.
                (Err(_), _) if case.error.is_none() => continue,
                (Err(_), _) => None,
            };
            report.case_count += 1;
            let Some(detail) = detail else { continue };
            if kind == CaseKind::Private {
                let results = old.ok().zip(new.ok());
                let path =
                    results.map(|(old, new)| declared_keys.locate_difference(&old, Some(&new)));
                report.add_redacted_difference(path);
            } else if report.differences.len() < MOST_DIFFERENCES {
                let [old, new] = [old, new]
                    .map(|answer| answer.unwrap_or_else(|error| json!({"error": error.summary()})));
                report.differences.push(Difference {
                    input: case.input,
                    old,
                    new,
                    detail,
                });
            }
        }
        Ok(report)
    }

    /// Returns the examples of `sources`, then the recorded calls of `earlier`'s skill, then inputs
    /// generated from `earlier`'s schema.
    async fn collect_cases(
        &self,
        reader: &Key,
        earlier: &Skill,
        sources: &[&Skill],
    ) -> Result<Vec<(CaseKind, Example)>> {
        let mut examples: Vec<Example> = Vec::new();
        for example in sources.iter().flat_map(|skill| &skill.manifest.examples) {
            if examples.len() < MOST_EXAMPLES
                && !examples.iter().any(|known| known.is_same_call(example))
            {
                examples.push(example.clone());
            }
        }
        let generated = tokio::task::block_in_place(|| generate_cases(earlier, &examples));
        let (name, major) = (earlier.name().clone(), earlier.version().major);
        let recorded = self.0.store.recorded_calls(name, major).await?;
        let recorded = recorded
            .into_iter()
            .map(|call| match call.is_readable_by(reader) {
                true => (CaseKind::Readable, call.example),
                false => (CaseKind::Private, call.example),
            });
        let examples = examples.into_iter().map(|case| (CaseKind::Readable, case));
        let generated = generated
            .into_iter()
            .map(|case| (CaseKind::Generated, case));
        Ok(examples.chain(recorded).chain(generated).collect())
    }

    /// The outer error is the host's, and the inner one the version's.
    async fn answer(
        &self,
        config: &Config,
        skill: &Skill,
        component: &Component,
        case: &Example,
    ) -> Result<Result<Value>> {
        if !has_variant(skill, case) {
            return Ok(Err(Code::NoProvider.because("it lacks this case's variant")));
        }
        let result = self.replay(config, skill, component, case).await?.result;
        Ok(result.and_then(|text| {
            serde_json::from_str(text.get()).map_err(|error| Code::InvalidOutput.because(error))
        }))
    }
}

/// Generates valid inputs for `skill` that `examples` do not contain. Each case reuses the settings
/// and canned responses of the first successful example, without which the guest may not run.
fn generate_cases(skill: &Skill, examples: &[Example]) -> Vec<Example> {
    let template = examples
        .iter()
        .find(|example| example.variant.is_none() && example.error.is_none())
        .cloned()
        .unwrap_or_default();
    compat::generate_inputs(&skill.manifest.contract)
        .into_iter()
        .filter(|input| skill.check_input(&input.to_string(), None).is_ok())
        .map(|input| Example {
            input,
            ..template.clone()
        })
        .filter(|case| !examples.iter().any(|example| example.is_same_call(case)))
        .collect()
}

fn is_limit_failure(error: &Error) -> bool {
    matches!(
        error.code,
        Code::Timeout | Code::FuelExhausted | Code::MemoryExceeded
    )
}

fn has_variant(skill: &Skill, case: &Example) -> bool {
    case.variant
        .as_ref()
        .is_none_or(|name| skill.manifest.variant(name).is_some())
}
