//! Builds the demo skills, so that the binary carries them and the repository holds no binaries.

#[path = "src/author/toolchain.rs"]
mod toolchain;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const DEMO_SKILLS: [&str; 3] = ["hello_world", "calculate_tax", "csv_stats"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=sdks");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. Every profile shares one build of the guests.
    let shared = out
        .ancestors()
        .nth(4)
        .filter(|target| target.join("CACHEDIR.TAG").exists());
    let work = shared.unwrap_or(&out).join("demo-skills");
    fs::create_dir_all(&work)?;
    let lock = fs::File::create(work.join("lock"))?;
    lock.lock()?;
    for part in ["guest-sdk", "skills-src"] {
        copy(&Path::new("bundle").join(part), &work.join(part))?;
    }
    // `include_dir!` reads the rest, and does not tell Cargo.
    println!("cargo::rerun-if-changed=bundle");
    // Without this, the SDK would be taken for a member of whichever workspace is above.
    write_if_changed(
        &work.join("Cargo.toml"),
        b"[workspace]\nexclude = [\"guest-sdk\"]\n",
    )?;

    toolchain::require_target(toolchain::TARGET, Path::new("."))?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(work.join("skills-src")).args([
        "build",
        "--release",
        "--target",
        toolchain::TARGET,
        "--target-dir",
        "../target",
    ]);
    // These are meant for the host's code.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PROFILE_")
            || text.ends_with("RUSTFLAGS")
            || text == "RUSTC_WORKSPACE_WRAPPER"
        {
            cargo.env_remove(name);
        }
    }
    if !cargo.status()?.success() {
        return Err("the demo skills did not build".into());
    }
    let built = work.join("target").join(toolchain::TARGET).join("release");
    for file in DEMO_SKILLS.map(|name| format!("{name}.wasm")) {
        fs::copy(built.join(&file), out.join(&file))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    println!("cargo::rerun-if-changed={}", from.display());
    if from.is_file() {
        let to = if to.extension().is_some_and(|suffix| suffix == "in") {
            to.with_extension("")
        } else {
            to.into()
        };
        return write_if_changed(&to, &fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    // A file from an earlier build could clash with a module that has moved, or hide a missing one.
    for old in fs::read_dir(to)? {
        let old = old?;
        let source = from.join(old.file_name());
        if !source.exists() && !source.with_added_extension("in").exists() {
            fs::remove_file(old.path()).or_else(|_| fs::remove_dir_all(old.path()))?;
        }
    }
    fs::read_dir(from)?.try_for_each(|entry| {
        entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name())))
    })
}

/// A new modification time would make cargo build the guests again.
fn write_if_changed(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        Ok(())
    } else {
        fs::write(path, bytes)
    }
}
