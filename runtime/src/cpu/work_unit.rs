//! Runs a work unit. Its end is fixed in steps, so every honest machine gives the same report for it, bit for bit.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_job::{Engine, Job};
use cmm_protocol::Report;
use cmm_protocol::timing::{UNIT_BYTES, UNIT_STRIDE};
use cmm_scheduler::{WorkUnit, WorkerReport};
use cmm_vm::snapshot::Snapshot;

use super::code::{Code, CodeCache, CodeRequest};
use super::lanes::LaneOptions;
use super::runner::Runner;
use crate::error::RunError;
use crate::monitor::{STACK_BYTES, WorkerMonitor};

/// Why a work unit has no report.
pub(crate) enum Unfinished<B> {
    OutOfMemory { microtask: u64 },
    Interrupted(B),
}

/// The report gives back all that is left of the span. `between` is called after each stride with its time.
pub(crate) fn run_work_unit<B>(
    unit: WorkUnit<Snapshot>,
    job: &Job,
    code: Code,
    mut between: impl FnMut(Duration) -> ControlFlow<B>,
) -> Result<Report<Job>, Unfinished<B>> {
    let out_of_memory = |microtask| Unfinished::OutOfMemory { microtask };
    let (started, mut steps) = (Instant::now(), 0_u64);
    // A runner that has worked before may keep values that mean nothing, but would show in the report's bytes.
    let mut runner = Runner::new(job, code);
    runner.assign(unit.span, unit.partial);
    while steps < unit.allowance && !runner.has_ended() && runner.gathered() < UNIT_BYTES {
        let clock = Instant::now();
        steps = steps.saturating_add(runner.stride((unit.allowance - steps).min(UNIT_STRIDE)).map_err(out_of_memory)?);
        if let ControlFlow::Break(cause) = between(clock.elapsed()) {
            return Err(Unfinished::Interrupted(cause));
        }
    }
    let busy = started.elapsed();
    Ok(WorkerReport { steps, busy, ..runner.conclude().map_err(out_of_memory)? })
}

/// Runs the work units of one module on the calling thread, outside any run. Many threads can use it at once.
pub struct WorkUnitRunner {
    engine: Engine,
    code: CodeCache,
}

impl WorkUnitRunner {
    /// The engine must be one for the CPU.
    pub fn new(engine: Engine) -> WorkUnitRunner {
        WorkUnitRunner { engine, code: CodeCache::default() }
    }

    /// Runs a unit of this round of a job.
    pub fn run(&self, job: &Job, unit: WorkUnit<Snapshot>) -> Result<Report<Job>, RunError> {
        let lanes = LaneOptions::from_environment()?;
        let request = CodeRequest { module: Arc::clone(job.module()), engine: self.engine, profiler: None, lanes };
        // The caller's thread may have too little stack.
        stacker::grow(STACK_BYTES, || {
            let code = self.code.get(&request, &Arc::new(WorkerMonitor::default()))?;
            run_work_unit(unit, job, code, |_| ControlFlow::<Infallible>::Continue(()))
                .map_err(|Unfinished::OutOfMemory { microtask }| RunError::OutOfMemory { microtask })
        })
    }
}
