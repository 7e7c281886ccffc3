//! Sends spans to an OTLP receiver over HTTP, in batches, from a thread of the SDK's own.

mod settings;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use opentelemetry::trace::TracerProvider;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use skillhost_contract::{Code, Result};
use tokio::runtime::Handle;

use crate::Router;
use crate::egress::Client;

const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 * 1024;

pub(crate) struct Exporter {
    pub(super) tracer: SdkTracer,
    provider: SdkTracerProvider,
}

/// The host's own client, so that its proxy and TLS roots apply.
struct Sender(Arc<Client>, Handle);

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sender")
    }
}

#[async_trait]
impl HttpClient for Sender {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.0.clone();
        let exchange = async move {
            let response =
                tokio::time::timeout(PATIENCE, client.exchange(request, LARGEST_ANSWER)).await??;
            Ok::<_, HttpError>(response.map(Option::unwrap_or_default))
        };
        let response = self.1.spawn(exchange).await?;
        match &response {
            Ok(response) if response.status().is_success() => {}
            Ok(response) => tracing::warn!("the trace receiver answered {}", response.status()),
            Err(error) => tracing::warn!("traces were not delivered: {error}"),
        }
        response
    }
}

impl Router {
    /// Does nothing unless a receiver is configured.
    pub(crate) fn start_traces(&self) -> Result<()> {
        let config = self.config();
        if !settings::is_export_enabled(&config.traces) {
            return Ok(());
        }
        settings::check_protocol()?;
        let builder = match &config.traces.endpoint {
            Some(url) => {
                let base = url
                    .as_str()
                    .trim_end_matches('/')
                    .trim_end_matches("/v1/traces");
                SpanExporter::builder()
                    .with_http()
                    .with_endpoint(format!("{base}/v1/traces"))
            }
            None => SpanExporter::builder().with_http(),
        };
        let client = Client::unrestricted(&config.network.proxy);
        let exporter = builder
            .with_http_client(Sender(client.into(), Handle::current()))
            .build()
            .map_err(|error| Code::BadRequest.because(format!("traces cannot be sent: {error}")))?;
        let resource = Resource::builder().with_service_name(settings::select_service_name());
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_sampler(settings::select_sampler(&config.traces))
            .with_resource(resource.build())
            .build();
        self.traces.get_or_init(|| Exporter {
            tracer: provider.tracer("skillhost"),
            provider,
        });
        Ok(())
    }

    /// Sends the spans that are still waiting, for a host that is about to exit.
    pub async fn finish_traces(&self) {
        if let Some(provider) = self.traces.get().map(|exporter| exporter.provider.clone()) {
            tokio::task::spawn_blocking(move || provider.shutdown())
                .await
                .ok();
        }
    }
}
