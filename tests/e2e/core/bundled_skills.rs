//! The results of the skills in `skills-src` as components, under the default limits. Their unit
//! tests cover the many small cases.

use serde_json::{Value, json};

use crate::harness::{Host, example_skill};

/// Starts a host with the skill `name`. Fuel and memory keep their defaults, which do not depend on
/// the machine's load as the time limit does.
async fn start_host_with_skill(name: &str) -> Host {
    let host = Host::start().await;
    let (manifest, component) = example_skill(name);
    let constraints = "runtime_constraints:\n";
    let manifest = manifest.replace(
        constraints,
        &format!("{constraints}  max_execution_time_ms: 60000\n"),
    );
    host.register(&manifest, Some(&component)).await.ok();
    host
}

#[tokio::test]
async fn csv_stats_sums_a_bank_export_of_50_000_rows() {
    let host = start_host_with_skill("csv_stats").await;
    let rows = (0..50_000)
        .map(|index| format!("04.01.2027;\"Shop {index}, Rome\";12.500;-1.003,80 €\r\n"));
    let rows = String::from_iter(rows);
    let csv = format!(
        "\u{feff}Statement;;;\r\nDate;Payee;Points;Amount\r\n{rows}Total;;;-50.190.000,00 €\r\n"
    );
    let output = host.invoke("csv_stats", json!({"csv": csv})).await.result();
    assert_eq!(output["rows"], 50_000);
    assert_eq!(output["columns"][2]["summary"]["sum"], 625_000_000);
    assert_eq!(output["columns"][3]["summary"]["sum"], -50_190_000);
}

#[tokio::test]
async fn csv_stats_result_is_valid_for_ids_that_resemble_extreme_numbers() {
    let host = start_host_with_skill("csv_stats").await;
    let csv = "id,large,small\n12345,9e299,1e-299\n2e400,9e299,3e-299\n";
    let output = host.invoke("csv_stats", json!({"csv": csv})).await.result();
    let kinds = [0, 1, 2].map(|index| output["columns"][index]["kind"].clone());
    assert_eq!(kinds, ["mixed", "numeric", "numeric"]);
}

#[tokio::test]
async fn html_to_markdown_converts_a_table_of_10_000_rows() {
    let host = start_host_with_skill("html_to_markdown").await;
    let rows =
        "<tr><th scope=row><a href=/basic>Basic</a><td>10<sup>6</sup><td><s>9</s> 5".repeat(10_000);
    let html = format!("<table><tr><th>Plan<th>Calls<th>Price{rows}</table>");
    let output = host
        .invoke("html_to_markdown", json!({"html": html}))
        .await
        .result();
    let expected_rows = "\n| [Basic](/basic) | 10<sup>6</sup> | ~~9~~ 5 |".repeat(10_000);
    let expected = format!("| Plan | Calls | Price |\n| --- | --- | --- |{expected_rows}");
    assert!(
        output["markdown"] == expected,
        "{:.200}",
        output.to_string()
    );
}

#[tokio::test]
async fn html_to_markdown_does_not_overflow_the_stack_at_its_nesting_limit() {
    let host = start_host_with_skill("html_to_markdown").await;
    for (opening_tags, count) in [
        ("<div>", 158),
        ("<span>", 158),
        ("<blockquote>", 158),
        ("<sup>", 158),
        ("<ul><li>", 79),
        ("<table><td>a<td>", 39),
    ] {
        let payload = json!({"html": opening_tags.repeat(count) + "text"});
        let output = host.invoke("html_to_markdown", payload).await.result();
        assert!(output["markdown"].as_str().unwrap().contains("text"));
    }
}

#[tokio::test]
async fn json_query_transforms_20_000_records() {
    let host = start_host_with_skill("json_query").await;
    let records =
        (0..20_000).map(|id| json!({"id": id, "name": format!("Été {id}"), "price": 2.5}));
    let data = Value::from_iter(records);
    for (query, expected) in [
        (
            r#"del(.[0, 2]) | .[:2] | map(.id) + [null] | join(",")"#,
            json!("1,3,"),
        ),
        (r#".[].tax.rate = 10 / 2 | "\(.[-1].tax.rate)""#, json!("5")),
        (
            r#"reduce .[] as $row ({}; .["k\($row.id % 2)"] += [$row]) | .k1 | length"#,
            json!(10_000),
        ),
        (
            "INDEX(.id) | with_entries(.value |= .price) | add",
            json!(50_000),
        ),
        (
            r#"map(.name | gsub("^\\w+ "; "") | tonumber) | max"#,
            json!(19_999),
        ),
        (
            r#"map([.id, .name] | @csv) | join("\n") | split("\n")[-1]"#,
            json!("19999,\"Été 19999\""),
        ),
        (
            "walk(numbers |= . * 2) | group_by(.price) | map(length)",
            json!([20_000]),
        ),
    ] {
        let payload = json!({"data": data, "query": query});
        let output = host.invoke("json_query", payload).await.result();
        assert_eq!(output["results"], json!([expected]), "{query}");
    }
}
