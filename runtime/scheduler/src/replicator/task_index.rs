//! The replicator's slots, sorted in each order in which it looks for one, so that no search walks over all.

use std::collections::BTreeSet;
use std::ops::Bound;

use rustc_hash::FxHashMap;

use crate::messages::WorkerId;

/// What the index knows of a slot's task.
#[derive(Clone, Copy)]
pub(super) struct TaskSummary {
    /// The first microtask of its unit.
    pub start: u64,
    /// Its runners, and the votes for its leading report.
    pub runners_and_votes: usize,
    pub lacks_runners: bool,
    /// The speed of the slowest runner that it has to wait for.
    pub slowest: Option<u64>,
}

#[derive(Default)]
pub(super) struct TaskIndex {
    summaries: FxHashMap<WorkerId, Option<TaskSummary>>,
    by_runners_and_votes: BTreeSet<(Option<usize>, WorkerId)>,
    lacking_runners: BTreeSet<(u64, WorkerId)>,
    by_speed: BTreeSet<(u64, u64, WorkerId)>,
    changed: BTreeSet<WorkerId>,
}

impl TaskIndex {
    pub fn update(&mut self, id: WorkerId, summary: Option<TaskSummary>) {
        self.remove(id);
        self.summaries.insert(id, summary);
        self.by_runners_and_votes.insert((summary.map(|summary| summary.runners_and_votes), id));
        if let Some(TaskSummary { start, lacks_runners, slowest, .. }) = summary {
            self.changed.insert(id);
            self.lacking_runners.extend(lacks_runners.then_some((start, id)));
            self.by_speed.extend(slowest.map(|slowest| (slowest, start, id)));
        }
    }

    pub fn remove(&mut self, id: WorkerId) {
        let Some(summary) = self.summaries.remove(&id) else { return };
        self.changed.remove(&id);
        self.by_runners_and_votes.remove(&(summary.map(|summary| summary.runners_and_votes), id));
        if let Some(TaskSummary { start, slowest, .. }) = summary {
            self.lacking_runners.remove(&(start, id));
            if let Some(slowest) = slowest {
                self.by_speed.remove(&(slowest, start, id));
            }
        }
    }

    /// A task that has been updated since it was last taken.
    pub fn take_changed(&mut self) -> Option<(WorkerId, TaskSummary)> {
        let id = self.changed.pop_first()?;
        Some((id, self.summaries[&id]?))
    }

    /// The slot whose removal would waste the least.
    pub fn min_invested(&self) -> Option<WorkerId> {
        self.by_runners_and_votes.first().map(|(_, id)| *id)
    }

    /// The task with the lowest microtasks that lacks runners, or the next after one.
    pub fn next_lacking_runners(&self, after: Option<(u64, WorkerId)>) -> Option<(u64, WorkerId)> {
        self.lacking_runners.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).next().copied()
    }

    /// The tasks that wait for a runner below this speed, the slowest first.
    pub fn slower_than(&self, speed: u64) -> impl Iterator<Item = WorkerId> {
        self.by_speed.iter().take_while(move |(slowest, ..)| *slowest < speed).map(|(.., id)| *id)
    }
}
