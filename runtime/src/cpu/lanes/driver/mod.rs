//! One thread's lanes. This file decides whether they or scalar code take the next microtasks of a span.

mod admission;
mod departure;
mod slice;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cmm_job::Job;
use cmm_job::Parameters;
use cmm_job::results::ResultRecorder;
use cmm_scheduler::PartialTask;
use cmm_vm::snapshot::Snapshot;
use cmm_vm::{Executable, Gang, LanePlan, NoLanes, VectorTarget};

use super::selector::{Kind, SCALAR};
use super::settings::LaneOptions;
use super::stopwatch::Stopwatch;
use super::tuner::{LaneCache, LaneTuner};
use crate::stats::LaneStats;
use departure::FirstTask;

/// A gang takes one combination at a time if these have so many pieces, so that the varied inputs are uniform in it.
const MIN_PIECES_APART: u64 = 512;
/// Lanes that refill only gain from a span of many times their number, as they drain at its end.
const GANGS_TO_REFILL: u64 = 16;

/// The parts of a runner that it lends to its lanes for a slice.
pub(in crate::cpu) struct RunnerState<'a> {
    pub span: &'a mut Range<u64>,
    pub partial: &'a mut VecDeque<PartialTask<Snapshot>>,
    pub recorder: &'a mut ResultRecorder,
    pub parameters: &'a mut Parameters,
    pub executable: &'a Executable,
}

pub(in crate::cpu) struct Lanes {
    job: Job,
    always: bool,
    pub is_brief: bool,
    /// Whether a gang may hold microtasks of several combinations.
    mixes_combinations: bool,
    /// None once there can be no lanes.
    tuner: Option<LaneTuner>,
    /// With the kind of its code.
    gang: Option<(Gang, Kind)>,
    /// The microtask that it began with when it was last empty.
    gang_start: u64,
    /// Microtasks before this one are left to scalar code.
    scalar_until: u64,
    /// So are this many, in whichever span.
    scalar_debt: u64,
    scalar_microtasks: u64,
    /// In this span.
    scalar_time: Duration,
    first: FirstTask,
    backoff: u32,
    /// Whether the microtasks in the gang are to be handed over.
    wants_out: bool,
    interpreter: OnceCell<Executable>,
    records: Vec<u8>,
    stats: LaneStats,
}

impl Lanes {
    pub fn new(
        job: &Job,
        parameters: &Parameters,
        options: LaneOptions,
        is_profiled: bool,
        cache: &Arc<LaneCache>,
    ) -> Lanes {
        let mixes_combinations = job.combinations() > 1 && job.pieces() < MIN_PIECES_APART;
        let target = match VectorTarget::available().into_iter().find(|target| target.bits() <= options.max_bits) {
            _ if options.max_bits == 0 => Err("CMM_VECTOR_BITS is 0"),
            _ if is_profiled => Err("the run is profiled"),
            _ if job.instance().debug() => Err("the job shows the values of debug"),
            None => Err("this processor has no vector registers for them"),
            Some(target) => Ok(target),
        };
        let tuner = target.ok().map(|target| {
            let counters = if mixes_combinations { Vec::new() } else { parameters.counters() };
            let plan = LanePlan::new(target, parameters.varies(mixes_combinations)).with_counters(counters);
            LaneTuner::new(Arc::clone(job.module()), Arc::clone(cache), plan, options.always)
        });
        Lanes {
            job: job.clone(),
            always: options.always,
            is_brief: false,
            mixes_combinations,
            tuner,
            gang: None,
            gang_start: 0,
            scalar_until: 0,
            scalar_debt: 0,
            scalar_microtasks: 0,
            scalar_time: Duration::ZERO,
            first: FirstTask::default(),
            backoff: 0,
            wants_out: false,
            interpreter: OnceCell::new(),
            records: Vec::new(),
            stats: LaneStats { objection: target.err().map(str::to_owned), ..LaneStats::default() },
        }
    }

    pub fn stopwatch(&self) -> Stopwatch {
        Stopwatch::start(self.is_brief)
    }

    /// What they have done since the last call.
    pub fn take_stats(&mut self) -> LaneStats {
        std::mem::take(&mut self.stats)
    }

    /// The end of the microtasks that are in the gang, if any are.
    pub fn begun_end(&self) -> Option<u64> {
        self.gang
            .as_ref()
            .filter(|(gang, _)| gang.begun() > 0)
            .map(|(gang, _)| self.first.microtask + gang.begun() as u64)
    }

    fn fed(&self) -> u64 {
        self.gang.as_ref().map_or(0, |(gang, _)| (gang.begun() + gang.queued()) as u64)
    }

    pub fn is_forced(&self) -> bool {
        self.always
    }

    /// How many microtasks a span should have at least.
    pub fn capacity(&self) -> u64 {
        let Some(tuner) = &self.tuner else { return 1 };
        let working = self.gang.as_ref().filter(|_| self.fed() > 0).map(|(_, kind)| *kind);
        match tuner.code(working.unwrap_or_else(|| tuner.choice())) {
            _ if self.always => Gang::QUEUE_LENGTH as u64,
            Some(code) if code.plan().refills() => code.lanes() as u64 * GANGS_TO_REFILL,
            Some(code) => code.lanes() as u64,
            None => 1,
        }
    }

    /// A new span may lie anywhere.
    pub fn begin_span(&mut self) {
        (self.scalar_until, self.scalar_time) = (0, Duration::ZERO);
    }

    /// Where scalar code should stop, so that lanes can go on from there.
    pub fn scalar_limit(&self, first: u64) -> u64 {
        match self.fed() {
            0 if self.scalar_until > first || self.scalar_debt > 0 => self.scalar_until.max(first + self.scalar_debt),
            0 => u64::MAX,
            _ => self.first.microtask,
        }
    }

    /// Scalar code has been charged so many steps, some of them for set-ups that it did not run, and has gone through
    /// these microtasks.
    pub fn note_scalar(&mut self, steps: u64, skipped: u64, finished: Range<u64>, time: Duration) {
        let (next, count, module) = (finished.end, finished.end - finished.start, self.job.module());
        self.scalar_microtasks += count;
        self.scalar_debt = self.scalar_debt.saturating_sub(count);
        self.scalar_time += time;
        if let Some(tuner) = &mut self.tuner {
            // Lanes count the top level's own steps as work, though they are charged in the set-up.
            let top_level = u64::from(module.functions()[0].steps_at(0).unwrap_or(0)) * count;
            tuner.selector().note(SCALAR, steps.saturating_sub(skipped.saturating_sub(top_level)), count, time);
            if skipped > 0 {
                tuner.selector().note_setup();
            } else if module.setup().end > 0 && self.scalar_microtasks <= 1 && self.job.pieces() > 1 {
                return;
            }
            if tuner.prefers_scalar() {
                self.stats.objection.get_or_insert_with(|| "it measured faster".to_owned());
            }
        }
        self.compile_if_due(next);
    }

    fn compile_if_due(&mut self, next: u64) {
        let remaining = self.job.span().end.saturating_sub(next);
        let is_possible = self.always || self.job.span().end - self.job.span().start > 2;
        if let Some(Err(cause)) =
            self.tuner.as_mut().filter(|_| is_possible).map(|tuner| tuner.compile_if_due(remaining))
        {
            self.refuse(&cause);
        }
    }

    fn refuse(&mut self, cause: &NoLanes) {
        (self.tuner, self.gang, self.stats.objection) = (None, None, Some(cause.to_string()));
    }

    /// The kind of code that should take these microtasks.
    fn choose(&mut self, fresh: Range<u64>) -> Kind {
        if self.always {
            self.compile_if_due(fresh.start);
        }
        let is_open = fresh.start >= self.scalar_until && self.scalar_debt == 0 && !fresh.is_empty();
        self.tuner.as_ref().filter(|_| is_open).map_or(SCALAR, |tuner| tuner.choice_for(fresh.end - fresh.start))
    }

    /// Works for a slice or about so many steps, unless it is scalar code's turn. It gives the steps that were charged.
    pub fn work(&mut self, allowance: u64, runner: &mut RunnerState<'_>) -> Option<u64> {
        let gang = match self.gang.take_if(|(gang, _)| gang.begun() + gang.queued() > 0) {
            Some(working) => Ok(Some(working)),
            None => self.next_gang(runner),
        };
        let steps = gang.transpose()?.and_then(|(mut gang, kind)| {
            let steps = self.slice(&mut gang, kind, allowance, runner)?;
            self.gang = Some((gang, kind));
            Ok(steps)
        });
        let steps = steps.inspect_err(|cause| self.refuse(cause)).unwrap_or(0);
        if self.fed() == 0 {
            self.compile_if_due(runner.span.start);
        }
        Some(steps)
    }

    /// A gang for the first microtasks of the span, unless it is scalar code's turn.
    fn next_gang(&mut self, runner: &mut RunnerState<'_>) -> Result<Option<(Gang, Kind)>, NoLanes> {
        let first = runner.span.start;
        self.gang_start = first;
        let is_resumed = |(microtask, partial): &(u64, &PartialTask<Snapshot>)| {
            partial.received.microtask == *microtask && partial.resume_point.is_some()
        };
        let resumed = (first..).zip(&*runner.partial).take(Gang::QUEUE_LENGTH).take_while(is_resumed).count();
        let kind = self.choose(first..if resumed > 0 { first + resumed as u64 } else { fresh_end(runner, first) });
        let Some(code) = self.tuner.as_ref().and_then(|tuner| tuner.code(kind)).cloned() else { return Ok(None) };
        let mut gang = match self.gang.take() {
            Some((gang, _)) if gang.code().plan() == code.plan() => gang,
            Some((mut gang, _)) => gang.set_code(code).map(|()| gang)?,
            None => Gang::new(code, Arc::clone(self.job.instance()), runner.executable.clone())?,
        };
        // Until the set-up is ready, the slices go to that.
        if resumed > 0 && gang.prepare(runner.parameters.of(first), 0)? && !self.admit(&mut gang, resumed, runner) {
            self.scalar_until = first + 1;
            self.stats.objection =
                Some("microtasks that had begun elsewhere were not worth taking into them".to_owned());
            self.gang = Some((gang, kind));
            return Ok(None);
        }
        Ok(Some((gang, kind)))
    }

    /// Drops the queued microtasks from this one on.
    pub fn truncate(&mut self, end: u64) {
        if let Some((gang, _)) = &mut self.gang {
            gang.truncate_queue(end.saturating_sub(self.first.microtask + gang.begun() as u64) as usize);
        }
    }

    pub fn clear(&mut self) {
        if let Some((gang, _)) = &mut self.gang {
            gang.clear();
        }
        self.wants_out = false;
    }
}

/// The first microtask from `next` on that lanes cannot start, as it was begun before or lies outside the span.
fn fresh_end(runner: &RunnerState<'_>, next: u64) -> u64 {
    let mut partial = runner.partial.iter().map(|partial| partial.received.microtask);
    partial.find(|microtask| *microtask >= next).unwrap_or(runner.span.end)
}
