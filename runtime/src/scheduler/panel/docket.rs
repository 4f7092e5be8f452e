//! How each of a panel's benches stands, kept in the orders in which it looks at them.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;

use crate::scheduler::WorkerId;

/// That of a bench with a case.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// The first microtask of its leg.
    pub start: u64,
    /// Its runners, and the votes for its leading report.
    pub stake: usize,
    pub is_lacking: bool,
    /// The speed of the slowest runner that it has to wait for.
    pub pace: Option<u64>,
}

#[derive(Default)]
pub(super) struct Docket {
    standings: HashMap<WorkerId, Option<Standing>>,
    stakes: BTreeSet<(Option<usize>, WorkerId)>,
    lacking: BTreeSet<(u64, WorkerId)>,
    paces: BTreeSet<(u64, u64, WorkerId)>,
    changed: BTreeSet<WorkerId>,
}

impl Docket {
    pub fn file(&mut self, id: WorkerId, standing: Option<Standing>) {
        self.remove(id);
        self.standings.insert(id, standing);
        self.stakes.insert((standing.map(|standing| standing.stake), id));
        if let Some(Standing { start, is_lacking, pace, .. }) = standing {
            self.changed.insert(id);
            self.lacking.extend(is_lacking.then_some((start, id)));
            self.paces.extend(pace.map(|pace| (pace, start, id)));
        }
    }

    pub fn remove(&mut self, id: WorkerId) {
        let Some(standing) = self.standings.remove(&id) else { return };
        self.changed.remove(&id);
        self.stakes.remove(&(standing.map(|standing| standing.stake), id));
        if let Some(Standing { start, pace, .. }) = standing {
            self.lacking.remove(&(start, id));
            pace.into_iter().for_each(|pace| _ = self.paces.remove(&(pace, start, id)));
        }
    }

    /// A case that has been filed since it was last taken.
    pub fn take_changed(&mut self) -> Option<(WorkerId, Standing)> {
        let id = self.changed.pop_first()?;
        Some((id, self.standings[&id]?))
    }

    /// The bench whose end would waste the least.
    pub fn least_at_stake(&self) -> Option<WorkerId> {
        self.stakes.first().map(|(_, id)| *id)
    }

    /// The case with the lowest microtasks that lacks runners, or the next after one.
    pub fn lacking(&self, after: Option<(u64, WorkerId)>) -> Option<(u64, WorkerId)> {
        self.lacking.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).next().copied()
    }

    /// The cases that wait for a runner below this speed, the slowest first.
    pub fn slower_than(&self, speed: u64) -> impl Iterator<Item = WorkerId> {
        self.paces.iter().take_while(move |(pace, ..)| *pace < speed).map(|(.., id)| *id)
    }
}
