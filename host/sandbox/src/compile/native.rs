//! Native code, and its form on disk: the code, and then a checksum against damage.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use skillhost_contract::{Code, Result};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Part of each file's name, so that a file in another form is never read.
pub(super) const FORM: &str = "code, crc32";

const CHECKSUM_BYTES: usize = size_of::<u32>();

/// Stays in the processor's cache, where reading a whole file would fault in as much memory again.
const BUFFER_BYTES: usize = 128 * 1024;

/// Output of this host's own compiler. Only the compiler's module can make one.
pub(crate) struct NativeCode(Source);

enum Source {
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl NativeCode {
    pub(super) fn compiled(code: Vec<u8>) -> Self {
        Self(Source::Bytes(code))
    }

    /// `None` if the file is damaged.
    pub(super) fn checked(path: PathBuf) -> io::Result<Option<Self>> {
        let file = File::open(&path)?;
        let length = file.metadata()?.len();
        let mut code = BufReader::with_capacity(BUFFER_BYTES, &file)
            .take(length.saturating_sub(CHECKSUM_BYTES as u64));
        let mut sum = crc32fast::Hasher::new();
        while let part @ [_, ..] = code.fill_buf()? {
            let read = part.len();
            sum.update(part);
            code.consume(read);
        }
        let mut stated = Vec::new();
        code.into_inner().read_to_end(&mut stated)?;
        let intact = length > CHECKSUM_BYTES as u64 && stated == sum.finalize().to_le_bytes();
        Ok(intact.then_some(Self(Source::File(path))))
    }

    /// Replaces the file whole, and never changes one that a host may have mapped.
    pub(super) fn save(&self, directory: &Path, path: &Path) -> io::Result<()> {
        let Source::Bytes(code) = &self.0 else {
            return Ok(());
        };
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(code)?;
        file.write_all(&crc32fast::hash(code).to_le_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }

    /// Maps a file, so that only the pages that calls use take memory.
    #[expect(unsafe_code)]
    pub fn load(&self, engine: &Engine) -> Result<Component> {
        // SAFETY: the bytes are wasmtime's own output, straight from the compiler child or from
        // the private cache with their checksum intact. Nothing uploaded is ever loaded.
        let copy = |code: &[u8]| unsafe { Component::deserialize(engine, code) };
        // SAFETY: the same, and `save` never writes to a file that has its name.
        let map = |path: &Path| unsafe { Component::deserialize_file(engine, path) };
        let loaded = match &self.0 {
            Source::Bytes(code) => copy(code),
            // A file system that is mounted `noexec` lets no code be mapped.
            Source::File(path) => map(path).or_else(|_| copy(&std::fs::read(path)?)),
        };
        loaded.map_err(|error| {
            Code::InvalidComponent.because(format!("the component cannot be loaded: {error:#}"))
        })
    }
}
