//! Combines `[traces]` with OpenTelemetry's environment variables.
//!
//! As the specification requires, an empty variable is unset, enum values are case-insensitive, and
//! an invalid value is logged and ignored.

use opentelemetry::Key;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::Sampler;
use skillhost_contract::config::Traces;
use skillhost_contract::{Code, Result};

/// The exporter reads these itself.
const ENDPOINT_VARIABLES: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
];

/// In order of precedence.
const PROTOCOL_VARIABLES: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
    "OTEL_EXPORTER_OTLP_PROTOCOL",
];

const SUPPORTED_PROTOCOL: &str = "http/protobuf";

fn read_variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn read_enum_variable(name: &str) -> Option<String> {
    read_variable(name).map(|value| value.to_ascii_lowercase())
}

pub(super) fn is_export_enabled(config: &Traces) -> bool {
    match read_enum_variable("OTEL_SDK_DISABLED").as_deref() {
        Some("true") => return false,
        None | Some("false") => {}
        Some(value) => tracing::warn!("OTEL_SDK_DISABLED={value} is ignored: use true or false"),
    }
    let Some(exporters) = read_enum_variable("OTEL_TRACES_EXPORTER") else {
        let is_set = |name| read_variable(name).is_some();
        return config.endpoint.is_some() || ENDPOINT_VARIABLES.into_iter().any(is_set);
    };
    let mut has_otlp = false;
    for exporter in exporters.split(',').map(str::trim) {
        match exporter {
            "otlp" => has_otlp = true,
            "none" => {}
            _ => tracing::warn!(
                "OTEL_TRACES_EXPORTER: the exporter {exporter:?} is not supported; use otlp or none"
            ),
        }
    }
    has_otlp
}

/// Fails for any other protocol than `http/protobuf`, since its receiver would drop every span.
pub(super) fn check_protocol() -> Result<()> {
    let read = |name| Some((name, read_enum_variable(name)?));
    match PROTOCOL_VARIABLES.into_iter().find_map(read) {
        Some((name, protocol)) if protocol != SUPPORTED_PROTOCOL => Err(Code::BadRequest.because(format!(
            "{name}={protocol} is not supported: set it to {SUPPORTED_PROTOCOL} and use the receiver's \
             HTTP port (usually 4318), or set OTEL_TRACES_EXPORTER=none"
        ))),
        _ => Ok(()),
    }
}

/// `OTEL_TRACES_SAMPLER` takes precedence over `config.sample_ratio`.
pub(super) fn select_sampler(config: &Traces) -> Sampler {
    let follow_parent = |root| Sampler::ParentBased(Box::new(root));
    match read_enum_variable("OTEL_TRACES_SAMPLER").as_deref() {
        Some("always_on") => Sampler::AlwaysOn,
        Some("always_off") => Sampler::AlwaysOff,
        Some("traceidratio") => Sampler::TraceIdRatioBased(read_sampler_ratio()),
        Some("parentbased_always_on") => follow_parent(Sampler::AlwaysOn),
        Some("parentbased_always_off") => follow_parent(Sampler::AlwaysOff),
        Some("parentbased_traceidratio") => {
            follow_parent(Sampler::TraceIdRatioBased(read_sampler_ratio()))
        }
        other => {
            if let Some(name) = other {
                tracing::warn!(
                    "OTEL_TRACES_SAMPLER={name} is not supported, so traces.sample_ratio applies"
                );
            }
            follow_parent(Sampler::TraceIdRatioBased(config.sample_ratio))
        }
    }
}

fn read_sampler_ratio() -> f64 {
    let Some(text) = read_variable("OTEL_TRACES_SAMPLER_ARG") else {
        return 1.0;
    };
    let ratio = text
        .parse()
        .ok()
        .filter(|ratio| (0.0..=1.0).contains(ratio));
    ratio.unwrap_or_else(|| {
        tracing::warn!("OTEL_TRACES_SAMPLER_ARG={text} is not a number from 0 to 1, so 1 applies");
        1.0
    })
}

/// `OTEL_SERVICE_NAME` takes precedence over `service.name` in `OTEL_RESOURCE_ATTRIBUTES`.
pub(super) fn select_service_name() -> String {
    let read_attribute = || {
        EnvResourceDetector::new()
            .detect()
            .get(&Key::new("service.name"))
    };
    read_variable("OTEL_SERVICE_NAME")
        .or_else(|| read_attribute().map(|name| name.to_string()))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "skillhost".into())
}
