//! Records what a job's microtasks cost, from its workers' reports, for a simulation to replay.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cmm_job::Job;
use cmm_protocol::Report;
use cmm_scheduler::WorkerId;

/// With this many stretches, neighbours are joined.
const MAX_STRETCHES: usize = 1 << 16;

/// Neighbouring microtasks, with their steps and their bytes of results together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are its parts")]
pub struct CostSegment {
    pub microtasks: u64,
    pub steps: u64,
    pub bytes: u64,
}

/// What a run has cost.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TracedCosts {
    /// Those of its first round that ended in this run, in order.
    pub stretches: Vec<CostSegment>,
    /// The largest snapshot that was seen.
    pub snapshot_bytes: u64,
    /// The steps per second of its fastest thread.
    pub speed: u64,
}

/// Records one run. Clones share the record.
#[derive(Clone, Debug, Default)]
pub struct Tracer(Arc<Mutex<TraceState>>);

#[derive(Debug, Default)]
struct TraceState {
    round: Option<u64>,
    /// By their first microtasks.
    stretches: BTreeMap<u64, CostSegment>,
    /// The bytes so far of the microtasks that are running.
    begun: BTreeMap<u64, u64>,
    snapshot_bytes: u64,
    /// Each worker's steps and time in this round.
    latest: u64,
    work: BTreeMap<WorkerId, (u64, Duration)>,
    /// The [measure](TraceState::measure) of the longest round before it.
    measured: (Duration, u64),
}

impl Tracer {
    fn lock(&self) -> MutexGuard<'_, TraceState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A report of a device has no `thread`, as its speed is not that of one.
    pub(crate) fn record(&self, round: u64, thread: Option<WorkerId>, report: &Report<Job>) {
        let record = &mut *self.lock();
        let sizes = report.resume_points.iter().map(|resume_point| resume_point.snapshot.as_bytes().len() as u64);
        record.snapshot_bytes = sizes.fold(record.snapshot_bytes, u64::max);
        if round > record.latest {
            (record.latest, record.measured) = (round, record.measure());
            record.work.clear();
        }
        if let Some(thread) = thread.filter(|_| round == record.latest) {
            let (steps, busy) = record.work.entry(thread).or_default();
            (*steps, *busy) = (steps.saturating_add(report.steps), busy.saturating_add(report.busy));
        }
        if *record.round.get_or_insert(round) != round {
            return;
        }
        for chunk in &report.chunks {
            let (first, steps) = (chunk.from.microtask, chunk.results.steps());
            let (earlier_bytes, bytes) = (record.begun.remove(&first).unwrap_or(0), chunk.results.output_bytes());
            match chunk.to.microtask.saturating_sub(first) {
                0 => _ = record.begun.insert(first, earlier_bytes + bytes),
                // What the report has not taken itself, its first microtask has taken before.
                microtasks @ 2.. if steps > report.steps => {
                    let later = report.steps - report.steps / microtasks;
                    let alone =
                        CostSegment { microtasks: 1, steps: steps - later, bytes: earlier_bytes + bytes / microtasks };
                    record.add(first, alone);
                    record.add(
                        first + 1,
                        CostSegment { microtasks: microtasks - 1, steps: later, bytes: bytes - bytes / microtasks },
                    );
                }
                microtasks => record.add(first, CostSegment { microtasks, steps, bytes: earlier_bytes + bytes }),
            }
        }
    }

    /// All that it has recorded.
    pub fn costs(&self) -> TracedCosts {
        let record = self.lock();
        let (_, speed) = record.measure();
        TracedCosts {
            stretches: record.stretches.values().copied().collect(),
            snapshot_bytes: record.snapshot_bytes,
            speed,
        }
    }
}

impl TraceState {
    /// The length of the longest round, and the speed of the fastest thread in it.
    fn measure(&self) -> (Duration, u64) {
        let longest = self.work.values().map(|&(_, busy)| busy).max().unwrap_or_default();
        let measured = self.work.values().filter(|&&(_, busy)| !busy.is_zero() && busy >= longest / 4);
        let speed = measured.map(|(steps, busy)| (*steps as f64 / busy.as_secs_f64()) as u64).max().unwrap_or(0);
        self.measured.max((longest, speed))
    }

    fn add(&mut self, first: u64, stretch: CostSegment) {
        self.stretches.insert(first, stretch);
        if self.stretches.len() < MAX_STRETCHES {
            return;
        }
        // Only light ones are joined, so that a long microtask stays known as one.
        let total: u128 = self.stretches.values().map(|stretch| u128::from(stretch.steps)).sum();
        let most = u64::try_from(4 * total / MAX_STRETCHES as u128).unwrap_or(u64::MAX);
        for (first, next) in std::mem::take(&mut self.stretches) {
            match self.stretches.last_entry().map(|entry| entry.into_mut()) {
                Some(last) if last.steps.saturating_add(next.steps) <= most => {
                    last.microtasks += next.microtasks;
                    (last.steps, last.bytes) = (last.steps + next.steps, last.bytes.saturating_add(next.bytes));
                }
                _ => _ = self.stretches.insert(first, next),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_speed_is_that_of_the_fastest_thread_in_the_longest_round() {
        let tracer = Tracer::default();
        for (round, worker, steps, seconds) in
            [(0, 0, 7, 1), (1, 0, 900, 3), (1, 1, 30, 3), (2, 0, 20, 2), (2, 1, 500, 2)]
        {
            let report =
                Report::<Job> { steps, busy: Duration::from_secs(seconds), capacity: 16, ..Default::default() };
            tracer.record(round, Some(WorkerId(worker)), &report);
        }
        assert_eq!(tracer.costs().speed, 300);
    }
}
