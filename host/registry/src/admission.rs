//! Makes an upload into a candidate: its component compiled, and its schemas found and checked.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use skillhost_contract::grant::Execution;
use skillhost_contract::manifest::{Contract, Example};
use skillhost_contract::{Code, Config, Digest, Key, Manifest, Result, kept, limits};
use skillhost_sandbox::{Component, Entry, execution_of};
use skillhost_store::{Declared, SkillRecord};

use crate::{Registry, Skill, examples};

pub struct Upload {
    pub manifest: Manifest,
    pub wasm: Option<Bytes>,
    pub digest: Option<Digest>,
    /// Lets a schema that neither the manifest nor the component states accept anything.
    pub schemas_optional: bool,
}

impl Upload {
    pub fn new(manifest: Manifest, wasm: Option<Bytes>) -> Self {
        Self::hashed(
            manifest,
            wasm.map(|wasm| {
                (
                    crate::off_the_runtime(wasm.len(), || Digest::of(&wasm)),
                    wasm,
                )
            }),
        )
    }

    /// For a component that many manifests share, and that has been hashed already.
    pub fn hashed(manifest: Manifest, component: Option<(Digest, Bytes)>) -> Self {
        let (digest, wasm) = component.unzip();
        Self {
            manifest,
            wasm,
            digest,
            schemas_optional: false,
        }
    }
}

/// An upload whose component and schemas are sound.
pub struct Candidate {
    pub skill: Skill,
    pub(crate) wasm: Option<Bytes>,
    pub(crate) component: Option<Component>,
}

impl Candidate {
    /// A version met again, with its component. It is not compiled, as `known` has all that it states.
    pub(crate) fn like(known: &Skill, caller: &Key, upload: Upload) -> Self {
        let mut manifest = upload.manifest;
        manifest.component = None;
        manifest.contract.fill_from(known.manifest.contract.clone());
        manifest.description = manifest.description.or(known.manifest.description.clone());
        Self {
            skill: new_version(caller, manifest, upload.digest, known.execution),
            wasm: upload.wasm,
            component: None,
        }
    }
}

/// What `skillhost:skill/describe` returns.
#[derive(Deserialize)]
struct Description {
    description: Option<String>,
    input_schema: Option<Value>,
    output_schema: Option<Value>,
}

impl Registry {
    /// Compiles the component, takes from it what the manifest leaves out, and checks the schemas.
    pub async fn prepare(
        &self,
        caller: &Key,
        config: &Config,
        upload: Upload,
    ) -> Result<Candidate> {
        let Upload {
            mut manifest,
            wasm,
            digest,
            schemas_optional,
        } = upload;
        if let (Some(path), None) = (manifest.component.take(), &wasm) {
            return Err(Code::InvalidManifest.because(format!(
                "the manifest names the component {path}, and none was sent with it"
            )));
        }
        let component = match digest {
            Some(digest) => Some(
                self.0
                    .loader
                    .load_for_key(digest, wasm.clone(), Some(&caller.name))
                    .await?,
            ),
            None => None,
        };
        let execution = wasm.as_ref().map_or(Execution::Compiled, |wasm| {
            crate::off_the_runtime(wasm.len(), || execution_of(wasm))
        });
        match (&component, manifest.export.as_deref()) {
            (Some(component), export) => manifest
                .contract
                .fill_from(component.derived_contract(export)?),
            (None, Some(_)) => {
                return Err(Code::InvalidManifest.because(
                    "`export` names a function of a component, and there is no `component`",
                ));
            }
            (None, None) => {}
        }
        let incomplete = [
            &manifest.contract.input_schema,
            &manifest.contract.output_schema,
        ]
        .contains(&&None)
            || manifest.description.is_none();
        if let Some(component) = component.as_ref().filter(|component| {
            incomplete && manifest.export.is_none() && component.describes_itself()
        }) {
            let stated = self
                .describe(config, &manifest, execution, component)
                .await?;
            manifest.contract.fill_from(Contract {
                input_schema: stated.input_schema,
                output_schema: stated.output_schema,
                ..Contract::default()
            });
            manifest.description = manifest.description.or(stated.description);
        }
        if schemas_optional {
            manifest.contract.input_schema.get_or_insert(true.into());
            manifest.contract.output_schema.get_or_insert(true.into());
        }
        kept::check(&manifest)
            .map_err(|reason| Code::InvalidManifest.because(format!("the manifest {reason}")))?;
        let skill = new_version(caller, manifest, digest, execution);
        tokio::task::block_in_place(|| skill.check_schemas())?;
        Ok(Candidate {
            skill,
            wasm,
            component,
        })
    }

    async fn describe(
        &self,
        config: &Config,
        manifest: &Manifest,
        execution: Execution,
        component: &Component,
    ) -> Result<Description> {
        let refuse = |reason: String| {
            Code::InvalidComponent.because(format!(
                "the component could not state its schemas: {reason}"
            ))
        };
        // A manifest's own limits are sized for its calls, and may be too tight for this.
        let unlimited = Manifest {
            runtime_constraints: Default::default(),
            ..manifest.clone()
        };
        let call = examples::offline_call(&unlimited, execution, &Example::default(), config)?;
        let text = match self
            .0
            .sandbox
            .run(component.clone(), Entry::Describe, call)
            .await
            .result
        {
            Err(error) if error.code.is_transient() || error.code == Code::Internal => {
                return Err(error);
            }
            result => result.map_err(|error| refuse(error.to_string()))?,
        };
        if text.len() > limits::MANIFEST_BYTES {
            return Err(refuse(format!(
                "they pass {} bytes",
                limits::MANIFEST_BYTES
            )));
        }
        serde_json::from_str(&text).map_err(|error| refuse(error.to_string()))
    }
}

fn new_version(
    caller: &Key,
    manifest: Manifest,
    digest: Option<Digest>,
    execution: Execution,
) -> Skill {
    Skill::new(SkillRecord {
        declared: Declared {
            status: manifest.status,
            allowed_agents: manifest.allowed_agents.clone(),
        },
        manifest,
        component: digest,
        execution,
        registered_by: caller.name.clone(),
        registered_by_admin: caller.is_admin(),
        owner_id: caller.id.clone(),
        registered_at: jiff::Timestamp::now(),
        was_active: false,
        deprecated_at: None,
        retired_by_operator: false,
        commit: None,
        accepted_behavior_change: None,
        changes_behavior: false,
        pruned: false,
    })
}
