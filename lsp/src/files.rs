//! The files that the server knows: the editor's buffers and, behind them, the disk.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use cmm_lang::allow_import;
use tower_lsp::lsp_types::Url;

use crate::file::{File, key, read};
use crate::sources::{reaches, sources_under};
use crate::standard;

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
