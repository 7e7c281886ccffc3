//! Components, built from source once in each run, and manifests for them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap()
}

fn build(workspace: &str) -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    let output = Command::new(env!("CARGO"))
        .current_dir(repository().join(workspace))
        .args([
            "build",
            "--release",
            "--locked",
            "--target",
            "wasm32-wasip2",
            "--target-dir",
        ])
        .arg(&target)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    target.join("wasm32-wasip2/release")
}

/// A component from `tests/guests`.
pub fn guest(name: &str) -> Vec<u8> {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build("tests/guests"));
    std::fs::read(BUILT.join(format!("{name}.wasm"))).unwrap()
}

/// The manifest and component of a skill in `skills-src`.
pub fn example_skill(name: &str) -> (String, Vec<u8>) {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build("skills-src"));
    let manifest = std::fs::read_to_string(
        repository()
            .join("skills-src")
            .join(name)
            .join("skill.yaml"),
    );
    (
        manifest.unwrap(),
        std::fs::read(BUILT.join(format!("{name}.wasm"))).unwrap(),
    )
}

/// A file from `tests/samples`.
pub fn sample(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/samples").join(name)).unwrap()
}

/// A manifest at version 1.0 whose schemas accept anything, with `fields` put over it.
pub fn manifest(name: &str, fields: Value) -> String {
    let mut manifest = json!({"name": name, "version": "1.0", "contract": {"input_schema": {}, "output_schema": {}}});
    manifest
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    manifest.to_string()
}
