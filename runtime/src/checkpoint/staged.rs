//! A file that is written first and gets its name afterwards, so that no name ever stands for half a file.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempPath};

use super::error::Error;
use super::lock::lock;
use crate::private;

/// A file without a name. If the process ends first, however it ends, nothing is left behind.
#[derive(Debug)]
pub struct StagedFile {
    file: File,
    is_private: bool,
}

impl StagedFile {
    /// Makes one in the folder of `path`, and fails if a file could not be given that name.
    pub fn beside(path: &Path) -> io::Result<StagedFile> {
        let names_a_folder =
            path.as_os_str().as_encoded_bytes().last().is_some_and(|byte| std::path::is_separator(char::from(*byte)));
        if names_a_folder || path.file_name().is_none() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "this is not the name of a file"));
        }
        if let Err(error) = path.symlink_metadata()
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
        // Asked first, as the library's own error would name a temporary file.
        folder(path).metadata()?;
        tempfile::tempfile_in(folder(path)).map(|file| StagedFile { file, is_private: false })
    }

    /// Lets only its owner read it, whatever the umask or the mode of a file that it replaces.
    pub fn private(self) -> StagedFile {
        private::restrict(&self.file);
        StagedFile { is_private: true, ..self }
    }

    /// The file, to write to.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives it its name, in place of any earlier file.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        if link(&self.file, path).is_ok() {
            return Ok(());
        }
        let temporary = match Builder::new().make_in(folder(path), |temporary| link(&self.file, temporary)) {
            Ok(linked) => linked.into_temp_path(),
            Err(_) => self.copy_beside(path)?.1,
        };
        temporary.persist(path).map_err(|error| error.error)
    }

    /// Gives it a name that must be free, durably. Returns the named file, locked from the moment that it had the name
    /// if the file system has locks.
    pub(super) fn publish_locked(&self, path: &Path) -> Result<File, Error> {
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::AlreadyExists => Error::InUse,
            _ => Error::Write(error),
        };
        lock(&self.file)?;
        let file = match link(&self.file, path) {
            Ok(()) => self.file.try_clone().map_err(Error::Write)?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(failed(error)),
            Err(_) => {
                let (copy, temporary) = self.copy_beside(path).map_err(Error::Write)?;
                lock(&copy)?;
                copy.sync_data().map_err(Error::Write)?;
                temporary.persist_noclobber(path).map_err(|error| failed(error.error))?;
                copy
            }
        };
        // Not every system can sync a folder.
        let _ = File::open(folder(path)).and_then(|folder| folder.sync_all());
        Ok(file)
    }

    /// Gives it its name in place of an earlier file, durably, and returns the named file as `publish_locked` does.
    pub(super) fn replace_locked(&self, path: &Path) -> Result<File, Error> {
        let (file, temporary) = match Builder::new().make_in(folder(path), |temporary| link(&self.file, temporary)) {
            Ok(linked) => (self.file.try_clone().map_err(Error::Write)?, linked.into_temp_path()),
            Err(_) => self.copy_beside(path).map_err(Error::Write)?,
        };
        lock(&file)?;
        file.sync_data().and_then(|()| temporary.persist(path).map_err(|error| error.error)).map_err(Error::Write)?;
        let _ = File::open(folder(path)).and_then(|folder| folder.sync_all());
        Ok(file)
    }

    /// The way to a name where a file without one cannot be linked.
    fn copy_beside(&self, path: &Path) -> io::Result<(File, TempPath)> {
        let create = |temporary: &Path| File::options().read(true).write(true).create_new(true).open(temporary);
        let earlier = path.metadata().ok().filter(|_| !self.is_private);
        // The library makes it with mode 0600, so nobody can open it who could not open the earlier file.
        let named = match self.is_private || earlier.is_some() {
            true => NamedTempFile::new_in(folder(path))?,
            false => Builder::new().make_in(folder(path), create)?,
        };
        let (mut copy, temporary) = named.into_parts();
        if let Some(earlier) = earlier {
            // Some file systems have no permissions to set.
            let _ = copy.set_permissions(earlier.permissions());
        }
        (&self.file).rewind()?;
        io::copy(&mut &self.file, &mut copy)?;
        Ok((copy, temporary))
    }
}

fn folder(path: &Path) -> PathBuf {
    Path::new(".").join(path.parent().unwrap_or(path))
}

#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    let descriptor = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
    Ok(linkat(CWD, descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn link(_file: &File, _path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn it_has_no_name_until_it_replaces_the_earlier_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let names = || fs::read_dir(&folder).unwrap().count();
        for (text, names_before) in [("first", 0), ("second", 1)] {
            let staged = StagedFile::beside(&path).unwrap();
            staged.file().write_all(text.as_bytes()).unwrap();
            assert_eq!(names(), names_before);
            staged.replace(&path).unwrap();
            assert_eq!((fs::read_to_string(&path).unwrap().as_str(), names()), (text, 1));
        }
    }

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let unlinkable = || {
            let mut file = tempfile::NamedTempFile::new_in(&folder).unwrap().into_file();
            file.write_all(b"text").unwrap();
            StagedFile { file, is_private: false }
        };
        let (replaced, published) = (folder.path().join("a"), folder.path().join("b"));
        unlinkable().replace(&replaced).unwrap();
        let _held = unlinkable().publish_locked(&published).unwrap();
        assert!(File::open(&published).unwrap().try_lock().is_err());
        assert!(unlinkable().publish_locked(&published).is_err());
        assert_eq!([replaced, published].map(|path| fs::read(path).unwrap()), [b"text"; 2]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
