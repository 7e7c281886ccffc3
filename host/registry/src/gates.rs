//! Sets a new version against its neighbours in the same major: by contract, then by behaviour.

use std::sync::Arc;

use skillhost_contract::gate::{Behavior, Comparison, GateReport};
use skillhost_contract::{Code, Config, Key, Result, Status, Version, compat};
use skillhost_store::SkillRecord;

use crate::edit::Edit;
use crate::{Candidate, Registry, Skill};

/// How far back examples are gathered, so that dropping one in 2.2 does not free 2.3 of it.
const EARLIER_VERSIONS_REPLAYED: usize = 20;

/// The versions on one side of a new one, the nearest first.
struct Side {
    versions: Vec<Arc<Skill>>,
    is_earlier: bool,
}

impl Side {
    /// Returns the index of the nearest eligible version that is active or deprecated. A draft,
    /// staged or disabled version is the baseline only if there is no such version.
    fn find_baseline(&self, is_eligible: impl Fn(&Skill) -> bool) -> Option<usize> {
        let is_released = |skill: &Skill| {
            skill.was_active && matches!(skill.status(), Status::Active | Status::Deprecated)
        };
        let versions = || self.versions.iter();
        versions()
            .position(|skill| is_eligible(skill) && is_released(skill))
            .or_else(|| versions().position(|skill| is_eligible(skill)))
    }

    fn in_order<'a>(&self, own: &'a Skill, new: &'a Skill) -> (&'a Skill, &'a Skill) {
        if self.is_earlier {
            (own, new)
        } else {
            (new, own)
        }
    }
}

fn comparison<'r>(
    report: &'r mut GateReport,
    earlier: &Skill,
    later: &Skill,
) -> &'r mut Comparison {
    let ids = (earlier.manifest.id(), later.manifest.id());
    let index = report
        .comparisons
        .iter()
        .position(|known| (&known.earlier, &known.later) == (&ids.0, &ids.1));
    let index = index.unwrap_or_else(|| {
        let changes = tokio::task::block_in_place(|| {
            compat::compare(&earlier.manifest.contract, &later.manifest.contract)
        })
        .changes;
        report.comparisons.push(Comparison {
            earlier: ids.0,
            later: ids.1,
            changes,
            differences: Vec::new(),
            redacted_differences: Vec::new(),
            default_changes: Vec::new(),
        });
        report.comparisons.len() - 1
    });
    &mut report.comparisons[index]
}

impl Registry {
    /// Runs both gates, and marks where behaviour changes so that no older version stands in
    /// across that point. The caller decides whether the report refuses the version.
    pub(crate) async fn pass_gates(
        &self,
        edit: &mut Edit<'_>,
        config: &Config,
        record: &mut SkillRecord,
    ) -> Result<GateReport> {
        let (new, mut report) = (Skill::new(record.clone()), GateReport::default());
        let (version, mut sides, mut last_major) =
            (new.version(), Vec::<Side>::new(), new.version().major);
        for task_type in new
            .manifest
            .task_types()
            .filter_map(|name| edit.catalog.task_type(name))
        {
            last_major = task_type
                .skills
                .first()
                .map_or(last_major, |newest| newest.version().major.max(last_major));
            let in_major = || {
                task_type
                    .skills
                    .iter()
                    .filter(|skill| skill.version().major == version.major)
                    .cloned()
            };
            // Another skill at the same version is on both sides, so each must stand for the other.
            let earlier = Side {
                versions: in_major()
                    .filter(|skill| skill.version() <= version)
                    .collect(),
                is_earlier: true,
            };
            let later = Side {
                versions: in_major()
                    .rev()
                    .filter(|skill| skill.version() >= version)
                    .collect(),
                is_earlier: false,
            };
            sides.extend([earlier, later]);
        }
        // Every status counts here, as any version may be activated later.
        for side in &sides {
            if let Some((earlier, later)) = side
                .versions
                .first()
                .map(|nearest| side.in_order(nearest, &new))
            {
                comparison(&mut report, earlier, later);
            }
        }
        if report.is_compatible() {
            let mut compared_ids = Vec::new();
            for side in &sides {
                // Defaults are compared even if either version has no component.
                let has_component = |skill: &Skill| skill.held_component().is_some();
                let replay_index = new.component.and(side.find_baseline(has_component));
                for index in side.find_baseline(|_| true).into_iter().chain(replay_index) {
                    let baseline = &side.versions[index];
                    if compared_ids.contains(&baseline.manifest.id()) {
                        continue;
                    }
                    compared_ids.push(baseline.manifest.id());
                    let (earlier, later) = side.in_order(baseline, &new);
                    let sources: Vec<&Skill> = if side.is_earlier {
                        let versions = side.versions[index..].iter().map(|skill| &**skill);
                        versions.take(EARLIER_VERSIONS_REPLAYED).collect()
                    } else {
                        vec![earlier, later]
                    };
                    let replay = self
                        .compare_behavior(config, edit, earlier, later, &sources)
                        .await?;
                    report.cases_compared += replay.case_count;
                    let comparison = comparison(&mut report, earlier, later);
                    comparison.differences = replay.differences;
                    comparison.redacted_differences = replay.redacted_differences;
                    comparison.default_changes = tokio::task::block_in_place(|| {
                        compat::find_default_changes(&earlier.manifest, &later.manifest)
                    });
                    let differs = comparison.has_behavior_change();
                    if side.is_earlier {
                        let skipped = &side.versions[..index];
                        record.changes_behavior |=
                            differs || skipped.iter().any(|skill| skill.changes_behavior);
                    } else if differs {
                        edit.put(SkillRecord {
                            changes_behavior: true,
                            ..SkillRecord::clone(baseline)
                        });
                    }
                }
            }
        }
        report.behavior = if report
            .comparisons
            .iter()
            .any(Comparison::has_behavior_change)
        {
            Behavior::Changed
        } else if report.cases_compared > 0 {
            Behavior::Unchanged
        } else {
            Behavior::Unverified
        };
        let objects = !report.is_compatible() || report.behavior == Behavior::Changed;
        report.use_version = objects.then(|| Version::new(last_major.saturating_add(1), 0, 0));
        Ok(report)
    }

    /// What the gates would say of `new` on a host that had only `old`. Nothing is stored.
    pub async fn check_gates(
        &self,
        caller: &Key,
        config: &Config,
        old: &Candidate,
        new: &Candidate,
    ) -> Result<GateReport> {
        let [old_manifest, new_manifest] = [old, new].map(|candidate| &candidate.skill.manifest);
        if !new_manifest
            .task_types()
            .any(|name| old_manifest.task_types().any(|other| other == name))
        {
            let (old, new) = (&old_manifest.name, &new_manifest.name);
            return Err(Code::BadRequest.because(format!(
                "{old} and {new} share no name or task type, so neither takes the other's place"
            )));
        }
        let mut edit = self.begin(caller);
        edit.components.extend(
            [old, new]
                .iter()
                .filter_map(|candidate| candidate.skill.component.zip(candidate.wasm.clone())),
        );
        edit.put(SkillRecord::clone(&old.skill));
        let mut record = SkillRecord::clone(&new.skill);
        // A change whose version is not raised yet is judged as the next patch.
        if old_manifest.id() == new_manifest.id() {
            record.manifest.version.patch = record.manifest.version.patch.saturating_add(1);
        }
        let mut report = self.pass_gates(&mut edit, config, &mut record).await?;
        if report.behavior == Behavior::Changed && new_manifest.accept_behavior_change.is_some() {
            (report.behavior, report.use_version) = (Behavior::Accepted, None);
        }
        Ok(report)
    }
}
