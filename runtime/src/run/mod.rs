//! Leads a job as its consumer. The calling thread coordinates, while workers on other threads and on providers run the
//! microtasks.

mod context;
mod coordinator;
mod fold_memory;
mod grain_hint;
mod inline;
mod output_buffer;
mod transport;

use std::sync::Arc;

use cmm_job::{Job, JobState};
use cmm_protocol::Dispatcher;
use cmm_scheduler::{Ledger, Scheduler};

pub use self::context::Outgoing;
use self::context::RunContext;
use self::coordinator::Coordinator;
use self::inline::InlineRun;
pub use self::transport::Transport;
use crate::config::RunConfig;
use crate::error::RunError;
use crate::report::RunReport;
use crate::sink::Sink;
use crate::workers::{WorkerContext, WorkerPool};

/// Runs a job from its start, on this machine.
pub fn run(job: &Job, config: &RunConfig, sink: &mut dyn Sink) -> Result<RunReport, RunError> {
    resume(JobState::new(job), config, sink)
}

/// Goes on with a job from a state, on this machine.
pub fn resume(state: JobState, config: &RunConfig, sink: &mut dyn Sink) -> Result<RunReport, RunError> {
    Run::new(state, config.clone()).execute(sink)
}

/// One run of a job, from a state until the job ends or pauses. Its timeout counts from its making.
pub struct Run {
    state: JobState,
    config: RunConfig,
    context: Arc<RunContext>,
    has_transports: bool,
}

impl Run {
    /// Starts nothing yet.
    pub fn new(state: JobState, config: RunConfig) -> Run {
        let scheduler = Scheduler::new(Ledger::for_span(state.job().span()), config.buffer_limits)
            .with_step_budget(config.pause_after);
        let mut dispatcher = Dispatcher::new(scheduler, config.remote.clone());
        if let Some(tracer) = config.tracer.clone() {
            dispatcher.observe(move |round, worker, report| tracer.record(round, worker, report));
        }
        let context = Arc::new(RunContext::new(state.job().clone(), dispatcher));
        Run { state, config, context, has_transports: false }
    }

    /// Whether this machine works too.
    pub fn uses_local_cores(&self) -> bool {
        self.config.remote.uses_local_cores
    }

    /// Adds a way to providers. `send` is called on any thread and under a lock, so it should only queue.
    pub fn add_transport(&mut self, send: impl Fn(Outgoing) + Send + 'static) -> Transport {
        self.has_transports = true;
        let index = self.context.with(|state, _| {
            state.transports.push(Box::new(send));
            state.transports.len() - 1
        });
        Transport::new(Arc::clone(&self.context), index)
    }

    /// Runs the job. The sink is given the output that follows the state.
    pub fn execute(self, sink: &mut dyn Sink) -> Result<RunReport, RunError> {
        let Run { mut state, mut config, context, has_transports } = self;
        config.check()?;
        if config.profiler.is_some() && has_transports {
            return Err(RunError::ProfileWithProviders);
        }
        fold_memory::fit_threads(state.job(), &mut config)?;
        let monitor = Arc::clone(&context.monitor);
        let workers = WorkerContext::new(state.job().clone(), config, Arc::clone(&context) as _, monitor)?;
        let (finished_before, steps_before, code) = (state.finished(), state.steps(), workers.code.clone());
        if !has_transports && let Some(InlineRun { ledger, engine, ended, report }) = inline::attempt(&state, &workers)
        {
            context.monitor.status().count_work(engine.name(), ended, report.steps, report.busy);
            state.ledger = ledger;
        }
        let report =
            Coordinator::new(state, context, WorkerPool::new(workers), sink, finished_before, steps_before).run();
        code.note_run(report.as_ref().is_ok_and(|report| report.stats.steps <= inline::MAX_STEPS));
        report
    }
}
