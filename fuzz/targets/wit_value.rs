//! JSON that fits a WIT type's schema becomes a value, which is written and read back.
#![no_main]

#[path = "../../host/sandbox/src/export/read.rs"]
mod read;
#[allow(dead_code, reason = "every function here has a result")]
#[path = "../../host/sandbox/src/export/schema.rs"]
mod schema;
#[allow(dead_code, reason = "shapes here come from no component")]
#[path = "../../host/sandbox/src/export/shape.rs"]
mod shape;
#[path = "../../host/sandbox/src/export/write.rs"]
mod write;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use schema::Side;
use serde_json::Value;
use shape::Shape;
use skillhost_contract::Schema;

/// A function of one parameter, with its input schema and the schema of that type as a result.
type Function = ([(String, Shape); 1], [Schema; 2]);

static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let integer = |signed, bits| Shape::Integer { signed, bits };
    let option = |shape: Shape| Shape::Option(shape.into());
    let names = || vec!["a".to_owned(), "b".to_owned()];
    let cases = |first: &str, second: &str| {
        [
            (first.into(), Some(option(Shape::Char))),
            (second.into(), None),
        ]
    };
    let shapes = [
        Shape::Bool,
        integer(true, 8),
        integer(false, 32),
        integer(true, 64),
        integer(false, 64),
        Shape::F32,
        Shape::F64,
        Shape::Char,
        Shape::Bytes,
        Shape::Enum(names()),
        Shape::Flags(names()),
        option(option(Shape::String)),
        Shape::List(option(integer(true, 16)).into()),
        Shape::Tuple(vec![Shape::F32, Shape::Bytes]),
        Shape::Record(vec![
            ("a".into(), Shape::F64),
            ("b".into(), option(Shape::Bool)),
        ]),
        Shape::Variant(cases("a", "b").into()),
        Shape::Result(cases("ok", "err").into()),
    ];
    Vec::from_iter(shapes.map(|shape| {
        let output = schema::of(&shape, Side::Output);
        let parameters = [("x".to_owned(), shape)];
        let input = schema::object(&parameters, Side::Input);
        (
            parameters,
            [input, output].map(|it| Schema::compile(&it).unwrap()),
        )
    }))
});

fuzz_target!(|text: &str| {
    let Ok(tree) = text.parse::<Value>() else {
        return;
    };
    for (parameters, [input, output]) in &*FUNCTIONS {
        let payload = |value: &str| format!(r#"{{"x":{value}}}"#);
        let read = |value: &str| read::arguments(parameters, &payload(value), usize::MAX);
        let shape = &parameters[0].1;
        match read(text) {
            Ok(values) => {
                let written = write::json(shape, &values[0]).unwrap();
                assert_eq!(read(&written).unwrap(), values);
                output.check_output(&written).unwrap();
                if let Shape::Integer { .. } | Shape::F64 = shape {
                    assert_eq!(written.parse().ok(), tree.as_f64());
                }
            }
            Err(error) => assert!(input.check_input(&payload(text)).is_err(), "{error}"),
        }
    }
});
