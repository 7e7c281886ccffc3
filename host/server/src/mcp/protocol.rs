//! Hands a message to rmcp.

// rmcp marks logging as deprecated, and clients of every revision that is served still use it.
#![expect(deprecated)]

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::response::Response;
use http::header::ACCEPT;
use http::request::Parts;
use http::{HeaderValue, Request};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SetLevelRequestParams,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::value::to_raw_value;

use super::Toolbox;
use super::accept::{JSON, JSON_OR_EVENT_STREAM, accepts_media_type};
use super::cancellation::run_call;
use super::message::SESSION_HEADER;
use super::talk::Session;

pub(super) async fn answer(toolbox: Toolbox, mut request: Request<Bytes>) -> Response {
    // rmcp requires both media types by name, though it only ever responds with JSON here.
    if accepts_media_type(request.headers(), JSON) {
        let both = HeaderValue::from_static(JSON_OR_EVENT_STREAM);
        request.headers_mut().insert(ACCEPT, both);
    }
    let session = Session::opened_by(request.body());
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        // `guard` and the body's reader have seen to these, for direct calls too.
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(toolbox.clone()), sessions, config);
    let mut response = service.handle(request.map(Body::from)).await.map(Body::new);
    if let Some(session) = session.filter(|_| response.status().is_success()) {
        response.headers_mut().insert(SESSION_HEADER, session);
    }
    response
}

fn internal(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

impl ServerHandler for Toolbox {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_logging()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new("skillhost", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // Several clients read only the first page.
        match page.and_then(|page| page.cursor) {
            Some(_) => Err(ErrorData::invalid_params(
                "the list has one page: send no cursor",
                None,
            )),
            None => Ok(ListToolsResult::with_all_items(self.tools())),
        }
    }

    async fn set_level(
        &self,
        params: SetLevelRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        if context
            .protocol_version()
            .is_some_and(|version| !version.has_initialize())
        {
            return Err(ErrorData::method_not_found::<
                rmcp::model::SetLevelRequestMethod,
            >());
        }
        let head = context.extensions.get::<Parts>();
        let session = head
            .and_then(|head| Session::of(&head.headers))
            .ok_or_else(|| {
                ErrorData::invalid_request("send the Mcp-Session-Id that `initialize` gave", None)
            })?;
        let level = serde_json::to_value(params.level).and_then(serde_json::from_value);
        self.desk
            .set_log_level(&self.caller, &session, level.map_err(internal)?);
        Ok(())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Running the tool from its start would repeat what it has done.
        if call.request_state.is_some() {
            return Err(ErrorData::invalid_params(
                "to take up a call, send its tool's name in Mcp-Name as plain text",
                None,
            ));
        }
        let arguments = call.arguments.as_ref().map(to_raw_value).transpose();
        let step = self.find(&call.name, arguments.map_err(internal)?)?;
        let is_legacy = (context.protocol_version()).is_none_or(|version| version.has_initialize());
        let head = context.extensions.get::<Parts>().filter(|_| is_legacy);
        let registration = head.map(|head| {
            self.in_flight_calls
                .register_call(&self.caller, &head.headers, context.id.clone())
        });
        let toolbox = self.clone();
        let called = run_call(registration, async move { toolbox.take(step).await });
        let result = context.ct.run_until_cancelled(called).await.flatten();
        let result =
            result.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        let result =
            serde_json::to_value(result).and_then(serde_json::from_value::<CallToolResult>);
        Ok(result.map_err(internal)?.into())
    }
}
