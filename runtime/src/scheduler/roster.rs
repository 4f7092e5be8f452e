//! The workers, with indices that answer the scheduler's questions without a walk over the fleet.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::worker::Worker;
use super::{Intake, Profile, Throttle, WorkerId};

pub(super) struct Roster<P, S> {
    /// Nothing goes through these in order, and a tree would cost a large fleet several misses of the cache.
    workers: HashMap<WorkerId, Box<Worker<P, S>>>,
    next: u64,
    index: Index,
}

/// Follows from the workers.
#[derive(Default)]
pub(super) struct Index {
    /// The busy workers by their lowest microtasks.
    pub busy: BTreeSet<(u64, WorkerId)>,
    /// For each intake, those that want more, the fastest first.
    pub hungry: [BTreeSet<(Reverse<u64>, WorkerId)>; 3],
    /// The busy workers that are not wide and have not been asked for their work, the slowest first.
    pub plodding: BTreeSet<(u64, WorkerId)>,
    pub throttled: BTreeSet<WorkerId>,
    pub benched: BTreeSet<WorkerId>,
    pub evacuating: u64,
    pub owing_snapshots: u64,
    /// How many are not wide and take any microtask.
    pub ordinary: u64,
    /// The microtasks that they have, together.
    pub held: u64,
}

/// What the index has of one worker. The default is that of one that is not there.
#[derive(Clone, Copy, Default)]
struct Entry {
    busy: Option<u64>,
    hungry: Option<Reverse<u64>>,
    plodding: Option<u64>,
    is_throttled: bool,
    is_benched: bool,
    evacuating: u64,
    owing_snapshots: u64,
    ordinary: u64,
    held: u64,
}

impl Entry {
    fn of<P, S>(worker: &Worker<P, S>) -> Entry {
        Entry {
            busy: worker.held.lowest(),
            hungry: worker.is_hungry().then_some(Reverse(worker.speed)),
            plodding: (!worker.held.is_empty() && !worker.profile.wide && !worker.evacuating)
                .then(|| roughly(worker.speed)),
            is_throttled: worker.throttle != Throttle::Open,
            is_benched: worker.benched,
            evacuating: worker.evacuating.into(),
            owing_snapshots: worker.owes_snapshots.into(),
            ordinary: (!worker.profile.wide && worker.profile.intake == Intake::All).into(),
            held: worker.held.len(),
        }
    }
}

/// The leading bits of a speed, which unlike the others do not change with each report.
fn roughly(speed: u64) -> u64 {
    let dropped = speed.checked_ilog2().unwrap_or(0).saturating_sub(3);
    speed >> dropped << dropped
}

impl Index {
    fn update(&mut self, id: WorkerId, intake: Intake, old: Entry, new: Entry) {
        fn relist<T: Ord>(set: &mut BTreeSet<T>, [old, new]: [Option<T>; 2]) {
            if old != new {
                old.iter().for_each(|old| _ = set.remove(old));
                set.extend(new);
            }
        }
        let both = [old, new];
        relist(&mut self.hungry[intake as usize], both.map(|entry| Some((entry.hungry?, id))));
        relist(&mut self.busy, both.map(|entry| Some((entry.busy?, id))));
        relist(&mut self.plodding, both.map(|entry| Some((entry.plodding?, id))));
        relist(&mut self.throttled, both.map(|entry| entry.is_throttled.then_some(id)));
        relist(&mut self.benched, both.map(|entry| entry.is_benched.then_some(id)));
        self.evacuating = self.evacuating - old.evacuating + new.evacuating;
        self.owing_snapshots = self.owing_snapshots - old.owing_snapshots + new.owing_snapshots;
        self.ordinary = self.ordinary - old.ordinary + new.ordinary;
        self.held = self.held - old.held + new.held;
    }
}

impl<P, S> Roster<P, S> {
    pub fn new() -> Self {
        Roster { workers: HashMap::new(), next: 0, index: Index::default() }
    }

    pub fn len(&self) -> usize {
        self.workers.len()
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn get(&self, id: WorkerId) -> Option<&Worker<P, S>> {
        self.workers.get(&id).map(|worker| &**worker)
    }

    /// The busy workers, from that with the lowest microtask.
    pub fn busy(&self) -> impl DoubleEndedIterator<Item = (WorkerId, &Worker<P, S>)> {
        self.index.busy.iter().map(|(_, id)| (*id, &*self.workers[id]))
    }

    /// The workers with an intake that want more, the fastest first.
    pub fn hungry(&self, intake: Intake) -> impl Iterator<Item = (WorkerId, &Worker<P, S>)> {
        self.index.hungry[intake as usize].iter().map(|(_, id)| (*id, &*self.workers[id]))
    }

    pub fn add(&mut self, profile: Profile) -> WorkerId {
        let (id, worker) = (WorkerId(self.next), Worker::new(profile));
        self.next += 1;
        self.index.update(id, profile.intake, Entry::default(), Entry::of(&worker));
        self.workers.insert(id, Box::new(worker));
        id
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Worker<P, S>> {
        let worker = *self.workers.remove(&id)?;
        self.index.update(id, worker.profile.intake, Entry::of(&worker), Entry::default());
        Some(worker)
    }

    /// Changes a worker, if it is still here.
    pub fn change<T>(&mut self, id: WorkerId, change: impl FnOnce(&mut Worker<P, S>) -> T) -> Option<T> {
        let worker = self.workers.get_mut(&id)?;
        let before = Entry::of(worker);
        let result = change(worker);
        // One that has nothing left has done what it was asked, whether or not it has heard.
        worker.evacuating &= !worker.held.is_empty();
        worker.gives_way &= worker.evacuating;
        worker.owes_snapshots &= !worker.held.is_empty();
        self.index.update(id, worker.profile.intake, before, Entry::of(worker));
        Some(result)
    }
}
