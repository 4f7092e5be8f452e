//! The workers, with indices that answer the scheduler's questions without a walk over the fleet.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::worker::Worker;
use super::{Intake, Profile, Throttle, WorkerId};

pub(super) struct Roster<P, S> {
    workers: BTreeMap<WorkerId, Worker<P, S>>,
    next: u64,
    index: Index,
}

/// Follows from the workers. A worker is taken out of it while it changes.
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

impl Index {
    fn set<P, S>(&mut self, id: WorkerId, worker: &Worker<P, S>, present: bool) {
        fn list<T: Ord>(set: &mut BTreeSet<T>, entry: Option<T>, present: bool) {
            if let Some(entry) = entry {
                _ = if present { set.insert(entry) } else { set.remove(&entry) };
            }
        }
        let count = |total: &mut u64, amount: u64| *total = if present { *total + amount } else { *total - amount };
        let hungry = &mut self.hungry[worker.profile.intake as usize];
        list(hungry, worker.is_hungry().then_some((Reverse(worker.speed), id)), present);
        list(&mut self.busy, worker.held.lowest().map(|lowest| (lowest, id)), present);
        let plods = !worker.held.is_empty() && !worker.profile.wide && !worker.evacuating;
        list(&mut self.plodding, plods.then_some((worker.speed, id)), present);
        list(&mut self.throttled, (worker.throttle != Throttle::Open).then_some(id), present);
        list(&mut self.benched, worker.benched.then_some(id), present);
        count(&mut self.evacuating, worker.evacuating.into());
        count(&mut self.owing_snapshots, worker.owes_snapshots.into());
        count(&mut self.ordinary, (!worker.profile.wide && worker.profile.intake == Intake::All).into());
        count(&mut self.held, worker.held.len());
    }
}

impl<P, S> Roster<P, S> {
    pub fn new() -> Self {
        Roster { workers: BTreeMap::new(), next: 0, index: Index::default() }
    }

    pub fn len(&self) -> usize {
        self.workers.len()
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn get(&self, id: WorkerId) -> Option<&Worker<P, S>> {
        self.workers.get(&id)
    }

    /// The busy workers, from that with the lowest microtask.
    pub fn busy(&self) -> impl DoubleEndedIterator<Item = (WorkerId, &Worker<P, S>)> {
        self.index.busy.iter().map(|(_, id)| (*id, &self.workers[id]))
    }

    /// The workers with an intake that want more, the fastest first.
    pub fn hungry(&self, intake: Intake) -> impl Iterator<Item = (WorkerId, &Worker<P, S>)> {
        self.index.hungry[intake as usize].iter().map(|(_, id)| (*id, &self.workers[id]))
    }

    pub fn add(&mut self, profile: Profile) -> WorkerId {
        let (id, worker) = (WorkerId(self.next), Worker::new(profile));
        self.next += 1;
        self.index.set(id, &worker, true);
        self.workers.insert(id, worker);
        id
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Worker<P, S>> {
        self.workers.remove(&id).inspect(|worker| self.index.set(id, worker, false))
    }

    /// Changes a worker, if it is still here.
    pub fn change<T>(&mut self, id: WorkerId, change: impl FnOnce(&mut Worker<P, S>) -> T) -> Option<T> {
        let worker = self.workers.get_mut(&id)?;
        self.index.set(id, worker, false);
        let result = change(worker);
        // One that has nothing left has done what it was asked, whether or not it has heard.
        worker.evacuating &= !worker.held.is_empty();
        worker.gives_way &= worker.evacuating;
        worker.owes_snapshots &= !worker.held.is_empty();
        self.index.set(id, worker, true);
        Some(result)
    }
}
