//! `inspect`: what a component offers and needs, and a manifest to start from.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use serde::Serialize;
use serde_json::Value;
use skillhost_contract::{Digest, Name, limits};
use skillhost_sandbox::{Export, Inspection, Mapping};

use super::project::name_after;
use crate::output::{Format, joined, note};
use crate::{host, input, progress};

#[derive(Args)]
pub struct Inspect {
    /// A component
    file: PathBuf,
    /// The function that the manifest names: FUNCTION or INTERFACE#FUNCTION
    #[arg(long)]
    export: Option<String>,
    /// Save the starting manifest as a new file
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "skill.yaml")]
    write: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

/// What an import may need to be of use. Toolchains import more than a program calls.
#[derive(Serialize)]
struct Need {
    import: &'static str,
    advice: &'static str,
    /// The lines that ask for it.
    manifest: &'static [&'static str],
}

const NEEDS: [Need; 7] = [
    Need {
        import: "wasi:http/outgoing-handler",
        advice: "outbound HTTP: `allowed_hosts`",
        manifest: &[
            "runtime_constraints:",
            "  allowed_hosts: [\"https://api.example\"]",
        ],
    },
    Need {
        import: "wasi:filesystem/preopens",
        advice: "files: `directories`",
        manifest: &["directories: [/data]"],
    },
    Need {
        import: "wasi:config/store",
        advice: "settings: `config` and `secrets`",
        manifest: &["config: [locale]", "secrets: [api_key]"],
    },
    Need {
        import: "wasi:keyvalue/store",
        advice: "state between calls: `state`",
        manifest: &["state: true"],
    },
    Need {
        import: "skillhost:skill/host",
        advice: "other skills: `calls`",
        manifest: &["calls: [other_skill]"],
    },
    Need {
        import: "wasi:sockets/",
        advice: "never granted: every socket is refused",
        manifest: &[],
    },
    Need {
        import: "wasi:cli/environment",
        advice: "variables: the keys of `config` and `secrets`, beside `export`",
        manifest: &[],
    },
];

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    component: &'a Inspection,
    needs: Vec<&'static Need>,
    /// None if no function can be a skill.
    manifest: Option<String>,
}

impl Inspect {
    pub async fn run(self) -> Result<()> {
        let wasm = input::file(&self.file, "component", limits::COMPONENT_BYTES)?;
        let router = host::in_process(Default::default()).await?;
        let sandbox = router.registry().sandbox();
        let inspection = sandbox.inspect(Digest::of(&wasm), wasm.into());
        let component = &progress::during(progress::COMPILING, inspection).await?;
        let imports = |need: &&Need| {
            component
                .imports
                .iter()
                .any(|name| name.starts_with(need.import))
        };
        let needs: Vec<_> = NEEDS.iter().filter(imports).collect();
        let manifest = self.manifest(component, &needs)?;
        if let Some(path) = &self.write {
            let text = manifest
                .as_ref()
                .context("no function can be a skill, so there is no manifest to write")?;
            std::fs::File::create_new(path)
                .and_then(|mut file| writeln!(file, "{text}"))
                .with_context(|| format!("cannot write the new file {}", path.display()))?;
            note(format!("Wrote {}", path.display()));
        }
        let report = Report {
            component,
            needs,
            manifest,
        };
        self.format.show(anyhow::Ok(report), Report::plain)
    }

    fn manifest(&self, component: &Inspection, needs: &[&Need]) -> Result<Option<String>> {
        let is_callable = |export: &&Export| matches!(export.mapping, Mapping::Callable { .. });
        let callable: Vec<&Export> = component.exports.iter().filter(is_callable).collect();
        let export = match (&self.export, &callable[..]) {
            (Some(asked), _) => Some(component.export(asked)?),
            _ if component.is_skill => None,
            (None, []) => return Ok(None),
            (None, [_, _, ..]) if self.write.is_some() => bail!(
                "a manifest names one function: add --export with one of {}",
                joined(callable.iter().map(|export| &export.name))
            ),
            (None, [first, ..]) => Some(*first),
        };
        let function = export.and_then(|export| export.name.rsplit('#').next());
        let name = function.and_then(|name| name.replace('-', "_").parse::<Name>().ok());
        // JSON's quoting is valid YAML, whatever the text holds.
        let field = |key: &str, text: &str| format!("{key}: {}", Value::from(text));
        let mut lines = vec![
            field("name", &name.unwrap_or_else(|| name_after(&self.file))),
            "version: 1.0".into(),
            field("component", &self.path_from_manifest()?.to_string_lossy()),
        ];
        match export {
            Some(export) => lines.push(field("export", &export.name)),
            None if component.describes_itself => {}
            None => lines.push("contract: {input_schema: {}, output_schema: {}}".into()),
        }
        let asks: Vec<_> = needs.iter().flat_map(|need| need.manifest).collect();
        if !asks.is_empty() {
            lines.push("# Ask for what it really uses. The operator must grant it too.".into());
            lines.extend(asks.iter().map(|line| format!("# {line}")));
        }
        Ok(Some(lines.join("\n")))
    }

    fn path_from_manifest(&self) -> Result<PathBuf> {
        let folder = self.write.as_deref().and_then(Path::parent);
        let folder = Path::new(".").join(folder.unwrap_or(Path::new("")));
        let folder = folder
            .canonicalize()
            .with_context(|| format!("there is no folder {}", folder.display()))?;
        let file = self.file.canonicalize()?;
        let mut ways = folder.ancestors().enumerate();
        let way = ways.find_map(|(up, above)| Some((up, file.strip_prefix(above).ok()?)));
        Ok(way.map_or(file.clone(), |(up, down)| {
            Path::new(&"../".repeat(up)).join(down)
        }))
    }
}

impl Report<'_> {
    fn plain(&self) -> String {
        let exports = self
            .component
            .exports
            .iter()
            .map(|export| match &export.mapping {
                Mapping::Callable { signature, .. } => format!("{}: {signature}", export.name),
                Mapping::Refused { refusal } => {
                    format!("{}: cannot be a skill: {refusal}", export.name)
                }
            });
        let needs = self
            .needs
            .iter()
            .map(|need| format!("{:27} {}", need.import.trim_end_matches('/'), need.advice));
        let manifest = self
            .manifest
            .iter()
            .flat_map(|text| text.lines().map(String::from));
        let sections: [(&str, Vec<String>); 5] = [
            ("Exports", exports.collect()),
            ("Imports", self.component.imports.clone()),
            ("Grants that it may need", needs.collect()),
            (
                "It cannot run here",
                self.component.refusal.iter().cloned().collect(),
            ),
            ("A starting manifest", manifest.collect()),
        ];
        let shown = sections
            .iter()
            .filter(|(title, lines)| *title == "Exports" || !lines.is_empty());
        let shown = shown.map(|(title, lines)| format!("{title}:\n  {}", lines.join("\n  ")));
        shown.collect::<Vec<_>>().join("\n\n")
    }
}
