//! One caller's tools.

use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::value::to_raw_value;
use skillhost_contract::tool::Object;
use skillhost_contract::{Json, Key, Result};
use skillhost_registry::off_the_runtime;
use skillhost_router::{Callable, Provenance, Router};

use super::cancellation::InFlightCalls;
use super::outcome::ToolResult;
use super::search;
use super::talk::Desk;
use crate::scope::RequestScope;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    /// One tool for each task type.
    #[default]
    All,
    /// Only a tool that searches those, and a tool that calls them.
    Search,
}

#[derive(Clone)]
pub struct Toolbox {
    pub(super) router: Router,
    pub(super) caller: Arc<Key>,
    pub(super) origin: Provenance,
    pub(super) listing: Listing,
    pub(super) desk: Arc<Desk>,
    pub(super) in_flight_calls: Arc<InFlightCalls>,
    pub(super) scope: Arc<RequestScope>,
}

/// What is left to do once a call's tool is found.
pub(super) enum Step {
    Run(Callable, Json),
    Done(Box<ToolResult>),
}

impl Step {
    fn done(result: ToolResult) -> Self {
        Self::Done(result.into())
    }
}

impl Toolbox {
    pub(super) fn tools(&self) -> Vec<Tool> {
        match self.listing {
            Listing::All => self
                .router
                .callables(&self.caller, None)
                .iter()
                .map(describe)
                .collect(),
            Listing::Search => search::tools(),
        }
    }

    /// Only an unknown tool is a protocol error. Any other failure is a result, for the model to read.
    pub(super) fn find(&self, name: &str, arguments: Option<Json>) -> Result<Step, ErrorData> {
        let unknown = |reason: String| ErrorData::invalid_params(reason, None);
        let arguments = arguments.unwrap_or_else(no_arguments);
        let step = match (self.listing, name) {
            (Listing::All, _) => {
                let callable = self.router.tool_named(&self.caller, name, None);
                Ok(Step::Run(
                    callable.map_err(|error| unknown(error.to_string()))?,
                    arguments,
                ))
            }
            (Listing::Search, search::FIND) => search::find(self, &arguments).map(Step::done),
            (Listing::Search, search::CALL) => search::call(self, &arguments),
            (Listing::Search, _) => {
                let (find, call) = (search::FIND, search::CALL);
                return Err(unknown(format!(
                    "the only tools here are {find} and {call}"
                )));
            }
        };
        Ok(step.unwrap_or_else(|error| Step::done(ToolResult::failure(error))))
    }

    pub(super) async fn take(&self, step: Step) -> ToolResult {
        match step {
            Step::Run(callable, arguments) => {
                let result = self.run(callable, arguments).await;
                result.unwrap_or_else(ToolResult::failure)
            }
            Step::Done(result) => *result,
        }
    }

    pub(super) async fn run(&self, callable: Callable, arguments: Json) -> Result<ToolResult> {
        self.scope.begin_direct_call(&self.origin).await?;
        let (caller, origin) = (self.caller.clone(), self.origin.clone());
        let outcome = self
            .router
            .invoke(caller, callable.request(arguments)?, origin)
            .await?;
        callable.check_outcome(&outcome)?;
        off_the_runtime(outcome.result.get().len(), || {
            ToolResult::of(callable.tool(), outcome)
        })
    }
}

pub(super) fn no_arguments() -> Json {
    to_raw_value(&Object::new()).unwrap_or_default()
}

pub(super) fn describe(callable: &Callable) -> Tool {
    let tool = callable.tool();
    let mut described = Tool::new(tool.name(), tool.description(), tool.input_schema());
    described.title = Some(tool.task_type.to_string());
    described.output_schema = tool.output_schema().map(Arc::new);
    let idempotent = tool.manifest.is_some_and(|manifest| manifest.idempotent);
    described.annotations = idempotent.then(|| ToolAnnotations::new().idempotent(true));
    described
}
