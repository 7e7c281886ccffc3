use skillhost_sdk::testing;

use super::*;

fn run_query(data: &str, query: &str) -> Result<String, Failure> {
    let input = format!(r#"{{"data": {data}, "query": {query:?}}}"#);
    testing::invoke(json_query, &input)
}

fn assert_errors(cases: &[(&str, &str)]) {
    for (query, expected_text) in cases {
        let result = run_query("1", query);
        assert!(
            matches!(&result, Err(Failure::InvalidInput(message)) if message.contains(expected_text)),
            "{query}: {result:?}"
        );
    }
}

#[test]
fn query_gives_the_results_of_jq() {
    let blocks = include_str!("jq_results.test").split("\n\n");
    for case in blocks.filter(|block| !block.starts_with('#')) {
        let [query, data, results @ ..] = &Vec::from_iter(case.lines())[..] else {
            panic!("a case needs a query and an input: {case}");
        };
        let expected = format!(r#"{{"results":[{}]}}"#, results.join(","));
        assert_eq!(run_query(data, query), Ok(expected), "{query}");
    }
}

#[test]
fn empty_and_halt_end_the_results() {
    assert_eq!(run_query("[]", ".[]").unwrap(), r#"{"results":[]}"#);
    assert_eq!(run_query("1", "., halt, 2").unwrap(), r#"{"results":[1]}"#);
}

#[test]
fn numbers_keep_every_digit() {
    let numbers = "[9007199254740993,0.1000000000000000055,1.10,1E+400]";
    let expected = format!(r#"{{"results":{numbers}}}"#);
    assert_eq!(run_query(numbers, ".[]"), Ok(expected));
}

#[test]
fn bad_queries_are_the_callers_fault() {
    assert_errors(&[
        (".[", "expected closing bracket at the end"),
        ("1 +", "expected term"),
        ("lenght", "undefined filter `lenght/0`"),
        (".a", "Cannot index number"),
        ("{(1): 2}", "as object key"),
        ("halt_error", "`halt_error`"),
    ]);
}

#[test]
fn unsupported_feature_is_an_error_that_try_does_not_catch() {
    assert_errors(&[
        ("(9007199254740993 + 2)?", "would round"),
        (r#"try ("a" | test("a"; "l")) catch 0"#, "regex flag `l`"),
        (r#"try ("a" | test("\\h")) catch 0"#, "it uses `\\h`"),
        (r#"("2024" | strptime("%Y"))?"#, "does not support"),
        ("label $out | (break $out)?", "`break` out of `try`"),
        (r#"("ß" | test("SS"; "i"))?"#, "ignoring case"),
        (r#"("m²" | test("m\\b"))?"#, "word boundary"),
        (". as [$a] ?// $a | $a", "unsupported feature"),
    ]);
}
