//! The lock that keeps two runs from using one checkpoint.

use std::fs::{File, TryLockError};
use std::io;

use super::error::Error;

/// The warning that a checkpoint's file system has no locks.
#[derive(Debug, thiserror::Error)]
#[error("the checkpoint cannot be locked here, so two runs that use it at once are not kept apart: {0}")]
pub struct Unlocked(io::Error);

/// Locks a file until it is closed, if its file system can.
pub(super) fn lock(file: &File) -> Result<Option<Unlocked>, Error> {
    match file.try_lock() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Err(Error::InUse),
        // Some network file systems answer so when another machine holds the lock.
        Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::PermissionDenied => Err(Error::Write(error)),
        // Each has its own way to say that it has none: ENOSYS on Lustre, ENOLCK on NFS, EOPNOTSUPP on others.
        Err(TryLockError::Error(error)) => Ok(Some(Unlocked(error))),
    }
}
