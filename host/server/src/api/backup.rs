//! The whole store, for an admin.

use axum::body::Body;
use axum::extract::State;
use skillhost_contract::{Code, Role};
use skillhost_router::Router;
use tokio::io::AsyncReadExt;

use crate::extract::Caller;
use crate::reply::{Database, Reply};

const CHUNK_BYTES: usize = 256 * 1024;

pub(super) async fn download(
    Caller(caller): Caller,
    State(router): State<Router>,
) -> Reply<Database> {
    caller.require(Role::Admin, "take a backup")?;
    let file = router.registry().store().backup().await?;
    let length = file
        .metadata()
        .inspect_err(|source| tracing::error!(%source, "cannot read the backup's temporary file"))
        .map_err(|error| Code::Internal.because(error))?
        .len();
    tracing::info!(by = &*caller.name, bytes = length, "a backup was taken");
    let chunks =
        futures_util::stream::try_unfold(tokio::fs::File::from_std(file), async |mut file| {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            std::io::Result::Ok((file.read_buf(&mut chunk).await? > 0).then_some((chunk, file)))
        });
    Ok(Database {
        length,
        body: Body::from_stream(chunks),
    })
}
