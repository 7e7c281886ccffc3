//! The same component under a narrower grant.

use serde_json::json;

use super::{allow, fetch, networked};
use crate::harness::{Host, Upstream, guest, manifest};

#[tokio::test]
async fn a_sandbox_variant_is_derived_and_runs_only_when_selected() {
    let server = Upstream::answering(json!(1)).await;
    let host = Host::with_probe(allow(&[&server.url]), networked()).await;
    for request in [
        json!({"variant": "sandbox"}),
        json!({"constraints": {"sandbox_compatible": true}}),
    ] {
        let outcome = host
            .probe_with(json!({"op": "context"}), request.clone())
            .await
            .ok();
        assert_eq!(outcome["route"]["variant"], "sandbox");
        assert_eq!(outcome["result"]["variant"], "sandbox");
        host.probe_with(fetch(&server.url), request)
            .await
            .denied("the variant rules it out");
    }
    assert_eq!(server.connections(), 0);
    assert!(host.probe(fetch(&server.url)).await.ok()["route"]["variant"].is_null());
}

#[tokio::test]
async fn a_skill_that_is_not_sandbox_compatible_gets_no_derived_variant() {
    let fields = json!({"runtime_constraints": {"sandbox_compatible": false}});
    let host = Host::with_probe("", fields).await;
    host.probe_with(json!({"op": "count"}), json!({"variant": "sandbox"}))
        .await
        .refused(503, "no_provider", "sandbox");
}

#[tokio::test]
async fn a_variant_narrows_limits_and_fills_in_input() {
    let small = json!({
        "runtime_constraints": {"max_memory_mb": 4},
        "input_defaults": {"op": "allocate", "mb": 1},
    });
    let host = Host::with_probe("", json!({"variants": {"small": small}})).await;
    let request = json!({"variant": "small"});
    assert_eq!(
        host.probe_with(json!({}), request.clone()).await.result(),
        1
    );
    host.probe_with(json!({"mb": 5}), request).await.refused(
        502,
        "memory_exceeded",
        "from the variant",
    );
}

#[tokio::test]
async fn a_deterministic_variant_has_a_fixed_clock_and_seed() {
    let host = Host::with_probe("", json!({"variants": {"fixed": {"deterministic": true}}})).await;
    let clock = async |request| {
        host.probe_with(json!({"op": "clock"}), request)
            .await
            .result()
    };
    let fixed = clock(json!({"variant": "fixed"})).await;
    assert_eq!(fixed["seconds"], 1_735_689_600);
    assert_eq!(clock(json!({"variant": "fixed"})).await, fixed);
    assert_ne!(
        clock(json!({})).await["random"],
        clock(json!({})).await["random"]
    );
}

#[tokio::test]
async fn a_variant_can_never_widen_a_grant() {
    let host = Host::start().await;
    for (own, wider) in [
        (json!({}), json!({"network_access": true})),
        (json!({"max_memory_mb": 8}), json!({"max_memory_mb": 9})),
        (
            json!({"allowed_hosts": ["a.example"]}),
            json!({"allowed_hosts": ["*.example"]}),
        ),
    ] {
        let fields = json!({"runtime_constraints": own, "variants": {"wide": {"runtime_constraints": wider}}});
        host.register(manifest("wide", fields), Some(&guest("echo")))
            .await
            .refused(422, "invalid_manifest", "can only narrow");
    }
    let above_the_default = json!({"wide": {"runtime_constraints": {"max_memory_mb": 256}}});
    host.add_probe("probe", json!({"variants": above_the_default}))
        .await;
    host.probe_with(
        json!({"op": "allocate", "mb": 65}),
        json!({"variant": "wide"}),
    )
    .await
    .refused(502, "memory_exceeded", "64 MB");
}

#[tokio::test]
async fn examples_run_offline_on_a_fixed_clock_with_their_own_answers() {
    let server = Upstream::answering(json!("live")).await;
    let mut fields = networked();
    fields["calls"] = json!(["other"]);
    fields["examples"] = json!([
        {"input": {"op": "clock"}, "output": {"seconds": 1_735_689_600}},
        {"input": fetch(&server.url), "error": "skill_failed"},
        {
            "input": fetch(&server.url),
            "http_responses": [{"url": server.url, "status": 404, "body": "canned"}],
            "output": {"status": 404, "body": "canned"},
        },
        {
            "input": {"op": "call", "task_type": "other", "payload": 1},
            "call_responses": [{"task_type": "other", "result": 2}],
            "output": 2,
        },
    ]);
    let host = Host::with_config(allow(&[&server.url])).await;
    assert_eq!(host.add_probe("probe", fields).await["examples_passed"], 4);
    assert_eq!(server.connections(), 0);
}
