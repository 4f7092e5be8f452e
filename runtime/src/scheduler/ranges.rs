//! Sets of microtask numbers, kept as ranges so that their cost follows the ranges.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub(crate) struct RangeSet {
    /// The end of each range by its start. No two touch.
    ends: BTreeMap<u64, u64>,
    len: u64,
}

impl RangeSet {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn first(&self) -> Option<Range<u64>> {
        self.ends.first_key_value().map(|(&start, &end)| start..end)
    }

    pub fn lowest(&self) -> Option<u64> {
        self.first().map(|range| range.start)
    }

    fn around(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let (&start, &end) = self.ends.range(..=range.start).next_back()?;
        (range.end <= end).then_some(start..end)
    }

    pub fn contains(&self, range: &Range<u64>) -> bool {
        range.is_empty() || self.around(range).is_some()
    }

    /// Adds numbers that are not in the set.
    pub fn insert(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        self.len += range.end - range.start;
        let end = self.ends.remove(&range.end).unwrap_or(range.end);
        match self.ends.range_mut(..range.start).next_back() {
            Some((_, before)) if *before == range.start => *before = end,
            _ => drop(self.ends.insert(range.start, end)),
        }
    }

    /// Removes numbers if they are all in the set, and tells whether they were.
    pub fn remove(&mut self, range: Range<u64>) -> bool {
        if range.is_empty() {
            return true;
        }
        let Some(around) = self.around(&range) else { return false };
        self.len -= range.end - range.start;
        if around.start < range.start {
            self.ends.insert(around.start, range.start);
        } else {
            self.ends.remove(&around.start);
        }
        if range.end < around.end {
            self.ends.insert(range.end, around.end);
        }
        true
    }

    /// Removes the numbers from `end` on.
    pub fn truncate(&mut self, end: u64) {
        self.len -= self.ends.split_off(&end).iter().map(|(start, end)| end - start).sum::<u64>();
        if let Some(mut last) = self.ends.last_entry().filter(|last| *last.get() > end) {
            self.len -= last.insert(end) - end;
        }
    }

    /// Empties the set.
    pub fn drain(&mut self) -> impl Iterator<Item = Range<u64>> + use<> {
        std::mem::take(self).ends.into_iter().map(|(start, end)| start..end)
    }
}
