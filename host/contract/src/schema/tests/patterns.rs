use fastrand::Rng;
use serde_json::json;

use super::schema;
use crate::Schema;

fn generate_pattern(rng: &mut Rng, depth: u32) -> String {
    const ATOMS: [&str; 12] = [
        "a", "b", "é", ".", "[ab]", "[^a]", r"\d", r"\w", r"\s", r"\p{L}", "^", "$",
    ];
    const QUANTIFIERS: [&str; 7] = ["*", "+", "?", "{2}", "{1,3}", "*?", "{2,}"];
    if depth == 0 {
        return ATOMS[rng.usize(..ATOMS.len())].into();
    }
    let [first, second] = [(); 2].map(|()| {
        let depth = rng.u32(..depth);
        generate_pattern(rng, depth)
    });
    match rng.u8(..9) {
        0..=2 => first + &second,
        3 => format!("(?:{first}|{second})"),
        4 | 5 => format!("({first}){}", QUANTIFIERS[rng.usize(..QUANTIFIERS.len())]),
        6 => format!("(?={first}){second}"),
        7 => format!("(?!{first}){second}"),
        _ => format!("{first}(?<{}[ab]1?)", if rng.bool() { '=' } else { '!' }),
    }
}

#[test]
fn random_patterns_match_what_fancy_regex_matches() {
    let mut rng = Rng::with_seed(3);
    let mut outcome_counts = [0; 2];
    for _ in 0..300 {
        let pattern = generate_pattern(&mut rng, 5);
        let translated = jsonschema_regex::to_rust_regex(&pattern).unwrap();
        let reference = fancy_regex::Regex::new(&translated).unwrap();
        let schema = schema(json!({"pattern": pattern}));
        for _ in 0..30 {
            let characters = (0..rng.usize(..7)).map(|_| ['a', 'b', 'é', '1', ' '][rng.usize(..5)]);
            let text = String::from_iter(characters);
            let expected = reference.is_match(&text).unwrap();
            let matches = schema.check_output(&json!(text).to_string()).is_ok();
            assert_eq!(matches, expected, "{pattern} on {text:?}");
            outcome_counts[usize::from(matches)] += 1;
        }
    }
    assert!(outcome_counts.iter().all(|count| *count > 1000));
}

#[test]
fn patterns_have_their_javascript_meaning() {
    for (pattern, matching, other) in [
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[.-\d]+$", "1-.", "/"),
        (r"^[+--\d]+$", "+,-1", "."),
        (r#"^(["'])(?:(?!\1).)*\1$"#, r#"'a"b'"#, r#"'a'b'"#),
        (r"^(?:(a)|b)\1c$", "bc", "ac"),
        (r"^(?<letter>a*)*b\k<letter>$", "aaba", "ba"),
        (r"(?<=(\d)\d+)x\1", "123x1", "123x4"),
        (r"(?=a)a\b", "aé", "ab"),
        (r"^(?!x)[\x80-\xFF]\xE9$", "ÿé", "aé"),
        (r"^\p{Lu}[\p{L} ]{0,100}$", "Åse Ødegård", "åse"),
    ] {
        let schema = schema(json!({"pattern": pattern}));
        let matches = |text: &str| schema.check_output(&json!(text).to_string()).is_ok();
        assert!(matches(matching) && !matches(other), "{pattern}");
    }
}

#[test]
fn an_invalid_pattern_is_refused_with_its_location_and_cause() {
    let error = Schema::compile(&json!({"items": {"pattern": "^[a-z"}})).unwrap_err();
    assert!(error.starts_with("at /items: "), "{error}");
    assert!(error.contains("unclosed character class"), "{error}");
}

#[test]
fn nested_repetition_is_decided_in_linear_time() {
    let text = json!("a".repeat(20_000) + "!").to_string();
    for pattern in ["^(a+)+$", r"^(\p{L}+\s?)+$", "(?!b)(a|aa)+$"] {
        let error = schema(json!({"pattern": pattern})).check_input(&text);
        assert!(error.unwrap_err().detail.contains("does not match"));
    }
}
