//! Runs `git` to clone a repository, and to read the state of a working tree.
//!
//! A repository's `.git/config` can name programs to run: `core.fsmonitor`, filters, hooks and
//! more, directly or through includes. Only `git rev-parse` and `git config`, which run none, see
//! that file. Commands that read the index or the files use a temporary Git directory instead.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use skillhost_contract::{Code, Error, Result};
use tempfile::TempDir;
use tokio::process::Command;

use crate::log_internal_error;

const GIT_TIMEOUT: Duration = Duration::from_secs(300);

const MAX_SUBMODULE_DEPTH: usize = 8;

/// Git sets these for a hook, and they would point every command at the hook's repository.
const REPOSITORY_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];

/// The settings that decide whether a file counts as modified. None of them names a program.
const COPIED_SETTINGS: &str =
    r"^core\.(autocrlf|eol|filemode|ignorecase|precomposeunicode|symlinks)$";

/// The file mode of a submodule in the index.
const GITLINK_MODE: &[u8] = b"160000 ";

/// The state of a directory in a Git working tree.
pub(crate) struct Checkout {
    pub commit: String,
    /// Whether the files in the directory differ from `commit`.
    pub is_dirty: bool,
    /// The submodules of the working tree that are not checked out.
    pub missing_submodules: Vec<Submodule>,
}

pub(crate) struct Submodule {
    /// Absolute.
    pub path: PathBuf,
    /// Whether `.gitmodules` has `update = none`, with which Git never checks it out.
    pub is_excluded: bool,
}

/// Clones the head of `branch`, or of the default branch, into a temporary directory.
///
/// Submodules are not cloned: their URLs would let anyone who can push choose where this machine
/// connects, with its credentials.
pub(crate) async fn clone_repository(url: &str, branch: Option<&str>) -> Result<TempDir> {
    let directory = create_temporary_directory()?;
    let mut command = build_command(directory.path());
    // `--no-local` keeps hooks and alternates of a local source out of the clone.
    command
        .args(["clone", "--quiet", "--depth=1", "--no-tags", "--no-local"])
        .args(branch.map(|branch| format!("--branch={branch}")))
        .args(["--", url, "."]);
    run_command(command).await.map_err(|mut error| {
        // The URL may contain a token.
        error.detail = error.detail.replace(url, "the repository");
        error
    })?;
    Ok(directory)
}

impl Checkout {
    /// Returns `None` if `directory` is not in a working tree with a commit, or Git is not installed.
    pub async fn inspect(directory: &Path) -> Result<Option<Self>> {
        Self::inspect_nested(directory, 0).await
    }

    async fn inspect_nested(directory: &Path, depth: usize) -> Result<Option<Self>> {
        let Some(repository) = IsolatedRepository::open(directory).await? else {
            return Ok(None);
        };
        // Otherwise Git would run `git status` in each submodule, with the submodule's config.
        let status_arguments = [
            "status",
            "--porcelain",
            "--no-renames",
            "--ignore-submodules=dirty",
            "--",
            ".",
        ];
        let status = repository.run(directory, &status_arguments).await;
        let mut checkout = Self {
            commit: repository.commit.clone(),
            is_dirty: !status.is_ok_and(|changes| changes.is_empty()),
            missing_submodules: Vec::new(),
        };
        for submodule in repository.list_submodules().await? {
            let path = &submodule.path;
            if !path
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some())
            {
                checkout.missing_submodules.push(submodule);
            } else if depth < MAX_SUBMODULE_DEPTH
                && path.starts_with(directory)
                && !path.is_symlink()
                && path.join(".git").exists()
                && let Some(nested) = Box::pin(Self::inspect_nested(path, depth + 1)).await?
            {
                checkout.is_dirty |= nested.is_dirty;
                checkout
                    .missing_submodules
                    .extend(nested.missing_submodules);
            }
        }
        Ok(Some(checkout))
    }
}

/// A repository's objects, index and files, under a temporary Git directory without its config.
struct IsolatedRepository {
    git_directory: TempDir,
    work_tree: PathBuf,
    objects: PathBuf,
    index: PathBuf,
    commit: String,
}

impl IsolatedRepository {
    async fn open(directory: &Path) -> Result<Option<Self>> {
        let mut command = build_command(directory);
        command.args([
            "rev-parse",
            "HEAD",
            "--show-object-format",
            "--show-toplevel",
        ]);
        for path in ["objects", "index", "info/exclude"] {
            command.args(["--git-path", path]);
        }
        let output = run_command(command).await.unwrap_or_default();
        let lines: Vec<&[u8]> = output.split(|byte| *byte == b'\n').collect();
        let [
            commit,
            object_format,
            work_tree,
            objects,
            index,
            exclude,
            b"",
        ] = lines[..]
        else {
            return Ok(None);
        };
        let [work_tree, objects, index, exclude] = [work_tree, objects, index, exclude]
            .map(|path| directory.join(OsStr::from_bytes(path)));
        let [commit, object_format] = [commit, object_format].map(String::from_utf8_lossy);

        let mut config = format!(
            "[extensions]\nobjectformat = {object_format}\n[core]\nrepositoryformatversion = 1\nfsmonitor = false\n"
        );
        for (key, value) in read_settings(directory, &[COPIED_SETTINGS]).await {
            if value.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                config += &format!("{} = {value}\n", key.trim_start_matches("core."));
            }
        }
        let git_directory = create_temporary_directory()?;
        let path = git_directory.path();
        let initialize = || {
            std::fs::create_dir(path.join("refs"))?;
            std::fs::create_dir(path.join("info"))?;
            std::os::unix::fs::symlink(exclude, path.join("info/exclude"))?;
            std::fs::write(path.join("config"), config)?;
            std::fs::write(path.join("HEAD"), format!("{commit}\n"))
        };
        initialize()
            .map_err(|error| log_internal_error("cannot write a temporary Git directory", error))?;
        Ok(Some(Self {
            git_directory,
            work_tree,
            objects,
            index,
            commit: commit.into_owned(),
        }))
    }

    async fn run(&self, directory: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut command = build_command(directory);
        command
            .args(arguments)
            .env("GIT_DIR", self.git_directory.path())
            .env("GIT_WORK_TREE", &self.work_tree)
            .env("GIT_OBJECT_DIRECTORY", &self.objects)
            .env("GIT_INDEX_FILE", &self.index)
            // Prevents `git status` from writing the index.
            .env("GIT_OPTIONAL_LOCKS", "0");
        run_command(command).await
    }

    async fn list_submodules(&self) -> Result<Vec<Submodule>> {
        let arguments = ["ls-files", "--stage", "-z"];
        let entries = self.run(&self.work_tree, &arguments).await?;
        let query = ["--file=.gitmodules", r"^submodule\..*\.(path|update)$"];
        let settings = read_settings(&self.work_tree, &query).await;
        let excluded_paths: Vec<&Path> = settings
            .iter()
            .filter(|(_, value)| *value == "none")
            .filter_map(|(key, _)| settings.get(&format!("{}.path", key.strip_suffix(".update")?)))
            .map(Path::new)
            .collect();
        // Each entry is `MODE OBJECT STAGE<TAB>PATH`.
        let paths = entries
            .split(|byte| *byte == 0)
            .filter(|entry| entry.starts_with(GITLINK_MODE))
            .filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1))
            .map(|path| Path::new(OsStr::from_bytes(path)));
        let submodules = paths.map(|path| Submodule {
            path: self.work_tree.join(path),
            is_excluded: excluded_paths.contains(&path),
        });
        Ok(submodules.collect())
    }
}

/// Returns the settings whose keys match the pattern at the end of `query`.
async fn read_settings(directory: &Path, query: &[&str]) -> BTreeMap<String, String> {
    let mut command = build_command(directory);
    command
        .args(["config", "--null", "--get-regexp"])
        .args(query);
    // Git exits with 1 if no key matches.
    let output = run_command(command).await.unwrap_or_default();
    String::from_utf8_lossy(&output)
        .split('\0')
        .filter_map(|entry| entry.split_once('\n'))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn create_temporary_directory() -> Result<TempDir> {
    tempfile::tempdir()
        .map_err(|error| log_internal_error("cannot create a temporary directory", error))
}

fn build_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
        .current_dir(directory)
        .env("GIT_TERMINAL_PROMPT", "0")
        // A partial clone would fetch a missing object through a transport that its config names.
        .env("GIT_NO_LAZY_FETCH", "1")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

/// Returns the standard output of `command`.
async fn run_command(mut command: Command) -> Result<Vec<u8>> {
    let subcommand = command
        .as_std()
        .get_args()
        .next()
        .unwrap_or_default()
        .to_owned();
    let build_error = |reason: &str| -> Error {
        Code::BadRequest.because(format!(
            "git {} failed: {}",
            subcommand.display(),
            reason.trim()
        ))
    };
    let output = tokio::time::timeout(GIT_TIMEOUT, command.output())
        .await
        .map_err(|_| build_error(&format!("it timed out after {} s", GIT_TIMEOUT.as_secs())))?
        .map_err(|error| log_internal_error("cannot run git", error))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(build_error(&String::from_utf8_lossy(&output.stderr))),
    }
}
