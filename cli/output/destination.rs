//! Where output goes: a stream, or a file that appears whole or not at all.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use cmm_runtime::checkpoint::StagedFile;

use crate::console;
use crate::failure::{Failure, Result};

/// The longest chain of symbolic links that is followed.
const MAX_LINKS: usize = 40;

pub struct Destination {
    name: String,
    place: Place,
}

enum Place {
    /// Standard output, a device or a pipe.
    Stream(Box<dyn Write>),
    /// `given` is the path as the user wrote it, and `real` where its links lead.
    File { staged: StagedFile, given: PathBuf, real: PathBuf },
}

impl Destination {
    pub fn standard_output() -> Destination {
        Destination { name: "standard output".into(), place: Place::Stream(Box::new(io::stdout())) }
    }

    /// Fails now if the file could not be written later. An earlier file is not touched.
    pub fn open(path: &Path) -> Result<Destination> {
        let name = path.display().to_string();
        let place = Place::open(path).map_err(|error| Failure::writing(&name, &error))?;
        Ok(Destination { name, place })
    }

    /// Lets only its owner read the file.
    pub fn private(self) -> Destination {
        let Place::File { staged, given, real } = self.place else { return self };
        Destination { place: Place::File { staged: staged.private(), given, real }, ..self }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut stream = self.stream();
        let written = stream.write_all(bytes).and_then(|()| stream.flush());
        drop(stream);
        written.map_err(|error| self.failure(&error))
    }

    /// A folder with room for a copy of the output: the file's own, since the temporary one may lie in memory.
    pub fn scratch_folder(&self) -> PathBuf {
        match &self.place {
            Place::File { real, .. } => Path::new(".").join(real.parent().unwrap_or(Path::new(""))),
            Place::Stream(_) => std::env::temp_dir(),
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.place, Place::File { .. })
    }

    pub fn failure(&self, error: &io::Error) -> Failure {
        Failure::writing(&self.name, error)
    }

    /// Where a library can write the bytes.
    pub fn stream(&mut self) -> Box<dyn Write + '_> {
        match &mut self.place {
            Place::Stream(stream) => Box::new(stream),
            Place::File { staged, .. } => Box::new(staged.file()),
        }
    }

    /// Gives the file its name.
    pub fn commit(self) -> Result<()> {
        let Place::File { staged, real, .. } = self.place else { return Ok(()) };
        staged.replace(&real).map_err(|error| Failure::writing(&self.name, &error))
    }

    /// Gives a job's output its name, and removes the `FILE.partial` of an earlier run, which it outdates.
    pub fn commit_output(self) -> Result<()> {
        let Place::File { given, .. } = &self.place else { return Ok(()) };
        let partial = partial_path(given);
        self.commit()?;
        if partial.is_file()
            && let Err(error) = fs::remove_file(&partial)
        {
            console::tell(format!("warning: cannot remove {}, which is out of date: {error}\n", partial.display()));
        }
        Ok(())
    }

    /// Names the file `FILE.partial` instead, for only its owner to read, and returns that name.
    pub fn commit_partial(self) -> Result<Option<PathBuf>> {
        let Place::File { staged, given, .. } = self.place else { return Ok(None) };
        let path = partial_path(&given);
        // It may lie beside a link, outside the folder that keeps others from the real file.
        #[cfg(unix)]
        restrict(staged.file(), 0o600);
        staged.replace(&path).map_err(|error| Failure::writing(path.display(), &error))?;
        Ok(Some(path))
    }
}

impl Place {
    fn open(path: &Path) -> io::Result<Place> {
        let earlier = match OpenOptions::new().append(true).open(path) {
            Ok(file) => Some(file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let metadata = match earlier {
            Some(file) if is_stream(path) => return Ok(Place::Stream(Box::new(file))),
            Some(file) => Some(file.metadata()?),
            None => None,
        };
        let real = real_path(path);
        let staged = StagedFile::beside(&real)?;
        if let Some(metadata) = metadata {
            inherit(staged.file(), &metadata);
        }
        Ok(Place::File { staged, given: path.into(), real })
    }
}

/// Gives `file` the owner, group and permissions of an earlier one, as far as the user and the file system may.
fn inherit(file: &File, earlier: &Metadata) {
    #[cfg(unix)]
    {
        // One at a time, since only root may change the owner, but any member of a group may choose that group.
        let _ = fchown(file, None, Some(earlier.gid()));
        let _ = fchown(file, Some(earlier.uid()), None);
    }
    let _ = file.set_permissions(earlier.permissions());
    #[cfg(unix)]
    if file.metadata().is_ok_and(|metadata| metadata.gid() != earlier.gid()) {
        // The earlier group's rights must not pass to another group.
        restrict(file, !0o070);
    }
}

/// Takes away all permissions but these, where the file system has any.
#[cfg(unix)]
fn restrict(file: &File, mask: u32) {
    let restricted = |metadata: Metadata| fs::Permissions::from_mode(metadata.mode() & mask);
    let _ = file.metadata().and_then(|metadata| file.set_permissions(restricted(metadata)));
}

/// Where the output for `path` goes if its job fails.
pub(super) fn partial_path(path: &Path) -> PathBuf {
    path.with_added_extension("partial")
}

/// Where the symbolic links at the end of a path lead, whether or not a file is there.
pub(super) fn real_path(path: &Path) -> PathBuf {
    links(path).last().unwrap_or_else(|| path.to_owned())
}

/// A path, and those that its symbolic links lead through.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let target = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), target).take(MAX_LINKS)
}

/// Whether a path names a device, a pipe or an open descriptor, also one that a shell has pointed at a file.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = || links(path).any(|link| link.starts_with("/dev/fd") || link.starts_with("/proc"));
    path.metadata().is_ok_and(|metadata| !metadata.is_file() || is_descriptor())
}
