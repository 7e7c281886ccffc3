//! What is read of an MCP message in place is what its tree holds.
#![no_main]

#[allow(dead_code, reason = "it also writes messages")]
#[path = "../../host/server/src/mcp/message.rs"]
mod message;

use libfuzzer_sys::fuzz_target;
use message::{Message, is_object};
use serde_json::{Value, json};

fuzz_target!(|text: &str| {
    let (Ok(message), Ok(tree)) = (Message::read(text.as_bytes()), text.parse::<Value>()) else {
        return;
    };
    let Message {
        id, method, params, ..
    } = message;
    assert_eq!(tree["jsonrpc"], "2.0");
    assert_eq!(json!([id, method]), json!([tree["id"], tree["method"]]));
    let own = &tree["params"];
    let version = &own["_meta"]["io.modelcontextprotocol/protocolVersion"];
    assert_eq!(
        json!([params.name, params.request_id, params.meta.version]),
        json!([own["name"], own["requestId"], version])
    );
    let arguments = params
        .arguments
        .map(|it| it.get().parse::<Value>().unwrap());
    assert_eq!(arguments.unwrap_or_default(), own["arguments"]);
    assert_eq!(
        params.arguments.is_some_and(is_object),
        own["arguments"].is_object()
    );
});
