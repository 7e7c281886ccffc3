//! The contract gate admits no edit that a value breaks, and its examples are real.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use skillhost_contract::Schema;
use skillhost_contract::compat::compare;
use skillhost_contract::manifest::Contract;
use skillhost_fuzz::schemas;

fn has_members(value: &Value) -> bool {
    value.to_string().contains("\":")
}

fn check(bytes: &mut Unstructured) -> Result<()> {
    let old = schemas::document(bytes)?;
    let mut new = old.clone();
    for _ in 0..bytes.int_in_range(1..=2)? {
        schemas::edit(bytes, &mut new)?;
    }
    let [Ok(old_schema), Ok(new_schema)] = [&old, &new].map(Schema::compile) else {
        return Ok(());
    };
    let values = schemas::values(bytes);
    for (is_input, from, to) in [
        (true, &old_schema, &new_schema),
        (false, &new_schema, &old_schema),
    ] {
        let contract = |schema: &Value| Contract {
            input_schema: is_input.then(|| schema.clone()),
            output_schema: (!is_input).then(|| schema.clone()),
            ..Contract::default()
        };
        let report = compare(&contract(&old), &contract(&new));
        let breaks = |value: &Value| {
            let text = value.to_string();
            from.check_output(&text).is_ok() && to.check_output(&text).is_err()
        };
        for example in report.changes.iter().filter_map(|it| it.example.as_ref()) {
            assert!(breaks(example), "{old}\n{new}\n{report}");
        }
        // The gate takes it that nobody sends a property which their own schema does not declare.
        let is_declared = |value: &&Value| {
            let source = if is_input { &old } else { &new };
            let declares =
                |(key, member)| source["properties"].get(key).is_some() && !has_members(member);
            value
                .as_object()
                .map_or(!has_members(value), |it| it.iter().all(declares))
        };
        for value in values.iter().filter(is_declared) {
            let is_missed = report.is_compatible() && breaks(value);
            assert!(
                !is_missed,
                "{value} (input: {is_input})\n{old}\n{new}\n{report}"
            );
        }
    }
    Ok(())
}

fuzz_target!(|bytes: &[u8]| {
    check(&mut Unstructured::new(bytes)).ok();
});
