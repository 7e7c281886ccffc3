//! What `#[skill]` expands to. Not for direct use.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::Failure;

#[diagnostic::on_unimplemented(
    message = "a skill returns `Result<Output, skillhost_sdk::Failure>`, not `{Self}`"
)]
pub trait SkillResult {}

impl<Out: Serialize + JsonSchema> SkillResult for Result<Out, Failure> {}

pub const fn check_input<In: DeserializeOwned + JsonSchema>() {}

pub const fn check_output<R: SkillResult>() {}

pub fn invoke<In: DeserializeOwned, Out: Serialize>(
    skill: impl FnOnce(In) -> Result<Out, Failure>,
    input: &str,
) -> Result<String, Failure> {
    let input = serde_json::from_str(input).map_err(Failure::invalid_input)?;
    serde_json::to_string(&skill(input)?)
        .map_err(|error| Failure::Failed(format!("the result cannot be written as JSON: {error}")))
}

pub fn contract<In: JsonSchema, Out: JsonSchema>(
    _skill: impl FnOnce(In) -> Result<Out, Failure>,
    docs: &[&str],
) -> String {
    let mut contract = json!({
        "input_schema": schema::<In>(SchemaSettings::draft2020_12().for_deserialize()),
        "output_schema": schema::<Out>(SchemaSettings::draft2020_12().for_serialize()),
    });
    let description = description(docs);
    if !description.is_empty() {
        contract["description"] = description.into();
    }
    contract.to_string()
}

/// Leaves Rust's type names out where it can, so that renaming a type does not change the contract.
fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    if schema
        .get("title")
        .is_some_and(|title| *title == *T::schema_name())
    {
        schema.remove("title");
    }
    schema
}

fn description(docs: &[&str]) -> String {
    let lines: Vec<_> = docs
        .iter()
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect();
    lines.join("\n").trim().to_owned()
}

#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
#[macro_export]
macro_rules! export_skill {
    ($skill:ident, $docs:expr) => {
        // A second `#[skill]` clashes with this name, which makes the error explain itself.
        struct OnlyOneSkillPerCrate;

        impl $crate::wasi::bindings::Guest for OnlyOneSkillPerCrate {
            fn invoke(
                skillhost_input: ::std::string::String,
            ) -> ::std::result::Result<::std::string::String, $crate::wasi::bindings::Failure> {
                $crate::export::invoke($skill, &skillhost_input).map_err($crate::wasi::lower)
            }
        }

        impl $crate::wasi::bindings::exports::skillhost::skill::describe::Guest
            for OnlyOneSkillPerCrate
        {
            fn contract() -> ::std::string::String {
                $crate::export::contract($skill, $docs)
            }
        }

        $crate::wasi::bindings::export!(OnlyOneSkillPerCrate with_types_in $crate::wasi::bindings);
    };
}

/// Exports nothing, but uses the function, so that a native build does not call it dead code.
#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
#[macro_export]
macro_rules! export_skill {
    ($skill:ident, $docs:expr) => {
        // A second `#[skill]` clashes with this name, which makes the error explain itself.
        struct OnlyOneSkillPerCrate;

        const _: () = {
            let _ = (OnlyOneSkillPerCrate, $skill);
        };
    };
}
