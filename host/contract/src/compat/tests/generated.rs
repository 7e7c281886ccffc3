//! Schemas as schemars and pydantic write them. `pydantic_schemas.py` prints `pydantic.json`.

use serde_json::json;

use super::*;

macro_rules! order {
    ($address:ident, $most:literal, $recipient:ty $(, $extra:ident)?) => {{
        #[derive(serde::Serialize, schemars::JsonSchema)]
        struct $address {
            city: String,
            zip: Option<String>,
        }
        #[derive(schemars::JsonSchema)]
        #[serde(tag = "kind")]
        #[expect(dead_code, reason = "only the schema is used")]
        enum Payment {
            Card { billing: $address },
            Cash,
        }
        #[derive(schemars::JsonSchema)]
        #[expect(dead_code, reason = "only the schema is used")]
        struct Order {
            recipient: $recipient,
            #[schemars(range(min = 1, max = $most))]
            count: u32,
            address: Option<$address>,
            payment: Payment,
            tags: std::collections::BTreeMap<String, f64>,
            parts: Vec<Order>,
            $($extra: Option<String>,)?
        }
        schemars::schema_for!(Order)
    }};
}

/// The model before, and after the named edit, from each library.
fn pairs(edit: &str) -> [(Value, Value); 2] {
    let schemars = json!({
        "base": order!(Address, 10, String),
        "optional_field": order!(Address, 10, String, note),
        "wider_bound": order!(Address, 100, String),
        "renamed_definition": order!(Place, 10, String),
        "changed_type": order!(Address, 10, Vec<String>),
    });
    let pydantic = serde_json::from_str(include_str!("pydantic.json")).unwrap();
    [schemars, pydantic].map(|all| (all["base"].clone(), all[edit].clone()))
}

#[test]
fn a_new_optional_field_and_a_renamed_definition_are_allowed() {
    for (old, new) in ["optional_field", "renamed_definition"]
        .into_iter()
        .flat_map(pairs)
    {
        for side in SIDES {
            assert_allowed(side, &old, &new);
        }
    }
}

#[test]
fn a_bound_may_widen_in_the_input_and_narrow_in_the_output() {
    for (narrow, wide) in pairs("wider_bound") {
        assert_allowed(Side::Input, &narrow, &wide);
        assert_allowed(Side::Output, &wide, &narrow);
        assert_refused(Side::Input, &wide, &narrow, "/count", Verdict::Breaking);
        assert_refused(Side::Output, &narrow, &wide, "/count", Verdict::Breaking);
    }
}

#[test]
fn a_string_that_becomes_an_array_is_refused_with_an_example() {
    for (old, new) in pairs("changed_type") {
        assert_refused(Side::Input, &old, &new, "/recipient", Verdict::Breaking);
        let report = report(Side::Input, &old, &new);
        let example = report.changes[0].example.as_ref().unwrap();
        assert!(example["recipient"].is_string(), "{report}");
    }
}
