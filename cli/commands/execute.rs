//! Runs a job, with or without a checkpoint, and turns its end into output, a message and a status.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cmm_cluster::Connection;
use cmm_runtime::checkpoint::Checkpoint;
use cmm_runtime::{Job, Options, Outcome, Report, RunError, State, Tracer};
use cmm_vm::Profiler;

use super::receiver::{Receiver, Store, checkpoint_failure};
use crate::failure::{Failure, Result, Status};
use crate::output::{Destination, Writer};
use crate::watchdog::Watchdog;
use crate::{advice, args, console, network, output, summary};

const SAVE_EVERY: Duration = Duration::from_secs(30);

/// All that a job needs to start.
pub struct Launch<'a> {
    writer: Writer,
    output: &'a output::Options,
    execution: &'a args::Execution,
    watchdog: &'a Watchdog,
    connection: Option<Connection>,
    trace: Option<Destination>,
    /// The checkpoint whose job runs in place of the one that the command describes.
    origin: Option<&'a Path>,
}

impl<'a> Launch<'a> {
    /// Connects to the server, if one is named.
    pub fn new(
        writer: Writer,
        output: &'a output::Options,
        execution: &'a args::Execution,
        watchdog: &'a Watchdog,
    ) -> Result<Launch<'a>> {
        let connection = execution.providers.server.connect()?;
        if execution.providers.no_local && (execution.engine.is_some() || execution.device.is_some()) {
            console::tell("warning: --engine and --device are for this machine; each provider uses its own\n");
        }
        Ok(Launch { writer, output, execution, watchdog, connection, trace: None, origin: None })
    }

    /// Has what the job costs recorded here.
    pub fn tracing(self, trace: Option<Destination>) -> Self {
        Launch { trace, ..self }
    }

    /// Notes that the job is the one in this checkpoint, which an earlier command has begun.
    pub fn continuing(self, checkpoint: &'a Path) -> Self {
        Launch { origin: Some(checkpoint), ..self }
    }

    /// Runs a job whose output is written as it comes.
    pub fn run(self, job: &Job) -> Result<()> {
        self.run_from(State::new(job))
    }

    /// Runs a job from `state`, and writes its output as it comes.
    pub fn run_from(mut self, mut state: State) -> Result<()> {
        let job = &state.job().clone();
        let options = self.prepare(&mut state)?;
        let mut receiver = Receiver::new(job, Store::Writer(&mut self.writer), self.output);
        let ended = cmm_runtime::resume(job, state, &options, &mut receiver);
        let stopped = receiver.finish();
        self.watchdog.release();
        if let Err(error @ RunError::PartialNamedRow { .. }) = &ended {
            return Err(self.writer.fail(failure(error, self.watchdog)));
        }
        let ended = ended.map_err(|error| stopped.unwrap_or_else(|| failure(&error, self.watchdog)));
        self.conclude(ended, &options)
    }

    /// Runs a job from `state`. Its output gathers in the checkpoint, and is written when it ends.
    pub fn run_saving(mut self, mut state: State, mut checkpoint: Checkpoint, path: &Path, advice: &str) -> Result<()> {
        let job = state.job().clone();
        if let Some(warning) = checkpoint.unlocked() {
            console::tell(format!("warning: {}: {warning}\n", path.display()));
        }
        let mut options = self.prepare(&mut state)?;
        options.save_every = Some(SAVE_EVERY);
        let mut receiver = Receiver::new(&job, Store::Checkpoint(&mut checkpoint, path), self.output);
        self.watchdog.spare(Some(&options.control));
        self.watchdog.catch_signals(advice.into())?;
        let ended = cmm_runtime::resume(&job, state, &options, &mut receiver);
        let stopped = receiver.finish();
        self.watchdog.release();
        self.watchdog.spare(None);
        // The last save stands without this, so a failure here loses nothing.
        let _ = checkpoint.close();

        let ends_in_row = matches!(ended, Err(RunError::PartialNamedRow { .. }));
        let ended = ended.map_err(|error| {
            let failure = stopped.unwrap_or_else(|| failure(&error, self.watchdog));
            let is_kept = checkpoint.is_saved() && checkpoint.is_at(path);
            if is_kept && error.may_pass() && !matches!(error, RunError::Timeout(_)) {
                return failure
                    .note(format_args!("note: the last good checkpoint is kept in {}; {advice}", path.display()));
            }
            failure
        });
        if ends_in_row || ended.as_ref().is_ok_and(has_output) {
            let mut replay = checkpoint.replay();
            while let Some(output) = replay.next_output().map_err(|error| checkpoint_failure(path, error))? {
                self.writer.write(output)?;
            }
        }
        match ended {
            Err(failure) if ends_in_row => Err(self.writer.fail(failure)),
            ended => self.conclude(ended, &options),
        }
    }

    /// The run's options. The providers in them work until the watchdog releases them.
    fn prepare(&mut self, state: &mut State) -> Result<Options> {
        let mut options = Options::default();
        options.exits_when_out_of_memory = true;
        if let Some(server) = self.connection.take() {
            let quality = self.execution.providers.quality(state)?;
            let engagement = server.engage(state.job(), &quality).map_err(network::failure)?;
            options.fleet = Some(engagement.fleet());
            self.watchdog.hold(engagement)?;
        }
        options.engine = self.execution.engine.unwrap_or(options.engine);
        options.threads = self.execution.threads;
        options.device = self.execution.device;
        options.pause_after = self.execution.pause_after;
        options.timeout = self.watchdog.remaining();
        options.tracer = self.trace.as_ref().map(|_| Tracer::default());
        options.profiler = self.execution.profile.then(|| Profiler::new(Arc::clone(state.job().module())));
        Ok(options)
    }

    /// Ends the output, and shows the summaries after any message.
    fn conclude(mut self, ended: Result<Report>, options: &Options) -> Result<()> {
        let profile = options.profiler.as_ref().map(Profiler::profile).filter(|profile| profile.steps > 0);
        let mut summaries = profile.as_ref().map_or(String::new(), summary::profile);
        if let Ok(report) = &ended
            && self.execution.stats
        {
            summaries += &summary::stats(&report.stats);
        }
        let traced = match (&ended, self.trace.take().zip(options.tracer.as_ref())) {
            (Ok(report), Some((mut file, tracer))) => {
                let trace = cmm_sim::Trace::new(report.state.job(), tracer.costs()).to_json();
                file.write(trace.as_bytes()).and_then(|()| file.commit())
            }
            _ => Ok(()),
        };
        match ended.and_then(|report| self.finish(&report)).and(traced) {
            Ok(()) => console::tell(summaries),
            Err(failure) if failure.status == Status::Done => return Err(failure),
            Err(failure) => return Err(Failure { message: failure.message + &summaries, ..failure }),
        }
        Ok(())
    }

    fn finish(self, report: &Report) -> Result<()> {
        let (microtask, trap) = match &report.outcome {
            Outcome::Done => return self.writer.finish(),
            Outcome::Paused => return Err(self.watchdog.paused()),
            Outcome::Trapped { microtask, trap } => (*microtask, trap),
        };
        let job = report.state.job();
        let mut failure = Failure::new(Status::Trap, trap);
        if job.microtasks() > 1 || job.rounds() > 1 {
            failure = failure.note(format_args!("  in {}", job.name_microtask(microtask)));
            if job.only().is_none() {
                failure = failure.note(match self.origin {
                    Some(checkpoint) => advice::alone_from(checkpoint, microtask),
                    None => advice::alone(job, microtask, self.output),
                });
            }
        }
        Err(if has_output(report) { self.writer.fail(failure) } else { failure })
    }
}

/// After a trap, output that was to be reduced or fed to the next round is not written.
fn has_output(report: &Report) -> bool {
    let job = report.state.job();
    match report.outcome {
        Outcome::Done => true,
        Outcome::Trapped { .. } => !job.is_reduced() && job.is_last_round(),
        Outcome::Paused => false,
    }
}

fn failure(error: &RunError, watchdog: &Watchdog) -> Failure {
    match error {
        RunError::Timeout(_) => watchdog.timed_out(),
        _ => Failure::with_status(error.status(), error),
    }
}
