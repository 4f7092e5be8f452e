//! What each worker of a round is given.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, mpsc};

use cmm_job::Job;
use cmm_protocol::{Instruction, Report};
use cmm_scheduler::{WorkerId, WorkerProfile};
use cmm_vm::snapshot::Snapshot;

use crate::config::RunConfig;
use crate::cpu::{Code, CodeCache, CodeRequest, LaneOptions};
use crate::error::RunError;
use crate::monitor::WorkerMonitor;

/// Where a worker's instructions are sent. Dropping it tells the worker to leave.
pub(crate) type Inbox = mpsc::Sender<Instruction<Snapshot>>;

/// Gives workers their instructions and takes their reports. That is this machine's dispatcher in a run of its own, and
/// a worker host on a provider. Each calls only for the methods that it does not leave empty.
pub(crate) trait Supervisor: Send + Sync {
    /// Adds a worker, unless its round is over.
    fn add_worker(&self, round: u64, profile: WorkerProfile, inbox: Inbox) -> Option<WorkerId>;

    fn remove_worker(&self, id: WorkerId);

    fn handle_report(&self, id: WorkerId, report: Report<Job>);

    /// The worker is about to wait for an instruction.
    fn worker_waits(&self, _: WorkerId) {}

    /// The worker is about to work. The result is whether it should send snapshots first.
    fn worker_continues(&self, _: WorkerId) -> bool {
        false
    }

    /// Reserves steps from the run's budget. The result is 0 while others hold all the rest.
    fn reserve_steps(&self, _: WorkerId, max_steps: u64) -> u64 {
        max_steps
    }

    /// Pauses the run if its budget has just run out, and tells whether it did.
    fn pause_if_spent(&self) -> bool {
        false
    }

    fn note_unit_progress(&self, _: WorkerId) {}

    fn handle_unit_report(&self, _: WorkerId, _unit: u64, _: Report<Job>) {}
}

/// What the workers of one round share.
pub(crate) struct WorkerContext {
    pub job: Job,
    pub config: Arc<RunConfig>,
    pub supervisor: Arc<dyn Supervisor>,
    pub monitor: Arc<WorkerMonitor>,
    pub code: CodeCache,
    pub lanes: LaneOptions,
    /// The CPU threads that have joined this round, and have neither left nor retired.
    pub(super) threads: AtomicU64,
}

impl WorkerContext {
    pub fn new(
        job: Job,
        config: RunConfig,
        supervisor: Arc<dyn Supervisor>,
        monitor: Arc<WorkerMonitor>,
    ) -> Result<WorkerContext, RunError> {
        let lanes = config.lanes.map_or_else(LaneOptions::from_environment, Ok)?;
        let code = config.code.clone().unwrap_or_default();
        Ok(WorkerContext {
            job,
            config: Arc::new(config),
            supervisor,
            monitor,
            code,
            lanes,
            threads: AtomicU64::new(0),
        })
    }

    /// The same for another round of the job.
    pub(super) fn for_round(&self, job: Job) -> WorkerContext {
        WorkerContext {
            job,
            config: Arc::clone(&self.config),
            supervisor: Arc::clone(&self.supervisor),
            monitor: Arc::clone(&self.monitor),
            code: self.code.clone(),
            lanes: self.lanes,
            threads: AtomicU64::new(0),
        }
    }

    /// The code for a CPU thread. If there can be none, the run has been told why.
    pub fn cpu_code(&self) -> Option<Code> {
        let (module, profiler) = (Arc::clone(self.job.module()), self.config.profiler.clone());
        let request = CodeRequest { module, engine: self.config.engine, profiler, lanes: self.lanes };
        self.code.get(&request, &self.monitor).map_err(|error| self.monitor.fail(error)).ok()
    }

    /// Starts a thread that works with this context.
    pub fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> Result<(), RunError> {
        let context = Arc::clone(self);
        self.monitor.spawn(name, move || work(&context))
    }
}
