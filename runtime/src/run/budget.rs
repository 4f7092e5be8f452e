//! The steps that a run may take before it pauses. Workers reserve them, so that together they stop close to the mark.

/// Steps that nobody has taken or reserved yet.
pub(super) struct Budget {
    limit: u64,
    spent: u64,
    reserved: u64,
}

impl Budget {
    pub fn new(limit: u64) -> Budget {
        Budget { limit, spent: 0, reserved: 0 }
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.limit
    }

    /// Reserves a fair share for one of so many workers, `most` at most. It is 0 while others hold all the rest.
    pub fn reserve(&mut self, most: u64, workers: u64) -> u64 {
        let free = self.limit.saturating_sub(self.spent).saturating_sub(self.reserved);
        let share = free.div_ceil(workers.max(1)).min(most);
        self.reserved += share;
        share
    }

    /// Ends a reservation, of which so many steps were taken: perhaps more than it was for.
    pub fn settle(&mut self, reserved: u64, taken: u64) {
        self.reserved -= reserved;
        self.spent = self.spent.saturating_add(taken);
    }
}
