//! Runs a span of microtasks on one machine, a slice at a time. Cheap ones go to it in batches.

#[cfg(feature = "jit")]
mod lanes;
#[cfg(not(feature = "jit"))]
mod no_lanes;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_job::Parameters;
use cmm_job::results::{OutputCursor, ResultRecorder};
use cmm_job::{Engine, Job, Reduction};
use cmm_protocol::Report;
use cmm_scheduler::{PartialTask, ResumePoint};
use cmm_vm::snapshot::{Identity, Snapshot};
use cmm_vm::{Batch, Machine, Stop};

use super::code::Code;

/// Handing on the cells of a tally or the bins of a quantile takes up to a millisecond, so it is done only this often.
pub(crate) const BULKY_REPORT_EVERY: Duration = Duration::from_millis(30);
/// It is done sooner once they take this much memory.
const BULKY_REPORT_BYTES: usize = 6 << 20;

/// With this many bytes of results, it is time to report.
const REPORT_BYTES: usize = 256 << 10;

/// The machine's output is recorded when there is this much, while it is still in the processor's cache.
const STRETCH_BYTES: usize = 16 << 10;

/// A batch's parameters take about this many words at most, so that they stay in the fastest cache too.
const BATCH_WORDS: u64 = 1024;

/// The most microtasks between two reports, however few steps they take.
const SLICE_MICROTASKS: u64 = 1 << 18;

/// The steps that a slice may take.
struct Fuel {
    /// A microtask pauses when so many have been taken.
    allowance: u64,
    /// No other is started once so many have been taken. Ending between two is cheaper than pausing one.
    enough: u64,
    taken: u64,
    /// Whether `taken` includes the steps of set-ups that were charged but not run. They take no time.
    is_exact: bool,
}

pub(crate) struct Runner {
    job: Job,
    code: Code,
    machine: Machine,
    parameters: Parameters,
    /// The most microtasks in a batch.
    batch: u64,
    recorder: ResultRecorder,
    /// The microtasks that have not ended.
    span: Range<u64>,
    /// Those of them that were begun elsewhere.
    partial: VecDeque<PartialTask<Snapshot>>,
    /// Why the first of them stopped, if it is in the machine.
    suspended: Option<Stop>,
    /// They hold the microtasks that follow those in the machine and in `handovers`.
    #[cfg(feature = "jit")]
    lanes: Option<super::lanes::Lanes>,
    /// The next microtasks, if lanes have begun them and handed them over.
    #[cfg(feature = "jit")]
    handovers: VecDeque<(u64, cmm_vm::Handover)>,
}

impl Runner {
    pub fn new(job: &Job, code: Code) -> Runner {
        Runner {
            job: job.clone(),
            machine: Machine::new(Arc::clone(job.instance()), code.executable.clone()),
            code,
            parameters: Parameters::new(job),
            batch: (BATCH_WORDS / (job.module().parameters().len() as u64 + 1)).max(1),
            recorder: ResultRecorder::new(job),
            span: 0..0,
            partial: VecDeque::new(),
            suspended: None,
            #[cfg(feature = "jit")]
            lanes: None,
            #[cfg(feature = "jit")]
            handovers: VecDeque::new(),
        }
    }

    /// Has a new runner report values of one type [without tags](ResultRecorder::pack).
    pub fn pack_output(&mut self) {
        self.recorder.pack();
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    pub fn switch(&mut self, code: Code) {
        self.machine.set_executable(code.executable.clone());
        self.code = code;
    }

    pub fn is_idle(&self) -> bool {
        self.span.is_empty()
    }

    pub fn is_between_safepoints(&self) -> bool {
        self.suspended == Some(Stop::Yielded)
    }

    /// Gives an idle runner its next span.
    pub fn assign(&mut self, span: Range<u64>, partial: Vec<PartialTask<Snapshot>>) {
        (self.span, self.partial, self.suspended) = (span, partial.into(), None);
        self.begin_span_in_lanes();
    }

    /// Gives up all but so many microtasks, or all but those in lanes. It counts any of them that have ended.
    pub fn shed(&mut self, keep: u64, report: &mut Report<Job>) -> u64 {
        self.give_back(self.span.start.saturating_add(keep).max(self.lanes_end()).min(self.span.end), report)
    }

    /// Drops the microtasks from this one on.
    pub fn cancel(&mut self, from: u64) {
        self.span.end = from.clamp(self.span.start, self.span.end);
        self.partial.truncate(self.partial.partition_point(|partial| partial.received.microtask < self.span.end));
        self.trim_lanes();
        if self.span.is_empty() && self.suspended.take().is_some() {
            self.machine = Machine::new(Arc::clone(self.job.instance()), self.code.executable.clone());
        }
    }

    /// Gives up all microtasks, and the memory of the running one.
    pub fn abandon(&mut self) -> Range<u64> {
        let span = self.span.clone();
        self.cancel(0);
        span
    }

    /// Gives up all microtasks, with resume points for those that have begun in lanes. It counts any of them that have
    /// ended.
    pub fn evacuate(&mut self, report: &mut Report<Job>) -> u64 {
        self.evict();
        self.give_back(self.span.start, report)
    }

    /// The microtask that is running, if one is.
    pub fn running(&self) -> Option<u64> {
        self.machine.is_suspended().then_some(self.span.start)
    }

    /// Reports all output of the running microtask with a resume point, and tells whether there is a running one and the
    /// memory for a copy of it.
    pub fn save(&mut self, report: &mut Report<Job>) -> bool {
        self.recorder.report(report);
        let Some(point) = self.resume_point() else { return false };
        report.resume_points.push(point);
        true
    }

    fn resume_point(&self) -> Option<ResumePoint<Snapshot>> {
        let identity =
            self.suspended.as_ref().map(|_| Identity { job: self.job.round_hash(), microtask: self.span.start })?;
        Some(ResumePoint { snapshot: self.machine.try_snapshot(identity)?, position: self.recorder.cursor().written })
    }

    /// Works for about so many steps, puts the results into a report, and counts the microtasks that end.
    /// The steps of reused set-ups count towards the allowance only if it `is_exact`, and does not just stand for time.
    /// The error is a microtask that the host has no memory for.
    pub fn work(
        &mut self,
        allowance: u64,
        is_exact: bool,
        report: &mut Report<Job>,
        ended: &mut u64,
    ) -> Result<(), u64> {
        let (clock, first) = (Instant::now(), self.span.start);
        report.steps = self.work_on_fastest(allowance, is_exact);
        let goes_on =
            !is_exact && self.code.engine == Engine::Jit && self.job.reduction().is_some_and(Reduction::is_bulky);
        while goes_on && clock.elapsed() < BULKY_REPORT_EVERY && self.has_room() {
            report.steps = report.steps.saturating_add(self.work_on_fastest(allowance, false));
        }
        *ended = self.span.start - first;
        match self.suspended {
            Some(Stop::Paused | Stop::Yielded) => self.recorder.report_whole_rows(report),
            _ => self.recorder.report(report),
        }
        report.busy = clock.elapsed().max(Duration::from_nanos(1));
        if report.failed.is_some() {
            self.abandon();
        }
        if self.suspended == Some(Stop::OutOfMemory) { Err(self.span.start) } else { Ok(()) }
    }

    /// Whether it can work on before it reports.
    fn has_room(&self) -> bool {
        !self.has_ended()
            && self.suspended != Some(Stop::OutOfMemory)
            && self.recorder.size() < REPORT_BYTES
            && self.recorder.fold_size() < BULKY_REPORT_BYTES
    }

    /// Works without lanes, and gives the steps that were charged.
    fn work_alone(&mut self, allowance: u64, is_exact: bool, limit: u64) -> u64 {
        let first = self.span.start;
        let mut fuel = Fuel { allowance, enough: allowance.min(self.code.slice() / 4), taken: 0, is_exact };
        let mut steps = 0_u64;
        let limit = first.saturating_add(SLICE_MICROTASKS).min(limit);
        loop {
            let (taken, skipped) = (fuel.taken, self.machine.skipped_steps());
            self.advance(limit, &mut fuel);
            steps = steps.saturating_add(fuel.taken - taken);
            if !is_exact {
                fuel.taken -= self.machine.skipped_steps().wrapping_sub(skipped);
            }
            let blocked = matches!(self.suspended, Some(Stop::Paused | Stop::OutOfMemory));
            let done = self.span.start >= self.span.end.min(limit) || self.recorder.failed().is_some();
            if blocked || done || fuel.taken >= fuel.enough || self.recorder.size() >= REPORT_BYTES {
                break;
            }
        }

        steps
    }

    /// Takes exactly so many steps and goes on to a safepoint, unless the span ends or fails first. Where it then
    /// stands is the same on every engine. The result is the steps taken, or the microtask that finds no memory.
    pub fn stride(&mut self, steps: u64) -> Result<u64, u64> {
        let mut fuel = Fuel { allowance: steps, enough: steps, taken: 0, is_exact: true };
        while !self.has_ended() && (fuel.taken < steps || self.is_between_safepoints()) {
            self.advance(u64::MAX, &mut fuel);
            if self.suspended == Some(Stop::OutOfMemory) {
                return Err(self.span.start);
            }
        }
        Ok(fuel.taken)
    }

    /// Whether there is nothing more to do in the span.
    pub fn has_ended(&self) -> bool {
        self.span.is_empty() || self.recorder.failed().is_some()
    }

    /// The bytes of output that strides have gathered.
    pub fn gathered(&self) -> usize {
        self.recorder.gathered()
    }

    /// Reports all that strides have done, and gives the rest of the span back. The error is a microtask that there is
    /// no memory to save.
    pub fn conclude(mut self) -> Result<Report<Job>, u64> {
        let mut report = Report::<Job>::default();
        self.recorder.report(&mut report);
        if report.failed.is_none() && !self.span.is_empty() {
            if self.suspended.is_some() {
                report.resume_points.push(self.resume_point().ok_or(self.span.start)?);
            }
            report.returned.push(self.span);
        }
        Ok(report)
    }

    /// Runs the machine once, and starts no microtask from `limit` on.
    #[inline]
    fn advance(&mut self, limit: u64, fuel: &mut Fuel) {
        let next_begun = self.partial.front().map_or(u64::MAX, |partial| partial.received.microtask);
        if self.suspended.is_some() {
            self.go_on(fuel);
        } else if !self.take_over(fuel) {
            if next_begun == self.span.start {
                self.take_up(fuel);
            } else {
                self.stretch(self.span.end.min(next_begun).min(self.next_handover()).min(limit), fuel);
            }
        }
    }

    /// Runs a batch of new microtasks of one combination, or until one of them does not simply finish.
    fn stretch(&mut self, end: u64, fuel: &mut Fuel) {
        let first = self.span.start;
        let combination = self.parameters.enter(first);
        let most = if self.job.instance().debug() { 1 } else { self.batch };
        let count = (end.min(combination.end) - first).min(most);
        let piece = first - combination.start;
        let batch = Batch {
            parameters: self.parameters.of_pieces(piece..piece + count),
            count: count as usize,
            allowance: fuel.allowance - fuel.taken,
            enough: fuel.enough - fuel.taken,
            output: STRETCH_BYTES,
            row: self.job.microtask_row_width() as u64,
        };
        let ended = if fuel.is_exact { self.machine.run_batch(&batch) } else { self.machine.run_slice(&batch) };
        self.span.start += ended.finished as u64;
        self.recorder.seek(OutputCursor::new(first));
        self.recorder.output(&self.machine.output()[..ended.output]);
        self.recorder.finish(ended.finished as u64, ended.steps);
        fuel.taken += ended.steps;
        match ended.stop {
            Some(stop) => self.record(stop, ended.output, 0, fuel),
            None => self.machine.clear_output(),
        }
    }

    /// Starts on a microtask that was begun elsewhere.
    fn take_up(&mut self, fuel: &mut Fuel) {
        let Some(partial) = self.partial.pop_front() else { return };
        self.recorder.seek(OutputCursor::of_partial(&self.job, &partial));
        match &partial.resume_point {
            Some(resume_point) => self.go_on_from(&resume_point.snapshot, fuel),
            None => {
                self.machine.start(self.parameters.of(self.span.start));
                self.go_on(fuel);
            }
        }
    }

    fn go_on_from(&mut self, snapshot: &Snapshot, fuel: &mut Fuel) {
        let image = snapshot.image(self.job.instance()).expect("snapshots are checked when they are read");
        match self.machine.resume(self.parameters.of(self.span.start), &image) {
            Ok(()) => self.go_on(fuel),
            Err(_) => self.suspended = Some(Stop::OutOfMemory),
        }
    }

    fn go_on(&mut self, fuel: &mut Fuel) {
        let before = self.machine.progress().steps;
        let stop = self.machine.run(before.saturating_add(fuel.allowance.saturating_sub(fuel.taken)));
        self.record(stop, 0, before, fuel);
    }

    /// Records the running microtask's stop. Its new output starts at `offset`, and its new steps after `before`.
    fn record(&mut self, stop: Stop, offset: usize, before: u64, fuel: &mut Fuel) {
        let steps = self.machine.progress().steps;
        fuel.taken = fuel.taken.saturating_add(steps - before);
        self.recorder.output(&self.machine.output()[offset..]);
        self.machine.clear_output();
        self.suspended = None;
        match stop {
            Stop::Finished => self.recorder.finish(1, steps),
            Stop::Trapped(trap) => self.recorder.trap(trap, steps),
            other => return self.suspended = Some(other),
        }
        self.span.start += 1;
    }
}
