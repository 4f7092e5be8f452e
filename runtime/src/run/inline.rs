//! Begins a job on the calling thread, where a brief one ends in less time than it takes to start another thread.

use cmm_job::{Job, JobState};
use cmm_protocol::Report;
use cmm_scheduler::{Ledger, OutputPosition};

use super::output_buffer::OutputBuffer;
use crate::config::RunConfig;
use crate::cpu::{CodeCache, LaneOptions, Runner};
use crate::error::RunError;
use crate::monitor::WorkerStatus;
use crate::report::{Outcome, RunReport};
use crate::sink::Sink;
use crate::stats::Stats;

/// About a tenth of a millisecond on the JIT.
pub(super) const MAX_STEPS: u64 = 1 << 19;

/// What the JIT needs of a thread's stack. A host's threads may have less.
const STACK_BYTES: usize = 1 << 20;

/// Runs the job's first steps, if the last run of its code was brief, and tells whether they were all. A microtask that
/// does not finish in them starts again on a worker, which costs less than a snapshot may.
pub(super) fn begin(state: &mut JobState, config: &RunConfig, status: &mut WorkerStatus) -> Result<bool, RunError> {
    let Some(code) = config.code.as_ref().and_then(CodeCache::after_brief_run) else { return Ok(false) };
    if !is_possible(state, config) || config.lanes.map_or_else(LaneOptions::from_environment, Ok)?.always {
        return Ok(false);
    }
    let job = &state.job;
    let (engine, mut runner) = (code.engine, Runner::new(job, code));
    let (mut report, mut ended) = (Report::<Job>::default(), 0);
    runner.assign(job.span(), Vec::new());
    if runner.work(MAX_STEPS, false, &mut report, &mut ended).is_err() {
        return Ok(false);
    }
    let end = report.failed.map_or(job.span().end, |failed| failed + 1);
    if let Some(ledger) = Ledger::from_parts(state.ledger.delivered(), end, report.chunks, Vec::new()) {
        status.count_work(engine.name(), ended, report.steps, report.busy);
        state.ledger = ledger;
    }
    Ok(job.is_last_stage() && state.ledger.unfinished().next().is_none())
}

/// Ends a run whose microtasks have all been run by [`begin`].
pub(super) fn deliver(mut state: JobState, status: WorkerStatus, sink: &mut dyn Sink) -> Result<RunReport, RunError> {
    let JobState { job, ledger, collector, ended, .. } = &mut state;
    sink.round(job.round());
    let mut output = OutputBuffer::new(sink, Vec::new());
    while let Some(results) = ledger.take_ready() {
        collector.collect(job, results, |delivery| output.take(job, delivery))?;
    }
    output.flush()?;
    if collector.failure().is_none() {
        output.release_rows()?;
    }
    *ended = true;
    let outcome = Outcome::at_end(job, collector.failure())?;
    let stats = Stats { steps: state.steps(), engines: status.engines, ..Stats::default() };
    Ok(RunReport { outcome, stats, state })
}

fn is_possible(state: &JobState, config: &RunConfig) -> bool {
    let is_plain = !config.names_a_device() && config.duty_cycle.is_full();
    let is_watched = config.profiler.is_some() || config.tracer.is_some();
    let may_stop = config.pause_after.is_some() || config.control.wants_pause() || config.control.wants_cancel();
    let span = state.job.span();
    let is_fresh = state.ledger.delivered() == OutputPosition::start_of(span.start)
        && state.ledger.chunks().len() == 0
        && state.snapshots().next().is_none();
    let has_stack = stacker::remaining_stack().is_some_and(|left| left >= STACK_BYTES);
    is_plain && !is_watched && !may_stop && is_fresh && !span.is_empty() && has_stack
}
