//! What has been achieved in a job, whoever did it: all that the scheduler needs to go on after a stop.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Begun, Bookmark, Payload, Piece, Place};

/// The results that are still to be delivered, and the bookmarks of unfinished microtasks.
#[derive(Clone, Debug)]
pub struct Ledger<P, S> {
    delivered: Place,
    end: u64,
    /// By their starts. No two touch.
    pieces: BTreeMap<Place, Piece<P>>,
    size: usize,
    begun: BTreeMap<u64, Begun<S>>,
}

impl<P: Payload, S: Clone> Ledger<P, S> {
    /// For a job with so many microtasks, none of them begun.
    pub fn new(microtasks: u64) -> Self {
        let (pieces, begun) = (BTreeMap::new(), BTreeMap::new());
        Ledger { delivered: Place::default(), end: microtasks, pieces, size: 0, begun }
    }

    /// For a job that runs only these microtasks, none of them begun.
    pub fn for_span(span: Range<u64>) -> Self {
        Ledger { delivered: Place::start_of(span.start), ..Ledger::new(span.end) }
    }

    /// Puts a ledger together from what another gave, if the parts are in order and agree.
    pub fn from_parts(delivered: Place, end: u64, pieces: Vec<Piece<P>>, bookmarks: Vec<Bookmark<S>>) -> Option<Self> {
        let mut ledger = Ledger { delivered, ..Ledger::new(end) };
        ledger.note_received(delivered);
        let mut last = delivered;
        for piece in pieces {
            if piece.from < last || !ledger.fits(&piece) {
                return None;
            }
            last = piece.to;
            ledger.add(piece);
        }
        let open = |ledger: &Self, microtask| !ledger.is_finished(microtask) && microtask < end;
        for bookmark in bookmarks {
            if !open(&ledger, bookmark.place.microtask) || !ledger.bookmark(bookmark) {
                return None;
            }
        }
        (last <= Place::start_of(end)).then_some(ledger)
    }

    /// Where the delivered results end.
    pub fn delivered(&self) -> Place {
        self.delivered
    }

    /// The microtask that the job ends before: the one after the lowest that has failed, if any has.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Whether all results have been delivered.
    pub fn is_complete(&self) -> bool {
        self.delivered.microtask >= self.end
    }

    /// The results that wait, in order.
    pub fn pieces(&self) -> impl ExactSizeIterator<Item = &Piece<P>> {
        self.pieces.values()
    }

    /// The latest bookmark of each microtask that has one, in order.
    pub fn bookmarks(&self) -> impl Iterator<Item = &Bookmark<S>> {
        self.begun.values().filter_map(|begun| begun.bookmark.as_ref())
    }

    /// The unfinished microtasks, in order.
    pub fn unfinished(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = std::iter::once(self.delivered).chain(self.pieces().map(|piece| piece.to));
        let ends = self.pieces().map(|piece| piece.from.microtask).chain([self.end]);
        starts.zip(ends).map(|(start, end)| start.microtask..end).filter(|range| !range.is_empty())
    }

    /// Whether a microtask has ended.
    pub fn is_finished(&self, microtask: u64) -> bool {
        let before = self.pieces.range(..Place::start_of(microtask.saturating_add(1))).next_back();
        before.map_or(self.delivered, |(_, piece)| piece.to).microtask > microtask
    }

    /// The bytes of all results that wait.
    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The bytes of the results whose turn has come, if there are such.
    pub(super) fn ready(&self) -> Option<usize> {
        self.pieces.get(&self.delivered).map(|piece| piece.results.size())
    }

    pub(super) fn take_ready(&mut self) -> Option<P> {
        let piece = self.pieces.remove(&self.delivered)?;
        self.size -= piece.results.size();
        self.delivered = piece.to;
        Some(piece.results)
    }

    pub(super) fn begun_in(&self, span: Range<u64>) -> Vec<Begun<S>> {
        self.begun.range(span).map(|(_, begun)| begun.clone()).collect()
    }

    /// The bookmark that a microtask would go on from.
    pub fn bookmark_of(&self, microtask: u64) -> Option<&Bookmark<S>> {
        self.begun.get(&microtask)?.bookmark.as_ref()
    }

    fn received(&self, microtask: u64) -> Place {
        self.begun.get(&microtask).map_or(Place::start_of(microtask), |begun| begun.received)
    }

    fn note_received(&mut self, place: Place) {
        if place.offset > 0 {
            self.begun.entry(place.microtask).or_insert(Begun { received: place, bookmark: None }).received = place;
        }
    }

    /// Whether a piece of unfinished microtasks goes on exactly where their results have come to.
    pub(super) fn fits(&self, piece: &Piece<P>) -> bool {
        let first = piece.from.microtask;
        piece.from < piece.to
            && piece.from == self.received(first)
            && self.begun.range(first..=piece.to.microtask).all(|(&microtask, begun)| {
                microtask == first || begun.received.offset == 0 || Place::start_of(microtask) == piece.to
            })
    }

    /// Adds a piece that [fits](Ledger::fits).
    pub(super) fn add(&mut self, mut piece: Piece<P>) {
        self.begun.extract_if(piece.from.microtask..piece.to.microtask, |_, _| true).for_each(drop);
        self.note_received(piece.to);
        if let Some(next) = self.pieces.remove(&piece.to) {
            self.size -= next.results.size();
            piece.to = next.to;
            piece.results.append(next.results);
        }
        match self.pieces.range_mut(..piece.from).next_back() {
            Some((_, before)) if before.to == piece.from => {
                self.size -= before.results.size();
                before.to = piece.to;
                before.results.append(piece.results);
                self.size += before.results.size();
            }
            _ => {
                self.size += piece.results.size();
                self.pieces.insert(piece.from, piece);
            }
        }
    }

    /// Keeps the bookmark of an unfinished microtask, unless it lies past the results; tells which.
    pub(super) fn bookmark(&mut self, bookmark: Bookmark<S>) -> bool {
        let received = self.received(bookmark.place.microtask);
        let sound = bookmark.place <= received;
        if sound {
            self.begun.insert(received.microtask, Begun { received, bookmark: Some(bookmark) });
        }
        sound
    }

    /// Ends the job before a microtask. It must be called before the piece that ends there is added, as pieces that
    /// have been joined cannot be cut.
    pub(super) fn truncate(&mut self, end: u64) {
        self.end = end;
        let dropped = self.pieces.split_off(&Place::start_of(end));
        self.size -= dropped.values().map(|piece| piece.results.size()).sum::<usize>();
        self.begun.split_off(&end);
    }
}
