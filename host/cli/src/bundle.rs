//! A pulled skill: a tar file with its manifest, its component, and an index of their hashes.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use skillhost_contract::{Digest, Manifest, Name, limits};

const INDEX: &str = "bundle.json";
const MANIFEST: &str = "skill.json";
const COMPONENT: &str = "component.wasm";
const FORMAT: u32 = 1;

pub const MOST_BYTES: usize = limits::COMPONENT_BYTES + 2 * limits::MANIFEST_BYTES;

pub struct Bundle {
    pub manifest: Manifest,
    pub wasm: Vec<u8>,
    /// The only variant that it runs as.
    pub variant: Option<Name>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Index {
    format: u32,
    variant: Option<Name>,
    files: BTreeMap<String, Digest>,
}

impl Bundle {
    pub fn is_one(bytes: &[u8]) -> bool {
        // A tar file starts with its first entry's name.
        bytes.starts_with(INDEX.as_bytes())
    }

    pub fn write(mut self, path: &Path) -> Result<()> {
        self.manifest.component = Some(COMPONENT.into());
        let files = [
            (MANIFEST, serde_json::to_vec(&self.manifest)?),
            (COMPONENT, self.wasm),
        ];
        let hashes = files
            .iter()
            .map(|(name, bytes)| ((*name).to_owned(), Digest::of(bytes)))
            .collect();
        let index = serde_json::to_vec_pretty(&Index {
            format: FORMAT,
            variant: self.variant,
            files: hashes,
        })?;
        let mut archive = tar::Builder::new(Vec::new());
        for (name, bytes) in [(INDEX, index)].into_iter().chain(files) {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, bytes.as_slice())?;
        }
        std::fs::write(path, archive.into_inner()?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(bytes).entries()? {
            let (mut entry, mut content) = (entry?, Vec::new());
            ensure!(
                entry.header().entry_type().is_file(),
                "it holds something that is not a file"
            );
            entry.read_to_end(&mut content)?;
            files.insert(entry.path()?.to_string_lossy().into_owned(), content);
        }
        let index: Index = serde_json::from_slice(files.get(INDEX).context("it has no index")?)?;
        ensure!(
            index.format == FORMAT,
            "it has format {}, which needs a newer skillhost",
            index.format
        );
        let mut take = |name: &str| {
            let file = files
                .remove(name)
                .filter(|file| index.files.get(name) == Some(&Digest::of(file)));
            file.with_context(|| {
                format!("{name} is missing or does not match its hash: pull the skill again")
            })
        };
        Ok(Self {
            manifest: serde_json::from_slice(&take(MANIFEST)?)?,
            wasm: take(COMPONENT)?,
            variant: index.variant,
        })
    }
}
