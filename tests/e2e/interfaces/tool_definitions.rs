//! Contracts as tool definitions for model APIs.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Host, guest, manifest, python_client, run};

#[tokio::test]
async fn a_contract_is_exported_in_each_format_and_called_by_its_tool_name() {
    let host = Host::start().await;
    let fields = |version, input| json!({"version": version, "description": "Sums.", "contract": {"input_schema": input, "output_schema": {}}});
    let object = json!({"type": "object", "properties": {"a": {"type": "number"}}});
    for fields in [
        fields("1.0", json!({"type": "array"})),
        fields("2.0", object.clone()),
    ] {
        host.register(manifest("math.sum", fields), Some(&guest("echo")))
            .await
            .ok();
    }
    let wrapped = json!({"type": "object", "properties": {"input": {"type": "array", "items": {}}}, "required": ["input"], "additionalProperties": false});
    assert_eq!(
        host.get("tools?format=openai").await.ok()["tools"],
        json!([{"type": "function", "function": {"name": "math__sum", "description": "Sums.", "parameters": wrapped}}])
    );
    assert_eq!(
        host.cli(&["tools", "--format", "openai_responses"])
            .await
            .json(),
        json!([{"type": "function", "name": "math__sum", "description": "Sums.", "parameters": wrapped, "strict": false}])
    );
    assert_eq!(
        host.cli(&[
            "tools",
            "math.sum",
            "--format",
            "anthropic",
            "--version",
            "2"
        ])
        .await
        .json(),
        json!([{"name": "math__sum", "description": "Sums.", "input_schema": object}])
    );

    assert_eq!(
        host.post("tools/math__sum", json!({"input": [1, 2]}))
            .await
            .result(),
        json!([1, 2])
    );
    assert_eq!(
        host.post("tools/math__sum?version=2", json!({"a": 1}))
            .await
            .result(),
        json!({"a": 1})
    );
    host.post("tools/math__sum", json!({"a": 1}))
        .await
        .refused(422, "invalid_input", "`input`");
    host.cli(&["tools", "nothing", "--format", "openai"])
        .await
        .failed("no tool named nothing");
}

/// Registers an echo skill named `tool`, and returns its input schema, which is the same in every
/// format and over MCP.
async fn export_schema(host: &Host, input_schema: Value) -> Value {
    let fields = json!({"contract": {"input_schema": input_schema, "output_schema": {}}});
    host.register(manifest("tool", fields), Some(&guest("echo")))
        .await
        .ok();
    let exported = host.get("tools?format=anthropic").await.ok()["tools"][0]["input_schema"].take();
    let openai = host.get("tools?format=openai").await.ok();
    assert_eq!(openai["tools"][0]["function"]["parameters"], exported);
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let request = (host.request(Method::POST, "/mcp").json(&list))
        .header("accept", "application/json, text/event-stream");
    let listed = Answer::to(request).await.unwrap().ok();
    assert_eq!(listed["result"]["tools"][0]["inputSchema"], exported);

    let check = "import json, sys, jsonschema; jsonschema.Draft202012Validator.check_schema(json.loads(sys.argv[1]))";
    run(python_client().args(["-c", check, &exported.to_string()]))
        .await
        .ok();
    exported
}

#[tokio::test]
async fn property_names_that_model_apis_reject_are_exported_as_aliases_and_mapped_back() {
    let host = Host::start().await;
    let item = json!({"type": "object", "properties": {"größe": {"type": "number"}}, "additionalProperties": false});
    let exported = export_schema(
        &host,
        json!({
            "type": "object",
            "properties": {"ids[]": {"type": "array", "items": item}, "ids": {"type": "string"}},
            "required": ["ids[]"],
            "additionalProperties": false,
        }),
    )
    .await;
    let list_alias = exported["required"][0].as_str().unwrap();
    let list = &exported["properties"][list_alias];
    let size_alias = list["items"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    for alias in [list_alias, size_alias] {
        let is_valid = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        assert!(alias.chars().all(is_valid), "{alias}");
    }
    assert_eq!(list["description"], "The field `ids[]`.");

    let arguments = json!({list_alias: [{size_alias: 1}], "ids": list_alias});
    let expected = json!({"ids[]": [{"größe": 1}], "ids": list_alias});
    assert_eq!(
        host.post("tools/tool", arguments.clone()).await.result(),
        expected
    );
    assert_eq!(
        host.post("tools/tool", expected.clone()).await.result(),
        expected
    );
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "tool", "arguments": arguments}});
    assert_eq!(
        host.post("/mcp", call).await.ok()["result"]["structuredContent"],
        expected
    );
    for invalid in [
        json!({list_alias: [{size_alias: "1"}]}),
        json!({list_alias: [], "ids[]": []}),
    ] {
        host.post("tools/tool", invalid)
            .await
            .refused(422, "invalid_input", "ids[]");
    }
}

#[tokio::test]
async fn earlier_drafts_and_lookahead_are_exported_in_portable_form_and_still_enforced() {
    let host = Host::start().await;
    let exported = export_schema(&host, json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "type": "object",
        "properties": {
            "pair": {"type": "array", "items": [{"type": "string"}, {"type": "integer"}], "additionalItems": false},
            "rate": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "maximum": 1, "exclusiveMaximum": false},
            "code": {"type": "string", "pattern": "^(?!0)[0-9]+$"},
        },
    }))
    .await;
    assert_eq!(
        exported,
        json!({"type": "object", "properties": {
            "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}], "items": {}, "maxItems": 2},
            "rate": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
            "code": {"type": "string", "description": "Must match the regular expression `^(?!0)[0-9]+$`."},
        }})
    );
    let valid = json!({"pair": ["a", 1], "rate": 1, "code": "10"});
    assert_eq!(host.post("tools/tool", valid.clone()).await.result(), valid);
    for (name, invalid) in [
        ("pair", json!([1])),
        ("rate", json!(0)),
        ("code", json!("01")),
    ] {
        host.post("tools/tool", json!({name: invalid}))
            .await
            .refused(422, "invalid_input", name);
    }
}

#[tokio::test]
async fn a_parameter_with_no_type_is_exported_with_its_json_types() {
    let host = Host::start().await;
    let parameters = json!({"data": {}, "unit": {"enum": ["kg", "lb"]}});
    let exported = export_schema(&host, json!({"type": "object", "properties": parameters})).await;
    assert_eq!(
        exported["properties"],
        json!({
            "data": {"type": ["string", "number", "boolean", "object", "array", "null"], "items": {}},
            "unit": {"type": "string", "enum": ["kg", "lb"]},
        })
    );
}
