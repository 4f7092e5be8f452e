//! The events that are still to come, in order of time, and else of their planning.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};

/// Times that differ only in so many of their last bits are on one page. That is a few in ten thousand of the time.
const PAGE_BITS: u32 = 41;

struct Entry<T> {
    /// The time's bits, which for numbers from 0 up are in their order, and the entry's number.
    key: (u64, u64),
    event: T,
}

/// Only the current page is kept in order, so that a large fleet's next event is found in the processor's cache.
pub(crate) struct EventQueue<T> {
    page: u64,
    current: BinaryHeap<Entry<T>>,
    later: BTreeMap<u64, Vec<Entry<T>>>,
    entries: u64,
}

impl<T> EventQueue<T> {
    pub fn new() -> Self {
        EventQueue { page: 0, current: BinaryHeap::new(), later: BTreeMap::new(), entries: 0 }
    }

    pub fn add(&mut self, time: f64, event: T) {
        self.entries += 1;
        let entry = Entry { key: (time.to_bits(), self.entries), event };
        match time.to_bits() >> PAGE_BITS {
            page if page <= self.page => self.current.push(entry),
            page => self.later.entry(page).or_default().push(entry),
        }
    }

    pub fn next_time(&mut self) -> Option<f64> {
        if self.current.is_empty() {
            let (page, entries) = self.later.pop_first()?;
            (self.page, self.current) = (page, entries.into());
        }
        self.current.peek().map(|entry| f64::from_bits(entry.key.0))
    }

    pub fn take(&mut self) -> Option<(f64, T)> {
        self.next_time().zip(self.current.pop().map(|entry| entry.event))
    }
}

/// The earliest is the greatest.
impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Entry<T> {}
