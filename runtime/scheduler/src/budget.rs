//! The steps that a run may take before it pauses. Workers reserve them, so that together they stop close to the mark.

use rustc_hash::FxHashMap;

use crate::messages::WorkerId;

pub(crate) struct StepBudget {
    /// The steps that have not been taken, including those that are reserved.
    remaining: u64,
    reservations: FxHashMap<WorkerId, u64>,
    /// The sum of the reservations.
    reserved: u64,
}

impl StepBudget {
    pub fn new(steps: u64) -> StepBudget {
        StepBudget { remaining: steps, reservations: FxHashMap::default(), reserved: 0 }
    }

    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    /// Reserves a fair share for one of so many workers, up to `max_steps`. It is 0 while others hold all the rest.
    pub fn reserve(&mut self, id: WorkerId, max_steps: u64, workers: u64) -> u64 {
        let share = self.remaining.saturating_sub(self.reserved).div_ceil(workers.max(1)).min(max_steps);
        self.reserved += share;
        *self.reservations.entry(id).or_default() += share;
        share
    }

    /// Ends a worker's reservation, if it has one. It may have taken more steps than it had reserved.
    pub fn settle(&mut self, id: WorkerId, taken: u64) {
        self.reserved -= self.reservations.remove(&id).unwrap_or(0);
        self.remaining = self.remaining.saturating_sub(taken);
    }
}
