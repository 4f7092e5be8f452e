//! Keeps built kernels on disk. The cache only ever saves time: whatever goes wrong with it counts as a miss.
//!
//! An entry is a checksum and the driver's binary. It appears by a rename, so readers see all of it or nothing.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Past this many bytes the oldest entries are removed.
const MAX_BYTES: u64 = 256 << 20;

const EXTENSION: &str = "kernel";

/// The place of one kernel's binary.
pub(crate) struct Entry {
    folder: PathBuf,
    key: blake3::Hash,
}

impl Entry {
    /// `parts` are all the texts that the binary depends on.
    pub fn new(folder: &Path, parts: &[&str]) -> Entry {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        Entry { folder: folder.to_owned(), key: hasher.finalize() }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.{EXTENSION}", self.key))
    }

    /// It depends on the key too, so a binary under another's name does not pass.
    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(self.key.as_bytes(), binary).into()
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(self.path()).ok()?;
        let (checksum, binary) = bytes.split_first_chunk()?;
        (*checksum == self.checksum(binary)).then(|| binary.to_vec())
    }

    pub fn store(&self, binary: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = NamedTempFile::with_suffix_in(format!(".{EXTENSION}"), &self.folder)?;
        file.write_all(&self.checksum(binary))?;
        file.write_all(binary)?;
        file.persist(self.path())?;
        prune(&self.folder, MAX_BYTES)
    }
}

fn prune(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
        .filter_map(|path| fs::metadata(&path).and_then(|file| Ok((file.modified()?, file.len(), path))).ok())
        .collect();
    entries.sort_unstable();
    let mut kept = 0;
    for (_, size, path) in entries.into_iter().rev() {
        kept += size;
        if kept > max_bytes {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn an_entry_under_another_key_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (Entry::new(folder.path(), &["ab", "c"]), Entry::new(folder.path(), &["a", "bc"]));
        first.store(b"binary").unwrap();
        assert_eq!(first.load().as_deref(), Some(&b"binary"[..]));
        assert_eq!(second.load(), None);
        fs::rename(first.path(), second.path()).unwrap();
        assert_eq!(second.load(), None);
    }

    #[test]
    fn pruning_removes_the_oldest_entries_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "old.kernel", "newer.kernel", "newest.kernel"];
        for (age, name) in (1..).zip(names) {
            let mut file = fs::File::create(folder.path().join(name)).unwrap();
            file.write_all(&[0; 100]).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age * 1000)).unwrap();
        }
        prune(folder.path(), 250).unwrap();
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [true, false, true, true]);
    }
}
