//! One slice of a gang's work: queueing microtasks, running them, and measuring that.

use std::time::{Duration, Instant};

use cmm_protocol::timing;
use cmm_vm::{Gang, GangStop, NoLanes};

use super::{Lanes, RunnerState, fresh_end};
use crate::cpu::lanes::delivery::GangRecorder;
use crate::cpu::lanes::selector::Kind;
use crate::stats::LaneStats;

/// The time between two looks at the scheduler's commands.
const SLICE: Duration = Duration::from_millis(4);
/// The gang returns after about so many steps, which is some tens of microseconds. Each time is also a sample of where
/// its lanes wait, so the number varies, lest it keep in step with a loop.
const FUEL: u64 = 1 << 15;
/// With named outputs, each return has every name folded by itself.
const FUEL_WITH_NAMES: u64 = 4 * FUEL;
/// The steps of the set-up in one slice.
const SETUP_STEPS: u64 = 1 << 24;
/// A gang that has given up leaves twice as many microtasks to scalar code each time in a row, up to this power of two.
const MAX_BACKOFF: u32 = 16;
const GAVE_UP: &str = "a microtask met a trap, a limit, recursion, or too much memory or output for a lane";

impl Lanes {
    /// The error comes only while the gang is empty.
    pub(super) fn slice(
        &mut self,
        gang: &mut Gang,
        kind: Kind,
        allowance: u64,
        runner: &mut RunnerState<'_>,
    ) -> Result<u64, NoLanes> {
        let (clock, before, first) = (Instant::now(), gang.work(), runner.span.start);
        let stopwatch = self.stopwatch();
        let (lanes, mut preparing) = (gang.code().lanes() as u64, Duration::ZERO);
        let charged = |gang: &Gang| {
            (gang.work().steps - before.steps)
                .saturating_add(gang.work().skipped_steps.wrapping_sub(before.skipped_steps))
        };
        let mut next_look = before.capacity;
        loop {
            let next = runner.span.start + gang.begun() as u64;
            if gang.begun() + gang.queued() == 0 && !runner.span.is_empty() && !gang.code().plan().admits() {
                // What is done only once would make the first measurement too slow.
                let first_time = (before.steps == 0).then(|| self.stopwatch());
                let is_ready = gang.prepare(runner.parameters.of(next), SETUP_STEPS.min(allowance))?;
                preparing += first_time.map_or(Duration::ZERO, |started| started.elapsed());
                if !is_ready {
                    // The gang's set-up is charged to no microtask, so only scalar code can pause within it.
                    if allowance != u64::MAX {
                        self.scalar_until = runner.span.start + 1;
                    }
                    break;
                }
            }
            let has_fed = gang.queued() == 0 && self.feed(gang, runner);
            if gang.begun() + gang.queued() == 0 {
                break;
            }
            let takes_tables = !self.mixes_combinations
                && runner
                    .partial
                    .front()
                    .is_none_or(|partial| partial.received.microtask >= next + gang.queued() as u64);
            let mut delivery = GangRecorder::new(
                &self.job,
                runner.recorder,
                runner.partial,
                &mut self.records,
                runner.span.start..next + gang.queued() as u64,
                takes_tables,
            );
            let least = if self.job.has_named_outputs() { FUEL_WITH_NAMES } else { FUEL };
            let fuel = (least + gang.work().steps % least).min((allowance - charged(gang).min(allowance)) / lanes);
            let could_feed = has_fed || gang.queued() > 0;
            let stop = gang.run(fuel, &mut delivery);
            runner.span.start = delivery.finish();
            match stop {
                GangStop::GaveUp(count) => {
                    self.scalar_until = runner.span.start + count as u64;
                    self.scalar_debt = if self.always { 0 } else { count as u64 + (lanes << self.backoff) };
                    self.backoff = (self.backoff + 1).min(MAX_BACKOFF);
                    self.stats.objection = Some(GAVE_UP.to_owned());
                    break;
                }
                // No microtask will come and take the parked lanes along.
                GangStop::Idle if gang.begun() > 0 && !could_feed => self.wants_out = true,
                GangStop::Idle | GangStop::Paused | GangStop::Grown => {}
            }
            let has_news = runner.recorder.failed().is_some() || runner.recorder.size() >= timing::REPORT_BYTES;
            if self.wants_out || has_news || charged(gang) >= allowance {
                break;
            }
            // A queue of the cheapest microtasks takes too little time to look at the clock after each.
            if gang.work().capacity >= next_look || stop != GangStop::Idle || !could_feed {
                if clock.elapsed() >= SLICE {
                    break;
                }
                next_look = gang.work().capacity + FUEL / 2 * lanes;
            }
        }
        let lost = gang.work().lost_steps - before.lost_steps;
        let (steps, finished) = ((gang.work().steps - before.steps).saturating_sub(lost), runner.span.start - first);
        let time = stopwatch.elapsed();
        self.first.watch(runner.span.start, gang, time);
        if finished > lanes << self.backoff {
            self.backoff = 0;
        }
        let (capacity, bits) = (gang.work().capacity - before.capacity, gang.code().plan().target().bits());
        self.stats.add(LaneStats {
            microtasks: finished,
            steps,
            capacity,
            bits,
            lanes: lanes as usize,
            objection: None,
        });
        if let Some(tuner) = &mut self.tuner {
            // Lanes begin their microtasks together, and the span's last ones may not fill them.
            let begun_together = first - first.saturating_sub(self.gang_start) % lanes;
            let fill = runner.span.end.saturating_sub(begun_together).clamp(1, lanes) as f64 / lanes as f64;
            tuner.selector().note_filled(kind, steps, finished, time.saturating_sub(preparing), fill);
            tuner.propose(gang.costliest_loop());
            self.wants_out |= !self.always && gang.begun() > 0 && tuner.selector().should_leave_lanes();
        }
        Ok(charged(gang))
    }

    /// Fills the gang's empty queue, and tells whether there was anything to put in.
    fn feed(&mut self, gang: &mut Gang, runner: &mut RunnerState<'_>) -> bool {
        let next = runner.span.start + gang.begun() as u64;
        let mut end = fresh_end(runner, next);
        if !self.mixes_combinations {
            end = end.min((runner.span.start + 1).next_multiple_of(self.job.pieces()));
        }
        if next >= end || gang.is_crowded() || gang.code().plan().admits() {
            gang.truncate_queue(0);
            return false;
        }
        let microtasks = next..end.min(next + Gang::QUEUE_LENGTH as u64);
        gang.feed((microtasks.end - next) as usize, microtasks.end < end, runner.parameters.columns(microtasks));
        true
    }
}
