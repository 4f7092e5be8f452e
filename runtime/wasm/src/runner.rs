//! Runs a span of a job's microtasks on an engine, a slice at a time, and turns its replies into reports.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cmm_job::results::{OutputCursor, ResultRecorder};
use cmm_job::{Job, Parameters};
use cmm_protocol::Report;
use cmm_protocol::timing::{UNIT_BYTES, UNIT_STRIDE};
use cmm_scheduler::{PartialTask, ResumePoint, WorkUnit};
use cmm_vm::snapshot::{Identity, Snapshot};
use cmm_vm::summary::Series;

use crate::machine::{Event, RemoteMachine, SliceEnd, SliceLimits, SliceStart, Strides};
use crate::program::{Program, RoundSettings};
use crate::wire::ReplyError;

/// A request has so many series at most, and so many microtasks whose parameters must be listed.
const MAX_SERIES: usize = 4096;
const MAX_LISTED: u64 = 1 << 15;

/// A request offers this many times the microtasks that the last slice has finished, as the rest must be sent again.
const OFFER_FACTOR: u64 = 4;
const MIN_OFFER: u64 = 256;

/// The way to an engine that has been given the program and the round.
pub trait Engine {
    /// Sends a request, and gives its reply. There is none if the engine has gone.
    fn exchange(&mut self, request: Vec<u8>) -> impl Future<Output = Option<Bytes>> + Send;
}

/// Why a runner cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The engine no longer answers.
    #[error("it has gone")]
    Gone,
    /// It has no memory for this microtask.
    #[error("it has no memory for microtask {0}")]
    OutOfMemory(u64),
    /// Its reply is of no use.
    #[error(transparent)]
    Reply(ReplyError),
}

/// One engine's work in one round of a job. The time in its reports is the engine's own word.
pub struct Runner {
    job: Job,
    machine: RemoteMachine,
    parameters: Parameters,
    recorder: ResultRecorder,
    /// The microtasks that have not ended. The first may have paused in the machine.
    span: Range<u64>,
    /// Those of them that were begun elsewhere.
    partial: VecDeque<PartialTask<Snapshot>>,
    /// Whether the first has paused in the machine.
    is_running: bool,
    /// What its arrays had when one last paused.
    array_bytes: u64,
    /// How many microtasks the next request offers.
    offer: u64,
    /// How long the engine has worked since the last report.
    busy: Duration,
    /// The steps of the work unit so far, and those that its stride still lacks.
    unit_steps: u64,
    stride_left: u64,
}

impl Runner {
    /// For an engine that has been sent this round with [its settings](RoundSettings::of).
    pub fn new(job: &Job, program: Arc<Program>) -> Runner {
        Runner {
            machine: RemoteMachine::new(program, Arc::clone(job.instance()), RoundSettings::of(job).summary),
            parameters: Parameters::new(job),
            recorder: ResultRecorder::new(job),
            job: job.clone(),
            span: 0..0,
            partial: VecDeque::new(),
            is_running: false,
            array_bytes: 0,
            offer: MIN_OFFER,
            busy: Duration::ZERO,
            unit_steps: 0,
            stride_left: 0,
        }
    }

    /// Whether it has nothing to do.
    pub fn is_idle(&self) -> bool {
        self.span.is_empty()
    }

    /// About how large the running microtask's snapshot would be, if it shares all inputs.
    pub fn snapshot_bytes(&self) -> u64 {
        let instance = self.job.instance();
        self.array_bytes.saturating_sub(instance.memory_limit().saturating_sub(instance.limits().memory))
    }

    /// Gives it its next span, in place of any other.
    pub fn assign(&mut self, span: Range<u64>, partial: Vec<PartialTask<Snapshot>>) {
        (self.span, self.partial, self.is_running) = (span, partial.into(), false);
    }

    /// Gives up all but so many microtasks, and says which, if there are any.
    pub fn shed(&mut self, keep: u64) -> Option<Range<u64>> {
        let rest = self.span.start.saturating_add(keep).min(self.span.end)..self.span.end;
        self.cancel(rest.start);
        (!rest.is_empty()).then_some(rest)
    }

    /// Drops the microtasks from this one on.
    pub fn cancel(&mut self, from: u64) {
        self.span.end = from.clamp(self.span.start, self.span.end);
        self.partial.retain(|partial| partial.received.microtask < self.span.end);
        self.is_running &= !self.span.is_empty();
    }

    /// Works for about so long.
    pub async fn work(&mut self, engine: &mut impl Engine, time: Duration) -> Result<Report<Job>, RunError> {
        let mut report = Report::<Job> { steps: self.slice(engine, time, None).await?, ..Report::<Job>::default() };
        report.busy = std::mem::take(&mut self.busy);
        self.recorder.report(&mut report);
        if report.failed.is_some() {
            self.cancel(0);
        }
        Ok(report)
    }

    /// A resume point for the running microtask, if there is one.
    pub async fn resume_point(&mut self, engine: &mut impl Engine) -> Result<Option<ResumePoint<Snapshot>>, RunError> {
        if !self.is_running {
            return Ok(None);
        }
        let reply = engine.exchange(self.machine.save_request()).await.ok_or(RunError::Gone)?;
        let identity = Identity { job: self.job.round_hash(), microtask: self.span.start };
        let snapshot = self.machine.read_snapshot(&reply, identity).map_err(|error| self.failure(error))?;
        Ok(Some(ResumePoint { snapshot, position: self.recorder.cursor().written }))
    }

    /// Begins a work unit, in place of all other work.
    pub fn begin_unit(&mut self, unit: &WorkUnit<Snapshot>) {
        // A recorder that has worked before may keep values that mean nothing, but would show in the report's bytes.
        self.restart();
        self.assign(unit.span.clone(), unit.partial.clone());
    }

    /// Drops all work, and all that has not been reported.
    pub fn restart(&mut self) {
        self.cancel(0);
        self.busy = Duration::ZERO;
        (self.recorder, self.unit_steps, self.stride_left) = (ResultRecorder::new(&self.job), 0, UNIT_STRIDE);
    }

    /// Works on that unit for about so long. Once it has ended, the result is the report that every engine gives for it.
    pub async fn work_on_unit(
        &mut self,
        engine: &mut impl Engine,
        allowance: u64,
        time: Duration,
    ) -> Result<Option<Report<Job>>, RunError> {
        if self.unit_steps < allowance && !self.span.is_empty() {
            // The recorder adds bytes of its own to the values of `debug(…)`, so only it can say when there are enough.
            let output =
                if self.job.instance().debug() { 0 } else { UNIT_BYTES.saturating_sub(self.recorder.gathered()) };
            let strides =
                Strides { allowance: allowance - self.unit_steps, first: self.stride_left, later: UNIT_STRIDE, output };
            self.unit_steps = self.unit_steps.saturating_add(self.slice(engine, time, Some(strides)).await?);
            let is_full = self.stride_left == 0 && self.recorder.gathered() >= UNIT_BYTES;
            if self.stride_left == 0 {
                self.stride_left = UNIT_STRIDE;
            }
            if self.unit_steps < allowance && !is_full && !self.span.is_empty() && self.recorder.failed().is_none() {
                return Ok(None);
            }
        }
        let mut report = Report::<Job> { steps: self.unit_steps, ..Report::<Job>::default() };
        report.busy = std::mem::take(&mut self.busy);
        self.recorder.report(&mut report);
        if report.failed.is_none() {
            report.resume_points.extend(self.resume_point(engine).await?);
            report.returned.extend(self.shed(0));
        }
        self.cancel(0);
        Ok(Some(report))
    }

    fn failure(&self, error: ReplyError) -> RunError {
        if error == ReplyError::OutOfMemory { RunError::OutOfMemory(self.span.start) } else { RunError::Reply(error) }
    }

    /// Has the engine run one slice, records what it has done, and gives its steps.
    async fn slice(
        &mut self,
        engine: &mut impl Engine,
        time: Duration,
        strides: Option<Strides>,
    ) -> Result<u64, RunError> {
        let (request, first) = (self.request(time, strides), self.span.start);
        let reply = engine.exchange(request).await.ok_or(RunError::Gone)?;
        let slice = self.machine.read_slice(&reply).map_err(|error| self.failure(error))?;
        self.busy = self.busy.saturating_add(slice.busy);
        for event in slice.events {
            match event {
                _ if self.recorder.failed().is_some() => {}
                Event::Finished { count, steps, output } => {
                    self.recorder.output(output);
                    self.recorder.finish(count, steps);
                    self.span.start += count;
                }
                Event::Summarised(summary) => {
                    self.recorder.fold_summary(&summary);
                    self.span.start += u64::from(summary.microtasks);
                }
                Event::Output(output) => self.recorder.output(output),
            }
        }
        (self.is_running, self.stride_left) = (matches!(slice.end, SliceEnd::Paused(_)), slice.stride_left);
        if !self.span.is_empty() {
            self.offer = (self.span.start - first).saturating_mul(OFFER_FACTOR).max(self.offer / 2).max(MIN_OFFER);
        }
        match slice.end {
            SliceEnd::Trapped(trap, steps) => self.recorder.trap(trap, steps),
            SliceEnd::OutOfMemory if self.recorder.failed().is_none() => {
                return Err(RunError::OutOfMemory(self.span.start));
            }
            SliceEnd::Paused(bytes) => self.array_bytes = bytes,
            SliceEnd::Idle | SliceEnd::OutOfMemory => {}
        }
        Ok(slice.steps)
    }

    /// It also moves the recorder to where the slice's output starts.
    fn request(&mut self, time: Duration, strides: Option<Strides>) -> Vec<u8> {
        let (first, mut limits) = (self.span.start, SliceLimits { time, strides, summarises: true });
        // A reduced job gathers bytes at the end of a combination, which a stride must not pass unseen.
        let most = if strides.is_some() && self.job.reduction().is_some() { 1 } else { MAX_SERIES };
        if self.is_running {
            let ends_combination = most == 1 && self.parameters.enter(first).end == first + 1;
            let series = self.series(first + 1, if ends_combination { 0 } else { most });
            return self.machine.run_request(SliceStart::GoOn, &series, limits);
        }
        let Some(partial) = self.partial.pop_front_if(|partial| partial.received.microtask == first) else {
            self.recorder.seek(OutputCursor::new(first));
            let series = self.series(first, most);
            return self.machine.run_request(SliceStart::Fresh, &series, limits);
        };
        self.recorder.seek(OutputCursor::of_partial(&self.job, &partial));
        match &partial.resume_point {
            Some(point) => {
                let image =
                    point.snapshot.image(self.job.instance()).expect("snapshots are checked when they are read");
                self.machine.run_request(SliceStart::Resume(&image, self.parameters.of(first)), &[], limits)
            }
            // The recorder must see its records, to leave out those that the consumer has.
            None => {
                limits.summarises = false;
                self.machine.run_request(SliceStart::Fresh, &[self.parameters.series(first..first + 1)], limits)
            }
        }
    }

    /// So many series at most, from a microtask up to the next that was begun elsewhere.
    fn series(&mut self, mut first: u64, most: usize) -> Vec<Series> {
        let next_begun = self.partial.front().map_or(u64::MAX, |partial| partial.received.microtask);
        let end = self.span.end.min(next_begun).min(first.saturating_add(self.offer));
        let (mut series, mut listed) = (Vec::new(), 0);
        while first < end && series.len() < most && listed < MAX_LISTED {
            let pair = self.parameters.series(first..end.min(first + 2));
            let is_listed = pair.last.len() > pair.first.len();
            // The recorder marks where each microtask's `debug(…)` begins.
            let count = match (self.job.instance().debug(), is_listed) {
                (true, _) => 1,
                (false, true) => MAX_LISTED - listed,
                (false, false) => end - first,
            };
            let next = self.parameters.series(first..end.min(first + count));
            first += u64::from(next.count);
            listed += if is_listed { next.count.into() } else { 1 };
            series.push(next);
        }
        series
    }
}
