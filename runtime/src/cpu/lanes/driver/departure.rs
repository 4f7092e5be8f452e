//! Takes microtasks, or their output so far, out of a gang before they have ended.

use std::sync::Arc;
use std::time::Duration;

use cmm_vm::snapshot::Identity;
use cmm_vm::{Executable, Gang, Handover};

use super::Lanes;

/// A microtask that has taken fewer steps starts again rather than being saved.
const WORTH_SAVING: u64 = 20_000;
/// The first microtask of a gang may wait for later ones, which may never end, though it would trap and end the job. So
/// scalar code takes it once it has stood still for this long, and for so many times as long as scalar code has worked.
const MAX_WAIT: Duration = Duration::from_millis(250);
const WAIT_PER_SCALAR_TIME: u32 = 8;
/// Its output is reported before it ends, after this long. Each report goes through what was reported before.
const MAX_WITHHELD: Duration = Duration::from_millis(50);
const WITHHELD_PER_BYTE: Duration = Duration::from_nanos(20);

/// The gang's first microtask, which all later output waits for.
#[derive(Default)]
pub(super) struct FirstTask {
    pub microtask: u64,
    /// Its steps after the last slice, if the gang has any microtask, and how long they have been the same.
    steps: Option<u64>,
    standstill: Duration,
    /// The bytes of its output that have been reported, and the time worked since.
    reported: usize,
    withheld: Duration,
}

impl FirstTask {
    /// After a slice that took so long, and that leaves this microtask the first.
    pub fn watch(&mut self, microtask: u64, gang: &Gang, time: Duration) {
        let steps = gang.steps_of_first();
        if microtask != self.microtask || steps.is_none() {
            *self = FirstTask { microtask, ..FirstTask::default() };
        }
        self.standstill = if steps.is_some() && steps == self.steps { self.standstill + time } else { Duration::ZERO };
        (self.steps, self.withheld) = (steps, self.withheld + time);
    }
}

impl Lanes {
    /// It takes lanes on to where they can be saved. The JIT would compile code for each place that one stands at.
    pub(super) fn interpreter(&self) -> &Executable {
        self.interpreter.get_or_init(|| Executable::interpreter(Arc::clone(self.job.module())))
    }

    fn identity(&self, index: usize) -> Identity {
        Identity { job: self.job.round_hash(), microtask: self.first.microtask + index as u64 }
    }

    /// The microtasks that have begun. The gang can still go on with them.
    pub fn copy_out(&self) -> Vec<(u64, Handover)> {
        let Some((gang, _)) = self.gang.as_ref().filter(|(gang, _)| gang.begun() > 0) else { return Vec::new() };
        let min_steps = if self.always { 0 } else { WORTH_SAVING };
        (self.first.microtask..)
            .zip(gang.hand_over(self.interpreter(), min_steps, |index| self.identity(index)))
            .collect()
    }

    /// The gang's first microtask and all its output so far, if some of that has waited long enough.
    pub fn overdue_output(&mut self) -> Option<(u64, &[u8])> {
        let (records, reported) = (self.gang.as_mut()?.0.records_of_first(), self.first.reported);
        let wait_budget =
            if self.always { Duration::ZERO } else { MAX_WITHHELD.max(WITHHELD_PER_BYTE * reported as u32) };
        (records.len() > reported && self.first.withheld >= wait_budget).then(|| {
            (self.first.reported, self.first.withheld) = (records.len(), Duration::ZERO);
            (self.first.microtask, records)
        })
    }

    /// The microtasks that scalar code is to go on with after a slice.
    pub fn leavers(&mut self) -> Vec<(u64, Handover)> {
        if self.wants_out {
            return self.evict();
        }
        let wait_budget =
            if self.always { Duration::ZERO } else { MAX_WAIT.max(WAIT_PER_SCALAR_TIME * self.scalar_time) };
        if self.first.standstill <= wait_budget {
            return Vec::new();
        }
        let (engine, identity) = (self.interpreter().clone(), self.identity(0));
        let released = self.gang.as_mut().and_then(|(gang, _)| gang.release_first(&engine, identity));
        self.first.microtask += u64::from(released.is_some());
        // If the next one stands still too, it has probably done so for as long.
        self.first.steps = self.gang.as_ref().and_then(|(gang, _)| gang.steps_of_first());
        self.first.reported = 0;
        released.map(|handover| (identity.microtask, handover)).into_iter().collect()
    }

    /// The microtasks that have begun, with the gang left empty.
    pub fn evict(&mut self) -> Vec<(u64, Handover)> {
        let handovers = self.copy_out();
        self.clear();
        handovers
    }
}
