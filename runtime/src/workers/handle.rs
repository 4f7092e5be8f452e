//! A worker's connection to its supervisor.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use cmm_job::Job;
use cmm_protocol::{Instruction, Report};
use cmm_scheduler::{Command, WorkerId, WorkerProfile};
use cmm_vm::snapshot::Snapshot;

use super::context::WorkerContext;
use crate::warning::Warning;

/// The round is over for this worker.
pub(super) struct RoundOver;

/// Brings a worker its instructions, and takes its reports. When it is dropped the worker leaves, and its microtasks go
/// on elsewhere.
pub(super) struct WorkerHandle {
    context: Arc<WorkerContext>,
    id: WorkerId,
    instructions: mpsc::Receiver<Instruction<Snapshot>>,
    /// When it may work again, if its duty cycle has it rest.
    rests_until: Option<Instant>,
    /// Whether it counts among the round's CPU threads.
    is_thread: bool,
}

impl WorkerHandle {
    /// Adds a worker, unless the round is over.
    pub fn join(context: &Arc<WorkerContext>, profile: WorkerProfile) -> Option<WorkerHandle> {
        let (inbox, instructions) = mpsc::channel();
        // It is counted first, so that a run that ends meanwhile waits for it.
        context.monitor.status().workers += 1;
        let Some(id) = context.supervisor.add_worker(context.job.stage(), profile, inbox) else {
            context.monitor.update(|status| status.workers -= 1);
            return None;
        };
        context.threads.fetch_add(u64::from(!profile.wide), Ordering::Relaxed);
        Some(WorkerHandle {
            context: Arc::clone(context),
            id,
            instructions,
            rests_until: None,
            is_thread: !profile.wide,
        })
    }

    /// Waits for the next instruction.
    pub fn wait(&mut self) -> Result<Instruction<Snapshot>, RoundOver> {
        self.context.supervisor.worker_waits(self.id);
        self.instructions.recv().map_err(|_| RoundOver)
    }

    /// The next instruction, if one comes before the worker may work.
    pub fn poll(&mut self) -> Result<Option<Instruction<Snapshot>>, RoundOver> {
        if self.context.supervisor.worker_continues(self.id) {
            return Ok(Some(Instruction::Command(Command::Snapshot)));
        }
        let rest = self.rests_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()));
        let received = if rest.is_zero() {
            self.instructions.try_recv().map_err(|error| error == mpsc::TryRecvError::Disconnected)
        } else {
            self.instructions.recv_timeout(rest).map_err(|error| error == RecvTimeoutError::Disconnected)
        };
        match received {
            Ok(instruction) => Ok(Some(instruction)),
            Err(is_disconnected) if is_disconnected => Err(RoundOver),
            Err(_) => Ok(None),
        }
    }

    /// How many steps the worker may take before its next report, up to `max_steps`. If it is 0, the worker should only
    /// go on to a safepoint, and then call [`WorkerHandle::wait_for_steps`].
    pub fn allowance(&self, max_steps: u64) -> u64 {
        match self.context.config.pause_after {
            Some(_) => self.context.supervisor.reserve_steps(self.id, max_steps),
            None => max_steps,
        }
    }

    /// Pauses the run if its budget is spent, or else gives the others a moment to use or return their shares.
    pub fn wait_for_steps(&self) {
        if !self.context.supervisor.pause_if_spent() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Has the worker rest for as long as its duty cycle asks after so much work, and gives that time.
    fn rest_after(&mut self, busy: Duration) -> Duration {
        let rest = self.context.config.duty_cycle.rest_after(busy);
        if !busy.is_zero() {
            self.rests_until = (!rest.is_zero()).then(|| Instant::now() + rest);
        }
        rest
    }

    /// Reports work that an engine did, in which so many microtasks ended.
    pub fn report(&mut self, engine: &str, ended: u64, mut report: Report<Job>) {
        report.busy += self.rest_after(report.busy);
        self.context.monitor.status().count_work(engine, ended, report.steps, report.busy);
        self.context.supervisor.handle_report(self.id, report);
    }

    /// The worker has spent so long on a part of its work unit.
    pub fn note_unit_progress(&mut self, busy: Duration) {
        self.rest_after(busy);
        self.context.supervisor.note_unit_progress(self.id);
    }

    pub fn report_unit(&self, unit: u64, report: Report<Job>) {
        self.context.supervisor.handle_unit_report(self.id, unit, report);
    }

    /// For a thread that found no memory: gives its place up if other threads remain, and tells whether it did.
    pub fn retire(&mut self) -> bool {
        let WorkerContext { threads, monitor, .. } = &*self.context;
        if threads.try_update(Ordering::Relaxed, Ordering::Relaxed, |count| (count > 1).then(|| count - 1)).is_err() {
            return false;
        }
        self.is_thread = false;
        if !std::mem::replace(&mut monitor.status().is_short_of_memory, true) {
            monitor.warn(Warning::ShortOfMemory);
        }
        true
    }
}

impl Drop for WorkerHandle {
    fn drop(&mut self) {
        self.context.threads.fetch_sub(u64::from(self.is_thread), Ordering::Relaxed);
        // Its last report must be out before anyone learns that it has gone.
        if !std::thread::panicking() {
            self.context.supervisor.remove_worker(self.id);
        }
        self.context.monitor.update(|status| status.workers -= 1);
    }
}
