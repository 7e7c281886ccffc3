//! Registers one version or many, all or nothing. Everything is checked outside any transaction,
//! and the commit holds only if no skill involved has changed meanwhile.

use std::sync::Arc;

use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::gate::{Behavior, GateReport};
use skillhost_contract::release::SyncReport;
use skillhost_contract::{Code, Config, Digest, Error, Key, Registration, Result, Role, Status};
use skillhost_store::SkillRecord;

use crate::edit::{Edit, MOST_RACES, crowded};
use crate::{Candidate, Registry, Skill, Upload};

const LONGEST_NOTE: usize = 2000;

/// The manifests of a repository.
#[derive(Default)]
pub struct Batch {
    /// Each with its path, for messages.
    pub uploads: Vec<(String, Upload)>,
    pub commit: Option<String>,
    pub dry_run: bool,
}

struct Checked {
    path: Option<String>,
    candidate: Candidate,
    reason: Option<String>,
    examples_passed: usize,
}

fn located(path: &Option<String>, error: Error) -> Error {
    path.iter().fold(error, Error::context)
}

impl Registry {
    /// Checks an upload, runs its examples, passes it through the gates, and stores it.
    pub async fn register(
        &self,
        caller: &Key,
        config: &Arc<Config>,
        upload: Upload,
    ) -> Result<Registration> {
        let mut registered = self
            .register_all(caller, config, vec![(None, upload)], None)
            .await?;
        registered.pop().ok_or_else(crowded)
    }

    pub async fn sync(
        &self,
        caller: &Key,
        config: &Arc<Config>,
        mut batch: Batch,
    ) -> Result<SyncReport> {
        let uploads = &mut batch.uploads;
        // Each version then meets the gates as if they had been registered in turn.
        uploads.sort_by_key(|(_, upload)| (upload.manifest.version, upload.manifest.name.clone()));
        if let Some([(first, upload), (second, _)]) = uploads
            .windows(2)
            .find(|pair| pair[0].1.manifest.id() == pair[1].1.manifest.id())
        {
            return Err(Code::InvalidManifest.because(format!(
                "{first} and {second} are both {}",
                upload.manifest.id()
            )));
        }
        check_note("commit", &batch.commit)?;
        let uploads = uploads
            .drain(..)
            .map(|(path, upload)| (Some(path), upload))
            .collect();
        let skills = self
            .register_all(caller, config, uploads, Some(&batch))
            .await?;
        Ok(SyncReport {
            commit: batch.commit,
            dry_run: batch.dry_run,
            skills,
        })
    }

    /// Stores a candidate with no examples run, for a host that lives for one command. The
    /// component is loaded already, so its bytes are not stored.
    pub async fn admit(&self, caller: &Key, candidate: Candidate) -> Result<()> {
        self.edit(caller, |edit| {
            edit.put(SkillRecord::clone(&candidate.skill));
            Ok(())
        })
        .await
    }

    async fn register_all(
        &self,
        caller: &Key,
        config: &Arc<Config>,
        uploads: Vec<(Option<String>, Upload)>,
        sync: Option<&Batch>,
    ) -> Result<Vec<Registration>> {
        caller.require(Role::Author, "register a skill")?;
        let digests: foldhash::HashSet<Digest> = uploads
            .iter()
            .filter_map(|(_, upload)| upload.digest)
            .collect();
        let cold: Vec<Digest> = digests
            .into_iter()
            .filter(|digest| !self.0.loader.is_loaded(*digest))
            .collect();
        let registered = async {
            let mut checked = Vec::new();
            for (path, upload) in uploads {
                checked.push(
                    self.check(caller, config, path.clone(), upload)
                        .await
                        .map_err(|error| located(&path, error))?,
                );
            }
            self.stage_and_commit(caller, config, &checked, sync).await
        }
        .await;
        // A skill that nobody has called holds nothing, and one that was refused leaves nothing.
        cold.iter().for_each(|digest| self.0.loader.unload(*digest));
        if registered.is_err() || sync.is_some_and(|sync| sync.dry_run) {
            self.0.forget_unless_held(cold);
        }
        registered
    }

    /// The checks that need no other version.
    async fn check(
        &self,
        caller: &Key,
        config: &Config,
        path: Option<String>,
        mut upload: Upload,
    ) -> Result<Checked> {
        let reason = upload.manifest.accept_behavior_change.take();
        check_note("accept_behavior_change", &reason)?;
        // Before any work is spent on it. Staging checks again.
        let catalog = Arc::clone(&self.catalog());
        self.check_ownership(&catalog, caller, &upload.manifest, upload.digest.is_some())
            .await?;
        let (name, version) = (&upload.manifest.name, upload.manifest.version);
        let known = self.catalog().skill(name, version).cloned();
        let allowed_agents = &upload.manifest.allowed_agents;
        // An unchanged manifest must still sync after one of its keys has been revoked.
        if known
            .as_ref()
            .is_none_or(|known| known.declared.allowed_agents != *allowed_agents)
        {
            self.require_known_keys(allowed_agents).await?;
        }
        let stays_pruned = |known: &&Arc<Skill>| {
            known.pruned
                && known.component == upload.digest
                && !restores(known, upload.manifest.status, path.is_some())
        };
        let mut candidate = match known.as_ref().filter(stays_pruned) {
            Some(known) => Candidate::like(known, caller, upload),
            None => self.prepare(caller, config, upload).await?,
        };
        let examples_passed = if known.is_some() {
            0
        } else {
            self.require_examples(config, &candidate).await?
        };
        // A large repository must not hold all of its components open at once.
        candidate.component = None;
        Ok(Checked {
            path,
            candidate,
            reason,
            examples_passed,
        })
    }

    async fn stage_and_commit(
        &self,
        caller: &Key,
        config: &Arc<Config>,
        checked: &[Checked],
        sync: Option<&Batch>,
    ) -> Result<Vec<Registration>> {
        let commit = sync.and_then(|sync| sync.commit.as_deref());
        for _ in 0..MOST_RACES {
            let (mut edit, mut registered) = (self.begin(caller), Vec::new());
            for one in checked {
                registered.push(
                    self.stage(&mut edit, config, one, commit)
                        .await
                        .map_err(|error| located(&one.path, error))?,
                );
            }
            if let Some(sync) = sync {
                if sync.dry_run {
                    return Ok(registered);
                }
                let count = |pick: fn(&Registration) -> bool| {
                    registered.iter().filter(|one| pick(one)).count()
                };
                let counts = json!({"manifests": registered.len(), "registered": count(|one| one.created), "updated": count(|one| one.updated)});
                edit.log(Action::Synced, commit.unwrap_or("no commit"), counts);
            }
            if self.commit(edit).await? {
                return Ok(registered);
            }
        }
        Err(crowded())
    }

    async fn stage(
        &self,
        edit: &mut Edit<'_>,
        config: &Arc<Config>,
        checked: &Checked,
        commit: Option<&str>,
    ) -> Result<Registration> {
        let Checked {
            candidate,
            reason,
            examples_passed,
            ..
        } = checked;
        let mut new = SkillRecord {
            commit: commit.map(str::to_owned),
            ..SkillRecord::clone(&candidate.skill)
        };
        self.check_ownership(
            &edit.catalog,
            edit.caller,
            &new.manifest,
            new.component.is_some(),
        )
        .await?;
        let (id, wasm) = (new.manifest.id(), new.component.zip(candidate.wasm.clone()));
        let (skill, gate, updated) = match edit
            .catalog
            .skill(&new.manifest.name, new.manifest.version)
            .cloned()
        {
            Some(old) => {
                let restores = restores(&old, new.declared.status, checked.path.is_some());
                edit.components.extend(wasm.filter(|_| restores));
                let updated = edit.update(&old, new, restores)?;
                (updated.clone().unwrap_or(old), None, updated.is_some())
            }
            None => {
                edit.components.extend(wasm);
                let mut gate: GateReport = self.pass_gates(edit, config, &mut new).await?;
                if let (Behavior::Changed, Some(reason)) = (gate.behavior, reason) {
                    gate.behavior = Behavior::Accepted;
                    new.accepted_behavior_change = Some(reason.clone());
                    edit.log(
                        Action::BehaviorChangeAccepted,
                        &id,
                        json!({"reason": reason}),
                    );
                }
                if let Some(refusal) = gate.refusal(&id) {
                    return Err(refusal);
                }
                gate.use_version = None;
                let detail = json!({"status": new.manifest.status, "component": new.component, "commit": commit, "behavior": gate.behavior});
                edit.log(Action::Registered, &id, detail);
                (edit.put(new), Some(gate), false)
            }
        };
        let grant = skill
            .grant(config, None)
            .filter(|_| skill.component.is_some());
        let lines = grant
            .into_iter()
            .flat_map(|grant| grant.report(&skill.manifest).lines);
        Ok(Registration {
            skill: skill.summary(),
            created: gate.is_some(),
            updated,
            examples_passed: *examples_passed,
            gate,
            not_granted: lines.filter(|line| !line.granted).collect(),
        })
    }
}

/// A sync meets every old manifest again, and must not undo a prune by that alone.
fn restores(old: &Skill, declared: Status, is_synced: bool) -> bool {
    let revives = declared != old.declared.status && !declared.is_retired();
    old.pruned && (!is_synced || revives)
}

fn check_note(field: &str, note: &Option<String>) -> Result<()> {
    match note {
        Some(note) if note.trim().is_empty() || note.len() > LONGEST_NOTE => Err(Code::BadRequest
            .because(format!(
                "{field} must say something, in at most {LONGEST_NOTE} bytes"
            ))),
        _ => Ok(()),
    }
}
