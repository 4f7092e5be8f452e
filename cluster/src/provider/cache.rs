//! The parts of jobs that a provider has been sent, in files without names, which end with the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use cmm_protocol::parts::PartId;

/// The bounds of what is kept for later jobs. Running jobs hold their own parts only until their workers have them.
const MAX_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 128;

/// Bytes whose hash has been checked.
pub(super) struct CachedPart {
    pub id: PartId,
    file: Mutex<File>,
}

impl CachedPart {
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }
}

/// A part is found only by jobs of the bucket that it came for, so that none can use or probe for a zone's data.
#[derive(Default)]
pub(super) struct PartCache {
    /// With their buckets, the last used last.
    parts: Vec<(String, Arc<CachedPart>)>,
}

impl PartCache {
    pub fn get(&mut self, bucket: &str, id: PartId) -> Option<Arc<CachedPart>> {
        let found = self.parts.iter().position(|(own, part)| own == bucket && part.id == id)?;
        self.parts[found..].rotate_left(1);
        self.parts.last().map(|(_, part)| Arc::clone(part))
    }

    pub fn insert(&mut self, bucket: &str, id: PartId, file: File) -> Arc<CachedPart> {
        let part = Arc::new(CachedPart { id, file: Mutex::new(file) });
        if id.size <= MAX_BYTES && self.get(bucket, id).is_none() {
            self.parts.push((bucket.to_owned(), Arc::clone(&part)));
        }
        while self.parts.len() > MAX_FILES || self.parts.iter().map(|(_, part)| part.id.size).sum::<u64>() > MAX_BYTES {
            self.parts.remove(0);
        }
        part
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_part_that_was_used_longest_ago_makes_room() {
        let mut cache = PartCache::default();
        let [first, second, third] = [1, 2, 3].map(|hash| PartId { hash: [hash; 32], size: MAX_BYTES / 2 });
        [first, second].into_iter().for_each(|id| _ = cache.insert("open", id, tempfile::tempfile().unwrap()));
        assert!(cache.get("open", first).is_some() && cache.get("zone", first).is_none());
        cache.insert("open", third, tempfile::tempfile().unwrap());
        assert_eq!([first, second, third].map(|id| cache.get("open", id).is_some()), [true, false, true]);
    }
}
