//! The parts of jobs that a provider has been sent, whole or begun, in files without names, which end with the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use cmm_job::Name;
use cmm_protocol::discovery::Id;
use cmm_protocol::parts::PartId;
use cmm_runtime::private::temporary_file;

use crate::common::lock;

/// The bounds of what is kept for later. Running jobs hold their own parts only until their workers have them.
const MAX_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 128;

/// Data that is to go with its job stays this long after a session has broken off, as the job may come back.
const GRACE: Duration = Duration::from_secs(300);

/// The first bytes of a part, or all.
pub(crate) struct CachedPart {
    pub id: PartId,
    contents: Mutex<(File, blake3::Hasher)>,
}

impl CachedPart {
    fn contents(&self) -> MutexGuard<'_, (File, blake3::Hasher)> {
        lock(&self.contents)
    }

    /// How many bytes it has.
    pub fn held(&self) -> u64 {
        self.contents().1.count()
    }

    pub fn has_right_hash(&self) -> bool {
        self.contents().1.finalize() == self.id.hash
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let (file, _) = &mut *self.contents();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes)
    }

    /// After a failure it can be tried again.
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let (file, hasher) = &mut *self.contents();
        file.seek(SeekFrom::Start(hasher.count()))?;
        file.write_all(bytes)?;
        hasher.update(bytes);
        Ok(())
    }
}

/// Who may find a part, so that no job can use or probe for a zone's data.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Scope {
    pub zone: Option<Name>,
    /// The one job that it is for, if it is to go with that.
    pub job: Option<Id>,
}

struct Entry {
    scope: Scope,
    part: Arc<CachedPart>,
    expires: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct PartCache {
    /// The last used last.
    entries: Vec<Entry>,
}

impl PartCache {
    /// A whole part, or else one that has been begun, which is then the caller's alone.
    pub fn find(&mut self, scope: &Scope, id: PartId) -> Option<Arc<CachedPart>> {
        let is_visible = |own: &Scope| own.zone == scope.zone && (own.job.is_none() || own.job == scope.job);
        let found =
            self.entries.iter().enumerate().filter(|(_, entry)| entry.part.id == id && is_visible(&entry.scope));
        let (position, _) = found.max_by_key(|(_, entry)| entry.part.held())?;
        let entry = self.entries.remove(position);
        let part = Arc::clone(&entry.part);
        self.entries.extend((part.held() == id.size).then_some(entry));
        Some(part)
    }

    /// Keeps a part that is whole and has the right hash, or one whose transfer has broken off.
    pub fn insert(&mut self, scope: &Scope, part: Arc<CachedPart>) {
        self.entries
            .retain(|entry| entry.scope != *scope || entry.part.id != part.id || entry.part.held() > part.held());
        if (1..=MAX_BYTES).contains(&part.held()) {
            self.entries.push(Entry { scope: scope.clone(), part, expires: None });
        }
        while self.entries.len() > MAX_FILES
            || self.entries.iter().map(|entry| entry.part.held()).sum::<u64>() > MAX_BYTES
        {
            self.entries.remove(0);
        }
    }

    /// A part with no bytes yet.
    pub fn begin(&mut self, id: PartId) -> io::Result<Arc<CachedPart>> {
        let file = self.with_room(temporary_file)?;
        Ok(Arc::new(CachedPart { id, contents: Mutex::new((file, blake3::Hasher::new())) }))
    }

    pub fn append(&mut self, part: &CachedPart, bytes: &[u8]) -> io::Result<()> {
        self.with_room(|| part.append(bytes))
    }

    /// Removes parts that no session is using, the oldest first, for as long as the disk is too full for `write`.
    fn with_room<T>(&mut self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            match (write(), self.entries.iter().position(|entry| Arc::strong_count(&entry.part) == 1)) {
                (Err(error), Some(unused))
                    if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
                {
                    self.entries.remove(unused);
                }
                (result, _) => return result,
            }
        }
    }

    /// A session has ended. What is to go with its job goes now if that has ended too, and else after a while.
    pub fn release(&mut self, scope: &Scope, has_job_ended: bool, now: Instant) {
        let own = self.entries.iter_mut().filter(|entry| entry.scope == *scope && scope.job.is_some());
        own.for_each(|entry| entry.expires = Some(if has_job_ended { now } else { now + GRACE }));
        self.expire(now);
    }

    pub fn expire(&mut self, now: Instant) {
        self.entries.retain(|entry| entry.expires.is_none_or(|expires| now < expires));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(zone: &str, job: Option<&str>) -> Scope {
        Scope { zone: zone.parse().ok(), job: job.map(|job| job.to_owned().try_into().unwrap()) }
    }

    /// Keeps so many of a part's bytes.
    fn keep(cache: &mut PartCache, scope: &Scope, bytes: &[u8], held: usize) -> PartId {
        let part = cache.begin(PartId::of(bytes)).unwrap();
        cache.append(&part, &bytes[..held]).unwrap();
        cache.insert(scope, part);
        PartId::of(bytes)
    }

    #[test]
    fn the_part_that_was_used_longest_ago_makes_room() {
        let (mut cache, open) = (PartCache::default(), scope("open", None));
        let ids: Vec<_> = (0..MAX_FILES).map(|number| keep(&mut cache, &open, &[number as u8], 1)).collect();
        assert!(cache.find(&open, ids[0]).is_some() && cache.find(&scope("zone", None), ids[0]).is_none());
        keep(&mut cache, &open, b"more", 4);
        assert_eq!([0, 1, 2].map(|number| cache.find(&open, ids[number]).is_some()), [true, false, true]);
    }

    #[test]
    fn a_part_that_has_been_begun_goes_to_one_session_and_goes_on() {
        let (mut cache, open) = (PartCache::default(), scope("open", None));
        let id = keep(&mut cache, &open, b"whole", 2);
        let part = cache.find(&open, id).unwrap();
        assert!(cache.find(&open, id).is_none());
        cache.append(&part, b"ole").unwrap();
        assert!(part.has_right_hash());
    }

    #[test]
    fn what_is_to_go_with_its_job_is_that_job_s_alone_and_outlasts_a_broken_session_for_a_while() {
        let (mut cache, own, now) = (PartCache::default(), scope("zone", Some("a")), Instant::now());
        let id = keep(&mut cache, &own, b"secret", 6);
        assert!([scope("zone", None), scope("zone", Some("b"))].iter().all(|other| cache.find(other, id).is_none()));
        cache.release(&own, false, now);
        cache.expire(now + GRACE / 2);
        assert!(cache.find(&own, id).is_some());
        cache.expire(now + GRACE);
        assert!(cache.find(&own, id).is_none());
    }
}
