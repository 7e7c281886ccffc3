//! Task types as tool definitions for model APIs, and the calls that a model then asks for.

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use skillhost_contract::tool::{ToolList, ToolQuery, name_of};
use skillhost_contract::{Outcome, VersionRange};
use skillhost_router::Router;

use crate::extract::{Caller, DirectCall, LargeJson, Path, Query};
use crate::reply::{Json, Reply};

pub(super) async fn list(
    Caller(caller): Caller,
    State(router): State<Router>,
    Query(query): Query<ToolQuery>,
) -> Reply<Json<ToolList>> {
    let version = query.version.as_ref();
    let named = |task_type| router.tool_named(&caller, &name_of(task_type), version);
    let callables = match query.task_type.as_slice() {
        [] => router.callables(&caller, version),
        task_types => task_types.iter().map(named).collect::<Result<_, _>>()?,
    };
    let tools = callables
        .iter()
        .map(|callable| callable.tool().definition(query.format));
    Ok(Json(ToolList {
        tools: tools.collect(),
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AtVersion {
    /// The range that the definition was exported with.
    version: Option<VersionRange>,
}

pub(super) async fn call(
    Caller(caller): Caller,
    DirectCall(origin): DirectCall,
    State(router): State<Router>,
    Path(name): Path<String>,
    Query(AtVersion { version }): Query<AtVersion>,
    LargeJson(arguments): LargeJson,
) -> Reply<Json<Outcome>> {
    let task = router
        .tool_named(&caller, &name, version.as_ref())?
        .request(arguments)?;
    Ok(Json(router.invoke(caller, task, origin).await?))
}
