//! Working files hold a job's inputs in the clear, so only their owner may read them.

use std::fs::File;
use std::io;

/// A temporary file without a name. The library leaves the mode of such a file to the umask.
pub fn temporary_file() -> io::Result<File> {
    tempfile::tempfile().inspect(restrict)
}

/// Gives a file the mode 0600, unless its file system has no modes or it is another user's.
pub(crate) fn restrict(#[cfg_attr(not(unix), allow(unused))] file: &File) {
    #[cfg(unix)]
    let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
}
