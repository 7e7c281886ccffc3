use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillhost_sdk::{Failure, Number, export, skill, testing};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Reading {
    /// As measured.
    #[schemars(range(min = 0))]
    exact: Number,
    #[serde(default)]
    float: f64,
}

#[skill]
fn echo(reading: Reading) -> Result<Reading, Failure> {
    Ok(reading)
}

#[test]
fn numbers_pass_through_exactly() {
    for exact in [
        "9007199254740993",
        "0.1000000000000000055",
        "-1.50",
        "1E400",
    ] {
        let json = format!(r#"{{"exact":{exact},"float":0.21291890726713458}}"#);
        assert_eq!(testing::invoke(echo, &json), Ok(json));
    }
}

#[test]
fn only_json_numbers_are_numbers() {
    for text in ["", "NaN", "1.", "01", "1,2", "\"1\"", "null", "[1]"] {
        assert!(text.parse::<Number>().is_err(), "{text}");
    }
}

#[test]
fn input_that_does_not_deserialize_is_the_callers_fault() {
    for input in ["{}", r#"{"exact": "1"}"#, "{"] {
        let result = testing::invoke(echo, input);
        assert!(matches!(result, Err(Failure::InvalidInput(_))), "{input}");
    }
}

#[test]
fn contract_comes_from_the_types_and_doc_comments() {
    let contract = export::contract(echo, &[" Echoes.", "", " Exactly."]);
    let contract: Value = serde_json::from_str(&contract).unwrap();
    let input = &contract["input_schema"];
    assert_eq!(contract["description"], "Echoes.\n\nExactly.");
    assert_eq!(
        input["$schema"],
        "https://json-schema.org/draft/2020-12/schema"
    );
    assert_eq!(
        input["properties"]["exact"],
        json!({"type": "number", "minimum": 0, "description": "As measured."})
    );
    assert_eq!(input.get("title"), None);
    assert_eq!(input["required"], json!(["exact"]));
    assert_eq!(
        contract["output_schema"]["required"],
        json!(["exact", "float"])
    );
}

#[test]
fn ordinary_errors_are_the_skills_fault() {
    let error = "x".parse::<u8>().unwrap_err();
    let expected = Failure::failed(&error);
    let boxed: Box<dyn std::error::Error> = error.clone().into();
    assert_eq!(Failure::from(error), expected);
    assert_eq!(Failure::from(boxed), expected);
    assert_eq!(Failure::from("no luck"), Failure::failed("no luck"));
}
