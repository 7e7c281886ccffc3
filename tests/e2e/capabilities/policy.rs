//! What the operator controls, and can see.

use serde_json::json;

use crate::harness::{Host, patient, until};

#[tokio::test]
async fn a_rate_limit_holds_for_its_skill_or_key_alone() {
    for table in ["skills.probe", "keys.bot"] {
        let host = Host::with_probe(format!("{table}.rate_per_second = 1"), json!({})).await;
        host.add_probe("other", json!({})).await;
        let bot = host.key(json!({"name": "bot", "role": "agent"})).await;
        let count = json!({"op": "count"});
        let answers =
            futures_util::future::join_all((0..20).map(|_| bot.probe(count.clone()))).await;
        assert!(answers.iter().any(|answer| answer.status == 200));
        let refusal = answers
            .into_iter()
            .find(|answer| answer.status != 200)
            .unwrap();
        assert!(refusal.headers.contains_key("retry-after"));
        refusal.refused(429, "rate_limited", &format!("{table}.rate_per_second"));
        for _ in 0..5 {
            host.invoke("other", count.clone()).await.result();
        }
        until("the rate refills", async || {
            bot.probe(count.clone()).await.status == 200
        })
        .await;
    }
}

#[tokio::test]
async fn a_concurrency_limit_holds_across_a_reload_and_ends_with_the_call() {
    for table in ["skills.probe", "keys.bot"] {
        let config = patient(&format!("{table}.max_concurrent = 1"));
        let host = Host::with_probe(&config, json!({})).await;
        host.add_probe("other", json!({})).await;
        let bot = host.key(json!({"name": "bot", "role": "agent"})).await;
        let (sleeper, count) = (bot.start_sleeper(), json!({"op": "count"}));
        host.until_running(1).await;
        host.reconfigure(&config).await;
        let saying = format!("{table}.max_concurrent");
        bot.probe(count.clone())
            .await
            .refused(429, "rate_limited", &saying);
        host.invoke("other", count.clone()).await.result();
        sleeper.abort();
        until("the turn is free", async || {
            bot.probe(count.clone()).await.status == 200
        })
        .await;
    }
}

#[tokio::test]
async fn a_skill_and_a_key_each_have_ceilings() {
    let config = "skills.probe.max_memory_mb = 16\nkeys.bot.max_memory_mb = 8";
    let host = Host::with_probe(config, json!({})).await;
    let bot = host.key(json!({"name": "bot", "role": "agent"})).await;
    let allocate = |mb: u32| json!({"op": "allocate", "mb": mb});
    assert_eq!(host.probe(allocate(9)).await.result(), 9);
    bot.probe(allocate(9))
        .await
        .refused(502, "memory_exceeded", "entry for the key");
    host.probe(allocate(17))
        .await
        .refused(502, "memory_exceeded", "entry for the skill");
}

#[tokio::test]
async fn sighup_takes_a_good_file_and_a_bad_one_leaves_the_old_in_force() {
    let setting = |value: &str| format!("skills.probe.config.mode = '{value}'\n");
    let host = Host::with_probe(setting("first"), json!({"config": ["mode"]})).await;
    let mode = async || {
        host.probe(json!({"op": "config", "key": "mode"}))
            .await
            .result()
    };
    assert_eq!(mode().await, "first");
    host.reconfigure(&setting("second")).await;
    assert_eq!(mode().await, "second");
    for fault in [
        "max_fule = 1",
        "[broken",
        "skills.probe.secrets.k.file = 'missing'",
    ] {
        host.reconfigure(&(setting("third") + fault)).await;
        assert_eq!(mode().await, "second");
    }
    assert!(host.log().contains("max_fule"));
    host.reconfigure("").await;
    assert!(mode().await.is_null());
}

#[tokio::test]
async fn one_command_shows_a_grant_and_where_each_value_came_from() {
    let config = "limits.ceiling.max_memory_mb = 100
        [skills.probe]
        allowed_hosts = ['http://127.0.0.1:1']
        state_quota_mb = 2";
    let limits = json!({"max_memory_mb": 200, "max_fuel": 7_000_000, "allowed_hosts": ["http://127.0.0.1:1"]});
    let fields = json!({"runtime_constraints": limits, "state": true, "secrets": ["key"]});
    let host = Host::with_probe(config, fields).await;
    let rows = async |options: &[&str]| {
        let table = host
            .cli(&[&["grants", "probe@1.0"], options].concat())
            .await
            .ok()
            .stdout;
        Vec::from_iter(
            table
                .lines()
                .skip(1)
                .map(|row| Vec::from_iter(row.split_whitespace()).join(" ")),
        )
    };
    assert_eq!(
        rows(&[]).await,
        [
            "max_memory_mb 100 no [limits.ceiling] lowers it from 200",
            "max_fuel 7000000 yes the manifest",
            "max_execution_time_ms 5000 yes [limits.default]",
            "allowed_hosts http://127.0.0.1:1 yes [skills.probe] allows http://127.0.0.1:1",
            r#"secrets key no add to [skills.probe]: secrets."key" = { env = "VARIABLE" }"#,
            "state true yes [skills.probe], 2 MB",
        ]
    );
    assert_eq!(
        rows(&["--variant", "sandbox"]).await[3],
        "allowed_hosts http://127.0.0.1:1 no the variant rules it out"
    );
    let bot = host.key(json!({"name": "bot", "role": "agent"})).await;
    bot.get("skills/probe/1.0/grant")
        .await
        .refused(403, "forbidden", "");
}
