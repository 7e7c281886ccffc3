//! Files.

use std::fs;
use std::io::{Seek, SeekFrom, Write};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use skillhost_sdk::Failure;
use wasip2::filesystem::preopens;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Op {
    Read {
        path: String,
    },
    Write {
        path: String,
        text: String,
        times: Option<usize>,
    },
    Append {
        path: String,
        text: String,
        times: Option<usize>,
    },
    Resize {
        path: String,
        bytes: u64,
    },
    /// Creates the file if it is missing, and neither truncates nor writes.
    OpenForWriting {
        path: String,
    },
    /// This and the next three operate on an existing file.
    WriteAt {
        path: String,
        offset: u64,
        text: String,
    },
    SetLength {
        path: String,
        bytes: u64,
    },
    Truncate {
        path: String,
    },
    SetModified {
        path: String,
    },
    CreateDirectory {
        path: String,
    },
    RemoveDirectory {
        path: String,
    },
    Remove {
        path: String,
    },
    Rename {
        path: String,
        to: String,
    },
    Link {
        path: String,
        to: String,
    },
    /// In the first granted directory.
    Symlink {
        path: String,
        to: String,
    },
}

pub fn run(op: Op) -> Result<Value, Failure> {
    let mut appending = fs::File::options();
    appending.create(true).append(true);
    let mut writing = fs::File::options();
    writing.write(true);
    match op {
        Op::Read { path } => return Ok(json!(fs::read_to_string(path)?)),
        Op::Write { path, text, times } => fs::write(path, text.repeat(times.unwrap_or(1)))?,
        Op::Append { path, text, times } => {
            let text = text.repeat(times.unwrap_or(1));
            appending.open(path)?.write_all(text.as_bytes())?;
        }
        Op::Resize { path, bytes } => fs::File::create(path)?.set_len(bytes)?,
        Op::OpenForWriting { path } => drop(appending.open(path)?),
        Op::WriteAt { path, offset, text } => {
            let mut file = writing.open(path)?;
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(text.as_bytes())?;
        }
        Op::SetLength { path, bytes } => writing.open(path)?.set_len(bytes)?,
        Op::Truncate { path } => drop(writing.truncate(true).open(path)?),
        Op::SetModified { path } => writing.open(path)?.set_modified(std::time::UNIX_EPOCH)?,
        Op::CreateDirectory { path } => fs::create_dir(path)?,
        Op::RemoveDirectory { path } => fs::remove_dir(path)?,
        Op::Remove { path } => fs::remove_file(path)?,
        Op::Rename { path, to } => fs::rename(path, to)?,
        Op::Link { path, to } => fs::hard_link(path, to)?,
        Op::Symlink { path, to } => preopens::get_directories()[0].0.symlink_at(&to, &path)?,
    }
    Ok(Value::Null)
}
