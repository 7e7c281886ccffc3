//! A pinned toolchain in the user's cache, installed when it is first needed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use include_dir::Dir;
use skillhost_contract::Digest;

use crate::author::scaffold::{files, write_out};
use crate::host;
use crate::output::note;
use crate::progress::Progress;

/// Beside the cache of compiled components.
const TOOLS: &str = "skillhost-tools";

pub struct Tool {
    pub name: &'static str,
    /// The package manager's files that say which versions to install.
    pub pins: &'static Dir<'static>,
    /// Runs in a folder that holds the pins.
    pub install: fn(folder: &Path) -> Result<()>,
}

impl Tool {
    pub fn fingerprint(&self) -> Digest {
        Digest::of(String::from_iter(
            files(self.pins).into_iter().map(|(_, text)| text),
        ))
    }

    /// The folder that it is installed in.
    pub fn require(&self) -> Result<PathBuf> {
        let tools = std::path::absolute(host::user_cache_dir()?.with_file_name(TOOLS))?;
        let place = tools.join(format!("{}-{:.12}", self.name, self.fingerprint().hex()));
        let (folder, ready) = (place.join("files"), place.join("files/ready"));
        let _turn = lock(&place)?;
        if !ready.exists() {
            note(format!("Installing {} into {}", self.name, place.display()));
            // An install that was interrupted cannot be trusted.
            fs::remove_dir_all(&folder).ok();
            write_out(self.pins, &folder, &str::to_owned)?;
            (self.install)(&folder)?;
            File::create(ready)?;
        }
        Ok(folder)
    }
}

/// Keeps other processes out of a folder until the file is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let file = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    let file = file.with_context(|| format!("cannot write in {}", folder.display()))?;
    let _progress = Progress::of("Waiting for another build");
    file.lock()?;
    Ok(file)
}

/// Runs one step of a build, and gives the program's own words only if it fails.
pub fn run(step: &str, command: &mut Command, if_missing: &str) -> Result<()> {
    let _progress = Progress::of(step);
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("{program} could not be run: {if_missing}"))?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        let said = anstream::adapter::strip_str(&String::from_utf8_lossy(&said)).to_string();
        let is_own_frame = |line: &str| line.starts_with("    at ") && line.contains(TOOLS);
        let lines: Vec<&str> = said.lines().filter(|line| !is_own_frame(line)).collect();
        bail!("{step} failed:\n{}", lines.join("\n").trim());
    }
    Ok(())
}
