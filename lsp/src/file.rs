//! One version of one file.

use std::io;
use std::io::Read;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use cmm_lang::editing::{Diagnostic, syntax_errors};
use cmm_lang::{MAX_SOURCE_BYTES, Source, Span};
use tower_lsp::lsp_types::Url;

use crate::outline::Outline;
use crate::text::{BYTE_ORDER_MARK, Text};

/// One version of a file.
pub struct File {
    pub uri: Url,
    /// What tells files apart: the canonical path, or the URI of a buffer that has none.
    pub key: PathBuf,
    pub text: Text,
    /// The editor's number for it, if it is a buffer.
    pub version: Option<i32>,
    /// The bytes on disk, if they are not UTF-8.
    undecodable: Option<Vec<u8>>,
    outline: OnceLock<Outline>,
    syntax_errors: OnceLock<Vec<Diagnostic>>,
}

impl File {
    pub fn new(uri: Url, key: PathBuf, text: Text, version: Option<i32>) -> Self {
        Self { uri, key, text, version, undecodable: None, outline: OnceLock::new(), syntax_errors: OnceLock::new() }
    }

    pub fn with_text(&self, text: Text, version: Option<i32>) -> Self {
        Self::new(self.uri.clone(), self.key.clone(), text, version)
    }

    /// The outline of a file that is too large to compile is empty.
    pub fn outline(&self) -> &Outline {
        self.outline
            .get_or_init(|| Outline::new(if self.is_too_large() { "".into() } else { self.text.content.clone() }))
    }

    pub fn syntax_errors(&self) -> &[Diagnostic] {
        let text = if self.is_too_large() { "" } else { &self.text.content[self.code_start()..] };
        self.syntax_errors.get_or_init(|| syntax_errors(text))
    }

    fn is_too_large(&self) -> bool {
        self.text.content.len() > MAX_SOURCE_BYTES
    }

    /// The offset after the byte-order mark, from which the front end counts.
    pub fn code_start(&self) -> usize {
        if self.text.content.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
    }

    pub fn offsets(&self, span: Span) -> Range<usize> {
        span.start as usize + self.code_start()..span.end as usize + self.code_start()
    }

    pub fn source(&self) -> Source {
        Source {
            name: self.uri.to_file_path().map_or_else(|()| self.uri.to_string(), |path| path.display().to_string()),
            identity: format!("{:?}", self.key),
            bytes: self.undecodable.as_deref().unwrap_or(self.text.content.as_bytes()).to_vec(),
        }
    }

    /// The last part of the path.
    pub fn name(&self) -> String {
        self.key.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn folder(&self) -> Option<PathBuf> {
        Some(self.uri.to_file_path().ok()?.parent()?.to_owned())
    }
}

pub fn key(path: &Path) -> PathBuf {
    let unsaved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(unsaved).unwrap_or_else(|| tidy(path))
}

/// A path without `..`, as if it had no links.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(component),
        }
    }
    tidy
}

pub fn read(path: &Path, real: PathBuf) -> io::Result<File> {
    let mut bytes = Vec::new();
    std::fs::File::open(&real)?.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    // The editor knows a file by the path that it opened, links included.
    let shown = Some(tidy(path)).filter(|shown| key(shown) == real).unwrap_or_else(|| real.clone());
    let uri = Url::from_file_path(shown).map_err(|()| io::Error::other("its path is not absolute"))?;
    // Editors do not count a byte-order mark in a file that they open.
    let decoded = String::from_utf8_lossy(&bytes);
    let text = Text::new(decoded.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&decoded));
    Ok(File { undecodable: str::from_utf8(&bytes).is_err().then_some(bytes), ..File::new(uri, real, text, None) })
}
