//! Random WIT types, and random values made from nothing but the schemas that the host derives.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::harness::{Answer, Host};

const TYPES: usize = 60;
const VALUES_OF_EACH: usize = 40;

const SCALARS: [&str; 14] = [
    "bool",
    "s8",
    "u8",
    "s16",
    "u16",
    "s32",
    "u32",
    "s64",
    "u64",
    "f32",
    "f64",
    "char",
    "string",
    "(list u8)",
];

/// The text of a component in which each function returns the list that it is given.
#[derive(Default)]
struct Mirror {
    text: String,
    types: usize,
}

impl Mirror {
    fn named(&mut self, definition: &str) -> String {
        self.types += 1;
        let n = self.types;
        self.text += &format!("(type $d{n} {definition}) (export $t{n} \"t{n}\" (type $d{n}))\n");
        format!("$t{n}")
    }

    fn random_type(&mut self, rng: &mut Rng, depth: u32) -> String {
        if depth == 0 {
            return rng.choice(SCALARS).unwrap().into();
        }
        let [a, b] = [depth - 1, rng.u32(..depth)].map(|depth| self.random_type(rng, depth));
        let [maybe_a, maybe_b] = [a.clone(), b.clone()].map(|ty| Some(ty).filter(|_| rng.bool()));
        self.named(&match rng.u8(..10) {
            0 => format!("(list {a})"),
            1 => format!("(option {a})"),
            2 => format!("(option (option {a}))"),
            3 => format!("(tuple {a} {b})"),
            4 | 5 => format!(
                r#"(record (field "first-one" {a}) (field "b" {b}) (field "some" (option {b})))"#
            ),
            6 => format!(
                r#"(variant (case "one" {a}) (case "null") (case "two" {}))"#,
                maybe_b.unwrap_or_default()
            ),
            7 => {
                let error = maybe_b
                    .map(|ty| format!("(error {ty})"))
                    .unwrap_or_default();
                format!("(result {} {error})", maybe_a.unwrap_or_default())
            }
            8 => r#"(enum "red" "dark-green" "null")"#.into(),
            _ => r#"(flags "read" "write" "run")"#.into(),
        })
    }

    fn export(&mut self, name: &str, ty: &str) {
        self.text += &format!(
            r#"(func (export "{name}") (param "items" (list {ty})) (result (list {ty}))
                 (canon lift (core func $i "same") (memory (core memory $i "memory")) (realloc (core func $i "realloc"))))"#
        );
    }

    fn build(&self) -> Vec<u8> {
        let core = r#"
            (core module $m
              (memory (export "memory") 32)
              (global $free (mut i32) (i32.const 8))
              (func (export "realloc") (param i32 i32 i32 i32) (result i32)
                (global.get $free)
                (global.set $free (i32.and (i32.const -8)
                  (i32.add (global.get $free) (i32.add (local.get 3) (i32.const 7))))))
              (func (export "same") (param i32 i32) (result i32)
                (i32.store (i32.const 0) (local.get 0))
                (i32.store (i32.const 4) (local.get 1))
                (i32.const 0)))
            (core instance $i (instantiate $m))"#;
        wat::parse_str(format!("(component {core} {})", self.text)).unwrap()
    }
}

/// JSON text that fits the schema, and the value that it stands for.
fn fitting(rng: &mut Rng, schema: &Value) -> (String, Value) {
    let plain = |value: Value| (value.to_string(), value);
    let list = |keyword: &str| schema[keyword].as_array();
    if let Some(choices) = list("anyOf") {
        let choice = rng.choice(choices).unwrap();
        return fitting(rng, choice);
    }
    if let Some(choices) = list("enum") {
        return plain(rng.choice(choices).unwrap().clone());
    }
    match schema["type"].as_str().unwrap() {
        "null" => plain(Value::Null),
        "boolean" => plain(rng.bool().into()),
        "integer" => integer(rng, schema),
        "number" => {
            let most = schema["maximum"].as_f64().unwrap();
            let ordinary = f64::from(rng.i16(..)) / 4.0;
            plain(
                rng.choice([most, -most, 0.1, 1e-30, ordinary])
                    .unwrap()
                    .into(),
            )
        }
        "string" if schema["contentEncoding"] == "base64" => match rng.usize(..9) {
            8 => ("\"QR==\"".into(), "QQ==".into()),
            length => plain(
                BASE64_STANDARD
                    .encode(&rng.u64(..).to_le_bytes()[..length])
                    .into(),
            ),
        },
        "string" => {
            let length = schema["maxLength"].as_u64().unwrap_or(rng.u64(..6));
            let character = |_| {
                let any = rng.char(..);
                rng.choice(['"', '\\', '\0', 'a', '😀', any]).unwrap()
            };
            let text: String = (0..length).map(character).collect();
            let escaped: String = text
                .encode_utf16()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect();
            if rng.bool() {
                plain(text.into())
            } else {
                (format!("\"{escaped}\""), text.into())
            }
        }
        "array" if schema["uniqueItems"] == true => {
            let flags = schema["items"]["enum"].as_array().unwrap();
            plain(flags.iter().filter(|_| rng.bool()).cloned().collect())
        }
        "array" => {
            let any_length = vec![schema["items"].clone(); rng.usize(..4)];
            array(rng, list("prefixItems").unwrap_or(&any_length))
        }
        "object" => {
            let (mut members, mut object) = (Vec::new(), Map::new());
            for (key, property) in schema["properties"].as_object().unwrap() {
                let mut value = Value::Null;
                if list("required").unwrap().contains(&json!(key)) || rng.bool() {
                    let text;
                    (text, value) = fitting(rng, property);
                    members.push(format!("\"{key}\" : {text} "));
                }
                object.insert(key.clone(), value);
            }
            rng.shuffle(&mut members);
            (format!("{{{}}}", members.join(",")), object.into())
        }
        other => panic!("a derived schema has the type {other}"),
    }
}

fn array(rng: &mut Rng, schemas: &[Value]) -> (String, Value) {
    let (texts, values): (Vec<_>, Vec<_>) =
        schemas.iter().map(|schema| fitting(rng, schema)).unzip();
    (format!("[ {} ]", texts.join(" , ")), values.into())
}

fn integer(rng: &mut Rng, schema: &Value) -> (String, Value) {
    let [least, most] =
        ["minimum", "maximum"].map(|bound| schema[bound].to_string().parse().unwrap());
    let between = rng.i128(least..=most);
    let n = rng
        .choice([least, most, most - 1, 0, between, between])
        .unwrap();
    let spellings = [
        format!("{n}"),
        format!("{n}.0"),
        format!("{n:e}"),
        format!("{n}.00E+0"),
    ];
    // The schema check reads the other spellings as floats, which blur the edges of 64 bits.
    let near_an_edge = most > 1 << 53 && (most - n).min(n - least) < 4096 && n != 0;
    let text = &spellings[if near_an_edge { 0 } else { rng.usize(..4) }];
    (text.clone(), serde_json::from_str(&spellings[0]).unwrap())
}

#[tokio::test]
async fn every_value_that_fits_a_derived_schema_converts_and_every_result_fits_its_schema() {
    let (mut rng, mut mirror) = (Rng::with_seed(6), Mirror::default());
    // Within a tuple, so that a list of u8 is not taken for bytes.
    for n in 0..TYPES {
        let ty = SCALARS.get(n).map_or_else(
            || mirror.random_type(&mut rng, 1 + n as u32 % 4),
            |ty| format!("(tuple {ty})"),
        );
        mirror.export(&format!("f{n}"), &ty);
    }
    let (host, wasm) = (Host::start().await, mirror.build());
    for name in (0..TYPES).map(|n| format!("f{n}")) {
        let manifest = json!({"name": name, "version": "1", "export": name});
        host.register(manifest.to_string(), Some(&wasm)).await.ok();
        let skill = host.get(&format!("skills/{name}/1.0.0")).await.ok();
        let item = &skill["contract"]["input_schema"]["properties"]["items"]["items"];
        let (items, expected) = array(&mut rng, &vec![item.clone(); VALUES_OF_EACH]);
        let task = format!(r#"{{"task_type": "{name}", "payload": {{"items": {items}}}}}"#);
        let request = host
            .request(Method::POST, "invoke")
            .header("content-type", "application/json");
        // The host answers with a result only once it has checked it against the output schema.
        let result = Answer::to(request.body(task)).await.unwrap().result();
        assert_eq!(result, expected, "{item}");
    }
}

#[tokio::test]
async fn bare_bytes_of_any_length_come_back_as_they_went() {
    let (mut rng, mut mirror) = (Rng::with_seed(7), Mirror::default());
    mirror.export("same", "u8");
    let (host, manifest) = (
        Host::start().await,
        json!({"name": "same", "version": "1", "export": "same"}),
    );
    host.register(manifest.to_string(), Some(&mirror.build()))
        .await
        .ok();
    for length in (0..20).chain([100_000]) {
        let text = BASE64_STANDARD.encode(Vec::from_iter((0..length).map(|_| rng.u8(..))));
        assert_eq!(
            host.invoke("same", json!({"items": text})).await.result(),
            text
        );
    }
}

#[tokio::test]
async fn a_type_too_deep_or_too_large_for_a_schema_is_refused() {
    let mut mirror = Mirror::default();
    let deep = (0..20).fold("u8".to_owned(), |ty, _| {
        mirror.named(&format!("(option {ty})"))
    });
    let wide = (0..4).fold("u8".to_owned(), |ty, _| {
        mirror.named(&format!("(tuple {})", format!("{ty} ").repeat(10)))
    });
    mirror.export("deep", &deep);
    mirror.export("wide", &wide);
    let (host, wasm) = (Host::start().await, mirror.build());
    for (export, saying) in [("deep", "nested more than"), ("wide", "would pass")] {
        let manifest = json!({"name": export, "version": "1", "export": export});
        let answer = host.register(manifest.to_string(), Some(&wasm)).await;
        answer.refused(422, "invalid_component", saying);
    }
}
