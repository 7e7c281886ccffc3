"""Metrics and traces, read by Prometheus's and OpenTelemetry's own code."""

import shutil
import subprocess

import pytest
from harness import eventually
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SAMPLED = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}


@pytest.fixture
def receiver(serve, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return serve(lambda _: (200, ""), "application/x-protobuf")


def spans(receiver):
    """By `SERVICE: NAME`."""
    found = {}
    for request in receiver.seen:
        assert request.path == "/v1/traces"
        for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            resource = {
                pair.key: pair.value.string_value for pair in batch.resource.attributes
            }
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                found[f"{resource['service.name']}: {span.name}"] = span
    return found


def tracer(service, receiver):
    provider = TracerProvider(resource=Resource({"service.name": service}))
    provider.add_span_processor(
        SimpleSpanProcessor(OTLPSpanExporter(f"{receiver.url}/v1/traces"))
    )
    return provider.get_tracer(service)


def fetching(start_host, api, config=""):
    host = start_host(
        f'{config}[skills.probe]\nallowed_hosts = ["{api.url}"]\ncalls = ["work"]\n'
    )
    host.register(
        "probe", "probe", calls=["work"], runtime_constraints={"network_access": True}
    )
    return host


def test_promtool_passes_the_metrics_and_made_up_names_add_no_series(host, serve):
    promtool = shutil.which("promtool")
    assert promtool, "there is no promtool on PATH: install Prometheus"
    host.register("mirror", "echo")
    host.enrol("desk", serve(lambda _: (500, "{}")).url)
    for task_type in ["mirror", "work", "made_up_1", "made_up_2"]:
        host.invoke(task_type, {})
    page = host.send("GET", "/metrics")
    assert page.headers["content-type"].startswith("text/plain; version=0.0.4")
    check = subprocess.run(
        [promtool, "check", "metrics"],
        input=page.text,
        text=True,
        capture_output=True,
        check=False,
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    for line in [
        'attempts_total{task_type="mirror",kind="local",provider="mirror",outcome="succeeded"} 1',
        'attempts_total{task_type="work",kind="agent",provider="admin",outcome="skill_failed"} 1',
        'task_duration_seconds_count{task_type="other",outcome="no_provider"} 2',
    ]:
        assert f"skillhost_{line}\n" in page.text


@pytest.mark.parametrize("door", ["invoke", "tasks?wait_ms=50000"])
def test_one_trace_spans_the_caller_the_host_a_guests_request_and_a_remote_agent(
    start_host, serve, receiver, door
):
    def traced(service):
        def answer(request):
            with tracer(service, receiver).start_as_current_span(
                "serve", propagate.extract(request.headers)
            ):
                return 200, "{}"

        return serve(answer)

    api = traced("api")
    host = fetching(start_host, api, f'[traces]\nendpoint = "{receiver.url}"\n')
    host.enrol("desk", traced("agent").url)
    ops = [
        {"op": "fetch", "url": api.url},
        {"op": "call", "task_type": "work", "payload": "private"},
    ]
    with tracer("caller", receiver).start_as_current_span("ask"):
        propagate.inject(headers := {})
        task = {"task_type": "probe", "payload": {"op": "all", "ops": ops}}
        assert (
            host.send("POST", door, headers=headers, json=task).json()["status"]
            == "succeeded"
        )
    eventually("all spans arrive", lambda: len(spans(receiver)) == 8)
    found = spans(receiver)
    names = {span.span_id: name for name, span in found.items()}
    assert {name: names.get(span.parent_span_id) for name, span in found.items()} == {
        "caller: ask": None,
        "skillhost: task probe": "caller: ask",
        "skillhost: attempt probe": "skillhost: task probe",
        "skillhost: HTTP": "skillhost: attempt probe",
        "api: serve": "skillhost: HTTP",
        "skillhost: task work": "skillhost: attempt probe",
        "skillhost: attempt desk": "skillhost: task work",
        "agent: serve": "skillhost: attempt desk",
    }
    assert len({span.trace_id for span in found.values()}) == 1
    assert not any(b"private" in request.body for request in receiver.seen)


def test_with_traces_off_a_callers_header_is_passed_on_as_it_came(start_host, serve):
    api = serve()
    host = fetching(start_host, api)
    host.enrol("desk", api.url)
    host.invoke("probe", {"op": "fetch", "url": api.url}, headers=SAMPLED)
    host.invoke("work", {}, headers=SAMPLED)
    host.invoke("probe", {"op": "fetch", "url": api.url})
    assert [request.headers["traceparent"] for request in api.seen] == [
        SAMPLED["traceparent"]
    ] * 2 + [None]


def test_a_stopping_host_sends_the_spans_that_were_sampled_with_their_errors(
    start_host, receiver, monkeypatch
):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    host = start_host("[traces]\nsample_ratio = 0.0\n")
    host.invoke("unsampled", {})
    host.invoke("missing", {}, headers=SAMPLED)
    host.process.terminate()
    assert host.process.wait() == 0
    ((name, span),) = spans(receiver).items()
    assert (name, span.trace_id.hex(), span.status.message) == (
        "skillhost: task missing",
        TRACE,
        "no_provider",
    )
