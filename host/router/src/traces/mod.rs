//! OpenTelemetry traces: a span for each task, each attempt and each request of a guest.
//!
//! A span holds names and codes, never a payload or a message. The current span travels as the
//! task's `traceparent`, so whatever passes that header on needs to know nothing of this module.

mod context;
mod export;
mod outbound;

use opentelemetry::KeyValue;
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{Span as _, SpanKind, Status, Tracer as _};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{self as sdk, SdkTracer};
use skillhost_contract::Code;

pub use context::TraceContext;
pub(crate) use export::Exporter;

use crate::Router;
use crate::matching::Provider;
use crate::task::Task;

/// Ends when dropped. It is empty, and costs nothing, unless traces are on.
#[derive(Default)]
pub(crate) struct Span(Option<Box<Open>>);

struct Open {
    span: sdk::Span,
    parent: Option<String>,
}

struct Header<'a>(Option<&'a str>);

impl Extractor for Header<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.filter(|_| key == "traceparent")
    }

    fn keys(&self) -> Vec<&str> {
        vec!["traceparent"]
    }
}

impl Span {
    /// Starts a child of `traceparent`, and makes that name the child.
    fn start(
        tracer: &SdkTracer,
        traceparent: &mut Option<String>,
        name: String,
        kind: SpanKind,
        attributes: Vec<KeyValue>,
    ) -> Self {
        let context = TraceContextPropagator::new().extract(&Header(traceparent.as_deref()));
        let builder = tracer
            .span_builder(name)
            .with_kind(kind)
            .with_attributes(attributes);
        let span = builder.start_with_context(tracer, &context);
        let own = span.span_context();
        let header = format!(
            "00-{}-{}-{:02x}",
            own.trace_id(),
            own.span_id(),
            own.trace_flags()
        );
        Self(Some(Box::new(Open {
            span,
            parent: traceparent.replace(header),
        })))
    }

    pub fn fail(&mut self, kind: &'static str) {
        if let Some(open) = &mut self.0 {
            open.span.set_attribute(KeyValue::new("error.type", kind));
            open.span.set_status(Status::error(kind));
        }
    }

    /// Ends it, and makes its parent the task's current span again.
    pub fn leave(mut self, task: &mut Task, failure: Option<Code>) {
        if let Some(code) = failure {
            self.fail(code.into());
        }
        if let Some(open) = self.0 {
            task.trace.traceparent = open.parent;
        }
    }
}

fn text(key: &'static str, value: impl ToString) -> KeyValue {
    KeyValue::new(key, value.to_string())
}

impl Router {
    pub(crate) fn trace_task(&self, task: &mut Task) -> Span {
        let Some(Exporter { tracer, .. }) = self.traces.get() else {
            return Span::default();
        };
        let (name, task_type) = (
            format!("task {}", task.request.task_type),
            &task.request.task_type,
        );
        let attributes = vec![
            text("skillhost.task.id", task.id),
            text("skillhost.task.type", task_type),
            text("skillhost.caller", &task.caller.name),
        ];
        let kind = if task.nested {
            SpanKind::Internal
        } else {
            SpanKind::Server
        };
        Span::start(tracer, &mut task.trace.traceparent, name, kind, attributes)
    }

    pub(crate) fn trace_attempt(&self, task: &mut Task, provider: &Provider) -> Span {
        let Some(Exporter { tracer, .. }) = self.traces.get() else {
            return Span::default();
        };
        let (name, kind) = match provider {
            Provider::Local { skill, .. } => (skill.name(), SpanKind::Internal),
            Provider::Remote { agent, .. } => (agent.node_id(), SpanKind::Client),
        };
        let attributes = [
            Some(text("skillhost.route_to", provider.route_to())),
            provider
                .version()
                .map(|version| text("skillhost.version", version)),
            provider
                .variant()
                .map(|variant| text("skillhost.variant", variant)),
        ];
        let attributes = attributes.into_iter().flatten().collect();
        Span::start(
            tracer,
            &mut task.trace.traceparent,
            format!("attempt {name}"),
            kind,
            attributes,
        )
    }
}
