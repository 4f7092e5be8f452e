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

    /// A budget of the steps that have not been taken.
    pub fn rest(&self) -> Budget {
        Budget::new(self.limit.saturating_sub(self.spent))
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

/// The least target at which microtasks that have taken these steps take `allowance` more together, if none ends.
pub(super) fn common_target(steps: &mut [u64], allowance: u64) -> u64 {
    steps.sort_unstable();
    let (mut total, mut target) = (u128::from(allowance), u128::MAX);
    for (count, &own) in (1..).zip(&*steps) {
        if u128::from(own) >= target {
            break;
        }
        total += u128::from(own);
        target = total.div_ceil(count);
    }
    u64::try_from(target).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_goes_to_the_microtasks_that_lag() {
        assert_eq!(common_target(&mut [70], 5), 75);
        assert_eq!(common_target(&mut [1000, 0, 10], 8), 8);
        assert_eq!(common_target(&mut [1000, 0, 10], 31), 21);
        assert_eq!(common_target(&mut [1000, 0, 10], 2290), 1100);
        assert_eq!(common_target(&mut [9, 9], u64::MAX), (1 << 63) + 9);
    }
}
