//! Why a checkpoint cannot be used.

use std::io;
use std::path::PathBuf;

use cmm_job::{DecodeError, Version};

/// Why a checkpoint cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read.
    #[error("cannot read the checkpoint: {0}")]
    Read(#[source] io::Error),
    /// The file cannot be written. It still holds the last save that succeeded.
    #[error("cannot write the checkpoint: {0}")]
    Write(#[source] io::Error),
    /// Another run holds the file.
    #[error("the checkpoint is in use by another run")]
    InUse,
    /// Another file has taken its name while this run held it. The save went to this file instead.
    #[error("another file has taken the checkpoint's name, so the job is saved in {}", .0.display())]
    Displaced(PathBuf),
    /// The magic is missing.
    #[error("this is not a checkpoint")]
    NotACheckpoint,
    /// It has a format version that this release does not know.
    #[error(
        "the checkpoint has format version {0}, but this release reads only up to version {newest}; a newer one may have written it", newest = Version::NEWEST as u32
    )]
    UnknownVersion(u32),
    /// Its end is missing.
    #[error("the checkpoint is truncated: its end is missing")]
    Truncated,
    /// This part is not what was written.
    #[error("the checkpoint is damaged: its {0} does not match its checksum")]
    Damaged(&'static str),
    /// The checksums match, but the contents make no sense.
    #[error("the checkpoint is malformed: {0}")]
    Malformed(#[from] DecodeError),
    /// The checksums match, but the output is not a series of values.
    #[error("the checkpoint is malformed: its output is not a series of values")]
    MalformedOutput,
}
