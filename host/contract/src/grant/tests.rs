use super::*;

const GREEDY: &str = "
name: report
version: 1
runtime_constraints: {allowed_hosts: ['*.example'], max_memory_mb: 9000, max_fuel: 7}
config: [locale]
secrets: [api_key]
directories: [/templates]
state: true
calls: [tax]
variants:
  small: {runtime_constraints: {max_memory_mb: 8, max_execution_time_ms: 9000, allowed_hosts: [a.example]}}
";

const GENEROUS: &str = r#"
[skills.report]
allowed_hosts = ["a.example", "b.example", "other.test"]
config = { locale = "zh-CN", unasked = 1 }
secrets = { api_key = { env = "KEY" } }
directories = { "/templates" = { path = "/srv" }, "/unasked" = { path = "/" } }
state_quota_mb = 1
calls = ["tax", "unasked"]
"#;

fn grant(manifest: &str, variant: Option<&'static str>, config: &str) -> Grant {
    let manifest = Manifest::parse(manifest.as_bytes()).unwrap();
    Grant::of(
        &manifest,
        Execution::Compiled,
        variant.map(Name::fixed).as_ref(),
        &Config::parse(config).unwrap(),
    )
    .unwrap()
}

fn reach(grant: &Grant, url: &str) -> Result<(), String> {
    grant.check_origin(&Origin::of(&url.parse().unwrap()).unwrap())
}

#[test]
fn an_author_cannot_grant_anything() {
    let grant = grant(GREEDY, None, "");
    assert!(!grant.could_have_effects());
    assert!(grant.config.is_empty() && grant.secrets.is_empty() && grant.directories.is_empty());
    assert_eq!(grant.memory_mb, Limit::new(512, Source::Ceiling));
    assert_eq!(grant.fuel, Limit::new(7, Source::Manifest));
    assert_eq!(grant.time_ms, Limit::new(5000, Source::Default));
    let report = grant.report(&Manifest::parse(GREEDY.as_bytes()).unwrap());
    let missing: Vec<_> = report
        .lines
        .iter()
        .filter(|line| !line.granted)
        .map(|line| line.item.as_str())
        .collect();
    assert_eq!(
        missing,
        [
            "max_memory_mb",
            "allowed_hosts",
            "config",
            "secrets",
            "directories",
            "state",
            "calls"
        ]
    );
}

#[test]
fn a_skill_gets_only_what_it_asks_for_and_is_given() {
    let grant = grant(GREEDY, None, GENEROUS);
    assert_eq!(
        (
            grant.config.len(),
            grant.directories.len(),
            grant.calls.len()
        ),
        (1, 1, 1)
    );
    assert_eq!(reach(&grant, "https://b.example"), Ok(()));
    assert!(
        reach(&grant, "https://other.test")
            .unwrap_err()
            .contains("manifest does not ask")
    );
    assert!(grant.state.unwrap().live);
}

#[test]
fn a_denial_names_a_line_that_allows_it() {
    let denial = reach(&grant(GREEDY, None, ""), "https://c.example/x").unwrap_err();
    let (_, line) = denial.split_once("skillhost.toml:").unwrap();
    assert_eq!(
        reach(&grant(GREEDY, None, line), "https://c.example/x"),
        Ok(())
    );
}

#[test]
fn a_variant_only_narrows_and_never_has_the_live_state() {
    let small = grant(GREEDY, Some("small"), GENEROUS);
    assert_eq!((small.memory_mb.value, small.time_ms.value), (8, 5000));
    assert!(
        reach(&small, "https://a.example").is_ok() && reach(&small, "https://b.example").is_err()
    );
    assert!(!small.state.unwrap().live);

    let sandbox = grant(GREEDY, Some("sandbox"), GENEROUS);
    assert!(
        !sandbox.network.is_open() && sandbox.secrets.is_empty() && sandbox.directories.is_empty()
    );
    assert_eq!(sandbox.config["locale"], "zh-CN");
}

#[test]
fn a_draft_gets_no_operator_grants() {
    let draft = grant(&format!("{GREEDY}status: draft"), None, GENEROUS);
    assert!(!draft.could_have_effects() && draft.config.is_empty() && draft.secrets.is_empty());
}

#[test]
fn an_interpreter_gets_more_by_default_and_never_more_than_the_operator_wrote() {
    let limits = |asked: &str, config: &str| {
        let manifest = format!("{{name: a, version: 1, runtime_constraints: {{{asked}}}}}");
        let manifest = Manifest::parse(manifest.as_bytes()).unwrap();
        let config = Config::parse(config).unwrap();
        let grant = Grant::of(&manifest, Execution::Interpreted, None, &config).unwrap();
        (grant.memory_mb.value, grant.fuel.value)
    };
    assert_eq!(limits("", ""), (128, 50_000_000_000));
    assert_eq!(limits("max_fuel: 7", ""), (128, 7));
    for table in [
        "limits.default",
        "limits.interpreted",
        "limits.ceiling",
        "skills.a",
    ] {
        assert_eq!(limits("", &format!("{table}.max_fuel = 7")), (128, 7));
    }
    let both = "limits.default.max_fuel = 7\nlimits.interpreted.max_fuel = 70";
    assert_eq!(limits("", both), (128, 70));
}
