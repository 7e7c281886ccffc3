//! Finding skills.

use serde_json::json;

use super::{ids, listed, register_echo};
use crate::harness::{Host, manifest, sample};

#[tokio::test]
async fn each_filter_narrows_and_text_is_ranked() {
    let host = Host::start().await;
    for file in ["estimate_tax.v2.0.yaml", "hello_world.v1.0.yaml"] {
        host.register(sample(file), None).await.ok();
    }
    register_echo(&host, "1.0", json!({"description": "Repeats a tax form."}))
        .await
        .ok();
    register_echo(
        &host,
        "2.3",
        json!({"status": "staged", "runtime_constraints": {"x-gpu": false}}),
    )
    .await
    .ok();
    let [tax, hello, first, second] = [
        "estimate_tax@2.0.0",
        "hello_world@1.0.0",
        "echo@1.0.0",
        "echo@2.3.0",
    ];
    for (query, expected) in [
        (
            "tag=&constraint=&min_version=&q=",
            vec![second, first, tax, hello],
        ),
        ("tag=tax&tag=currency", vec![tax]),
        ("tag=tax&tag=demo", vec![]),
        ("owner=dev-team", vec![hello]),
        ("status=staged", vec![second]),
        ("constraint=sandbox_compatible:true", vec![hello]),
        ("constraint=required_packages:numpy==1.24.3", vec![tax]),
        ("constraint=x-gpu:false", vec![second]),
        ("min_version=2.1", vec![second]),
        ("version=%5E2", vec![second, tax]),
        ("q=TAX", vec![tax, first]),
        ("q=tax+form", vec![first]),
        ("q=税率", vec![tax]),
        ("q=帮我计算税额", vec![tax]),
        ("q=%25", vec![]),
    ] {
        assert_eq!(listed(&host, query).await, expected, "{query}");
    }
    let echo = &host.get("skills?q=repeats").await.ok()["skills"][0];
    assert_eq!(
        echo["variants"],
        json!({"sandbox": {"sandbox_compatible": true}})
    );
    host.get("skills?tga=tax")
        .await
        .refused(400, "bad_request", "tga");
    assert_eq!(
        ids(&host
            .cli(&["skills", "问好", "--owner", "dev-team", "--json"])
            .await
            .json()),
        [hello]
    );
}

#[tokio::test]
async fn pages_neither_skip_nor_repeat_while_skills_are_added() {
    let host = Host::start().await;
    let add = async |name: String| host.register(manifest(&name, json!({})), None).await.ok();
    for index in 0..7 {
        add(format!("m{index}")).await;
    }
    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = host
            .get(&format!("skills?limit=3&cursor={after}"))
            .await
            .ok();
        seen.extend(ids(&page));
        cursor = page["next"].as_str().map(str::to_owned);
        add(format!("a{}", seen.len())).await;
    }
    assert_eq!(
        seen,
        Vec::from_iter((0..7).map(|index| format!("m{index}@1.0.0")))
    );
}
