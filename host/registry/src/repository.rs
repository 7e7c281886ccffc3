//! Reads the manifests of a folder or a Git repository. Nothing in it is ever built or run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::de::IgnoredAny;
use skillhost_contract::{Code, Digest, Error, Manifest, Result, limits};

use crate::checkout::{Checkout, Submodule, clone_repository};
use crate::{Batch, Upload};

/// The start of the file that Git checks out in place of an LFS object when git-lfs is absent.
const LFS_POINTER_PREFIX: &[u8] = b"version https://git-lfs.github.com/spec/";

const LFS_POINTER_REASON: &str = "it is a Git LFS pointer, not the file's content. Install git-lfs on \
    the machine that reads the repository, and run `git lfs install` (and `git lfs pull` in an existing checkout)";

/// A YAML or JSON file with one of these at its top is a manifest, whatever its name.
const MANIFEST_KEYS: [&str; 4] = ["component", "contract", "runtime_constraints", "task_type"];

const BUILD_FOLDERS: [&str; 2] = ["node_modules", "target"];

#[derive(Default)]
pub struct Repository {
    pub batch: Batch,
    /// Each is `PATH: REASON`, for YAML and JSON files that are not manifests and for excluded submodules.
    pub skipped: Vec<String>,
}

impl Repository {
    /// Reads a folder as it is on disk. Its commit is marked if files differ from that.
    pub async fn open(root: &Path) -> Result<Self> {
        let (mut repository, is_dirty) = read_repository(root, Path::new("")).await?;
        if let Some(commit) = repository.batch.commit.as_mut().filter(|_| is_dirty) {
            commit.push_str("-dirty");
        }
        Ok(repository)
    }

    /// Reads one folder at the head of a branch, or of the default branch.
    pub async fn fetch(url: &str, branch: Option<&str>, folder: &Path) -> Result<Self> {
        let clone = clone_repository(url, branch).await?;
        Ok(read_repository(clone.path(), folder).await?.0)
    }
}

fn refuse(reason: impl std::fmt::Display) -> Error {
    Code::InvalidManifest.because(reason)
}

/// Reads the manifests below `subdirectory`. Also returns whether `root` differs from its commit.
async fn read_repository(root: &Path, subdirectory: &Path) -> Result<(Repository, bool)> {
    let root = root
        .canonicalize()
        .map_err(|error| refuse(format!("{}: {error}", root.display())))?;
    let checkout = Checkout::inspect(&root).await?;
    let mut reader = Reader {
        root,
        missing_submodules: checkout
            .as_ref()
            .map_or(&[], |checkout| &checkout.missing_submodules),
        components: BTreeMap::new(),
        bytes: 0,
    };
    let mut repository = tokio::task::block_in_place(|| reader.read_folder(subdirectory))?;
    let is_dirty = checkout.as_ref().is_some_and(|checkout| checkout.is_dirty);
    repository.batch.commit = checkout.map(|checkout| checkout.commit);
    Ok((repository, is_dirty))
}

fn is_searched(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    !(name.starts_with('.') || BUILD_FOLDERS.contains(&&*name))
}

struct Reader<'a> {
    root: PathBuf,
    missing_submodules: &'a [Submodule],
    /// Many versions may share one file.
    components: BTreeMap<PathBuf, (Digest, Bytes)>,
    bytes: usize,
}

impl Reader<'_> {
    fn read_folder(&mut self, folder: &Path) -> Result<Repository> {
        let is_source =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || is_searched(entry.file_name());
        let mut repository = Repository::default();
        let start = self
            .inside(&self.root.join(folder))
            .map_err(|error| error.context(folder.display()))?;
        for submodule in self.missing_submodules {
            let relative_path = submodule.path.strip_prefix(&start);
            if !relative_path.is_ok_and(|path| path.iter().all(is_searched)) {
                continue;
            }
            if !submodule.is_excluded {
                return Err(self.build_submodule_error(submodule));
            }
            let path = self.format_path(&submodule.path);
            repository.skipped.push(format!(
                "{path}: it is a Git submodule with `update = none`"
            ));
        }
        for entry in walkdir::WalkDir::new(start)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_source)
        {
            let path = entry.map_err(refuse)?.into_path();
            if Manifest::may_be_at(&path) && !path.is_dir() {
                let shown = self.format_path(&path);
                match self
                    .read_manifest(&path)
                    .map_err(|error| error.context(&shown))?
                {
                    Ok(upload) => repository.batch.uploads.push((shown, upload)),
                    Err(reason) => repository.skipped.push(format!("{shown}: {reason}")),
                }
            }
        }
        if repository.batch.uploads.is_empty() {
            return Err(refuse(
                "there is no manifest: no skill.yaml, and no YAML or JSON file with a `contract` or a `component`",
            ));
        }
        Ok(repository)
    }

    /// The inner error is the reason to skip the file.
    fn read_manifest(&mut self, path: &Path) -> Result<Result<Upload, &'static str>> {
        let text = self.read_file(&self.inside(path)?, limits::MANIFEST_BYTES)?;
        // package.json and Chart.yaml have a name and a version too.
        let is_manifest =
            path.file_stem().is_some_and(|stem| stem == "skill") || looks_like_a_manifest(&text);
        let manifest = match (is_manifest, text.starts_with(LFS_POINTER_PREFIX)) {
            (true, false) => Manifest::parse(&text)?,
            (true, true) => return Err(refuse(LFS_POINTER_REASON)),
            (false, true) => return Ok(Err("it is a Git LFS pointer")),
            (false, false) => return Ok(Err("it is not a manifest")),
        };
        let Some(component) = manifest.component_path() else {
            return Ok(Ok(Upload::new(manifest, None)));
        };
        let file = self
            .inside(&path.with_file_name("").join(&component))
            .map_err(|error| error.context(format!("the component {component}")))?;
        if !self.components.contains_key(&file) {
            let wasm = self.read_file(&file, limits::COMPONENT_BYTES)?;
            if wasm.starts_with(LFS_POINTER_PREFIX) {
                return Err(refuse(format!(
                    "the component {component}: {LFS_POINTER_REASON}"
                )));
            }
            self.bytes += wasm.len();
            if self.bytes > limits::SYNC_BYTES {
                return Err(Code::TooLarge.because(format!(
                    "the components of one sync may have at most {} bytes",
                    limits::SYNC_BYTES
                )));
            }
            self.components
                .insert(file.clone(), (Digest::of(&wasm), wasm.into()));
        }
        Ok(Ok(Upload::hashed(
            manifest,
            self.components.get(&file).cloned(),
        )))
    }

    /// Whoever can push to a repository must not be able to read the files around it.
    fn inside(&self, path: &Path) -> Result<PathBuf> {
        let real = path
            .canonicalize()
            .ok()
            .filter(|real| real.starts_with(&self.root));
        real.ok_or_else(|| {
            let existing_ancestor = path.ancestors().find_map(|path| path.canonicalize().ok());
            let mut submodules = self.missing_submodules.iter();
            match submodules.find(|submodule| Some(&submodule.path) == existing_ancestor.as_ref()) {
                Some(submodule) => self.build_submodule_error(submodule),
                None => refuse("it does not exist inside the repository"),
            }
        })
    }

    fn format_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .display()
            .to_string()
    }

    fn build_submodule_error(&self, submodule: &Submodule) -> Error {
        refuse(format!(
            "{} is a Git submodule that is not checked out, and a sync does not fetch submodules. \
             Sync a checkout after `git submodule update --init --recursive`, or, if the submodule \
             has no skill files, set `update = none` for it in .gitmodules",
            self.format_path(&submodule.path)
        ))
    }

    /// Reads one byte past the limit, for the check that names it.
    fn read_file(&self, path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
        use std::io::Read;
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(most_bytes as u64 + 1).read_to_end(&mut bytes))
            .map_err(refuse)?;
        Ok(bytes)
    }
}

/// A file that cannot be parsed is judged by its words, so that a typo is an error and not a skip.
fn looks_like_a_manifest(text: &[u8]) -> bool {
    match serde_saphyr::from_reader::<_, BTreeMap<String, IgnoredAny>>(text) {
        Ok(top) => MANIFEST_KEYS.iter().any(|key| top.contains_key(*key)),
        Err(_) => String::from_utf8_lossy(text).lines().any(|line| {
            let starts_with_key = |key: &&str| {
                line.starts_with(&format!("{key}:")) || line.contains(&format!("\"{key}\":"))
            };
            MANIFEST_KEYS.iter().any(starts_with_key)
        }),
    }
}
