//! Builds Python and JavaScript skills, each into a component that holds its interpreter.

mod js;
mod python;
mod tool;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::Dir;
use skillhost_contract::Digest;

use super::scaffold::{WIT, files, write_out};
use super::sources;

pub use js::JS;
pub use python::PYTHON;

const SDK: &str = ".skillhost/sdk";
const WORLD: &str = ".skillhost/wit";
const BUILT: &str = ".skillhost/built.wasm";
const BUILT_FROM: &str = ".skillhost/built-from";

pub struct Script {
    /// The file that holds the skill, and by which a project's language is known.
    pub main: &'static str,
    pub template: &'static Dir<'static>,
    sdk: &'static Dir<'static>,
    tool: tool::Tool,
    /// Installs the packages that a project lists.
    install: fn(tool: &Path, project: &Path) -> Result<()>,
    /// Writes [`BUILT`].
    compile: fn(tool: &Path, project: &Path) -> Result<()>,
}

impl Script {
    /// Writes this version's SDK and world, in place of any other's.
    pub fn write_sdk(&self, project: &Path) -> Result<()> {
        for (files, folder) in [(self.sdk, SDK), (&WIT, WORLD)] {
            let folder = project.join(folder);
            fs::remove_dir_all(&folder).ok();
            write_out(files, &folder, &str::to_owned)?;
        }
        let [from, to] = [SDK, WORLD].map(|folder| project.join(folder).join("world.wit"));
        Ok(fs::rename(from, to)?)
    }

    /// Builds only if a source has changed. No two builds give the same bytes, so another would
    /// cost a compile, and would make `register` see a different component under one version.
    pub fn build(&self, project: &Path) -> Result<PathBuf> {
        let project = &project.canonicalize()?;
        let (built, built_from) = (project.join(BUILT), project.join(BUILT_FROM));
        // `dev` may be building the same project.
        let _turn = tool::lock(&project.join(".skillhost"))?;
        if built.exists()
            && fs::read_to_string(&built_from).ok() == Some(self.fingerprint(project)?)
        {
            return Ok(built);
        }
        fs::remove_file(&built_from).ok();
        self.write_sdk(project)?;
        let tool = self.tool.require()?;
        (self.install)(&tool, project)?;
        // After the install, which may write a lock file, and before the build, so that a file
        // saved meanwhile is not taken for built.
        let fingerprint = self.fingerprint(project)?;
        (self.compile)(&tool, project)?;
        fs::write(built_from, fingerprint)?;
        Ok(built)
    }

    fn fingerprint(&self, project: &Path) -> Result<String> {
        let mut parts = vec![self.tool.fingerprint().0];
        let embedded = [self.sdk, &WIT].into_iter().flat_map(files);
        parts.extend(embedded.map(|(_, text)| Digest::of(text).0));
        for path in sources::of(project) {
            let bytes =
                fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let name = path.strip_prefix(project)?.as_os_str().as_encoded_bytes();
            parts.extend([Digest::of(name).0, Digest::of(bytes).0]);
        }
        Ok(Digest::of(parts.concat()).hex())
    }
}
