//! Source files, places in them, and the trait through which imported files arrive.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::limits::MAX_SOURCE_BYTES;
use crate::span::{FileId, Span};

/// How a file came to be part of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Main,
    /// Imported from the host.
    Imported,
    /// A standard module, or a part of one.
    Standard,
    /// Behind the standard functions.
    BuiltIn,
}

/// A file's name and text.
#[derive(Clone, Debug)]
pub struct SourceFile {
    name: String,
    text: Arc<str>,
    role: Role,
    line_starts: Arc<[u32]>,
}

impl SourceFile {
    /// Makes the file `id` from its bytes. If they are no source text, the error comes with as much as shows its place.
    pub(crate) fn decode(id: FileId, name: String, bytes: &[u8], role: Role) -> (Self, Option<Diagnostic>) {
        let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let at = |offset: usize| Span { file: id, start: offset as u32, end: offset as u32 };
        let (text, error) = if bytes.len() > MAX_SOURCE_BYTES {
            let error = Diagnostic::error(at(0), format!("the file is larger than {} MiB", MAX_SOURCE_BYTES >> 20))
                .help("large data belongs in an input: `>>float[] xs;`");
            ("", Some(error))
        } else {
            match str::from_utf8(content) {
                Ok(text) => (text, None),
                Err(cause) => {
                    let valid = content.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                    let error = Diagnostic::error(at(valid.len()), "the file is not UTF-8 text")
                        .label(format!("the next byte is 0x{:02X}", content[cause.valid_up_to()]))
                        .help("save it with the encoding UTF-8");
                    (valid, Some(error))
                }
            }
        };
        let after_breaks = text.match_indices('\n').map(|(offset, _)| offset as u32 + 1);
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        (Self { name, text: text.into(), role, line_starts }, error)
    }

    pub(crate) fn shared_text(&self) -> Arc<str> {
        Arc::clone(&self.text)
    }

    /// The bytes of the line that holds `offset`, without the line break.
    pub(crate) fn line_range(&self, offset: u32) -> Range<usize> {
        let line = self.line(offset) as usize;
        let start = self.line_starts[line - 1] as usize;
        let end = self.line_starts.get(line).map_or(self.text.len(), |&next| next as usize - 1);
        start..start + self.text[start..end].trim_end_matches('\r').len()
    }

    /// The name that messages show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the file is part of the standard library.
    pub fn is_standard(&self) -> bool {
        matches!(self.role, Role::Standard | Role::BuiltIn)
    }

    /// Whether the file implements standard functions, and so is none that a user imports.
    pub fn is_built_in(&self) -> bool {
        self.role == Role::BuiltIn
    }

    /// The number, from 1, of the line that holds the byte at `offset`.
    pub fn line(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }
}

/// A file as its host read it.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name that messages and traps show, such as the path that the user typed.
    pub name: String,
    /// What tells files apart, such as the canonical path. Imports with one identity are one module.
    pub identity: String,
    /// The content. More than [`MAX_SOURCE_BYTES`](crate::MAX_SOURCE_BYTES) is refused, so a host need read only one
    /// byte past that.
    pub bytes: Vec<u8>,
}

impl Source {
    /// A file whose name is also its identity.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        let name = name.into();
        Self { identity: name.clone(), name, bytes: bytes.into() }
    }
}

/// Supplies the files named by `import "path";`.
pub trait Imports {
    /// Reads `path`, which is relative to the file whose [`Source::name`] is `importer`.
    ///
    /// A host that reads the disk first asks [`allow_import`].
    fn load(&mut self, importer: &str, path: &str) -> std::io::Result<Source>;
}

/// Refuses to import a file unless its `resolved` path, in which all links have been followed, ends in `.cmm`.
///
/// Messages quote the lines of imported files, so a stranger's source could otherwise show any file of the user's.
pub fn allow_import(resolved: &Path) -> std::io::Result<()> {
    if resolved.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmm")) {
        return Ok(());
    }
    Err(std::io::Error::other("it is not a `.cmm` file, nor a link to one"))
}

/// For programs that stand alone: every import of a file fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoImports;

impl Imports for NoImports {
    fn load(&mut self, _importer: &str, _path: &str) -> std::io::Result<Source> {
        Err(std::io::Error::new(std::io::ErrorKind::Unsupported, "this program cannot import files"))
    }
}
