//! Source files, places in them, and the trait through which imported files arrive.

use std::ops::Range;

/// The position of a file in a program's list of files. The main file is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

/// A stretch of one file, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The offset of the first byte.
    pub start: u32,
    /// The offset just past the last byte.
    pub end: u32,
}

impl Span {
    /// The bytes of the file's text that the span covers.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A file's name and text.
#[derive(Clone, Debug)]
pub struct SourceFile {
    name: String,
    text: String,
    standard: bool,
    line_starts: Vec<u32>,
}

impl SourceFile {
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
        self.standard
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
    /// The content. More than [`MAX_SOURCE_BYTES`](crate::MAX_SOURCE_BYTES) is refused, so a host need read only one byte past that.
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
    fn load(&mut self, importer: &str, path: &str) -> std::io::Result<Source>;
}

/// For programs that stand alone: every import of a file fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoImports;

impl Imports for NoImports {
    fn load(&mut self, _importer: &str, _path: &str) -> std::io::Result<Source> {
        Err(std::io::Error::new(std::io::ErrorKind::Unsupported, "this program cannot import files"))
    }
}
