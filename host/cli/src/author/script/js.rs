//! JavaScript, on jco.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use include_dir::include_dir;
use serde_json::Value;

use super::tool::{Tool, run};
use super::{BUILT, SDK, Script, WORLD};

pub static JS: Script = Script {
    main: "skill.js",
    template: &include_dir!("$CARGO_MANIFEST_DIR/templates/js"),
    sdk: &include_dir!("$CARGO_MANIFEST_DIR/sdks/js"),
    tool: Tool {
        name: "jco",
        pins: &include_dir!("$CARGO_MANIFEST_DIR/sdks/jco"),
        install: |folder| npm("Installing jco", folder, &["ci", "--ignore-scripts"]),
    },
    install,
    compile,
};

const NO_NODE: &str = "install Node.js 20.19 or later, with npm";

fn npm(step: &str, folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut npm = Command::new("npm");
    npm.current_dir(folder)
        .args(arguments)
        .args(["--no-audit", "--no-fund"]);
    run(step, &mut npm, NO_NODE)
}

fn install(_tool: &Path, project: &Path) -> Result<()> {
    let Ok(text) = std::fs::read(project.join("package.json")) else {
        return Ok(());
    };
    let package: Value = serde_json::from_slice(&text).context("package.json is not JSON")?;
    if package["dependencies"]
        .as_object()
        .is_some_and(|listed| !listed.is_empty())
    {
        npm(
            "Installing package.json",
            project,
            &["install", "--prefer-offline"],
        )?;
    }
    Ok(())
}

fn compile(tool: &Path, project: &Path) -> Result<()> {
    // For a `node:` module jco adds its own copies of these, and refuses a package given twice.
    for package in [
        "cli",
        "clocks",
        "filesystem",
        "http",
        "io",
        "random",
        "sockets",
    ] {
        std::fs::remove_dir_all(project.join(WORLD).join("deps").join(package))?;
    }
    let mut node = Command::new("node");
    node.current_dir(project)
        .args(["--import", &format!("./{SDK}/strings.mjs")])
        .arg(tool.join("node_modules/.bin/jco"))
        .args(["componentize", &format!("{SDK}/entry.js"), "--out", BUILT])
        .args([
            "--wit",
            WORLD,
            "--world-name",
            "js",
            "--disable",
            "fetch-event",
        ])
        .args([
            "--bundle",
            "--bundle-config",
            &format!("{SDK}/bundle.config.mjs"),
        ]);
    run("Building skill.js", &mut node, NO_NODE).map_err(|error| {
        let said = error.to_string();
        let import = said.split_once("unknown imported function: '");
        match import.and_then(|(_, rest)| rest.split_once(['@', '\''])) {
            Some((interface, _)) => anyhow!(
                "skill.js, or a module that it imports, used {interface} as it loaded. That happens \
                 once, in the build, and every call would get the same answer: use random numbers \
                 and the host's services inside the skill's function"
            ),
            None => error,
        }
    })
}
