//! `new` and `wit`: files that travel inside the binary.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use include_dir::{Dir, DirEntry, include_dir};
use skillhost_contract::Name;

use super::script::{JS, PYTHON, Script};
use crate::output::note;

pub static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/bundle/wit");
static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/bundle/guest-sdk");
static RUST: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");

#[derive(Args)]
pub struct New {
    /// The skill's name, and the folder to make
    name: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl New {
    pub fn run(self) -> Result<()> {
        let directory = &self.name;
        let name: Name = directory
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .parse()
            .map_err(|reason: String| anyhow!(reason))?;
        let is_free = std::fs::read_dir(directory)
            .map_or(!directory.exists(), |mut entries| entries.next().is_none());
        ensure!(
            is_free,
            "{} already exists, and is not an empty folder",
            directory.display()
        );
        // A package cannot have a dot, start with a digit, or share a name with a keyword or a dependency.
        let package = format!(
            "skill_{}",
            name.replace(['.', ':', '-'], "_").to_lowercase()
        );
        let fill = |text: &str| {
            text.replace("{{name}}", &name)
                .replace("{{crate}}", &package)
        };
        let start = |script: &Script| {
            write_out(script.template, directory, &fill)?;
            script.write_sdk(directory)
        };
        match self.lang {
            Language::Python => start(&PYTHON)?,
            Language::Js => start(&JS)?,
            Language::Rust => {
                write_out(&RUST, directory, &fill)?;
                write_out(&SDK, &directory.join(".skillhost/sdk"), &str::to_owned)?;
            }
        }
        note(format!(
            "Made {name}. Next:\n  cd {}\n  skillhost test\n  skillhost run . --input '{{\"name\": \"Ada\"}}'\n  skillhost register",
            directory.display()
        ));
        Ok(())
    }
}

#[derive(Args)]
pub struct Wit {
    /// The folder to write into
    dir: PathBuf,
}

impl Wit {
    pub fn run(self) -> Result<()> {
        let changed = files(&WIT).into_iter().find(|(path, text)| {
            std::fs::read(self.dir.join(path)).is_ok_and(|old| old != text.as_bytes())
        });
        if let Some((path, _)) = changed {
            anyhow::bail!(
                "{} exists and differs, so nothing was written: move it, or name another folder",
                self.dir.join(path).display()
            );
        }
        write_out(&WIT, &self.dir, &str::to_owned)?;
        note(format!(
            "Wrote the world skillhost:skill/skill@1.0.0 to {}",
            self.dir.display()
        ));
        Ok(())
    }
}

/// Every file with its text, and without the `.in` that hides it from cargo and git.
pub fn files<'a>(dir: &'a Dir<'a>) -> Vec<(PathBuf, &'a str)> {
    let entry = |entry: &'a DirEntry<'a>| match entry {
        // A checkout may hold the caches of Python's tools.
        DirEntry::Dir(dir) if dir.path().file_name().is_some_and(is_cache) => Vec::new(),
        DirEntry::Dir(dir) => files(dir),
        DirEntry::File(file) => vec![(
            file.path().to_string_lossy().trim_end_matches(".in").into(),
            file.contents_utf8().unwrap_or_default(),
        )],
    };
    dir.entries().iter().flat_map(entry).collect()
}

fn is_cache(folder: &OsStr) -> bool {
    folder == "__pycache__" || folder.to_string_lossy().ends_with("_cache")
}

pub fn write_out(
    dir: &'static Dir<'static>,
    to: &Path,
    fill: &dyn Fn(&str) -> String,
) -> Result<()> {
    for (path, text) in files(dir) {
        let path = to.join(path);
        let written = std::fs::create_dir_all(path.parent().unwrap_or(to))
            .and_then(|()| std::fs::write(&path, fill(text)));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
