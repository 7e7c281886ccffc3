//! No schema and payload can make validation crash the host, block it or exhaust its memory.

use std::fs;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{echo, send};
use crate::harness::{Host, eventually, manifest};

/// Far above what a host uses here, and far below what unbounded validation took.
const MAX_PEAK_MEMORY_MB: usize = 400;

#[track_caller]
fn assert_memory_is_bounded(host: &Host) {
    let status = fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak_kb: usize = peak.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak_kb / 1024 < MAX_PEAK_MEMORY_MB, "{peak_kb} kB");
}

fn refer_to(index: usize) -> Value {
    json!({"$ref": format!("#/$defs/{index}")})
}

fn build_document(definitions: impl Iterator<Item = Value>) -> Value {
    let named = (definitions.enumerate()).map(|(index, schema)| (index.to_string(), schema));
    json!({"$ref": "#/$defs/0", "$defs": Map::from_iter(named)})
}

fn nest_arrays(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

#[tokio::test]
async fn a_result_that_recurses_through_a_long_reference_chain_fails_its_task_and_not_the_host() {
    let links = (1..=100).map(|next| json!({"allOf": [refer_to(next)]}));
    let last = json!({"type": "array", "items": refer_to(0)});
    let host = echo(json!({}), build_document(links.chain([last]))).await;
    let request = json!({"task_type": "echo", "payload": nest_arrays(120)});
    let accepted = host.post("tasks", request).await.ok();
    let path = format!("tasks/{}", accepted["task_id"].as_str().unwrap());
    let task = eventually("the task is finished", async || {
        Some(host.get(&path).await.ok()).filter(|task| !task["finished_at"].is_null())
    })
    .await;
    assert_eq!(task["error"]["code"], "invalid_output", "{task}");
    assert!(task.to_string().contains("depth limit"), "{task}");
    assert_eq!(host.invoke("echo", json!([[]])).await.result(), json!([[]]));
}

#[tokio::test]
async fn a_deep_expression_passes_when_valid_and_gets_422_for_one_invalid_leaf() {
    // A pattern is no discriminator, so with it every branch descends into the arguments.
    for (keyword, pointer_suffix) in [("const", "/args/0"), ("pattern", "")] {
        let operators = ["add", "sub", "mul", "div"].map(|name| {
            let arguments = json!({"type": "array", "items": {"$ref": "#"}});
            let properties = json!({"op": {keyword: name}, "args": arguments});
            json!({"type": "object", "required": ["op", "args"], "properties": properties})
        });
        let branches = [&operators[..], &[json!({"type": "number"})]].concat();
        let host = echo(json!({"oneOf": branches}), json!({})).await;
        let build_expression = |depth, leaf: Value| {
            (0..depth).fold(leaf, |inner, _| json!({"args": [inner, 2], "op": "div"}))
        };
        let valid = build_expression(60, json!(1));
        assert_eq!(host.invoke("echo", valid.clone()).await.result(), valid);
        for depth in [12, 60] {
            let answer = host
                .invoke("echo", build_expression(depth, json!("x")))
                .await;
            let problem = answer.refused(422, "invalid_input", "oneOf");
            assert_eq!(
                problem["errors"][0]["pointer"],
                pointer_suffix.repeat(depth)
            );
        }
        assert_memory_is_bounded(&host);
    }
}

#[tokio::test]
async fn a_backtracking_pattern_is_bounded_and_leaves_the_http_threads_free() {
    let host = echo(json!({"pattern": r"(?=.*[A-Z])(?=.*\d).{8,}"}), json!({})).await;
    let password = json!("Passw0rd".repeat(10_000));
    assert_eq!(
        host.invoke("echo", password.clone()).await.result(),
        password
    );
    let answer = host.invoke("echo", json!("a".repeat(90_000))).await;
    answer.refused(422, "invalid_input", "does not match");

    // Each position scans to the end of this text. With more such calls than HTTP threads, some
    // would not even start before the first had ended.
    let call_count = std::thread::available_parallelism().unwrap().get() + 1;
    let calls = Vec::from_iter((0..call_count).map(|_| {
        let client = (*host).clone();
        tokio::spawn(async move { client.invoke("echo", json!("a".repeat(90_000) + "A")).await })
    }));
    eventually("all calls are being validated at once", async || {
        let threads = fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap();
        let names = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("comm")).ok());
        assert!(!calls.iter().all(|call| call.is_finished()));
        (names.filter(|name| name.trim() == "validation").count() == call_count).then_some(())
    })
    .await;
    for call in calls {
        (call.await.unwrap()).refused(422, "invalid_input", "work limit");
    }
}

#[tokio::test]
async fn many_undeclared_keys_beside_many_properties_are_accepted() {
    let build_object = |count, prefix: &str, value: Value| {
        Value::from_iter((0..count).map(|index| (format!("{prefix}_{index:05}"), value.clone())))
    };
    let properties = build_object(2_000, "declared_property", json!({}));
    let host = echo(json!({"properties": properties}), json!({})).await;
    let payload = build_object(12_000, "additional_member", json!(0));
    assert_eq!(host.invoke("echo", payload.clone()).await.result(), payload);
}

#[tokio::test]
async fn compiled_patterns_are_small_and_limited_in_total() {
    let build_schema = |pattern: fn(usize) -> String| {
        let properties =
            (0..60).map(|index| (index.to_string(), json!({"pattern": pattern(index)})));
        json!({"properties": Map::from_iter(properties)})
    };
    let names = build_schema(|index| format!(r"^\p{{L}}[\p{{L}} ]{{0,{}}}$", 100 + index));
    let host = echo(names, json!({})).await;
    host.invoke("echo", json!({"7": "Åse Ødegård"})).await.ok();
    let answer = host.invoke("echo", json!({"7": "R2D2"})).await;
    answer.refused(422, "invalid_input", "/7");
    assert_memory_is_bounded(&host);

    let huge = build_schema(|index| format!("^a[ab]{{0,{}}}c$", 20_000 + index));
    let contract = json!({"contract": {"input_schema": huge, "output_schema": {}}});
    let answer = host.register(manifest("huge", contract), None).await;
    answer.refused(422, "invalid_manifest", "total limit of 16 MiB");
}

/// Returns a definition that applies later ones several times, or any one to the instance's children.
fn generate_definition(rng: &mut Rng, index: usize, count: usize) -> Value {
    let (next, any) = (refer_to((index + 1) % count), refer_to(rng.usize(..count)));
    let mut definition = match rng.u8(..8) {
        0 | 1 => json!({"allOf": [next, next]}),
        2 => json!({"anyOf": [next, next, {"items": any}]}),
        3 => json!({"oneOf": [next, {"not": next}]}),
        4 => json!({"if": next, "then": next, "else": next}),
        5 => json!({"allOf": [next], "items": any, "contains": next, "uniqueItems": true}),
        6 => {
            json!({"allOf": [next], "properties": {"a": any, "b": {"default": []}}, "patternProperties": {"^(a*)*\\1$": next}})
        }
        _ => json!({"allOf": [next], "pattern": "(?=(a|aa)*$)", "propertyNames": any}),
    };
    if rng.u8(..4) == 0 {
        let keyword = rng.choice(["unevaluatedItems", "unevaluatedProperties"]);
        definition[keyword.unwrap()] = refer_to(rng.usize(..count));
    }
    definition
}

#[tokio::test]
async fn random_recursive_schemas_and_payloads_are_decided_in_bounded_time_and_memory() {
    let mut rng = Rng::with_seed(14);
    let mut limit_count = 0;
    for _ in 0..4 {
        let count = rng.usize(80..200);
        let definitions = (0..count).map(|index| generate_definition(&mut rng, index, count));
        let host = echo(json!({}), build_document(definitions)).await;
        for depth in [0, rng.usize(1..120)] {
            let leaf = format!("\"{}\"", "a".repeat(rng.usize(..200)));
            let payload = (0..depth).fold(leaf, |inner, _| match rng.bool() {
                true => format!("[{inner},[]]"),
                false => format!(r#"{{"a":{inner}}}"#),
            });
            // The client's timeout is the limit on time.
            let answer = send(&host, &payload).await;
            if answer.status != 200 {
                limit_count += usize::from(answer.text.contains(" limit"));
                answer.refused(502, "invalid_output", "the output schema");
            }
        }
        assert_memory_is_bounded(&host);
    }
    assert!(limit_count > 0);
}
