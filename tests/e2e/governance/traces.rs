//! OpenTelemetry's environment variables.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Host, Setup, Upstream, run, skillhost};

/// Makes one call on a host with `variables`, stops it, and returns what it exported.
async fn collect_exported_text(variables: &[(&str, &str)]) -> String {
    let receiver = Upstream::start(|_| std::future::ready(())).await;
    let variables = variables
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()));
    let mut host = Host::with(Setup {
        config: format!("[traces]\nendpoint = '{}'", receiver.url),
        env: variables.collect(),
        ..Setup::default()
    })
    .await;
    host.invoke("missing", json!({})).await;
    host.signal(Signal::TERM);
    assert!(host.exit().await.success());
    receiver
        .seen()
        .into_iter()
        .map(|request| request.text)
        .collect()
}

#[tokio::test]
async fn otel_variables_decide_whether_a_span_is_exported() {
    let ratio_sampler = ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio");
    for (variables, is_exported) in [
        (&[("OTEL_SDK_DISABLED", "TRUE")][..], false),
        (
            &[("OTEL_SDK_DISABLED", "1"), ("OTEL_TRACES_EXPORTER", "")],
            true,
        ),
        (
            &[
                ("OTEL_TRACES_EXPORTER", "none"),
                ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
            ],
            false,
        ),
        (
            &[
                ("OTEL_TRACES_EXPORTER", "console,otlp"),
                ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
            ],
            true,
        ),
        (&[("OTEL_TRACES_SAMPLER", "always_off")], false),
        (&[ratio_sampler, ("OTEL_TRACES_SAMPLER_ARG", "0")], false),
        (&[ratio_sampler, ("OTEL_TRACES_SAMPLER_ARG", "half")], true),
    ] {
        let exported = collect_exported_text(variables).await;
        assert_eq!(
            exported.contains("task missing"),
            is_exported,
            "{variables:?}"
        );
    }
}

#[tokio::test]
async fn service_name_comes_from_otel_service_name_and_then_from_the_resource_attributes() {
    let attributes = (
        "OTEL_RESOURCE_ATTRIBUTES",
        "team=data,service.name=from-attributes",
    );
    assert!(
        collect_exported_text(&[attributes])
            .await
            .contains("from-attributes")
    );
    let exported =
        collect_exported_text(&[attributes, ("OTEL_SERVICE_NAME", "from-variable")]).await;
    assert!(exported.contains("from-variable") && !exported.contains("from-attributes"));
}

#[tokio::test]
async fn unsupported_otlp_protocol_is_a_startup_error() {
    let (directory, receiver) = (
        tempfile::tempdir().unwrap(),
        Upstream::answering(json!({})).await,
    );
    let mut command = skillhost(directory.path());
    command
        .args(["serve", "--listen", "127.0.0.1:0"])
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    tokio::time::timeout(crate::harness::PATIENCE, run(&mut command))
        .await
        .expect("the host did not exit")
        .failed("OTEL_EXPORTER_OTLP_PROTOCOL=grpc is not supported");
}
