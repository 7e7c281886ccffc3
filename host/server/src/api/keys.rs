//! API keys, and what they own.

use axum::extract::State;
use axum::response::NoContent;
use skillhost_contract::callback::CallbackSecretView;
use skillhost_contract::{IssuedKey, Key, KeyList, KeyRotation, Name, OwnerChange};
use skillhost_router::Router;

use crate::edge::IfEdge;
use crate::extract::{Body, Caller, Path};
use crate::reply::{Created, Json, Reply};

pub(super) async fn issue(
    Caller(caller): Caller,
    State(router): State<Router>,
    IfEdge(edge): IfEdge,
    Body(key): Body<Key>,
) -> Reply<Created<IssuedKey>> {
    if let Some(edge) = edge.filter(|_| caller.is_admin()) {
        edge.check_single_group(&key)?;
    }
    Ok(Created(router.registry().issue_key(&caller, key).await?))
}

pub(super) async fn list(
    Caller(caller): Caller,
    State(router): State<Router>,
) -> Reply<Json<KeyList>> {
    Ok(Json(KeyList {
        keys: router.registry().keyring().list(&caller)?,
    }))
}

pub(super) async fn rotate(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(name): Path<Name>,
    Body(rotation): Body<KeyRotation>,
) -> Reply<Json<IssuedKey>> {
    Ok(Json(
        router
            .registry()
            .keyring()
            .rotate_token(&caller, name, rotation)
            .await?,
    ))
}

pub(super) async fn revoke(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(name): Path<Name>,
) -> Reply<NoContent> {
    router.revoke_key(&caller, name).await?;
    Ok(NoContent)
}

pub(super) async fn transfer_skill(
    Caller(caller): Caller,
    State(router): State<Router>,
    Path(name): Path<Name>,
    Body(change): Body<OwnerChange>,
) -> Reply<Json<OwnerChange>> {
    router
        .registry()
        .transfer_skill(&caller, &name, &change.key)
        .await?;
    Ok(Json(change))
}

pub(super) async fn get_callback_secret(
    Caller(caller): Caller,
    State(router): State<Router>,
) -> Json<CallbackSecretView> {
    Json(CallbackSecretView {
        secret: router.derive_callback_secret(&caller.id),
    })
}
