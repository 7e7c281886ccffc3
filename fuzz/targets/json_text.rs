//! The checks that read JSON text in place agree with serde_json's tree.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use skillhost_contract::Schema;
use skillhost_contract::schema::with_defaults;

/// Gives every object under `a` and in arrays a default.
static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let properties = json!({"a": {"$ref": "#"}, "d": {"default": {"{": "\"}"}}});
    Schema::compile(&json!({"properties": properties, "items": {"$ref": "#"}})).unwrap()
});

fn fill(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(fill),
        Value::Object(members) => {
            members.get_mut("a").map(fill);
            members.entry("d").or_insert(json!({"{": "\"}"}));
        }
        _ => {}
    }
}

/// The members that a JSON text spells out, repeated or not.
fn members(text: &str) -> usize {
    let unescaped = text.replace("\\\\", "").replace("\\\"", "");
    let outside_strings = unescaped.split('"').step_by(2);
    outside_strings.map(|part| part.matches(':').count()).sum()
}

fuzz_target!(|text: &str| {
    let tree = serde_json::from_str::<Value>(text).ok();
    let tree = tree.filter(|tree| members(&tree.to_string()) == members(text));
    let checked = SCHEMA.check_input(text);
    assert_eq!(checked.is_ok(), tree.is_some(), "{checked:?}");
    assert_eq!(SCHEMA.check_output(text).is_ok(), tree.is_some());
    let (Ok(checked), Some(tree)) = (checked, tree) else {
        return;
    };
    let mut filled = tree.clone();
    fill(&mut filled);
    assert_eq!(checked.text.parse::<Value>().unwrap(), filled);

    let defaults = [("a".to_owned(), json!(1))].into_iter().collect();
    let mut filled = tree;
    filled
        .as_object_mut()
        .map(|it| it.entry("a").or_insert(json!(1)));
    assert_eq!(
        with_defaults(text, &defaults).parse::<Value>().unwrap(),
        filled
    );
});
