//! Python, on componentize-py.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};
use include_dir::include_dir;

use super::tool::{Tool, run};
use super::{BUILT, SDK, Script, WORLD};

pub static PYTHON: Script = Script {
    main: "skill.py",
    template: &include_dir!("$CARGO_MANIFEST_DIR/templates/python"),
    sdk: &include_dir!("$CARGO_MANIFEST_DIR/sdks/python"),
    tool: Tool {
        name: "componentize-py",
        pins: &include_dir!("$CARGO_MANIFEST_DIR/sdks/componentize-py"),
        install: install_tool,
    },
    install,
    compile,
};

/// The interpreter inside the pinned componentize-py.
const GUEST_VERSION: &str = "3.14";
const PACKAGES: &str = ".skillhost/packages";
const REQUIREMENTS: &str = "requirements.txt";
const BROKEN: &str = "delete that toolchain's folder, and the next build installs it again";

fn install_tool(folder: &Path) -> Result<()> {
    let mut venv = Command::new("python3");
    venv.current_dir(folder).args(["-m", "venv", "venv"]);
    run(
        "Making a virtual environment",
        &mut venv,
        "install Python 3.9 or later, with venv",
    )?;
    run(
        "Installing componentize-py",
        &mut pip_install(folder, folder),
        BROKEN,
    )
}

fn pip_install(tool: &Path, beside_requirements: &Path) -> Command {
    let mut pip = Command::new(tool.join("venv/bin/python"));
    pip.current_dir(beside_requirements)
        .args([
            "-I",
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
        ])
        .args(["--only-binary", ":all:", "--requirement", REQUIREMENTS]);
    pip
}

fn install(tool: &Path, project: &Path) -> Result<()> {
    let packages = project.join(PACKAGES);
    let wanted = fs::read_to_string(project.join(REQUIREMENTS)).unwrap_or_default();
    if fs::read_to_string(packages.join(REQUIREMENTS)).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    fs::remove_dir_all(&packages).ok();
    fs::create_dir_all(&packages)?;
    if wanted
        .lines()
        .map(str::trim)
        .any(|line| !line.is_empty() && !line.starts_with('#'))
    {
        // A wheel with native code is for this machine, and could not load in the component.
        let mut pip = pip_install(tool, project);
        pip.args(["--platform", "any", "--python-version", GUEST_VERSION])
            .args(["--no-compile", "--target", PACKAGES]);
        run(
            "Installing requirements.txt (pure Python wheels only)",
            &mut pip,
            BROKEN,
        )?;
    }
    Ok(fs::write(packages.join(REQUIREMENTS), wanted)?)
}

fn compile(tool: &Path, project: &Path) -> Result<()> {
    let mut command = Command::new(tool.join("venv/bin/componentize-py"));
    command
        .current_dir(project)
        // It builds in the packages of the active environment, which would differ by shell.
        .env("VIRTUAL_ENV", tool.join("venv"))
        .args(["--quiet", "--wit-path", WORLD, "--world", "python"])
        .args(["componentize", "skillhost_entry", "--output", BUILT])
        .args(
            [SDK, ".", PACKAGES]
                .into_iter()
                .flat_map(|path| ["--python-path", path]),
        );
    run("Building skill.py", &mut command, BROKEN).map_err(|error| {
        // It reports the skill's traceback within one of its own, and then repeats the last line.
        let said = error.to_string();
        let inner = said.split_once("\nAssertionError: Traceback");
        match inner.and_then(|(_, rest)| rest.rsplit_once("\nCaused by:")) {
            Some((lines, _)) => anyhow!("skill.py did not load:\nTraceback{}", lines.trim_end()),
            None => error,
        }
    })
}
