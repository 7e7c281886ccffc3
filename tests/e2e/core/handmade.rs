//! Components that Rust cannot express.

/// A skill whose `invoke` runs `code`, and then returns `length` bytes that start with `not json`.
pub fn skill(declarations: &str, code: &str, length: u32) -> Vec<u8> {
    wat::parse_str(text(declarations, code, length)).unwrap()
}

fn text(declarations: &str, code: &str, length: u32) -> String {
    format!(
        r#"(component
          (core module $guest
            (memory (export "memory") 1)
            {declarations}
            (data (i32.const 100) "not json")
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4096))
            (func (export "invoke") (param i32 i32) (result i32)
              {code}
              (i32.store (i32.const 4) (i32.const 100))
              (i32.store (i32.const 8) (i32.const {length}))
              (i32.const 0)))
          (core instance $guest (instantiate $guest))
          (type $cases (variant (case "invalid-input" string) (case "unavailable" string) (case "failed" string)))
          (export $failure "failure" (type $cases))
          (func (export "invoke") (param "input" string) (result (result string (error $failure)))
            (canon lift (core func $guest "invoke")
              (memory (core memory $guest "memory")) (realloc (core func $guest "realloc")))))"#
    )
}

/// A component that exports one function of no arguments.
pub fn exporting(name: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
          (core module $guest (func (export "f")))
          (core instance $guest (instantiate $guest))
          (func (export "{name}") (canon lift (core func $guest "f"))))"#
    );
    wat::parse_str(text).unwrap()
}

/// A skill that also imports an interface.
pub fn importing(interface: &str) -> Vec<u8> {
    let import = format!(r#"(component (import "{interface}" (instance (export "f" (func))))"#);
    wat::parse_str(text("", "", 0).replacen("(component", &import, 1)).unwrap()
}
