//! The compiled schemas of one version, and the thread on which they are evaluated.

use std::borrow::Cow;

use serde_json::Value;
use skillhost_contract::manifest::{Contract, Variant};
use skillhost_contract::schema::{self, Checked};
use skillhost_contract::{Code, Error, Json, Result, Schema};
use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs work on a text, first handing this thread's other tasks away if the text is long.
pub fn off_the_runtime<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > schema::MAX_INLINE_TEXT_BYTES {
        run_blocking(work)
    } else {
        work()
    }
}

/// Runs `work` after moving this thread's other tasks to another thread, if the runtime has any.
pub(crate) fn run_blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

pub(crate) struct ContractValidator {
    input: Schema,
    output: Schema,
    /// Why the input schema may not be registered, although it can check payloads.
    invalid_default: Option<String>,
}

impl ContractValidator {
    pub fn compile(contract: &Contract) -> Result<Self> {
        let options = schema::Options {
            assert_formats: contract.assert_formats,
            run_blocking: |work| run_blocking(work),
        };
        let compile = |name: &str, schema: &Option<Value>| {
            let missing = || {
                "it is missing. Write it in the manifest ({} accepts anything), or build the component with the SDK, which states it".into()
            };
            let compiled = schema
                .as_ref()
                .ok_or_else(missing)
                .and_then(|schema| Schema::compile_with(schema, options));
            compiled.map_err(|reason| describe_invalid_schema(name, &reason))
        };
        let input = compile("input_schema", &contract.input_schema)?;
        Ok(Self {
            output: compile("output_schema", &contract.output_schema)?,
            invalid_default: input.check_defaults().err(),
            input,
        })
    }

    /// Refuses a new version with an invalid default. A stored version with one keeps serving.
    pub fn check_defaults(&self) -> Result<()> {
        match &self.invalid_default {
            Some(reason) => Err(describe_invalid_schema("input_schema", reason)),
            None => Ok(()),
        }
    }

    /// Validates `payload`, and returns it with the defaults of `variant` and of the schema.
    pub fn check_input<'a>(
        &self,
        payload: &'a str,
        variant: Option<&Variant>,
    ) -> Result<Checked<'a>> {
        off_the_runtime(payload.len(), || {
            match variant.map_or(payload.into(), |variant| {
                schema::with_defaults(payload, &variant.input_defaults)
            }) {
                Cow::Borrowed(payload) => self.input.check_input(payload),
                Cow::Owned(payload) => {
                    let Checked { text, all_declared } = self.input.check_input(&payload)?;
                    Ok(Checked {
                        text: text.into_owned().into(),
                        all_declared,
                    })
                }
            }
        })
    }

    pub fn check_output(&self, result: &str) -> Result<()> {
        off_the_runtime(result.len(), || self.output.check_output(result))
    }

    pub fn take_output(&self, result: String) -> Result<Json> {
        off_the_runtime(result.len(), || self.output.take_output(result))
    }
}

fn describe_invalid_schema(name: &str, reason: &str) -> Error {
    Code::InvalidManifest.because(format!("contract.{name}: {reason}"))
}
