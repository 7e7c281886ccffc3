//! jq queries. jaq parses and evaluates them, but its semantics differ from jq's by design, so this
//! crate supplies the value type ([`value`]), the builtins ([`builtins`]) and a syntax tree
//! transformation ([`rewrite`]) that together give the results of jq 1.8.

mod builtins;
mod compile;
mod error;
mod rewrite;
#[cfg(test)]
mod tests;
mod value;

use jaq_core::{Ctx, Exn, Vars, data::JustLut};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillhost_sdk::{Failure, skill};

use value::{Value, json};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The JSON value to query.
    data: Box<RawValue>,
    /// A jq program, such as `.items[] | select(.price > 10) | .name`.
    #[schemars(length(min = 1))]
    query: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// Every value that the query gave, in order.
    results: Vec<Box<RawValue>>,
}

/// Runs a jq query over a JSON value, with the results of jq 1.8.
///
/// Numbers that the query passes through keep every digit. Arithmetic is in 64-bit floating point,
/// and fails where that would round an integer operand. Unsupported features, such as modules and
/// `?//`, are errors. The text of an error message may differ from jq's, and so may the last digits
/// of a function such as `log`.
#[skill]
fn json_query(input: Input) -> Result<Output, Failure> {
    let Input { data, query } = input;
    let filter = compile::compile_query(&query).map_err(Failure::invalid_input)?;
    let root = json::parse_value(data.get())
        .map_err(|error| Failure::invalid_input(format!("`data` cannot be parsed: {error}")))?;
    drop(data);
    let context = Ctx::<JustLut<Value>>::new(&filter.lut, Vars::new([]));
    let mut results = Vec::new();
    for step in filter.id.run((context, root)) {
        match step.map_err(convert_exception) {
            Ok(value) => results.push(RawValue::from_string(value.to_string())?),
            Err(Some(failure)) => return Err(failure),
            Err(None) => break,
        }
    }
    Ok(Output { results })
}

/// Returns `None` for `halt`, which ends a query successfully.
fn convert_exception(exception: Exn<'_, Value>) -> Option<Failure> {
    let message = exception.get_err().ok()?.into_val().to_text();
    Some(Failure::invalid_input(format!(
        "the query failed: {message}"
    )))
}
