//! Reads the multipart bodies of a registration and a sync.

use std::collections::HashMap;

use axum::body::{Bytes, HttpBody};
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use http::StatusCode;
use skillhost_contract::limits::{
    COMPONENT_BYTES, CONTROL_BODY_BYTES, MANIFEST_BYTES, SYNC_BYTES, SYNC_INDEX_BYTES,
};
use skillhost_contract::release::{SyncEntry, SyncIndex};
use skillhost_contract::{Code, Config, Digest, Error, Key, Manifest, Result, Role};
use skillhost_registry::{Batch, Upload, off_the_runtime};

use crate::extract::{in_time, too_large};
use crate::scope::RequestScope;

pub(super) const REGISTRATION_BYTES: usize =
    COMPONENT_BYTES + MANIFEST_BYTES + 2 * CONTROL_BODY_BYTES;
pub(crate) const WHOLE_SYNC_BYTES: usize = SYNC_BYTES + 2 * SYNC_INDEX_BYTES;

pub(super) const REGISTRATION_PARTS: &[(&str, &str)] = &[
    (
        "manifest",
        "YAML or JSON, as the schema `Manifest` describes.",
    ),
    ("component", "Absent for a contract that agents provide."),
    (
        "accept_behavior_change",
        "Why it may answer otherwise than the version before.",
    ),
];

pub(super) const SYNC_PARTS: &[(&str, &str)] = &[
    (
        "index",
        "JSON: `commit`, `dry_run`, and `skills`, each with a `path`, a `manifest` and its `component`'s digest.",
    ),
    ("component", "Once for each digest in the index."),
];

/// A component takes this many times longer to upload than any other body may.
const PATIENCE: u64 = 10;

/// Each part's name, what to call it, and its limit.
type Parts = [(&'static str, &'static str, usize)];

const COMPONENT: (&str, &str, usize) = ("component", "a component", COMPONENT_BYTES);

pub(super) async fn registration(
    caller: &Key,
    config: &Config,
    request: Request,
) -> Result<Upload> {
    let parts = [
        ("manifest", "a manifest", MANIFEST_BYTES),
        COMPONENT,
        ("accept_behavior_change", "a reason", CONTROL_BODY_BYTES),
    ];
    let mut form = read(
        caller,
        config,
        request,
        &parts,
        ("a component", COMPONENT_BYTES, REGISTRATION_BYTES),
    )
    .await?;
    let text = form
        .one("manifest")?
        .ok_or_else(|| usage(&parts, "the manifest is missing"))?;
    let mut manifest = off_the_runtime(text.len(), || Manifest::parse(&text))?;
    if let Some(reason) = form.one("accept_behavior_change")? {
        let reason = String::from_utf8(reason.into())
            .map_err(|_| Code::BadRequest.because("the reason is not UTF-8"))?;
        manifest.accept_behavior_change = Some(reason);
    }
    Ok(Upload::new(manifest, form.one("component")?))
}

pub(super) async fn sync(caller: &Key, config: &Config, request: Request) -> Result<Batch> {
    let parts = [("index", "an index", SYNC_INDEX_BYTES), COMPONENT];
    let mut form = read(
        caller,
        config,
        request,
        &parts,
        ("a sync", SYNC_BYTES, WHOLE_SYNC_BYTES),
    )
    .await?;
    let index = form
        .one("index")?
        .ok_or_else(|| usage(&parts, "the index is missing"))?;
    tokio::task::block_in_place(|| {
        let index: SyncIndex = serde_json::from_slice(&index).map_err(|error| {
            Code::BadRequest.because(format!("the index is not valid: {error}"))
        })?;
        let sent = form.0.remove("component").unwrap_or_default();
        let components: HashMap<Digest, Bytes> = sent
            .into_iter()
            .map(|wasm| (Digest::of(&wasm), wasm))
            .collect();
        let upload = |SyncEntry {
                          path,
                          manifest,
                          component,
                      }| {
            let missing = |digest| {
                Code::BadRequest.because(format!("{path}: its component {digest} was not sent"))
            };
            let component = component.map(|digest| {
                components
                    .get(&digest)
                    .map(|wasm| (digest, wasm.clone()))
                    .ok_or_else(|| missing(digest))
            });
            let component = component.transpose()?;
            let manifest =
                Manifest::parse(manifest.get().as_bytes()).map_err(|error| error.context(&path))?;
            Ok((path, Upload::hashed(manifest, component)))
        };
        Ok(Batch {
            uploads: index
                .skills
                .into_iter()
                .map(upload)
                .collect::<Result<_>>()?,
            commit: index.commit,
            dry_run: index.dry_run,
        })
    })
}

#[derive(Default)]
struct Form(HashMap<&'static str, Vec<Bytes>>);

impl Form {
    fn one(&mut self, name: &str) -> Result<Option<Bytes>> {
        let mut sent = self.0.remove(name).unwrap_or_default();
        if sent.len() > 1 {
            return Err(Code::BadRequest.because(format!("the part `{name}` is repeated")));
        }
        Ok(sent.pop())
    }
}

fn usage(parts: &Parts, problem: &str) -> Error {
    let names: Vec<&str> = parts.iter().map(|(name, ..)| *name).collect();
    Code::BadRequest.because(format!(
        "{problem}: send multipart/form-data with the parts {}",
        names.join(", ")
    ))
}

/// `bulk` is what makes such a body large, its limit, and the limit of the whole body.
async fn read(
    caller: &Key,
    config: &Config,
    request: Request,
    parts: &Parts,
    bulk: (&str, usize, usize),
) -> Result<Form> {
    caller.require(Role::Author, "register a skill")?;
    let (what, most_bytes, whole_bytes) = bulk;
    if request.body().size_hint().lower() > whole_bytes as u64 {
        return Err(too_large(what, most_bytes));
    }
    let content_length = request.body().size_hint().exact();
    let scope = RequestScope::from_extensions(request.extensions())?.clone();
    scope
        .reserve_request_body(content_length.map_or(whole_bytes, |bytes| bytes as usize))
        .await?;
    let unreadable = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(what, most_bytes),
        _ => Code::BadRequest.because(error.body_text()),
    };
    in_time(config.server.idle_ms.saturating_mul(PATIENCE), async {
        let mut multipart = Multipart::from_request(request, &())
            .await
            .map_err(|rejection| usage(parts, &rejection.body_text()))?;
        let mut form = Form::default();
        while let Some(field) = multipart.next_field().await.map_err(unreadable)? {
            let sent = field.name().unwrap_or_default();
            let known = parts.iter().find(|(name, ..)| *name == sent);
            let &(name, what, most_bytes) =
                known.ok_or_else(|| usage(parts, &format!("the part {sent:?} is unknown")))?;
            let bytes = read_field(field, most_bytes).await.map_err(unreadable)?;
            form.0
                .entry(name)
                .or_default()
                .push(bytes.ok_or_else(|| too_large(what, most_bytes))?);
        }
        Ok(form)
    })
    .await
}

/// `None` once it passes the limit.
async fn read_field(
    mut field: Field<'_>,
    most_bytes: usize,
) -> Result<Option<Bytes>, MultipartError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await? {
        if bytes.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes.into()))
}
