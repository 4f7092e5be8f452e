//! Why a snapshot is refused.

use super::version::SNAPSHOT_VERSION;

/// Why bytes are not a snapshot that a job can go on from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// The magic is missing.
    #[error("this is not a snapshot of a C-- microtask")]
    NotASnapshot,
    /// It has a format version that this release does not know.
    #[error("the snapshot has format version {0}, but this release reads only up to version {SNAPSHOT_VERSION}")]
    UnknownVersion(u32),
    /// The checksum does not match.
    #[error("the snapshot is damaged or cut short: its checksum does not match")]
    Damaged,
    /// It holds a state that the module cannot be in.
    #[error("the snapshot does not fit the program: {0}")]
    Invalid(&'static str),
}
