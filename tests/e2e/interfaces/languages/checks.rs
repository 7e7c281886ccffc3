//! What the probe must do, in whichever language it is written.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::Project;
use crate::harness::{Upstream, guest, manifest};

impl Project {
    pub async fn check_chance_and_time(&self) {
        let now = || {
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap()
                .as_millis() as u64
        };
        let mut samples = Vec::new();
        for _ in 0..2 {
            let (before, sample, after) = (
                now(),
                self.probe("sample", json!(null)).await.result(),
                now(),
            );
            assert!(
                (before - 1..=after).contains(&sample["now_ms"].as_u64().unwrap()),
                "{sample}"
            );
            assert!(sample["slept_ms"].as_f64().unwrap() >= 19.0, "{sample}");
            samples.push(sample);
        }
        for (source, value) in samples[0]["random"].as_object().unwrap() {
            assert_ne!(value, &samples[1]["random"][source], "{source}");
        }
        let task = json!({"task_type": "probe", "payload": {"do": "sample"}, "variant": "fixed"});
        let fixed = async || self.host.post("invoke", task.clone()).await.result()["random"].take();
        assert_eq!(fixed().await, fixed().await);
    }

    pub async fn check_limits(&self) {
        let large = json!(vec![json!({"id": 1, "name": "a row of a table"}); 30_000]);
        assert!(self.probe("echo", large.clone()).await.result()["value"] == large);
        for text in ["a".repeat(1_000_000), "aé宽🙂".repeat(100_000)] {
            let echoed = self.probe("echo", json!(text)).await.ok();
            assert!(echoed["result"]["value"] == text);
            // A loop over the characters in the interpreter would burn several times this.
            let fuel = echoed["usage"]["fuel"].as_u64().unwrap();
            assert!(fuel < 500_000_000, "{fuel}");
        }
        let worked = self.probe("work", json!(null)).await.ok();
        let default_fuel = 5_000_000_000;
        assert!(
            worked["usage"]["fuel"].as_u64().unwrap() > default_fuel,
            "{worked}"
        );
    }

    pub async fn check_services(&self) {
        let exact = json!([u64::MAX, i64::MIN, 0.1, "é😀\0", {"a": null}]);
        let echoed = self.probe("echo", exact.clone()).await.result();
        assert_eq!(echoed, json!({"value": exact, "greeting": "hello"}));

        let outcome = self.probe("context", json!(null)).await.ok();
        let context = json!({"caller": "admin", "task": outcome["task_id"], "locale": "fr"});
        assert_eq!(outcome["result"], context);

        let echo = manifest(
            "echo",
            json!({"contract": {"input_schema": {"type": "array"}, "output_schema": {}}}),
        );
        self.host.register(echo, Some(&guest("echo"))).await.ok();
        let call = async |task, payload: &Value| {
            self.probe("call", json!({"task": task, "payload": payload}))
                .await
        };
        assert_eq!(call("echo", &exact).await.result()["value"], exact);
        call("echo", &json!(1))
            .await
            .refused(422, "invalid_input", "input schema");

        for count in 1..=2 {
            let state = json!({"count": count, "text": "é", "keys": ["count", "text"]});
            assert_eq!(self.probe("state", json!(null)).await.result(), state);
        }
    }

    pub async fn check_http(&self) {
        let fetch = async |path: &str| {
            self.probe("fetch", json!(format!("{}{path}", self.upstream.url)))
                .await
        };
        let answer = json!({"status": 200, "json": {"answer": 42}});
        assert_eq!(fetch("/307").await.result(), answer);
        let seen = &self.upstream.seen()[1];
        assert_eq!((&*seen.method, &*seen.path), ("POST", "/end?q=1"));
        assert_eq!(seen.headers["authorization"], "own");
        assert_eq!(seen.json["text"], "é".repeat(5000));

        assert_eq!(fetch("/303?a b").await.result(), answer);
        assert_eq!(self.upstream.seen()[2].path, "/303?a%20b");
        let seen = &self.elsewhere.seen()[0];
        assert_eq!((&*seen.method, &*seen.text), ("GET", ""));
        assert!(!seen.headers.contains_key("authorization"));
        fetch("/loop")
            .await
            .refused(502, "skill_failed", "more than 5 redirects");

        let ungranted = Upstream::answering(json!(null)).await;
        self.probe("fetch", json!(ungranted.url))
            .await
            .refused(502, "skill_failed", "probe@1.0.0");
        assert_eq!(ungranted.connections(), 0);
    }

    pub async fn check_failures_and_logs(&self) {
        let fail = async |kind: &str| self.probe("fail", json!(kind)).await;
        fail("input")
            .await
            .refused(422, "invalid_input", "on purpose");
        fail("down")
            .await
            .refused(502, "skill_failed", "depends on: on purpose");
        let local = async |input: &str| self.cli(&["run", ".", "--input", input]).await;
        let logged = local(r#"{"do": "log"}"#).await.ok().stderr;
        assert!(
            logged.contains("printed") && logged.contains(": logged"),
            "{logged}"
        );
        local(r#"{"do": "fail"}"#).await.failed("Error: on purpose");
        local(r#"{"do": "state"}"#).await.failed("state: true");
    }
}
