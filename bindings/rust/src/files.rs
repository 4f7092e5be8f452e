//! Reads programs and their imports from files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cmm_lang::{Imports, MAX_SOURCE_BYTES, Source, allow_import};

/// The largest module.
pub const MAX_MODULE_BYTES: usize = 1 << 30;

/// Reads until the file ends or `bytes` is longer than `limit`.
pub fn read_past(file: &mut File, bytes: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    file.take((limit + 1 - bytes.len()) as u64).read_to_end(bytes).map(drop)
}

/// The paths behind the names of sources. A name is Unicode, which a path need not be.
#[derive(Default)]
pub struct Files(HashMap<String, PathBuf>);

impl Files {
    /// The source with these bytes, whose imports are then looked for beside it.
    pub fn source(&mut self, path: PathBuf, bytes: Vec<u8>) -> Source {
        let name = path.to_string_lossy().into_owned();
        let identity = format!("{:?}", path.canonicalize().as_ref().unwrap_or(&path));
        self.0.insert(name.clone(), path);
        Source { name, identity, bytes }
    }
}

impl Imports for Files {
    fn load(&mut self, importer: &str, path: &str) -> io::Result<Source> {
        let path = self.0.get(importer).and_then(|importer| importer.parent()).unwrap_or(Path::new("")).join(path);
        // Judging a missing file by its name keeps a source from learning which other files exist.
        let resolved = path.canonicalize();
        allow_import(resolved.as_ref().unwrap_or(&path))?;
        let resolved = resolved?;
        // A source must not be able to make the compiler wait on a pipe or a terminal.
        if !resolved.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        read_past(&mut File::open(&resolved)?, &mut bytes, MAX_SOURCE_BYTES)?;
        Ok(self.source(path, bytes))
    }
}
