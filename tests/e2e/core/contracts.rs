//! Schemas are checked on every call.

mod work_limits;

use std::fs;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Answer, Host, guest, isolated, manifest, run, skillhost};

async fn echo(input_schema: Value, output_schema: Value) -> Host {
    let host = Host::with_config("server.max_body_mb = 1").await;
    let contract = json!({"input_schema": input_schema, "output_schema": output_schema});
    let text = manifest("echo", json!({"contract": contract}));
    host.register(text, Some(&guest("echo"))).await.ok();
    host
}

async fn send(host: &Host, payload: &str) -> Answer {
    let body = format!(r#"{{"task_type":"echo","payload":{payload}}}"#);
    let request = host.request(Method::POST, "invoke").body(body);
    Answer::to(request).await.unwrap()
}

fn pointers(problem: &Value) -> Vec<&str> {
    let faults = problem["errors"].as_array().unwrap().iter();
    let mut pointers = Vec::from_iter(faults.map(|fault| fault["pointer"].as_str().unwrap()));
    pointers.sort_unstable();
    pointers
}

#[tokio::test]
async fn numbers_arrive_as_sent_even_beside_a_default() {
    let schema = json!({"properties": {"n": {"items": {"type": "number"}}, "d": {"default": 1}}});
    let host = echo(schema.clone(), schema).await;
    let numbers = r#""n":[9007199254740993,0.1000000000000000055]"#;
    let text = send(&host, &format!("{{{numbers}}}")).await.text;
    let expected = format!(r#""result":{{"d":1,{numbers}}}"#);
    assert!(text.contains(&expected), "{text}");
}

#[tokio::test]
async fn each_fault_in_a_payload_has_its_pointer() {
    let items = json!({"items": {"properties": {"price": {"minimum": 0}}}});
    let host = echo(
        json!({"properties": {"id": {"type": "string"}, "items": items}}),
        json!({}),
    )
    .await;
    let payload = json!({"id": 1, "items": [{"price": 1}, {"price": -1}]});
    let problem = host
        .invoke("echo", payload)
        .await
        .refused(422, "invalid_input", "/id");
    assert_eq!(pointers(&problem), ["/id", "/items/1/price"]);
}

#[tokio::test]
async fn a_result_off_its_schema_never_reaches_the_caller() {
    let host = echo(
        json!({}),
        json!({"properties": {"total": {"type": "number"}}}),
    )
    .await;
    let answer = host.invoke("echo", json!({"total": "many"})).await;
    assert!(!answer.text.contains("many"), "{}", answer.text);
    answer.refused(502, "invalid_output", "/total");
}

#[tokio::test]
async fn defaults_are_filled_in_after_the_check() {
    let properties = json!({"unit": {"default": "kg"}, "amount": {"default": 1}});
    let host = echo(
        json!({"properties": properties, "required": ["amount"]}),
        json!({}),
    )
    .await;
    let filled = host.invoke("echo", json!({"amount": 2})).await.result();
    assert_eq!(filled, json!({"amount": 2, "unit": "kg"}));
    host.invoke("echo", json!({}))
        .await
        .refused(422, "invalid_input", "amount");
}

#[tokio::test]
async fn a_likely_typo_is_refused_and_other_undeclared_keys_pass() {
    let properties = json!({"exchange_rate": {}, "name": {}});
    let host = echo(json!({"properties": properties}), json!({})).await;
    let typo = json!({"exchage_rate": 7});
    host.invoke("echo", typo.clone()).await.refused(
        422,
        "invalid_input",
        r#"did you mean "exchange_rate""#,
    );
    for payload in [
        json!({"game": 1}),
        json!({"comment": 1}),
        json!({"exchage_rate": 7, "exchange_rate": 7}),
    ] {
        assert_eq!(host.invoke("echo", payload.clone()).await.result(), payload);
    }
    let open = json!({"properties": properties, "additionalProperties": true});
    let host = echo(open, json!({})).await;
    assert_eq!(host.invoke("echo", typo.clone()).await.result(), typo);
}

#[tokio::test]
async fn a_schema_is_read_in_the_draft_that_it_names() {
    let listed = |draft: &str| json!({"$schema": draft, "items": [{"minimum": 1}]});
    let draft_4 = json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "items": [{"minimum": 0, "exclusiveMinimum": true}],
    });
    for schema in [
        draft_4,
        listed("http://json-schema.org/draft-06/schema#"),
        listed("http://json-schema.org/draft-07/schema#"),
        listed("https://json-schema.org/draft/2019-09/schema"),
        json!({"prefixItems": [{"minimum": 1}]}),
    ] {
        let host = echo(schema, json!({})).await;
        assert_eq!(
            host.invoke("echo", json!([1, 0])).await.result(),
            json!([1, 0])
        );
        host.invoke("echo", json!([0]))
            .await
            .refused(422, "invalid_input", "/0");
    }
}

#[tokio::test]
async fn a_repeated_key_cannot_slip_past_the_check() {
    let host = echo(json!({"properties": {"a": {"maximum": 1}}}), json!({})).await;
    let answer = send(&host, r#"{"a":9,"a":1}"#).await;
    answer.refused(422, "invalid_input", "twice");
}

#[tokio::test]
async fn a_payload_past_the_stated_size_or_depth_is_refused() {
    let host = echo(json!({}), json!({})).await;
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(send(&host, &nested(127)).await.status, 200);
    for depth in [128, 400_000] {
        let answer = send(&host, &nested(depth)).await;
        answer.refused(422, "invalid_input", "more than 127 deep");
    }
    let answer = host.invoke("echo", json!("x".repeat(1 << 20))).await;
    // The rest of the body goes unread, so a client must not use the connection again.
    assert_eq!(answer.headers["connection"], "close");
    answer.refused(413, "too_large", "1048576");
    send(&host, "{").await.refused(400, "bad_request", "");
}

#[tokio::test]
async fn a_key_that_only_resembles_a_declared_one_is_accepted() {
    let names = [
        "address",
        "address_1",
        "country",
        "contract",
        "user_id",
        "offset_x",
        "x_offset",
        "country_code",
    ];
    let properties = Value::from_iter(names.map(|name| (name, json!({}))));
    let host = echo(json!({"properties": properties}), json!({})).await;
    for key in [
        "address2",
        "address_2",
        "county",
        "contact",
        "user_ids",
        "offset_y",
        "y_offset",
        "county_code",
    ] {
        let payload = json!({key: 1});
        assert_eq!(host.invoke("echo", payload.clone()).await.result(), payload);
    }
}

#[tokio::test]
async fn a_default_that_its_own_schema_rejects_is_refused_at_registration() {
    let host = Host::start().await;
    for rate in [
        json!({"type": "number", "default": "20%"}),
        json!({"not": {"const": 0}, "default": 0}),
    ] {
        let contract = json!({"input_schema": {"properties": {"rate": rate}}, "output_schema": {}});
        let text = manifest("tax", json!({"contract": contract}));
        let answer = host.register(text, None).await;
        answer.refused(422, "invalid_manifest", r#"of the property "rate""#);
    }
}

#[tokio::test]
async fn a_stored_version_with_an_invalid_default_serves_without_that_default() {
    let properties =
        json!({"rate": {"type": "number", "default": 12345}, "unit": {"default": "kg"}});
    let mut host = echo(json!({"properties": properties}), json!({})).await;
    host.signal(Signal::TERM);
    host.exit().await;
    // Registration no longer accepts such a version, so the database is edited in place.
    let script = "import sqlite3, sys
with sqlite3.connect('data/skillhost.db') as database:
    database.execute('UPDATE skills SET record = replace(record, ?, ?)', sys.argv[1:])";
    let arguments = ["-c", script, r#""default":12345"#, r#""default":"20%""#];
    run(isolated("python3", &host.path("")).args(arguments))
        .await
        .ok();
    host.restart().await;
    for (payload, expected) in [
        (json!({"rate": 1}), json!({"rate": 1, "unit": "kg"})),
        (json!({}), json!({"unit": "kg"})),
    ] {
        assert_eq!(host.invoke("echo", payload).await.result(), expected);
    }
}

#[tokio::test]
async fn a_default_is_left_out_where_it_would_make_the_payload_invalid() {
    let schema = json!({
        "properties": {"amount": {}, "percent": {"default": 10}},
        "not": {"required": ["amount", "percent"]},
    });
    let host = echo(schema, json!({})).await;
    let amount = json!({"amount": 5});
    assert_eq!(host.invoke("echo", amount.clone()).await.result(), amount);
    let filled = host.invoke("echo", json!({})).await.result();
    assert_eq!(filled, json!({"percent": 10}));
}

#[tokio::test]
async fn defaults_follow_nested_ids_anchors_and_percent_encoded_pointers() {
    let schema = json!({
        "properties": {
            "anchored": {"$ref": "#unit"},
            "encoded": {"$ref": "#/$defs/tax%20rate"},
            "nested": {
                "$id": "https://example.com/nested",
                "properties": {"size": {"$ref": "#/$defs/size"}},
                "$defs": {"size": {"default": "inner"}},
            },
        },
        "$defs": {
            "size": {"default": "outer"},
            "tax rate": {"default": 0.2},
            "unit": {"$anchor": "unit", "default": "kg"},
        },
    });
    let host = echo(schema, json!({})).await;
    assert_eq!(
        host.invoke("echo", json!({"nested": {}})).await.result(),
        json!({"anchored": "kg", "encoded": 0.2, "nested": {"size": "inner"}})
    );
}

#[tokio::test]
async fn numbers_are_checked_with_every_digit() {
    let properties = json!({
        "maximum": {"maximum": 100},
        "integer": {"type": "integer"},
        "multiple": {"multipleOf": 0.01},
        "constant": {"const": 1},
        "unique": {"uniqueItems": true},
    });
    let host = echo(json!({"properties": properties}), json!({})).await;
    let invalid = r#"{"maximum": 100.000000000000001, "integer": 1.00000000000000001,
        "multiple": 0.010000000000000000001, "constant": 1.00000000000000001}"#;
    let problem = send(&host, invalid).await.refused(422, "invalid_input", "");
    let expected = ["/constant", "/integer", "/maximum", "/multiple"];
    assert_eq!(pointers(&problem), expected);
    let valid = r#"{"maximum": 1e2, "integer": 1.0, "multiple": 19.99, "constant": 1.0,
        "unique": [1, 1.00000000000000001]}"#;
    send(&host, valid).await.ok();
}

#[tokio::test]
async fn an_idempotency_key_conflicts_when_numbers_differ_beyond_float_precision() {
    let host = echo(json!({}), json!({})).await;
    let submit = async |payload: &str| {
        let body = format!(r#"{{"task_type":"echo","payload":{payload}}}"#);
        let request = host.request(Method::POST, "tasks").body(body);
        let request = request.header("idempotency-key", "k");
        Answer::to(request).await.unwrap()
    };
    let first = submit(r#"{"a":0.1000000000000000055,"b":0.1000000000000000056}"#).await;
    let reordered = submit(r#"{"b": 0.1000000000000000056, "a": 0.1000000000000000055}"#).await;
    assert_eq!(first.ok()["task_id"], reordered.ok()["task_id"]);
    let swapped = submit(r#"{"a":0.1000000000000000056,"b":0.1000000000000000055}"#).await;
    swapped.refused(409, "conflict", "");
}

#[tokio::test]
async fn formats_are_asserted_in_both_schemas_of_a_version_that_asks_for_it() {
    let host = Host::start().await;
    let register = async |name, assert_formats: bool| {
        let contract = json!({
            "input_schema": {"properties": {"day": {"format": "date"}, "note": {"format": "custom"}}},
            "output_schema": {"properties": {"id": {"format": "uuid"}}},
            "assert_formats": assert_formats,
        });
        let text = manifest(name, json!({"contract": contract}));
        host.register(text, Some(&guest("echo"))).await
    };
    register("strict", true).await.ok();
    register("lenient", false).await.ok();
    let (invalid_day, invalid_id) = (json!({"day": "2027-02-31"}), json!({"id": "7"}));
    for payload in [&invalid_day, &invalid_id] {
        host.invoke("lenient", payload.clone()).await.ok();
    }
    let valid = json!({"day": "2028-02-29", "note": "any"});
    host.invoke("strict", valid).await.ok();
    (host.invoke("strict", invalid_day).await).refused(422, "invalid_input", "/day");
    (host.invoke("strict", invalid_id).await).refused(502, "invalid_output", "/id");
    (register("lenient", true).await).refused(409, "conflict", "contract");
}

#[tokio::test]
async fn openapi_nullable_accepts_null() {
    let schema = json!({"properties": {"note": {"type": "string", "nullable": true}}});
    let host = echo(schema.clone(), schema).await;
    let payload = json!({"note": null});
    assert_eq!(host.invoke("echo", payload.clone()).await.result(), payload);
    let answer = host.invoke("echo", json!({"note": 1})).await;
    answer.refused(422, "invalid_input", "/note");
}

#[tokio::test]
async fn a_hyphen_beside_a_class_escape_is_a_literal_as_in_javascript() {
    let host = echo(json!({"pattern": r"^[\w-.]+$"}), json!({})).await;
    host.invoke("echo", json!("a-b.c")).await.ok();
    let answer = host.invoke("echo", json!("a/b")).await;
    answer.refused(422, "invalid_input", "does not match");
}

#[tokio::test]
async fn a_lone_surrogate_is_replaced_in_a_result_and_named_in_a_payload() {
    // Overwrites the start of the result with `"ab\ud83d"`.
    let stores = (100..).zip(br#""ab\ud83d""#);
    let code =
        String::from_iter(stores.map(|(address, byte)| {
            format!("(i32.store8 (i32.const {address}) (i32.const {byte}))")
        }));
    let component = super::handmade::skill("", &code, 10);
    let host = Host::start().await;
    let text = manifest("echo", json!({}));
    host.register(text, Some(&component)).await.ok();
    assert_eq!(host.invoke("echo", json!(1)).await.result(), "ab\u{fffd}");
    let answer = send(&host, r#""ab\ud83d""#).await;
    answer.refused(422, "invalid_input", "unpaired UTF-16 surrogate");
}

#[tokio::test]
async fn a_new_project_asserts_formats_and_is_not_idempotent() {
    let directory = tempfile::tempdir().unwrap();
    for language in ["rust", "python", "js"] {
        let arguments = ["new", language, "--lang", language];
        run(skillhost(directory.path()).args(arguments)).await.ok();
        let text = fs::read(directory.path().join(language).join("skill.yaml")).unwrap();
        let manifest = skillhost_contract::Manifest::parse(&text).unwrap();
        assert!(manifest.contract.assert_formats && !manifest.idempotent);
    }
}
