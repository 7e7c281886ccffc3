use serde_json::json;

use super::*;

const CLEAN: &str = "\
name: tax
version: 2.10
description: 按收入和税率计算税额 😀
contract:
  input_schema: {type: object, properties: {country: {enum: [NO, yes, 01234]}}}
  output_schema: {type: object, properties: {country: {enum: [NO, yes, 01234]}}}
runtime_constraints:
  max_memory_mb: 32
  python_version: 3.10
";

fn parse(text: &str) -> Manifest {
    Manifest::parse(text.as_bytes()).unwrap()
}

fn refusal(extra: &str) -> String {
    let error = Manifest::parse(format!("name: a\nversion: 1\n{extra}").as_bytes()).unwrap_err();
    assert_eq!(error.code, Code::InvalidManifest);
    error.to_string()
}

#[test]
fn text_that_looks_like_a_number_or_a_boolean_stays_text() {
    let manifest = parse(CLEAN);
    assert_eq!(manifest.version, Version::new(2, 10, 0));
    assert_eq!(
        manifest.runtime_constraints.python_version.as_deref(),
        Some("3.10")
    );
    let schema = manifest.contract.input_schema.unwrap();
    assert_eq!(
        schema["properties"]["country"]["enum"],
        json!(["NO", "yes", "01234"])
    );
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let clean = parse(CLEAN);
    let json = serde_json::to_string_pretty(&clean).unwrap();
    let anchored = CLEAN.replace("input_schema: ", "input_schema: &shape ");
    let anchored = anchored.replace(anchored.lines().nth(5).unwrap(), "  output_schema: *shape");
    for saved in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        format!("# 税\n---\n{}", CLEAN.replace('\n', "  # why\n")),
        CLEAN
            .replace("  max_", "  - max_")
            .replace("  python", "  - python"),
        anchored,
        json.replace("\"2.10.0\"", "2.10"),
        format!("\u{feff}{}", json.replace("  ", "\t").replace('\n', "\r\n")),
        json.replace('😀', "\\ud83d\\ude00"),
    ] {
        assert_eq!(parse(&saved), clean, "{saved}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(Manifest::parse(&utf16).unwrap(), clean);
    assert_eq!(serde_json::from_str::<Manifest>(&json).unwrap(), clean);
}

#[test]
fn text_in_an_unknown_encoding_is_refused_and_never_garbled() {
    let latin1 = b"name: a\nversion: 1\ndescription: caf\xe9 au lait\n";
    assert_eq!(
        Manifest::parse(latin1).unwrap_err().code,
        Code::InvalidManifest
    );
}

#[test]
fn a_misspelt_limit_does_not_become_no_limit() {
    assert!(refusal("runtime_constraints: {max_memroy_mb: 1}").contains("max_memroy_mb"));
    assert!(refusal("runtime_constraint: {}").contains("runtime_constraint"));
    assert!(refusal("runtime_constraints: [{max_fuel: 1}, {max_fuel: 2}]").contains("twice"));
    assert!(refusal("runtime_constraints: {max_fuel: 0}").contains("nonzero"));
    let own = parse("name: a\nversion: 1\nruntime_constraints: {x-gpu: true}");
    assert_eq!(own.runtime_constraints.extensions["x-gpu"], true);
}

#[test]
fn a_variant_cannot_widen() {
    let base = "runtime_constraints: {max_memory_mb: 16, allowed_hosts: [https://a.example]}\n";
    for (wider, key) in [
        ("max_memory_mb: 17", "max_memory_mb"),
        ("allowed_hosts: ['*.example']", "allowed_hosts"),
    ] {
        let text = format!("{base}variants: {{v: {{runtime_constraints: {{{wider}}}}}}}");
        assert!(refusal(&text).contains(key));
    }
    assert!(
        refusal("variants: {v: {runtime_constraints: {network_access: true}}}")
            .contains("network_access")
    );
}

#[test]
fn a_sandbox_variant_is_derived_unless_the_manifest_rules_it_out() {
    assert!(parse("name: a\nversion: 1").variant(SANDBOX).is_some());
    let never = "name: a\nversion: 1\nruntime_constraints: {sandbox_compatible: false}";
    assert!(parse(never).variant(SANDBOX).is_none());
    assert!(
        parse(&format!("{never}\nvariants: {{sandbox: {{}}}}"))
            .variant(SANDBOX)
            .is_some()
    );
}

#[test]
fn aliases_nesting_and_size_are_bounded() {
    let mut bomb =
        String::from("contract:\n  input_schema:\n    a0: &a0 [x, x, x, x, x, x, x, x]\n");
    for level in 1..12 {
        bomb += &format!(
            "    a{level}: &a{level} [{}]\n",
            vec![format!("*a{}", level - 1); 8].join(", ")
        );
    }
    refusal(&bomb);
    refusal(&format!(
        "contract: {{input_schema: {}{}}}",
        "[".repeat(200),
        "]".repeat(200)
    ));
    let huge = vec![b' '; limits::MANIFEST_BYTES + 1];
    assert_eq!(Manifest::parse(&huge).unwrap_err().code, Code::TooLarge);
}

#[test]
fn an_example_expects_some_fields_and_compares_numbers_by_value() {
    let manifest =
        parse("name: a\nversion: 1\nexamples: [{input: {}, output: {n: 2, list: [{a: 1}]}}]");
    let judge = |result| manifest.examples[0].judge(Ok(result));
    assert_eq!(
        judge(r#"{"n": 2.00, "list": [{"a": 1, "b": 2}], "more": 1}"#),
        None
    );
    assert_eq!(
        judge(r#"{"n": 2, "list": [{"a": 3}]}"#).unwrap(),
        "/list/0/a: expected 1, got 3"
    );
    assert_eq!(
        judge(r#"{"list": [{"a": 1}]}"#).unwrap(),
        "/n: expected 2, got nothing"
    );
}
