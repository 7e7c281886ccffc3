//! A tool's schemas take whatever its contract does.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use skillhost_contract::tool::Tool;
use skillhost_contract::{Manifest, Schema};
use skillhost_fuzz::schemas;

fn check(bytes: &mut Unstructured) -> Result<()> {
    let document = schemas::document(bytes)?;
    let Ok(schema) = Schema::compile(&document) else {
        return Ok(());
    };
    let contract = json!({"input_schema": document, "output_schema": document});
    let manifest = json!({"name": "a", "version": "1", "contract": contract});
    let manifest: Manifest = serde_json::from_value(manifest).unwrap();
    let tool = Tool {
        task_type: &manifest.name,
        manifest: Some(&manifest),
    };
    let compile = |listed| Schema::compile(&Value::Object(listed)).unwrap();
    let (input, output) = (
        compile(tool.input_schema()),
        tool.output_schema().map(compile),
    );
    for value in schemas::values(bytes) {
        let raw = to_raw_value(&value).unwrap();
        let fits = schema.check_output(raw.get()).is_ok();
        if let Some(output) = output.as_ref().filter(|_| fits) {
            let structured = serde_json::to_string(&tool.structured(raw)).unwrap();
            assert!(
                output.check_output(&structured).is_ok(),
                "{document}\n{value}"
            );
        }
        for arguments in [json!({"input": value}), value]
            .iter()
            .filter(|it| it.is_object())
        {
            let payload = tool.payload(to_raw_value(arguments).unwrap());
            let fits = payload.is_ok_and(|payload| schema.check_output(payload.get()).is_ok());
            let is_listed = input.check_output(&arguments.to_string()).is_ok();
            assert_eq!(is_listed, fits, "{document}\n{arguments}");
        }
    }
    Ok(())
}

fuzz_target!(|bytes: &[u8]| {
    check(&mut Unstructured::new(bytes)).ok();
});
