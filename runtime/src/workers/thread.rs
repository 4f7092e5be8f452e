//! The worker for one CPU thread: it takes instructions, has a runner work for a slice, and reports.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use cmm_job::{Job, Reduction};
use cmm_protocol::{Instruction, Report};
use cmm_scheduler::{Command, SizeFilter, Throttle, WorkUnit, WorkerProfile};
use cmm_vm::snapshot::Snapshot;

use super::context::WorkerContext;
use super::handle::{RoundOver, WorkerHandle};
use crate::cpu::{BULKY_REPORT_EVERY, Runner, Unfinished, run_work_unit};
use crate::error::RunError;
use crate::warning::Warning;

/// The pool of all CPU threads. Devices come after it.
pub(super) const POOL: u64 = 0;

/// A span costs some microseconds to hand out, and a job's threads end within about one span of each other.
const SPAN_TIME: Duration = Duration::from_millis(2);

/// Works until the round is over.
pub(super) fn work(context: &Arc<WorkerContext>, size_filter: SizeFilter) {
    // A thread that only stands by for a device is seldom needed, so it translates nothing until it is.
    if size_filter == SizeFilter::All && context.cpu_code().is_none() {
        return;
    }
    let speed = if cfg!(feature = "jit") { 2_000_000_000 } else { 400_000_000 };
    let span_time =
        if context.job.reduction().is_some_and(Reduction::is_bulky) { BULKY_REPORT_EVERY } else { SPAN_TIME };
    let profile = WorkerProfile { pool: POOL, wide: false, size_filter, speed, span_time, delay: Duration::ZERO };
    let Some(mut handle) = WorkerHandle::join(context, profile) else { return };
    if let Ok(first) = handle.wait()
        && let Some(code) = context.cpu_code()
    {
        let mut runner = Runner::new(&context.job, code);
        if context.config.packs_output {
            runner.pack_output();
        }
        let mut worker =
            ThreadWorker { context, handle, runner, is_throttled: false, has_failed_alone: false, has_warned: false };
        worker.use_lanes();
        let Err(RoundOver) = worker.serve(first);
    }
}

struct ThreadWorker<'a> {
    context: &'a WorkerContext,
    /// It is dropped first, so that the runner's memory is free before the worker leaves.
    runner: Runner,
    handle: WorkerHandle,
    is_throttled: bool,
    /// Whether it has found no memory although it was the only thread.
    has_failed_alone: bool,
    /// Whether it has said that there was no memory for a snapshot.
    has_warned: bool,
}

impl ThreadWorker<'_> {
    fn serve(&mut self, first: Instruction<Snapshot>) -> Result<std::convert::Infallible, RoundOver> {
        let mut next = Some(first);
        loop {
            match next.take() {
                Some(Instruction::Command(command)) => self.follow(command),
                Some(Instruction::WorkUnit(Some(unit))) => next = self.run_unit(unit)?,
                Some(Instruction::WorkUnit(None)) => {}
                None => self.run_slice()?,
            }
            if next.is_none() {
                let is_blocked = self.is_throttled || self.runner.is_idle();
                next = if is_blocked { Some(self.handle.wait()?) } else { self.handle.poll()? };
            }
        }
    }

    fn use_lanes(&mut self) {
        let WorkerContext { config, lanes, code, .. } = self.context;
        self.runner.use_lanes(*lanes, config.profiler.is_some(), code);
    }

    fn follow(&mut self, command: Command<Snapshot>) {
        let (mut report, mut ended) = (Report::<Job>::default(), 0);
        match command {
            Command::Run { span, partial } => self.runner.assign(span, partial),
            Command::Shed { keep } => ended = self.runner.shed(keep, &mut report),
            Command::Cancel(from) => self.runner.cancel(from),
            Command::Throttle(throttle) => self.is_throttled = throttle == Throttle::Closed,
            Command::Snapshot => {
                self.save_running(&mut report);
                self.runner.save_lanes(&mut report);
                report.snapshotted = true;
            }
            Command::Evacuate => {
                self.save_running(&mut report);
                ended = self.runner.evacuate(&mut report);
            }
            Command::Dismiss => panic!("a worker of this machine keeps to the protocol"),
        }
        self.report(ended, report);
    }

    fn save_running(&mut self, report: &mut Report<Job>) {
        if !self.runner.save(report)
            && let Some(microtask) = self.runner.running()
            && !std::mem::replace(&mut self.has_warned, true)
        {
            self.context.monitor.warn(Warning::Unsaved { microtask });
        }
    }

    fn run_slice(&mut self) -> Result<(), RoundOver> {
        if let Some(better) = self.context.code.better().filter(|better| better.engine != self.runner.code().engine) {
            self.runner.switch(better.clone());
            self.use_lanes();
        }
        let allowance = self.handle.allowance(self.runner.code().slice());
        if allowance == 0 && !self.runner.is_between_safepoints() {
            self.handle.wait_for_steps();
            return Ok(());
        }
        let (mut report, mut ended) = (Report::<Job>::default(), 0);
        let is_exact = self.context.config.pause_after.is_some();
        let mut outcome = Ok(());
        if let Err(microtask) = self.runner.work(allowance, is_exact, &mut report, &mut ended) {
            report.returned.push(self.runner.abandon());
            outcome = self.handle_out_of_memory(microtask);
        }
        self.report(ended, report);
        outcome
    }

    /// All its memory is free again. It leaves the work to other threads. The last thread tries once more, as the others
    /// may have held some memory the first time.
    fn handle_out_of_memory(&mut self, microtask: u64) -> Result<(), RoundOver> {
        if self.handle.retire() {
            return Err(RoundOver);
        }
        if std::mem::replace(&mut self.has_failed_alone, true) {
            self.context.monitor.fail(RunError::OutOfMemory { microtask });
            return Err(RoundOver);
        }
        Ok(())
    }

    fn report(&mut self, ended: u64, mut report: Report<Job>) {
        if let Some(stats) = self.runner.take_lane_stats() {
            self.context.monitor.status().lanes.get_or_insert_default().add(stats);
        }
        report.capacity = self.runner.capacity();
        if !report.busy.is_zero() || !report.chunks.is_empty() || !report.returned.is_empty() || report.snapshotted {
            self.handle.report(self.runner.code().engine.name(), ended, report);
        }
    }

    /// The result is the instruction that has cut the unit short, if one has.
    fn run_unit(&mut self, unit: WorkUnit<Snapshot>) -> Result<Option<Instruction<Snapshot>>, RoundOver> {
        let (id, code) = (unit.id, self.context.code.better().unwrap_or(self.runner.code()).clone());
        let ran = run_work_unit(unit, &self.context.job, code, |busy| {
            self.handle.note_unit_progress(busy);
            match self.handle.poll() {
                Ok(None) => ControlFlow::Continue(()),
                interruption => ControlFlow::Break(interruption),
            }
        });
        match ran {
            Ok(report) => self.handle.report_unit(id, report),
            Err(Unfinished::Interrupted(interruption)) => return interruption,
            Err(Unfinished::OutOfMemory { microtask }) => {
                if !self.handle.retire() {
                    self.context.monitor.fail(RunError::OutOfMemory { microtask });
                }
                return Err(RoundOver);
            }
        }
        Ok(None)
    }
}
