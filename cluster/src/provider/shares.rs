//! Shares a provider's threads and memory out among its worker processes.

use std::collections::BTreeMap;

use cmm_runtime::scheduler::pacing;
use tokio::sync::{mpsc, oneshot};

use super::machine;
use super::process::Input;
use crate::letter::{Farewell, Letter, kind};

pub(super) struct Tenant {
    pub process: Option<u32>,
    pub input: mpsc::UnboundedSender<Input>,
    /// Ends the process, for this reason.
    pub evict: oneshot::Sender<Farewell>,
    /// The threads that it would keep busy, and the share of the time that it has been told to work for.
    pub demand: usize,
    pub share: f64,
}

pub(super) struct Shares {
    threads: usize,
    /// The owner's limit on each thread, up to 1.
    limit: f64,
    memory: u64,
    tenants: BTreeMap<u64, Tenant>,
    next: u64,
}

impl Shares {
    pub fn new(threads: usize, limit: f64, memory: u64) -> Shares {
        Shares { threads, limit, memory, tenants: BTreeMap::new(), next: 0 }
    }

    pub fn add(&mut self, tenant: Tenant) -> u64 {
        self.next += 1;
        self.tenants.insert(self.next, tenant);
        self.divide();
        self.next
    }

    pub fn remove(&mut self, number: u64) {
        self.tenants.remove(&number);
        self.divide();
    }

    pub fn demand(&mut self, number: u64, threads: usize) {
        self.tenants.entry(number).and_modify(|tenant| tenant.demand = threads.min(self.threads));
        self.divide();
    }

    /// How many threads are busy.
    pub fn load(&self) -> usize {
        self.tenants.values().map(|tenant| tenant.demand).sum::<usize>().min(self.threads)
    }

    fn divide(&mut self) {
        let demands: Vec<_> = self.tenants.values().map(|tenant| tenant.demand).collect();
        for (tenant, share) in self.tenants.values_mut().zip(pacing::shares(self.threads, &demands)) {
            let share = self.limit * share;
            if std::mem::replace(&mut tenant.share, share) != share {
                _ = tenant.input.send(Input::Letter(Letter::json(kind::PACE, &share)));
            }
        }
    }

    /// The numbers of the worker processes.
    pub fn processes(&self) -> Vec<u32> {
        self.tenants.values().filter_map(|tenant| tenant.process).collect()
    }

    /// Ends a process, if all together hold more memory than the owner allows. Each is held to that by the
    /// system too, but only alone and with room for its stacks.
    pub fn watch_memory(&mut self) {
        let sizes =
            self.tenants.iter().filter_map(|(number, tenant)| Some((machine::memory_of(tenant.process?)?, *number)));
        let sizes: Vec<_> = sizes.collect();
        let Some((size, number)) = to_evict(&sizes, self.memory) else { return };
        let farewell = match size > self.memory {
            true => Farewell::Crashed("its worker needed more memory than the provider allows".into()),
            false => Farewell::Crowded,
        };
        self.tenants.remove(&number).map(|tenant| tenant.evict.send(farewell));
        self.divide();
    }
}

/// Of processes by size and number, oldest first: the newest that makes room, so that no job is put off for ever by
/// later ones.
fn to_evict(sizes: &[(u64, u64)], memory: u64) -> Option<(u64, u64)> {
    let excess = sizes.iter().map(|(size, _)| size).sum::<u64>().checked_sub(memory).filter(|&excess| excess > 0)?;
    sizes.iter().rfind(|(size, _)| *size >= excess).or(sizes.iter().max()).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_job_that_makes_room_gives_way() {
        assert_eq!(to_evict(&[(70, 1), (30, 2)], 100), None);
        assert_eq!(to_evict(&[(70, 1), (38, 2), (3, 3)], 100), Some((38, 2)));
        assert_eq!(to_evict(&[(120, 1), (30, 2)], 100), Some((120, 1)));
    }
}
