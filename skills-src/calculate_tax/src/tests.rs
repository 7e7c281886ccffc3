use skillhost_sdk::testing::{self, HttpAnswer};

use super::*;

const IN_USD: &str = r#"{"income": 1000, "tax_rate": 0.2, "currency": "USD"}"#;

fn run(input: &str) -> Result<(String, bool), Failure> {
    let output = calculate_tax(serde_json::from_str(input).unwrap())?;
    assert_eq!(output.currency, "CNY");
    Ok((output.tax_amount.to_string(), output.cache_hit))
}

#[test]
fn tax_is_decimal_and_rounds_half_up() {
    for (income, tax_rate, tax) in [
        ("100000", "0.2", "20000"),
        ("10.05", "0.1", "1.01"),
        ("1.25", "0.1", "0.13"),
        ("1.2499999999999999999", "0.1", "0.12"),
        ("9007199254740993", "0.1", "900719925474099.3"),
        ("1E+5", "2e-1", "20000"),
        ("-0.0", "0.45", "0"),
    ] {
        let input = format!(r#"{{"income": {income}, "tax_rate": {tax_rate}}}"#);
        assert_eq!(run(&input), Ok((tax.into(), false)));
    }
    assert_eq!(testing::http_requests(), []);
}

#[test]
fn given_rate_converts_only_a_foreign_income() {
    let input = r#"{"income": 1000, "tax_rate": 0.2, "currency": "USD", "exchange_rate": 7.1}"#;
    assert_eq!(run(input), Ok(("1420".into(), false)));
    assert_eq!(run(&input.replace("USD", "CNY")), Ok(("200".into(), false)));
    assert_eq!(testing::http_requests(), []);
}

#[test]
fn rate_comes_from_the_configured_service() {
    let answer = HttpAnswer::new(200).body(r#"{"date": "today", "USD": 7.25}"#);
    testing::answer_http("GET", "https://bank.example/fx", answer);
    testing::set_config("rates_url", "https://bank.example/fx");
    assert_eq!(run(IN_USD), Ok(("1450".into(), false)));
}

#[test]
fn answer_with_an_age_is_a_cache_hit() {
    let answer = HttpAnswer::new(200)
        .header("Age", "60")
        .body(r#"{"USD": 7.2}"#);
    testing::answer_http("GET", rates::DEFAULT_URL, answer);
    assert_eq!(run(IN_USD), Ok(("1440".into(), true)));
}

#[test]
fn no_usable_rate_is_unavailable() {
    assert!(matches!(run(IN_USD), Err(Failure::Unavailable(_))));
    for (status, body) in [
        (500, r#"{"USD": 7.2}"#),
        (200, r#"{"EUR": 7.8}"#),
        (200, r#"{"USD": 0}"#),
        (200, r#"{"USD": -7.2}"#),
        (200, r#"{"USD": null}"#),
        (200, "<html>"),
    ] {
        testing::answer_http(
            "GET",
            rates::DEFAULT_URL,
            HttpAnswer::new(status).body(body),
        );
        assert!(
            matches!(run(IN_USD), Err(Failure::Unavailable(_))),
            "{body}"
        );
    }
}

#[test]
fn unworkable_numbers_are_refused_by_name() {
    for (income, rate, problem) in [
        ("1", "0", "exchange_rate must be greater"),
        ("1", "-7", "exchange_rate must be greater"),
        ("1e300", "7", "income is too large"),
        ("1e22", "1", "income is too large"),
        ("1e20", "1e20", "income is too large"),
        (
            "1",
            "1.00000000000000000000000000000001e0",
            "exchange_rate is too",
        ),
    ] {
        let input = format!(
            r#"{{"income": {income}, "tax_rate": 0.2, "currency": "EUR", "exchange_rate": {rate}}}"#
        );
        let result = run(&input);
        assert!(
            matches!(&result, Err(Failure::InvalidInput(message)) if message.contains(problem)),
            "{result:?}"
        );
    }
}
