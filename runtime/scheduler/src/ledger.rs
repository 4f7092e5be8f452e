//! What has been achieved in a job, whoever did it: all that the scheduler needs to go on after a stop.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::messages::{OutputPosition, PartialTask, Payload, ResultChunk, ResumePoint};

/// The results that are still to be delivered, and the resume points of unfinished microtasks.
#[derive(Clone, Debug)]
pub struct Ledger<P, S> {
    delivered: OutputPosition,
    end: u64,
    /// By their starts. No two touch.
    chunks: BTreeMap<OutputPosition, ResultChunk<P>>,
    size: usize,
    partial: BTreeMap<u64, PartialTask<S>>,
}

impl<P: Payload, S: Clone> Ledger<P, S> {
    /// For a job with so many microtasks, none of them begun.
    pub fn new(microtasks: u64) -> Self {
        Ledger {
            delivered: OutputPosition::default(),
            end: microtasks,
            chunks: BTreeMap::new(),
            size: 0,
            partial: BTreeMap::new(),
        }
    }

    /// For a job that runs only these microtasks, none of them begun.
    pub fn for_span(span: Range<u64>) -> Self {
        Ledger { delivered: OutputPosition::start_of(span.start), ..Ledger::new(span.end) }
    }

    /// Puts a ledger together from what another gave, if the parts are in order and agree.
    pub fn from_parts(
        delivered: OutputPosition,
        end: u64,
        chunks: Vec<ResultChunk<P>>,
        resume_points: Vec<ResumePoint<S>>,
    ) -> Option<Self> {
        let mut ledger = Ledger { delivered, ..Ledger::new(end) };
        ledger.note_received(delivered);
        let mut last = delivered;
        for chunk in chunks {
            if chunk.from < last || !ledger.fits(&chunk) {
                return None;
            }
            last = chunk.to;
            ledger.add(chunk);
        }
        for resume_point in resume_points {
            if !ledger.is_needed(resume_point.position.microtask) || !ledger.keep_resume_point(resume_point) {
                return None;
            }
        }
        (last <= OutputPosition::start_of(end)).then_some(ledger)
    }

    /// Where the delivered results end.
    pub fn delivered(&self) -> OutputPosition {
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
    pub fn chunks(&self) -> impl ExactSizeIterator<Item = &ResultChunk<P>> {
        self.chunks.values()
    }

    /// The latest resume point of each microtask that has one, in order.
    pub fn resume_points(&self) -> impl Iterator<Item = &ResumePoint<S>> {
        self.partial.values().filter_map(|partial| partial.resume_point.as_ref())
    }

    /// The unfinished microtasks, in order.
    pub fn unfinished(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = std::iter::once(self.delivered).chain(self.chunks().map(|chunk| chunk.to));
        let ends = self.chunks().map(|chunk| chunk.from.microtask).chain([self.end]);
        starts.zip(ends).map(|(start, end)| start.microtask..end).filter(|range| !range.is_empty())
    }

    /// Whether a microtask has still to run: it has not ended, and no lower one has failed.
    pub fn is_needed(&self, microtask: u64) -> bool {
        let before = self.chunks.range(..OutputPosition::start_of(microtask.saturating_add(1))).next_back();
        microtask < self.end && before.map_or(self.delivered, |(_, chunk)| chunk.to).microtask <= microtask
    }

    /// The bytes of all results that wait.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The bytes of the results that come next, if they are here.
    pub(crate) fn ready(&self) -> Option<usize> {
        self.chunks.get(&self.delivered).map(|chunk| chunk.results.size())
    }

    /// Takes the results that come next in the job's order, if they are here.
    pub fn take_ready(&mut self) -> Option<P> {
        let chunk = self.chunks.remove(&self.delivered)?;
        self.size -= chunk.results.size();
        self.delivered = chunk.to;
        Some(chunk.results)
    }

    pub(crate) fn partial_in(&self, span: Range<u64>) -> Vec<PartialTask<S>> {
        self.partial.range(span).map(|(_, partial)| partial.clone()).collect()
    }

    /// The resume point that a microtask would go on from.
    pub fn resume_point_of(&self, microtask: u64) -> Option<&ResumePoint<S>> {
        self.partial.get(&microtask)?.resume_point.as_ref()
    }

    fn received(&self, microtask: u64) -> OutputPosition {
        self.partial.get(&microtask).map_or(OutputPosition::start_of(microtask), |partial| partial.received)
    }

    fn note_received(&mut self, position: OutputPosition) {
        if position.offset > 0 {
            self.partial
                .entry(position.microtask)
                .or_insert(PartialTask { received: position, resume_point: None })
                .received = position;
        }
    }

    /// Whether a chunk of unfinished microtasks goes on exactly where their results have come to.
    pub(crate) fn fits(&self, chunk: &ResultChunk<P>) -> bool {
        let first = chunk.from.microtask;
        chunk.from < chunk.to
            && chunk.from == self.received(first)
            && self.partial.range(first..=chunk.to.microtask).all(|(&microtask, partial)| {
                microtask == first || partial.received.offset == 0 || OutputPosition::start_of(microtask) == chunk.to
            })
    }

    /// Adds a chunk that [fits](Ledger::fits).
    pub(crate) fn add(&mut self, mut chunk: ResultChunk<P>) {
        self.partial.extract_if(chunk.from.microtask..chunk.to.microtask, |_, _| true).for_each(drop);
        self.note_received(chunk.to);
        if let Some(next) = self.chunks.remove(&chunk.to) {
            self.size -= next.results.size();
            chunk.to = next.to;
            chunk.results.append(next.results);
        }
        match self.chunks.range_mut(..chunk.from).next_back() {
            Some((_, before)) if before.to == chunk.from => {
                self.size -= before.results.size();
                before.to = chunk.to;
                before.results.append(chunk.results);
                self.size += before.results.size();
            }
            _ => {
                self.size += chunk.results.size();
                self.chunks.insert(chunk.from, chunk);
            }
        }
    }

    /// Keeps the resume point of an unfinished microtask, unless it lies past the results; tells which.
    pub(crate) fn keep_resume_point(&mut self, resume_point: ResumePoint<S>) -> bool {
        let received = self.received(resume_point.position.microtask);
        let is_valid = resume_point.position <= received;
        if is_valid {
            self.partial.insert(received.microtask, PartialTask { received, resume_point: Some(resume_point) });
        }
        is_valid
    }

    /// Ends the job before a microtask. It must be called before the chunk that ends there is added, as chunks that
    /// have been joined cannot be cut.
    pub(crate) fn truncate(&mut self, end: u64) {
        self.end = end;
        let dropped = self.chunks.split_off(&OutputPosition::start_of(end));
        self.size -= dropped.values().map(|chunk| chunk.results.size()).sum::<usize>();
        self.partial.split_off(&end);
    }
}
