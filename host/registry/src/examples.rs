//! Runs a manifest's examples: offline, on a fixed clock and seed, with throwaway state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use skillhost_contract::grant::Execution;
use skillhost_contract::manifest::{CannedCall, Example};
use skillhost_contract::{
    Code, Config, Grant, GuestLogs, Json, Manifest, Name, Result, TaskId, limits,
};
use skillhost_sandbox::{Call, Calls, Component, NestedAnswer, Outside, Run};

use crate::{Candidate, Registry, Skill};

pub struct ExampleRun {
    pub label: String,
    /// How it fell short, if it did.
    pub failure: Option<String>,
    pub logs: Option<GuestLogs>,
    pub denials: Vec<String>,
}

impl std::fmt::Display for ExampleRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(failure) = &self.failure else {
            return write!(f, "{} passed", self.label);
        };
        write!(f, "{} failed: {failure}", self.label)?;
        let logs = self
            .logs
            .iter()
            .flat_map(|logs| [&logs.stdout, &logs.stderr]);
        self.denials
            .iter()
            .chain(logs)
            .filter(|text| !text.is_empty())
            .try_for_each(|text| write!(f, "\n{:.4000}", text.trim()))
    }
}

impl Registry {
    /// Runs every example. An error is the host's, never an example's.
    pub async fn run_examples(
        &self,
        config: &Config,
        candidate: &Candidate,
    ) -> Result<Vec<ExampleRun>> {
        let skill = &candidate.skill;
        let mut runs = Vec::new();
        for (index, example) in skill.manifest.examples.iter().enumerate() {
            let label = example.label(index);
            runs.push(match &candidate.component {
                Some(component) => {
                    let Run {
                        result,
                        logs,
                        denials,
                        ..
                    } = self.replay(config, skill, component, example).await?;
                    ExampleRun {
                        label,
                        failure: example.judge(result.as_ref().map(|json| json.get())),
                        logs,
                        denials,
                    }
                }
                // With nothing to run, an example can still contradict the input schema.
                None => {
                    let refusal = skill.check_input(&example.input.to_string(), None).err();
                    ExampleRun {
                        label,
                        failure: refusal.and_then(|error| example.judge(Err(&error))),
                        logs: None,
                        denials: Vec::new(),
                    }
                }
            });
        }
        Ok(runs)
    }

    pub(crate) async fn require_examples(
        &self,
        config: &Config,
        candidate: &Candidate,
    ) -> Result<usize> {
        let runs = self.run_examples(config, candidate).await?;
        let failures: Vec<String> = runs
            .iter()
            .filter(|run| run.failure.is_some())
            .take(5)
            .map(ToString::to_string)
            .collect();
        if failures.is_empty() {
            return Ok(if candidate.component.is_some() {
                runs.len()
            } else {
                0
            });
        }
        Err(Code::InvalidManifest.because(format!(
            "{} does not pass its examples; fix the skill or the example, and check with `skillhost test`.\n{}",
            candidate.skill.manifest.id(),
            failures.join("\n")
        )))
    }

    pub(crate) async fn replay(
        &self,
        config: &Config,
        skill: &Skill,
        component: &Component,
        example: &Example,
    ) -> Result<Run<Json>> {
        let call = offline_call(&skill.manifest, skill.execution, example, config)?;
        let run = match skill.check_input(&example.input.to_string(), example.variant.as_ref()) {
            Ok(input) => {
                self.run_loaded(skill, component.clone(), input.text.into_owned(), call)
                    .await
            }
            Err(error) => Run::never_started(error),
        };
        match run.result {
            Err(error) if error.code.is_transient() || error.code == Code::Internal => Err(error),
            _ => Ok(run),
        }
    }
}

pub(crate) fn offline_call(
    manifest: &Manifest,
    execution: Execution,
    example: &Example,
    config: &Config,
) -> Result<Call> {
    let grant = Grant::for_example(manifest, execution, example, config);
    Ok(Call {
        grant: grant
            .ok_or_else(|| {
                Code::InvalidManifest.because("an example names a variant that the manifest lacks")
            })?
            .into(),
        task_id: TaskId::FIXED,
        caller: Name::fixed("example"),
        group: Name::fixed("example"),
        fallback: false,
        deadline: Instant::now() + Duration::from_millis(limits::LONGEST_CALL_MS),
        nested: false,
        record: false,
        outside: Outside {
            calls: Some(Arc::new(CannedCalls(example.call_responses.clone()))),
            ..Outside::default()
        },
    })
}

struct CannedCalls(Vec<CannedCall>);

#[async_trait]
impl Calls for CannedCalls {
    async fn call(
        &self,
        task_type: &Name,
        _: u32,
        payload: String,
        _: Instant,
    ) -> Result<NestedAnswer> {
        let payload = serde_json::from_str(&payload).map_err(|error| {
            Code::InvalidInput.because(format!("the payload is not JSON: {error}"))
        })?;
        match self.0.iter().find(|canned| canned.answers(task_type, &payload)) {
            Some(CannedCall { error: Some(code), .. }) => Err(code.because("as the example's call_responses say")),
            Some(canned) => Ok(NestedAnswer { result: canned.result.to_string(), canned: true }),
            None => Err(Code::NoProvider.because(format!("examples run offline: add an answer for {task_type} to the example's call_responses"))),
        }
    }
}
