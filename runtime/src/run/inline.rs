//! Begins a job on the calling thread, where a brief one ends in less time than it takes to start another thread.

use cmm_job::results::Results;
use cmm_job::{Engine, Job, JobState};
use cmm_protocol::Report;
use cmm_scheduler::{Ledger, OutputPosition};
use cmm_vm::snapshot::Snapshot;

use crate::cpu::Runner;
use crate::workers::WorkerContext;

/// About a tenth of a millisecond on the JIT.
pub(super) const MAX_STEPS: u64 = 1 << 19;

/// What the JIT needs of a thread's stack. A host's threads may have less.
const STACK_BYTES: usize = 1 << 20;

/// What has been done on the calling thread.
pub(super) struct InlineRun {
    pub ledger: Ledger<Results, Snapshot>,
    pub engine: Engine,
    pub ended: u64,
    /// Without its results, which are in the ledger.
    pub report: Report<Job>,
}

/// Runs the job's first steps, if the last run of its code was brief. A microtask that does not finish in them starts
/// again on a worker, which costs less than a snapshot may.
pub(super) fn attempt(state: &JobState, workers: &WorkerContext) -> Option<InlineRun> {
    let (code, job) = (workers.code.after_brief_run().filter(|_| is_possible(state, workers))?, &state.job);
    let (engine, mut runner) = (code.engine, Runner::new(job, code));
    let (mut report, mut ended) = (Report::<Job>::default(), 0);
    runner.assign(job.span(), Vec::new());
    runner.work(MAX_STEPS, false, &mut report, &mut ended).ok()?;
    let end = report.failed.map_or(job.span().end, |failed| failed + 1);
    let ledger = Ledger::from_parts(state.ledger.delivered(), end, std::mem::take(&mut report.chunks), Vec::new())?;
    Some(InlineRun { ledger, engine, ended, report })
}

fn is_possible(state: &JobState, WorkerContext { config, lanes, .. }: &WorkerContext) -> bool {
    let is_plain = !config.names_a_device() && config.duty_cycle.is_full() && !lanes.always;
    let is_watched = config.profiler.is_some() || config.tracer.is_some();
    let may_stop = config.pause_after.is_some() || config.control.wants_pause() || config.control.wants_cancel();
    let span = state.job.span();
    let is_fresh = state.ledger.delivered() == OutputPosition::start_of(span.start)
        && state.ledger.chunks().len() == 0
        && state.snapshots().next().is_none();
    let has_stack = stacker::remaining_stack().is_some_and(|left| left >= STACK_BYTES);
    is_plain && !is_watched && !may_stop && is_fresh && !span.is_empty() && has_stack
}
