//! Values that several commands take.

use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use skillhost_contract::{Json, Name, Version, without_bom};

/// JSON as given: the text itself, `@FILE`, or `-` for standard input.
pub fn json(argument: &str) -> Result<Json> {
    let (source, bytes) = match argument.strip_prefix('@') {
        Some(path) => (
            path,
            std::fs::read(path).with_context(|| format!("cannot read {path}"))?,
        ),
        None if argument == "-" => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            ("standard input", bytes)
        }
        None => ("the argument", argument.into()),
    };
    let text = str::from_utf8(without_bom(&bytes))
        .with_context(|| format!("{source} is not UTF-8: save it as UTF-8"))?;
    serde_json::from_str(text)
        .with_context(|| format!("{source} is not JSON (give JSON text, @FILE or -)"))
}

/// Reads a file, refusing one that is too large before it is read.
pub fn file(path: &Path, what: &str, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).and_then(|file| {
        let enough = most_bytes as u64 + 1;
        // `take` hides the size, and growing to that of an interpreter copies it several times.
        bytes.reserve(file.metadata()?.len().min(enough) as usize);
        file.take(enough).read_to_end(&mut bytes)
    });
    file.with_context(|| format!("cannot read the {what} {}", path.display()))?;
    let too_large = || {
        skillhost_contract::Code::TooLarge.because(format!(
            "{} is too large: a {what} may have at most {most_bytes} bytes",
            path.display()
        ))
    };
    ensure!(bytes.len() <= most_bytes, too_large());
    Ok(bytes)
}

/// `NAME@VERSION`.
#[derive(Clone)]
pub struct SkillId {
    pub name: Name,
    pub version: Version,
}

impl FromStr for SkillId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text
            .split_once('@')
            .ok_or("write NAME@VERSION, such as calculate_tax@2.1")?;
        Ok(Self {
            name: name.parse()?,
            version: version.parse()?,
        })
    }
}
