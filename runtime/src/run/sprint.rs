//! Begins a job on the calling thread, where a brief one ends in less time than it takes to start another thread.

use cmm_vm::snapshot::Snapshot;

use super::code::Code;
use super::hub::Report;
use super::runner::Runner;
use super::{Engine, Options, Pace};
use crate::State;
use crate::results::Results;
use crate::scheduler::{Ledger, Place};

/// About a tenth of a millisecond on the JIT.
pub(super) const STEPS: u64 = 1 << 19;

/// What the JIT needs of a thread's stack. A host's threads may have less.
const STACK_BYTES: usize = 1 << 20;

pub(super) struct Sprint {
    pub ledger: Ledger<Results, Snapshot>,
    pub engine: Engine,
    pub ended: u64,
    /// Without its results, which are in the ledger.
    pub report: Report,
}

/// The code for a sprint, if this run may begin with one.
fn code(state: &State, options: &Options) -> Option<Code> {
    let is_plain =
        !options.names_a_device() && options.fleet.is_none() && options.pace.as_ref().is_none_or(Pace::is_full);
    let may_stop = options.pause_after.is_some() || options.control.wants_pause() || options.control.wants_cancel();
    let span = state.job.span();
    let is_fresh = state.ledger.delivered() == Place::start_of(span.start)
        && state.ledger.pieces().len() == 0
        && state.snapshots().next().is_none();
    let has_stack = || stacker::remaining_stack().is_some_and(|left| left >= STACK_BYTES);
    let may =
        is_plain && !may_stop && is_fresh && !span.is_empty() && options.profiler.is_none() && options.tracer.is_none();
    options.code.as_ref().filter(|_| may)?.0.for_a_sprint().filter(|_| has_stack())
}

/// A microtask that the sprint does not finish starts again on a worker, which costs less than a snapshot may.
pub(super) fn attempt(state: &State, options: &Options) -> Option<Sprint> {
    let (code, job) = (code(state, options)?, &state.job);
    let (engine, mut runner) = (code.engine, Runner::new(job, code));
    let (mut report, mut ended) = (Report::default(), 0);
    runner.assign(job.span(), Vec::new());
    runner.work(STEPS, false, &mut report, &mut ended).ok()?;
    let end = report.failed.map_or(job.span().end, |failed| failed + 1);
    let ledger = Ledger::from_parts(state.ledger.delivered(), end, std::mem::take(&mut report.pieces), Vec::new())?;
    Some(Sprint { ledger, engine, ended, report })
}
