//! Signatures on the callbacks of tasks that were published at an edge.

use serde_json::json;
use skillhost_client::{Client, verify_callback};

use super::{QUICK, Site, greeting, publish};
use crate::harness::Upstream;

#[tokio::test]
async fn callers_secret_at_the_edge_verifies_callbacks_from_both_hub_and_edge() {
    let config = [Upstream::ALLOW_CALLBACKS, QUICK, "fallback_mode = 'direct'"].concat();
    let mut site = Site::start(&config).await;
    site.hub.reconfigure(Upstream::ALLOW_CALLBACKS).await;
    let receiver = Upstream::answering(json!({})).await;
    let caller = site.edge.key(json!({"name": "a", "role": "agent"})).await;
    let other = site.edge.key(json!({"name": "b", "role": "agent"})).await;
    let mut task = greeting();
    task["callback_url"] = json!(receiver.url);

    publish(&caller, task.clone()).await;
    let from_hub = receiver.wait_for_request(0).await;
    site.cut_off(5).await;
    publish(&caller, task).await;
    let from_edge = receiver.wait_for_request(1).await;
    assert_eq!(from_edge.json["route"]["route_to"], "local");

    for request in [from_hub, from_edge] {
        assert!(request.headers.contains_key("webhook-signature"));
        for (api, expected) in [(&caller, true), (&other, false)] {
            let client = Client::new(&api.url, &api.token).unwrap();
            let secret = client.get_callback_secret().await.unwrap();
            let verdict = verify_callback(&secret, &request.headers, request.text.as_bytes());
            assert_eq!(verdict.is_ok(), expected);
        }
    }
}
