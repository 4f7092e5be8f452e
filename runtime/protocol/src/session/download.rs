//! How far a provider has come with the parts of a job that it lacks, and where the rest is to come from.

use std::ops::Range;

use bytes::Bytes;

use super::messages::{PartRequest, StoredPart};
use crate::parts::PartId;

struct MissingPart {
    id: PartId,
    /// How many of its first bytes are here.
    held: u64,
    /// Where the store has it, unless the consumer sends it itself.
    stored: Option<StoredPart>,
    is_direct: bool,
    has_restarted: bool,
}

/// The parts that are not whole yet.
#[derive(Default)]
pub(super) struct Download {
    parts: Vec<MissingPart>,
    /// One stretch of one part is fetched at a time, and this is where it ends.
    fetching: Option<(PartId, u64)>,
}

impl Download {
    fn part(&mut self, id: PartId) -> Option<&mut MissingPart> {
        self.parts.iter_mut().find(|part| part.id == id)
    }

    /// Adds a part of which so many bytes are here, and gives the request for the rest.
    pub fn add(&mut self, id: PartId, held: u64) -> Option<PartRequest> {
        if held >= id.size || self.part(id).is_some() {
            return None;
        }
        self.parts.push(MissingPart { id, held, stored: None, is_direct: false, has_restarted: false });
        Some(PartRequest { part: id, offset: held, direct: false })
    }

    pub fn is_whole(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn missing_bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.id.size - part.held).sum()
    }

    /// Takes a piece from either source, and gives what is new of it and follows on what is here.
    pub fn take_piece(&mut self, id: PartId, offset: u64, bytes: Bytes) -> Option<Bytes> {
        let end = offset.saturating_add(bytes.len() as u64);
        self.fetching.take_if(|(fetched, until)| *fetched == id && end >= *until);
        let part = self.part(id).filter(|part| (offset..end).contains(&part.held) && end <= id.size)?;
        Some(bytes.slice((std::mem::replace(&mut part.held, end) - offset) as usize..))
    }

    pub fn note_stored(&mut self, stored: StoredPart) {
        if let Some(part) = self.part(stored.part).filter(|part| !part.is_direct && stored.bytes <= part.id.size) {
            part.stored = Some(stored);
        }
    }

    /// What to fetch from the store next, if nothing is being fetched.
    pub fn next_fetch(&mut self) -> Option<(StoredPart, Range<u64>)> {
        let available = |part: &MissingPart| {
            let stored = part.stored.as_ref().filter(|stored| stored.bytes > part.held)?;
            Some((stored.clone(), part.held..stored.bytes))
        };
        let (stored, range) = self.parts.iter().filter(|_| self.fetching.is_none()).find_map(available)?;
        self.fetching = Some((stored.part, range.end));
        Some((stored, range))
    }

    /// Gives the store up for a part, and gives the request that has the consumer send the rest itself.
    pub fn turn_to_consumer(&mut self, id: PartId) -> Option<PartRequest> {
        self.fetching.take_if(|(fetched, _)| *fetched == id);
        let part = self.part(id).filter(|part| !part.is_direct)?;
        (part.stored, part.is_direct) = (None, true);
        Some(PartRequest { part: id, offset: part.held, direct: true })
    }

    /// The same from its start, for a part whose bytes have proved wrong. That is tried once.
    pub fn restart(&mut self, id: PartId) -> Option<PartRequest> {
        let part = self.part(id).filter(|part| !part.has_restarted)?;
        (part.held, part.is_direct, part.has_restarted) = (0, false, true);
        self.turn_to_consumer(id)
    }

    pub fn remove(&mut self, id: PartId) {
        self.fetching.take_if(|(fetched, _)| *fetched == id);
        self.parts.retain(|part| part.id != id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PART: PartId = PartId { hash: [1; 32], size: 10 };

    fn stored(bytes: u64) -> StoredPart {
        StoredPart { part: PART, source: crate::PartSource::Store { object: "o".into(), chunk_bytes: 4 }, bytes }
    }

    #[test]
    fn a_part_goes_on_from_what_is_here_whichever_way_the_rest_comes() {
        let mut download = Download::default();
        assert_eq!(download.add(PART, 3).map(|request| request.offset), Some(3));
        download.note_stored(stored(8));
        assert_eq!(download.next_fetch().map(|(_, range)| range), Some(3..8));
        download.note_stored(stored(10));
        assert!(download.next_fetch().is_none());

        assert_eq!(download.take_piece(PART, 4, "4567".into()), None);
        assert_eq!(download.take_piece(PART, 0, "0123".into()), Some("3".into()));
        assert_eq!(download.turn_to_consumer(PART).map(|request| (request.offset, request.direct)), Some((4, true)));
        assert_eq!(download.take_piece(PART, 4, "456789x".into()), None);
        assert_eq!(download.take_piece(PART, 4, "456789".into()), Some("456789".into()));
        assert_eq!((download.missing_bytes(), download.next_fetch().is_none()), (0, true));

        assert_eq!(download.restart(PART).map(|request| request.offset), Some(0));
        assert!(download.restart(PART).is_none());
    }
}
