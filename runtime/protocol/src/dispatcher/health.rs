//! What a run remembers of one provider from connection to connection, and whether it may connect again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A worker that has work and reports no steps for this long has stalled. Each stall doubles it for that provider, as
/// it may only be very slow.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// So many crashes at one point of a microtask show that the provider cannot run it. The last is in safe mode.
const MAX_CRASHES: u32 = 3;

/// A provider that cannot run so many microtasks is of no use to the job.
const MAX_FAILED_TASKS: u32 = 8;

/// A microtask, and the steps of the snapshot that it went on from.
pub(super) type CrashPoint = (u64, u64);

/// A microtask that a provider cannot run. The provider stays away until another has run it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FailedTask {
    pub microtask: u64,
    pub cause: String,
}

#[derive(Default)]
pub(super) struct ProviderHealth {
    /// How many are open.
    pub connections: u32,
    /// The microtasks that have ended on it, once it has had a worker.
    pub finished: Option<u64>,
    /// Whether it is refused for the rest of the run.
    pub is_dropped: bool,
    pub failed_task: Option<FailedTask>,
    pub safe_mode: bool,
    pub has_been_short_of_memory: bool,
    /// The microtasks of this round that it runs from their start, as it has failed to go on from their snapshots.
    pub restarts: BTreeSet<u64>,
    failed_tasks: u32,
    /// Where its workers stood at the last crash, with the crashes in a row there. `None` stands for having no work.
    crashes: BTreeMap<Option<CrashPoint>, u32>,
    stalls: u32,
    barred_until: Duration,
}

impl ProviderHealth {
    pub fn may_connect(&self, now: Duration) -> bool {
        self.is_usable() && now >= self.barred_until
    }

    /// Whether it may yet run what others cannot.
    pub fn is_usable(&self) -> bool {
        !self.is_dropped && self.failed_task.is_none() && self.failed_tasks < MAX_FAILED_TASKS
    }

    pub fn stall_timeout(&self) -> Duration {
        STALL_TIMEOUT * (1 << self.stalls.min(10))
    }

    pub fn note_finished(&mut self, microtasks: u64) {
        self.finished = Some(self.finished.unwrap_or(0).saturating_add(microtasks));
    }

    /// It stays away for as long as it was waited for, so that others take its work.
    pub fn note_stall(&mut self, now: Duration) {
        self.barred_until = now + self.stall_timeout();
        self.stalls += 1;
    }

    pub fn note_failed_task(&mut self, task: FailedTask) {
        self.failed_tasks += 1;
        self.failed_task = Some(task);
        self.crashes.clear();
    }

    /// Notes a crash with workers at these points. The cause may lie further on in a worker's span, but the spans of a
    /// new worker start with one microtask, so the points move on until they meet it.
    pub fn note_crash(&mut self, points: &[CrashPoint], cause: &str) {
        let points = points.iter().copied().map(Some).chain(points.is_empty().then_some(None));
        self.crashes = points.map(|point| (point, self.crashes.get(&point).map_or(1, |count| count + 1))).collect();
        let Some((&point, &count)) = self.crashes.iter().max_by_key(|(_, count)| **count) else { return };
        self.safe_mode |= count + 1 >= MAX_CRASHES;
        match point {
            _ if count < MAX_CRASHES => {}
            Some((microtask, _)) => {
                self.note_failed_task(FailedTask { microtask, cause: format!("{cause}, {MAX_CRASHES} times") });
            }
            None => self.is_dropped = true,
        }
    }

    /// Forgets what it knows of single microtasks.
    pub fn forget_round(&mut self) {
        self.failed_task = None;
        self.restarts.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_crashes_at_one_point_show_that_a_provider_cannot_run_a_microtask() {
        let mut health = ProviderHealth::default();
        for steps in 0..10 {
            health.note_crash(&[(7, steps)], "it died");
        }
        assert!(health.may_connect(Duration::ZERO) && !health.safe_mode);
        health.note_crash(&[(3, 0), (7, 9)], "it died");
        assert!(health.may_connect(Duration::ZERO) && health.safe_mode);
        health.note_crash(&[(7, 9)], "it died");
        assert_eq!(health.failed_task, Some(FailedTask { microtask: 7, cause: "it died, 3 times".into() }));
        assert!(!health.may_connect(Duration::ZERO));
    }

    #[test]
    fn a_provider_that_stalls_is_tried_again_with_a_longer_timeout() {
        let mut health = ProviderHealth::default();
        health.note_stall(Duration::ZERO);
        assert!(!health.may_connect(STALL_TIMEOUT / 2) && health.may_connect(STALL_TIMEOUT));
        assert_eq!(health.stall_timeout(), 2 * STALL_TIMEOUT);
    }
}
