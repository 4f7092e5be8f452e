//! The files that the server knows: the editor's buffers and, behind them, the disk.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use cmm_lang::editing::{Diagnostic, syntax_errors};
use cmm_lang::{MAX_SOURCE_BYTES, Source, Span, allow_import};
use tower_lsp::lsp_types::{Location, Url};

use crate::outline::Outline;
use crate::sources::{reaches, sources_under};
use crate::standard;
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

    pub fn is_standard(&self) -> bool {
        standard::holds(&self.key)
    }

    /// A place that the editor can open.
    pub fn location(&self, offsets: Range<usize>) -> Location {
        if self.is_standard() {
            standard::write_files();
        }
        Location::new(self.uri.clone(), self.text.range(offsets))
    }
}

pub fn key(path: &Path) -> PathBuf {
    let unsaved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(unsaved).unwrap_or_else(|| tidy(path))
}

/// A path without `..`, as if it had no links.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(component),
        }
    }
    tidy
}

/// A file as it was read from disk.
struct Stored {
    /// When it was written, and its size.
    stamp: (Option<SystemTime>, u64),
    file: Arc<File>,
}

/// The state of all files at one moment. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Files {
    pub open: BTreeMap<Url, Arc<File>>,
    pub last_edited: Option<Url>,
    /// The folders of the workspace.
    pub roots: Vec<PathBuf>,
    /// How often the disk is known to have changed.
    pub disk_changes: u64,
    read: Arc<Mutex<HashMap<PathBuf, Stored>>>,
}

impl Files {
    pub fn put(&mut self, file: File) {
        self.last_edited = Some(file.uri.clone());
        self.open.insert(file.uri.clone(), Arc::new(file));
    }

    pub fn note_disk_change(&mut self) {
        self.disk_changes += 1;
        self.read = Arc::default();
    }

    pub fn buffer(&self, key: &Path) -> Option<&Arc<File>> {
        self.open.values().find(|file| file.key == key)
    }

    pub fn get(&self, uri: &Url) -> Option<Arc<File>> {
        self.open.get(uri).cloned().or_else(|| self.at(&uri.to_file_path().ok()?).ok())
    }

    /// The file at `path`, if a source may import it.
    pub fn imported(&self, path: &Path) -> io::Result<Arc<File>> {
        allow_import(&key(path))?;
        self.at(path)
    }

    /// The buffer for a path, or else what is on disk.
    fn at(&self, path: &Path) -> io::Result<Arc<File>> {
        let key = key(path);
        if let Some(file) = self.buffer(&key).cloned().or_else(|| standard::file_at(&key)) {
            return Ok(file);
        }
        // A key is still a link only if that could not be followed to a name.
        let metadata = key.symlink_metadata()?;
        // A source must not be able to make the server wait on a pipe or a terminal.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let stamp = (metadata.modified().ok(), metadata.len());
        let known = || self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stored) = known().get(&key).filter(|stored| stored.stamp == stamp) {
            return Ok(stored.file.clone());
        }
        let file = Arc::new(read(path, key.clone())?);
        known().insert(key, Stored { stamp, file: file.clone() });
        Ok(file)
    }

    /// Whether the search of the workspace comes to a file.
    pub fn is_in_workspace(&self, file: &File) -> bool {
        self.roots.iter().any(|root| reaches(&key(root), &file.key))
    }

    /// Every buffer, every source of the workspace, and the sources beside each of the `neighbours`.
    pub fn all(&self, neighbours: &[&File]) -> Vec<Arc<File>> {
        let folders = neighbours.iter().filter(|file| !file.is_standard()).filter_map(|file| file.folder());
        let beside = folders.flat_map(|folder| sources_under(&folder, 1));
        let paths = self.roots.iter().flat_map(|root| sources_under(root, usize::MAX)).chain(beside).flatten();
        let files = self.open.values().cloned().chain(paths.filter_map(|path| self.imported(&path).ok()));
        let mut seen = HashSet::new();
        files.filter(|file| seen.insert(file.key.clone())).collect()
    }
}

fn read(path: &Path, real: PathBuf) -> io::Result<File> {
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
