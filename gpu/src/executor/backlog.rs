//! The microtasks that wait for a lane, in order of their numbers.

use std::collections::BTreeMap;
use std::ops::Range;

use cmm_vm::snapshot::Snapshot;

use super::arena::LaneCapacity;

/// A microtask that has begun.
pub(super) struct SuspendedTask {
    pub snapshot: Snapshot,
    pub parameters: Vec<u8>,
    pub need: LaneCapacity,
}

/// Microtasks with consecutive numbers that have not begun.
struct Span {
    count: usize,
    /// The bytes of their parameters, from `start` on.
    parameters: Vec<u8>,
    start: usize,
}

pub(super) struct Backlog {
    pub parked: BTreeMap<u64, SuspendedTask>,
    /// By their first numbers.
    spans: BTreeMap<u64, Span>,
    fresh: usize,
    /// The bytes of one microtask's parameters.
    stride: usize,
}

impl Backlog {
    pub fn new(parameters: usize) -> Backlog {
        Backlog { parked: BTreeMap::new(), spans: BTreeMap::new(), fresh: 0, stride: 8 * parameters }
    }

    pub fn len(&self) -> usize {
        self.fresh + self.parked.len()
    }

    pub fn first_fresh(&self) -> Option<u64> {
        self.spans.keys().next().copied()
    }

    pub fn first_parked(&self) -> Option<u64> {
        self.parked.keys().next().copied()
    }

    pub fn first(&self) -> Option<u64> {
        self.first_fresh().into_iter().chain(self.first_parked()).min()
    }

    /// The bytes of the parameters of `count` microtasks.
    pub fn pack(&self, count: usize, parameters: &[u64]) -> Vec<u8> {
        assert_eq!(8 * parameters.len(), count * self.stride, "each microtask has the module's parameters");
        parameters.iter().map(|bits| bits.to_le_bytes()).collect::<Vec<_>>().into_flattened()
    }

    pub fn add(&mut self, first: u64, count: usize, parameters: &[u64]) {
        if count > 0 {
            self.spans.insert(first, Span { count, parameters: self.pack(count, parameters), start: 0 });
            self.fresh += count;
        }
    }

    pub fn park(&mut self, parked: SuspendedTask) {
        self.parked.insert(parked.snapshot.identity().microtask, parked);
    }

    /// The parameters of each fresh microtask, in a module that has some.
    pub fn fresh_rows(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.values().flat_map(|span| span.parameters[span.start..].chunks(self.stride).take(span.count))
    }

    /// Appends the parameters of the first fresh microtasks, at most `most` and none above `last`, and counts them.
    pub fn offer(&self, most: usize, last: u64, parameters: &mut Vec<u8>) -> usize {
        let mut offered = 0;
        for (first, span) in self.spans.range(..=last) {
            if offered == most {
                break;
            }
            let count = span.count_up_to(last - first).min(most - offered);
            parameters.extend_from_slice(&span.parameters[span.start..][..count * self.stride]);
            offered += count;
        }
        offered
    }

    /// Removes the first `count` fresh microtasks, and tells their numbers.
    pub fn take(&mut self, mut count: usize, mut numbers: impl FnMut(Range<u64>)) {
        self.fresh -= count;
        while count > 0 {
            let (first, mut span) = self.spans.pop_first().expect("only what was offered is taken");
            let taken = count.min(span.count);
            numbers(first..first + taken as u64);
            (count, span.count, span.start) = (count - taken, span.count - taken, span.start + taken * self.stride);
            if span.count > 0 {
                self.spans.insert(first + taken as u64, span);
            }
        }
    }

    pub fn cancel_above(&mut self, last: u64) {
        self.parked.retain(|number, _| *number <= last);
        self.spans.retain(|first, _| *first <= last);
        if let Some((first, span)) = self.spans.iter_mut().next_back() {
            span.count = span.count_up_to(last - first);
        }
        self.fresh = self.spans.values().map(|span| span.count).sum();
    }

    pub fn clear(&mut self) {
        *self = Backlog::new(self.stride / 8);
    }
}

impl Span {
    /// How many of its microtasks lie at most `distance` after its first.
    fn count_up_to(&self, distance: u64) -> usize {
        distance.saturating_add(1).min(self.count as u64) as usize
    }
}
