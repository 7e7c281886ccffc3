//! The registry.

use axum::extract::{Request, State};
use schemars::JsonSchema;
use serde::Deserialize;
use skillhost_contract::grant::GrantReport;
use skillhost_contract::release::Promotion;
use skillhost_contract::{
    DefaultMajor, Name, Registration, SkillDetail, SkillPage, SkillQuery, SkillSummary,
    StatusChange, Version,
};
use skillhost_router::Router;

use crate::extract::{Body, Caller, Path, Query};
use crate::reply::{Json, OkOr, Reply, Wasm};

pub(super) async fn register(
    Caller(caller): Caller,
    State(router): State<Router>,
    request: Request,
) -> Reply<OkOr<201, Registration>> {
    let config = router.config();
    let upload = super::upload::registration(&caller, &config, request).await?;
    let registration = router.registry().register(&caller, &config, upload).await?;
    Ok(match registration.created {
        true => OkOr::Other(registration),
        false => OkOr::Ok(registration),
    })
}

pub(super) async fn list(
    Caller(caller): Caller,
    State(router): State<Router>,
    Query(query): Query<SkillQuery>,
) -> Reply<Json<SkillPage>> {
    Ok(Json(router.registry().catalog().search(&caller, &query)?))
}

pub(super) async fn get(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path((name, version)): Path<(Name, Version)>,
) -> Reply<Json<SkillDetail>> {
    Ok(Json(
        router
            .registry()
            .catalog()
            .visible_skill(&caller, &name, version)?
            .detail(),
    ))
}

pub(super) async fn component(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path((name, version)): Path<(Name, Version)>,
) -> Reply<Wasm> {
    Ok(Wasm(
        router
            .registry()
            .download(&caller, &name, version)
            .await?
            .into(),
    ))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Variant {
    variant: Option<Name>,
}

pub(super) async fn grant(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path((name, version)): Path<(Name, Version)>,
    Query(Variant { variant }): Query<Variant>,
) -> Reply<Json<GrantReport>> {
    let skill = router
        .registry()
        .catalog()
        .visible_skill(&caller, &name, version)?;
    Ok(Json(skill.grant_report(
        &caller,
        &router.config(),
        variant.as_ref(),
    )?))
}

pub(super) async fn set_status(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path((name, version)): Path<(Name, Version)>,
    Body(change): Body<StatusChange>,
) -> Reply<Json<SkillSummary>> {
    Ok(Json(
        router
            .registry()
            .change_status(&caller, name, version, change)
            .await?,
    ))
}

pub(super) async fn set_default_major(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(name): Path<Name>,
    Body(promotion): Body<Promotion>,
) -> Reply<Json<DefaultMajor>> {
    router
        .registry()
        .set_default_major(&caller, name, &promotion)
        .await?;
    Ok(Json(DefaultMajor {
        major: promotion.major,
    }))
}
