//! Passes a task's trace on with its guest's requests.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span as _, SpanKind};
use opentelemetry_sdk::trace::SdkTracer;
use skillhost_contract::Grant;
use skillhost_sandbox::{Http, HttpBody, HttpError};

use super::{Span, TraceContext, text};
use crate::Router;
use crate::egress::Client;
use crate::task::Task;

struct Traced {
    client: Arc<Client>,
    tracer: Option<SdkTracer>,
    trace: TraceContext,
    /// A guest that can read a secret could spell it in a host name or a method.
    discreet: bool,
}

impl Router {
    pub(crate) fn traced(&self, client: &Arc<Client>, task: &Task, grant: &Grant) -> Arc<dyn Http> {
        match task.trace.traceparent {
            None => client.clone(),
            Some(_) => Arc::new(Traced {
                client: client.clone(),
                tracer: self.traces.get().map(|exporter| exporter.tracer.clone()),
                trace: task.trace.clone(),
                discreet: grant.secrets.values().any(|secret| secret.header.is_none()),
            }),
        }
    }
}

#[async_trait]
impl Http for Traced {
    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<HttpBody>, HttpError> {
        let mut trace = self.trace.clone();
        let mut span = self.tracer.as_ref().map_or_else(Span::default, |tracer| {
            let attributes = match self.discreet {
                true => Vec::new(),
                false => vec![
                    text("http.request.method", request.method()),
                    text("server.address", request.uri().host().unwrap_or_default()),
                ],
            };
            Span::start(
                tracer,
                &mut trace.traceparent,
                "HTTP".into(),
                SpanKind::Client,
                attributes,
            )
        });
        if !request.headers().contains_key("traceparent") {
            for (name, value) in trace.get_headers() {
                if let Ok(value) = HeaderValue::try_from(value) {
                    request.headers_mut().insert(name, value);
                }
            }
        }
        let response = self.client.send(request).await;
        match (&response, &mut span.0) {
            (Ok(response), Some(open)) => {
                let status = i64::from(response.status().as_u16());
                open.span
                    .set_attribute(KeyValue::new("http.response.status_code", status));
                if status >= 400 {
                    span.fail("http_status");
                }
            }
            _ => span.fail("connection"),
        }
        response
    }
}
