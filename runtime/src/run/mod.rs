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
use std::time::Instant;

use cmm_job::{Job, JobState};
use cmm_protocol::RemoteOptions;

pub use self::context::Outgoing;
use self::context::RunContext;
use self::coordinator::Coordinator;
use self::output_buffer::OutputBuffer;
pub use self::transport::Transport;
use crate::config::RunConfig;
use crate::cpu::{CodeCache, LaneOptions};
use crate::error::RunError;
use crate::history::{History, Place};
use crate::monitor::WorkerStatus;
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
    started: Instant,
    /// Transports need it before the run starts. A brief run without them never does.
    context: Option<Arc<RunContext>>,
}

impl Run {
    /// Starts nothing yet.
    pub fn new(state: JobState, config: RunConfig) -> Run {
        Run { state, config, started: Instant::now(), context: None }
    }

    /// The job, in the round that the run starts in.
    pub fn job(&self) -> &Job {
        self.state.job()
    }

    /// What the run asks of other machines.
    pub fn remote_options(&self) -> &RemoteOptions {
        &self.config.remote
    }

    /// Adds a way to providers. `send` is called on any thread and under a lock, so it should only queue.
    pub fn add_transport(&mut self, send: impl Fn(Outgoing) + Send + 'static) -> Transport {
        let context = self.context.get_or_insert_with(|| RunContext::new(self.state.job(), &self.config, self.started));
        let index = context.with(|state, _| {
            state.transports.push(Box::new(send));
            state.transports.len() - 1
        });
        Transport::new(Arc::clone(context), index)
    }

    /// Runs the job. The sink is given the output that follows the state.
    pub fn execute(self, sink: &mut dyn Sink) -> Result<RunReport, RunError> {
        let Run { mut state, mut config, started, context } = self;
        config.check()?;
        if config.profiler.is_some() && context.is_some() {
            return Err(RunError::ProfileWithProviders);
        }
        fold_memory::fit_threads(state.job(), &mut config)?;
        let (finished_before, steps_before) = (state.finished(), state.steps());
        let (mut status, mut output) =
            (WorkerStatus::default(), OutputBuffer::new(sink, std::mem::take(&mut state.gathered)));
        if context.is_none() && inline::begin(&mut state, &config, &mut status, &mut output)? {
            let report = inline::end(state, status, output);
            config.code.iter().for_each(|code| remember(code, &report, None, Place::Caller, started));
            return report;
        }
        let context = context.unwrap_or_else(|| RunContext::new(state.job(), &config, started));
        context.monitor.update(|own| (own.engines, own.lanes) = (status.engines, status.lanes));
        let monitor = Arc::clone(&context.monitor);
        let workers = WorkerContext::new(state.job().clone(), config, Arc::clone(&context) as _, monitor)?;
        let (code, lanes) = (workers.code.clone(), workers.lanes);
        let report =
            Coordinator::new(state, context, WorkerPool::new(workers), output, finished_before, steps_before).run();
        remember(&code, &report, Some(lanes), Place::Workers, started);
        report
    }
}

/// Adds a run to its code's history. Without `lanes` it has used those of the history.
fn remember(
    code: &CodeCache,
    report: &Result<RunReport, RunError>,
    lanes: Option<LaneOptions>,
    place: Place,
    started: Instant,
) {
    let mut history = code.history();
    let known = report.as_ref().ok().zip(lanes.or(history.map(|history| history.lanes)));
    *history = known.map(|(report, lanes)| History::after(*history, &report.stats, lanes, place, started.elapsed()));
}
