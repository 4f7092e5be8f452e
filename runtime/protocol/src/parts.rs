//! A stored job in parts, each known by its hash, so that a provider is sent only those that it lacks.

use std::io::{self, Write};

use bytes::Bytes;
use cmm_job::Job;
use serde::{Deserialize, Serialize};

use crate::sharing::has_room_for;

/// The most parts that a job is cut into.
pub(crate) const MAX_PARTS: usize = 32;

/// A module or array of this many bytes is a part of its own, which other jobs can share.
const MIN_PART_BYTES: usize = 1 << 10;

/// Names a part by its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartId {
    /// Its BLAKE3 hash.
    pub hash: [u8; 32],
    /// Its bytes.
    pub size: u64,
}

impl PartId {
    /// That of these bytes.
    pub fn of(bytes: &[u8]) -> PartId {
        PartId { hash: blake3::hash(bytes).into(), size: bytes.len() as u64 }
    }
}

/// Says why a provider with so much memory cannot take a job with these parts, if it cannot.
pub fn check_size(parts: &[PartId], memory: u64) -> Result<(), String> {
    let size = parts.iter().map(|part| part.size).fold(0, u64::saturating_add);
    if has_room_for(size, memory) {
        return Ok(());
    }
    Err(format!("its module and inputs have {size} bytes, over half of the {memory} that the provider allows"))
}

/// The parts of a job, in order. Joined, they are its stored form. This fails only for lack of memory.
pub fn split(job: &Job) -> io::Result<Vec<(PartId, Bytes)>> {
    let mut splitter = Splitter::default();
    job.write_to(&mut splitter)?;
    Ok(splitter
        .parts
        .into_iter()
        .filter(|bytes| !bytes.is_empty())
        .map(|bytes| (PartId::of(&bytes), bytes.into()))
        .collect())
}

/// Starts a new part at each large write, which is how a job writes its module and each array.
#[derive(Default)]
struct Splitter {
    parts: Vec<Vec<u8>>,
    was_large: bool,
}

impl Write for Splitter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_large = bytes.len() >= MIN_PART_BYTES;
        let cuts = (std::mem::replace(&mut self.was_large, is_large) || is_large) && self.parts.len() < MAX_PARTS;
        if cuts || self.parts.is_empty() {
            self.parts.push(Vec::new());
        }
        let last = self.parts.len() - 1;
        self.parts[last].try_reserve(bytes.len())?;
        self.parts[last].write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
