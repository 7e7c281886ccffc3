//! wasi:http: canned answers first, and then the origins that the grant allows.

pub(crate) mod coding;
mod connection;
mod exchange;
mod record;
mod secrets;

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use skillhost_contract::{Grant, Origin};
use wasmtime::component::Linker;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use crate::Http;
use crate::guest::Guest;
use crate::journal::SharedJournal;
use exchange::Exchange;

/// The headers of one request or answer. Servers refuse far less.
const MOST_FIELD_BYTES: usize = 32 * 1024;

/// Also bounds what each open request body can hold before it is counted.
const BODY_CHUNK_BYTES: usize = 64 * 1024;

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
}

pub(crate) struct Outbound {
    context: WasiHttpCtx,
    hooks: Hooks,
}

struct Hooks {
    grant: Arc<Grant>,
    journal: SharedJournal,
    client: Option<Arc<dyn Http>>,
    record: bool,
    requests: u32,
}

impl Outbound {
    pub fn new(
        grant: &Arc<Grant>,
        journal: &SharedJournal,
        client: Option<Arc<dyn Http>>,
        record: bool,
    ) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MOST_FIELD_BYTES);
        Self {
            context,
            hooks: Hooks {
                grant: grant.clone(),
                journal: journal.clone(),
                client,
                record,
                requests: 0,
            },
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.http.hooks,
            table: &mut self.table,
            ctx: &mut self.http.context,
        }
    }
}

impl Hooks {
    /// Decides who answers a request, or gives the denial.
    fn route(&mut self, request: &Request<WasiBody>) -> Result<Exchange, String> {
        let grant = &self.grant;
        let refuse = |reason: String| format!("{} may not send this request: {reason}.", grant.id);
        self.requests = self.requests.saturating_add(1);
        if self.requests > grant.resources.max_http_requests {
            let most = grant.resources.max_http_requests;
            return Err(refuse(format!(
                "one call may send only {most} (limits.resources.max_http_requests)"
            )));
        }
        if [Method::CONNECT, Method::TRACE].contains(request.method()) {
            return Err(refuse("CONNECT and TRACE are never allowed".into()));
        }
        let origin = Origin::of(request.uri()).map_err(refuse)?;
        let canned = grant
            .http_responses
            .iter()
            .find(|canned| canned.answers(request.method(), &origin, request.uri()));
        let source = if let Some(canned) = canned {
            self.journal.lock().canned = true;
            exchange::Source::Canned(canned.response().map_err(refuse)?.map(Bytes::from))
        } else {
            grant.check_origin(&origin)?;
            exchange::Source::Live(
                self.client
                    .clone()
                    .ok_or_else(|| refuse("this call has no network".into()))?,
            )
        };
        Ok(Exchange {
            grant: grant.clone(),
            journal: self.journal.clone(),
            origin,
            source,
            record: self.record,
        })
    }
}

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Done), Error>> + Send> {
        let exchange = self
            .route(&request)
            .map_err(|denial| self.journal.lock().deny(denial));
        Box::new(async move {
            let response = exchange
                .map_err(|()| Error::HttpRequestDenied)?
                .complete(request, options)
                .await?;
            let done: Done = Box::new(std::future::ready(Ok(())));
            Ok((
                response.map(|body| Full::new(body).map_err(Error::from).boxed_unsync()),
                done,
            ))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK_BYTES
    }
}
