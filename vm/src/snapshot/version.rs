//! The version of the snapshot format.

/// The version of the snapshot format that this release writes.
pub const SNAPSHOT_VERSION: u32 = 1;
