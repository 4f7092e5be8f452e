//! The replicator's workers, sorted in each order in which it picks them, so that no pick walks over the fleet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::messages::WorkerId;

pub(super) struct IndexedWorker {
    pub provider: Arc<str>,
    pub speed: u64,
    /// The slot whose unit it runs.
    pub slot: Option<WorkerId>,
}

/// The workers of one provider.
struct ProviderWorkers<K> {
    count: usize,
    speed: u64,
    idle: BTreeSet<K>,
}

pub(super) struct WorkerIndex<K> {
    workers: FxHashMap<K, IndexedWorker>,
    providers: HashMap<Arc<str>, ProviderWorkers<K>>,
    /// How many providers have so many workers.
    sizes: BTreeMap<usize, usize>,
    speeds: BTreeSet<(u64, Arc<str>)>,
    /// Each provider's newest idle worker, by its speed, and by the number of the provider's idle workers. A provider
    /// that has just connected again seems to have the most, but its older ones are dead and only not yet missed.
    idle_by_speed: BTreeSet<(u64, K)>,
    idle_by_count: BTreeSet<(usize, u64, K)>,
    /// The providers that have an idle worker again, or are worth another look, with their speeds.
    freed: BTreeSet<(u64, Arc<str>)>,
}

impl<K: Copy + Ord + Hash> WorkerIndex<K> {
    pub fn new() -> Self {
        WorkerIndex {
            workers: FxHashMap::default(),
            providers: HashMap::new(),
            sizes: BTreeMap::new(),
            speeds: BTreeSet::new(),
            idle_by_speed: BTreeSet::new(),
            idle_by_count: BTreeSet::new(),
            freed: BTreeSet::new(),
        }
    }

    pub fn get(&self, key: K) -> Option<&IndexedWorker> {
        self.workers.get(&key)
    }

    /// All workers of a provider have the speed that its first came with.
    pub fn add(&mut self, key: K, provider: &Arc<str>, speed: u64) {
        let speed = self
            .providers
            .entry(Arc::clone(provider))
            .or_insert(ProviderWorkers { count: 0, speed, idle: BTreeSet::new() })
            .speed;
        self.speeds.insert((speed, Arc::clone(provider)));
        self.workers.insert(key, IndexedWorker { provider: Arc::clone(provider), speed, slot: None });
        self.resize(provider, 1);
        self.set_idle(key, true);
    }

    pub fn remove(&mut self, key: K) -> Option<IndexedWorker> {
        self.set_idle(key, false);
        let worker = self.workers.remove(&key)?;
        self.resize(&worker.provider, -1);
        Some(worker)
    }

    /// Sends a worker to a slot, or frees it.
    pub fn assign(&mut self, key: K, slot: Option<WorkerId>) {
        self.workers.entry(key).and_modify(|worker| worker.slot = slot);
        self.set_idle(key, slot.is_none());
    }

    fn resize(&mut self, provider: &Arc<str>, change: isize) {
        let Some(entry) = self.providers.get_mut(provider) else { return };
        match self.sizes.get_mut(&entry.count) {
            Some(providers @ 2..) => *providers -= 1,
            _ => _ = self.sizes.remove(&entry.count),
        }
        entry.count = entry.count.saturating_add_signed(change);
        match entry.count {
            0 => {
                self.speeds.remove(&(entry.speed, Arc::clone(provider)));
                self.providers.remove(provider);
            }
            count => *self.sizes.entry(count).or_default() += 1,
        }
    }

    fn set_idle(&mut self, key: K, is_idle: bool) {
        let Some(IndexedWorker { provider, .. }) = self.workers.get(&key) else { return };
        let Some(ProviderWorkers { idle, speed, .. }) = self.providers.get_mut(provider) else { return };
        match idle.last() {
            Some(&newest) => {
                self.idle_by_speed.remove(&(*speed, newest));
                self.idle_by_count.remove(&(idle.len(), *speed, newest));
            }
            None => self.freed.extend(is_idle.then(|| (*speed, Arc::clone(provider)))),
        }
        _ = if is_idle { idle.insert(key) } else { idle.remove(&key) };
        if let Some(&newest) = idle.last() {
            self.idle_by_speed.insert((*speed, newest));
            self.idle_by_count.insert((idle.len(), *speed, newest));
        }
    }

    /// Whether so many units can have so many workers each, of which no two are of one provider.
    pub fn suffice(&self, units: usize, replicas: usize) -> bool {
        self.sizes.iter().map(|(&count, providers)| providers * count.min(units)).sum::<usize>() >= units * replicas
    }

    pub fn providers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.providers.keys()
    }

    pub fn has_idle(&self) -> bool {
        !self.idle_by_count.is_empty()
    }

    /// One idle worker of each provider. Those with the most come first, which leaves the most choice for other units.
    pub fn idle_by_count(&self) -> impl Iterator<Item = (K, &IndexedWorker)> {
        self.idle_by_count.iter().rev().map(|(.., key)| (*key, &self.workers[key]))
    }

    /// The same, with the fastest first.
    pub fn idle_by_speed(&self) -> impl Iterator<Item = (K, &IndexedWorker)> {
        self.idle_by_speed.iter().rev().map(|(_, key)| (*key, &self.workers[key]))
    }

    pub fn idle_worker_of(&self, provider: &str) -> Option<K> {
        self.providers.get(provider)?.idle.last().copied()
    }

    /// The speed that so many providers have at least.
    pub fn speed_of_best(&self, providers: usize) -> u64 {
        self.speeds.iter().nth_back(providers - 1).map_or(0, |(speed, _)| *speed)
    }

    pub fn reconsider_best(&mut self, providers: usize) {
        self.freed.extend(self.speeds.iter().rev().take(providers).cloned());
    }

    /// The fastest first.
    pub fn take_freed(&mut self) -> Option<(u64, Arc<str>)> {
        self.freed.pop_last()
    }
}
