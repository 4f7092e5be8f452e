//! Snapshots: a stopped microtask in bytecode terms, as bytes that any engine on any machine can go on from.

mod capture;
mod error;
mod format;
mod image;
mod restore;
mod version;

use std::alloc::{Layout, handle_alloc_error};
use std::sync::Arc;

pub use self::version::SNAPSHOT_VERSION;
pub use image::{ArrayImage, FrameImage, Image, Progress};

pub use self::error::SnapshotError;
pub use self::image::Identity;
use crate::{CallStack, Instance};

/// The bytes of a snapshot, with a good checksum. Cloning it is cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct Snapshot {
    bytes: Arc<Vec<u8>>,
    identity: Identity,
    progress: Progress,
}

impl Snapshot {
    /// Writes an engine's state down. Equal states give equal bytes, whichever engine they come from.
    pub fn new(instance: &Instance, identity: Identity, image: &Image<'_>) -> Snapshot {
        Snapshot::try_new(instance, identity, image)
            .unwrap_or_else(|size| handle_alloc_error(Layout::array::<u8>(size).unwrap_or(Layout::new::<u8>())))
    }

    /// The same, or the size that the host has no memory for.
    pub(crate) fn try_new(instance: &Instance, identity: Identity, image: &Image<'_>) -> Result<Snapshot, usize> {
        let bytes = Arc::new(capture::write(instance, identity, image)?);
        Ok(Snapshot { bytes, identity, progress: image.progress })
    }

    /// Checks the magic, version and checksum. [`Snapshot::image`] checks the rest.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Snapshot, SnapshotError> {
        let (identity, progress) = format::open(&bytes)?;
        Ok(Snapshot { bytes: Arc::new(bytes), identity, progress })
    }

    /// The bytes to store or send.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whose state it is.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// How far the microtask had come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The state, proven to be one that engines can run safely: frames stand at real calls and stops, arrays fit their
    /// layouts and are shared only where they can be, and the limits hold. The values in it can be anything.
    pub fn image(&self, instance: &Instance) -> Result<Image<'_>, SnapshotError> {
        restore::read(instance, self.progress, format::state(&self.bytes)?).map_err(SnapshotError::Invalid)
    }

    /// Where the microtask stands.
    pub fn call_stack(&self, instance: &Instance) -> Result<CallStack, SnapshotError> {
        let image = self.image(instance)?;
        let frames = image.frames.iter().rev().map(|frame| (frame.function, frame.pc));
        Ok(CallStack::new(instance.module(), frames))
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({} bytes, microtask {}, {:?})", self.bytes.len(), self.identity.microtask, self.progress)
    }
}
