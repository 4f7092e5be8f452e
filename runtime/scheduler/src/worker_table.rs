//! The workers, with indices that answer the scheduler's questions without a walk over the fleet.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::messages::{SizeFilter, Throttle, WorkerId, WorkerProfile};
use crate::worker::Worker;

#[derive(Default)]
pub(crate) struct WorkerTable {
    /// Nothing goes through these in order, and a tree would cost a large fleet several misses of the cache.
    workers: FxHashMap<WorkerId, Box<Worker>>,
    next: u64,
    index: TableIndex,
}

/// Orders and counts that are derived from the workers.
#[derive(Default)]
pub(crate) struct TableIndex {
    /// The busy workers by their lowest microtasks.
    pub busy: BTreeSet<(u64, WorkerId)>,
    /// For each size filter, those that want more, the fastest first.
    pub wanting_work: [BTreeSet<(Reverse<u64>, WorkerId)>; 3],
    /// The busy workers that are not wide and have not been asked for their work, the slowest first.
    pub by_speed: BTreeSet<(u64, WorkerId)>,
    pub throttled: BTreeSet<WorkerId>,
    pub parked: BTreeSet<WorkerId>,
    pub evacuating: u64,
    pub owing_snapshots: u64,
    /// How many are not wide and take any microtask.
    pub ordinary: u64,
    /// How many take microtasks of the usual size.
    pub taking_small: u64,
    /// The microtasks that they have, together.
    pub held: u64,
    /// The microtasks that they finish in a second, for each [class of delay](delay_class).
    rates: [u64; DELAY_CLASSES],
}

const DELAY_CLASSES: usize = 12;

/// It grows by one each time that the delay doubles, from a millisecond on.
fn delay_class(delay: Duration) -> usize {
    (delay.as_millis().checked_ilog2().map_or(0, |log| log + 1) as usize).min(DELAY_CLASSES - 1)
}

/// What the index has of one worker. The default is that of one that is not there.
#[derive(Clone, Copy, Default)]
struct IndexEntry {
    busy: Option<u64>,
    wanting_work: Option<Reverse<u64>>,
    by_speed: Option<u64>,
    is_throttled: bool,
    is_parked: bool,
    evacuating: u64,
    owing_snapshots: u64,
    ordinary: u64,
    taking_small: u64,
    held: u64,
    rate: u64,
}

impl IndexEntry {
    fn of(worker: &Worker) -> IndexEntry {
        IndexEntry {
            busy: worker.held.lowest(),
            wanting_work: worker.wants_work().then_some(Reverse(worker.speed)),
            by_speed: (!worker.held.is_empty() && !worker.profile.wide && !worker.evacuating)
                .then(|| leading_bits(worker.speed)),
            is_throttled: worker.throttle != Throttle::Open,
            is_parked: worker.is_parked,
            evacuating: worker.evacuating.into(),
            owing_snapshots: worker.owes_snapshots.into(),
            ordinary: (!worker.profile.wide && worker.profile.size_filter == SizeFilter::All).into(),
            taking_small: worker.takes(false).into(),
            held: worker.held.len(),
            rate: if worker.takes(false) && !worker.is_draining && !worker.is_parked { worker.rate.into() } else { 0 },
        }
    }
}

/// The leading bits of a speed, which unlike the others do not change with each report.
fn leading_bits(speed: u64) -> u64 {
    let dropped = speed.checked_ilog2().unwrap_or(0).saturating_sub(3);
    speed >> dropped << dropped
}

impl TableIndex {
    /// Whether workers with under half of this delay would finish so many microtasks before it has passed.
    pub fn would_finish_within(&self, delay: Duration, microtasks: u64) -> bool {
        let nearer: u64 = self.rates[..delay_class(delay).saturating_sub(1)].iter().sum();
        nearer as f64 * delay.as_secs_f64() > microtasks as f64
    }

    fn update(&mut self, id: WorkerId, profile: WorkerProfile, old: IndexEntry, new: IndexEntry) {
        fn replace<T: Ord>(set: &mut BTreeSet<T>, [old, new]: [Option<T>; 2]) {
            if old != new {
                if let Some(old) = old {
                    set.remove(&old);
                }
                set.extend(new);
            }
        }
        let both = [old, new];
        replace(
            &mut self.wanting_work[profile.size_filter as usize],
            both.map(|entry| Some((entry.wanting_work?, id))),
        );
        replace(&mut self.busy, both.map(|entry| Some((entry.busy?, id))));
        replace(&mut self.by_speed, both.map(|entry| Some((entry.by_speed?, id))));
        replace(&mut self.throttled, both.map(|entry| entry.is_throttled.then_some(id)));
        replace(&mut self.parked, both.map(|entry| entry.is_parked.then_some(id)));
        self.evacuating = self.evacuating - old.evacuating + new.evacuating;
        self.owing_snapshots = self.owing_snapshots - old.owing_snapshots + new.owing_snapshots;
        self.ordinary = self.ordinary - old.ordinary + new.ordinary;
        self.taking_small = self.taking_small - old.taking_small + new.taking_small;
        self.held = self.held - old.held + new.held;
        let rate = &mut self.rates[delay_class(profile.delay)];
        *rate = *rate - old.rate + new.rate;
    }
}

impl WorkerTable {
    /// Removes all workers. Their ids are not used again.
    pub fn clear(&mut self) {
        *self = WorkerTable { next: self.next, ..WorkerTable::default() };
    }

    pub fn len(&self) -> usize {
        self.workers.len()
    }

    pub fn index(&self) -> &TableIndex {
        &self.index
    }

    pub fn get(&self, id: WorkerId) -> Option<&Worker> {
        self.workers.get(&id).map(|worker| &**worker)
    }

    /// The busy workers, from that with the lowest microtask.
    pub fn busy(&self) -> impl DoubleEndedIterator<Item = (WorkerId, &Worker)> {
        self.index.busy.iter().map(|(_, id)| (*id, &*self.workers[id]))
    }

    /// The workers with this size filter that want more, the fastest first.
    pub fn wanting_work(&self, size_filter: SizeFilter) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.index.wanting_work[size_filter as usize].iter().map(|(_, id)| (*id, &*self.workers[id]))
    }

    pub fn add(&mut self, profile: WorkerProfile) -> WorkerId {
        let (id, worker) = (WorkerId(self.next), Worker::new(profile));
        self.next += 1;
        self.index.update(id, profile, IndexEntry::default(), IndexEntry::of(&worker));
        self.workers.insert(id, Box::new(worker));
        id
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Worker> {
        let worker = *self.workers.remove(&id)?;
        self.index.update(id, worker.profile, IndexEntry::of(&worker), IndexEntry::default());
        Some(worker)
    }

    /// Changes a worker, if it is still here.
    pub fn change<T>(&mut self, id: WorkerId, change: impl FnOnce(&mut Worker) -> T) -> Option<T> {
        let worker = self.workers.get_mut(&id)?;
        let before = IndexEntry::of(worker);
        let result = change(worker);
        // One that has nothing left has done what it was asked, whether or not it has heard.
        worker.evacuating &= !worker.held.is_empty();
        worker.is_yielding &= worker.evacuating;
        worker.owes_snapshots &= !worker.held.is_empty();
        self.index.update(id, worker.profile, before, IndexEntry::of(worker));
        Some(result)
    }
}
