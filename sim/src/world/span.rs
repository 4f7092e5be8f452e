//! Where a worker stands in the microtasks that it has been given.

use std::ops::Range;

use cmm_scheduler::{OutputPosition, PartialTask, ResultChunk, ResumePoint};

use super::workload::{Results, Snapshot};
use crate::costs::CumulativeCosts;

#[derive(Default)]
pub(super) struct Span {
    /// The microtasks that have not ended.
    rest: Range<u64>,
    /// The steps that the first of them has taken.
    taken: f64,
    /// The same for later ones that were begun elsewhere, the last first.
    partial: Vec<(u64, f64)>,
    /// The first that has not been reported.
    unreported: u64,
}

impl Span {
    pub fn new(rest: Range<u64>, partial: &[PartialTask<Snapshot>]) -> Span {
        let partial = partial
            .iter()
            .rev()
            .filter_map(|partial| Some((partial.received.microtask, partial.resume_point.as_ref()?.snapshot.steps)));
        let mut span = Span { unreported: rest.start, taken: 0.0, partial: partial.collect(), rest };
        span.go_to(span.rest.start);
        span
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn end(&self) -> u64 {
        self.rest.end
    }

    /// The steps from here to the start of a later microtask.
    pub fn steps_to(&self, microtask: u64, costs: &CumulativeCosts) -> f64 {
        let saved: f64 = self.partial.iter().filter(|(partial, _)| *partial < microtask).map(|(_, steps)| steps).sum();
        (costs.steps_before(microtask) - costs.steps_before(self.rest.start) - self.taken - saved).max(0.0)
    }

    /// The first microtask that begins with so many bytes of output unreported, or else the end.
    pub fn after_output(&self, bytes: usize, costs: &CumulativeCosts) -> u64 {
        let limit = costs.bytes_before(self.unreported) + bytes as f64;
        // Most spans have far less output, and the search for a byte misses the cache.
        if costs.bytes_before(self.rest.end) <= limit {
            return self.rest.end;
        }
        (costs.at_bytes(limit, self.unreported) + 1).clamp(self.rest.start + 1, self.rest.end)
    }

    /// Ends all microtasks before this one.
    pub fn go_to(&mut self, microtask: u64) {
        (self.rest.start, self.taken) = (microtask, 0.0);
        while let Some((partial, steps)) = self.partial.pop_if(|(partial, _)| *partial <= microtask) {
            self.taken = if partial == microtask { steps } else { 0.0 };
        }
    }

    /// Takes so many steps, but stops short of the end of the microtask before `most`.
    pub fn work(&mut self, mut steps: f64, most: u64, costs: &CumulativeCosts) {
        while let Some(&(next, _)) =
            self.partial.last().filter(|(next, _)| *next < most && self.steps_to(*next, costs) <= steps)
        {
            steps -= self.steps_to(next, costs);
            self.go_to(next);
        }
        let position = costs.steps_before(self.rest.start) + self.taken + steps;
        let last = self.partial.last().map_or(most, |(next, _)| most.min(*next)) - 1;
        self.rest.start = costs.at_steps(position, self.rest.start).min(last).max(self.rest.start);
        self.taken = (position - costs.steps_before(self.rest.start)).max(0.0);
    }

    /// Gives up all but so many microtasks.
    pub fn shed(&mut self, keep: u64) -> Range<u64> {
        let shed = self.rest.start.saturating_add(keep).min(self.rest.end)..self.rest.end;
        self.rest.end = shed.start;
        self.partial.retain(|(partial, _)| *partial < shed.start);
        shed
    }

    pub fn resume_point(&self, bytes: f64) -> Option<ResumePoint<Snapshot>> {
        (!self.is_empty() && self.taken > 0.0).then_some(ResumePoint {
            snapshot: Snapshot { steps: self.taken, bytes, lie: 0 },
            position: OutputPosition::start_of(self.rest.start),
        })
    }

    /// The microtasks that have ended since the last call.
    pub fn chunk(&mut self, costs: &CumulativeCosts) -> Option<ResultChunk<Results>> {
        let (from, to) = (std::mem::replace(&mut self.unreported, self.rest.start), self.rest.start);
        let results = || Results { bytes: costs.bytes_before(to) - costs.bytes_before(from), lie: 0 };
        (from < to).then(|| ResultChunk {
            from: OutputPosition::start_of(from),
            to: OutputPosition::start_of(to),
            results: results(),
        })
    }
}
