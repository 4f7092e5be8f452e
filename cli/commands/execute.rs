//! Has the driver run a job, and turns its end into output, a message and a status.

use std::sync::Arc;

use cmm::internal::{Driver, DriverError, has_output};
use cmm_cluster::gateway::{Invitation, Listener};
use cmm_compiler::CheckedProgram;
use cmm_job::options::AllOptions;
use cmm_job::{Columns, JobState};
use cmm_runtime::{Outcome, RunConfig, RunError, RunReport, Tracer, checkpoint};
use cmm_vm::Profiler;

use super::client::Terminal;
use crate::browsers::{self, InviteFlags};
use crate::failure::{Failure, Result, Status};
use crate::output::{Destination, Writer};
use crate::watchdog::Watchdog;
use crate::{advice, args, console, output, program, summary};

/// One run, as `cmmc run` or `cmmc resume` has asked for it.
pub struct Execution<'a> {
    pub driver: Driver,
    /// Where what the job costs is recorded.
    pub trace: Option<Destination>,
    /// The columns that `cmmc resume` must be given, as the checkpoint lacks them.
    pub unsaved_columns: Option<&'a Columns>,
    /// What the program was compiled from, for the values in the message of a trap.
    pub source: Option<CheckedProgram>,
    /// The port for browsers, until the run takes it.
    listener: Option<Listener>,
    invites: bool,
    options: &'a AllOptions,
    output: &'a output::Options,
    summaries: &'a args::Summaries,
    watchdog: &'a Watchdog,
}

impl<'a> Execution<'a> {
    pub fn new(
        options: &'a AllOptions,
        output: &'a output::Options,
        summaries: &'a args::Summaries,
        invite: &InviteFlags,
        watchdog: &'a Watchdog,
    ) -> Result<Self> {
        options.check_beside(invite.invite)?;
        if options.server.no_local && (options.run.engine.is_some() || options.run.device.is_some()) {
            console::tell("warning: --engine and --device are for this machine; each provider uses its own\n");
        }
        let driver = Driver::new(
            &options.run,
            &options.server,
            RunConfig { exits_when_out_of_memory: true, ..RunConfig::default() },
        );
        let (listener, invites) = (invite.listener()?, invite.invite);
        Ok(Execution {
            driver,
            listener,
            invites,
            trace: None,
            unsaved_columns: None,
            source: None,
            options,
            output,
            summaries,
            watchdog,
        })
    }

    /// How to go on after a pause, if there is a checkpoint.
    pub fn advice(&self) -> Option<String> {
        let checkpoint = self.options.run.checkpoint.as_deref()?;
        Some(advice::resume(checkpoint, self.output, self.options, self.unsaved_columns, self.invites))
    }

    pub fn run(mut self, state: JobState, mut terminal: Terminal<'_>) -> Result<()> {
        self.driver.config.tracer = self.trace.as_ref().map(|_| Tracer::default());
        self.driver.config.profiler = self.summaries.profile.then(|| Profiler::new(Arc::clone(state.job().module())));
        terminal.pausing = self.advice().map(|advice| (self.driver.config.control.clone(), advice));
        terminal.show_debug(state.job());
        self.driver.invitation = self.listener.take().map(|listener| Invitation::new(listener, state.job()));
        terminal.announcement = self.driver.invitation.as_ref().map(browsers::announcement);
        match self.driver.run(state, &mut terminal) {
            Err(error) if error.leaves_output() => Err(terminal.writer.fail(error.into())),
            ended => {
                let ended = ended.map_err(|error| self.failure(error));
                self.conclude(ended, terminal.writer)
            }
        }
    }

    fn failure(&self, error: DriverError<Failure>) -> Failure {
        let may_succeed_later = match &error {
            DriverError::Run(RunError::Timeout(_)) => return self.watchdog.timed_out(),
            DriverError::Run(error) => error.is_transient(),
            DriverError::Checkpoint(_, checkpoint::Error::Write(_)) => true,
            _ => false,
        };
        match self.options.run.checkpoint.as_deref().zip(self.advice()) {
            Some((path, advice)) if may_succeed_later && self.driver.is_saved() => Failure::from(error)
                .note(format_args!("note: the last good checkpoint is kept in {}; {advice}", path.display())),
            _ => error.into(),
        }
    }

    /// Ends the output, and shows the summaries after any message.
    fn conclude(mut self, ended: Result<RunReport>, writer: Writer) -> Result<()> {
        let RunConfig { profiler, tracer, .. } = &self.driver.config;
        let profile = profiler.as_ref().map(Profiler::profile).filter(|profile| profile.steps > 0);
        let mut summaries = profile.as_ref().map_or(String::new(), summary::profile);
        if let Ok(report) = &ended
            && self.summaries.stats
        {
            summaries += &summary::stats(&report.stats);
        }
        let traced = match (&ended, self.trace.take().zip(tracer.as_ref())) {
            (Ok(report), Some((mut file, tracer))) => {
                let trace = cmm_sim::Trace::new(report.state.job(), tracer.costs()).to_json();
                file.write(trace.as_bytes()).and_then(|()| file.commit())
            }
            _ => Ok(()),
        };
        match ended.and_then(|report| self.finish(&report, writer)).and(traced) {
            Ok(()) => console::tell(summaries),
            Err(failure) if failure.status == Status::Done => return Err(failure),
            Err(failure) => return Err(Failure { message: failure.message + &summaries, ..failure }),
        }
        Ok(())
    }

    fn finish(&mut self, report: &RunReport, writer: Writer) -> Result<()> {
        let (microtask, trap) = match &report.outcome {
            Outcome::Done => return writer.finish(),
            Outcome::Paused => return Err(self.watchdog.paused()),
            Outcome::Trapped { microtask, trap } => (*microtask, trap),
        };
        let job = report.state.job();
        let source = self.source.take().or_else(|| program::source_of(job.module()));
        let mut failure = Failure::new(Status::Trap, self.driver.describe_trap(job, microtask, trap, source.as_ref()));
        if (job.microtasks() > 1 || job.rounds() > 1) && job.only().is_none() {
            failure = failure.note(match &self.options.run.checkpoint {
                Some(checkpoint) if self.driver.has_continued() => advice::alone_from(checkpoint, microtask),
                _ => advice::alone(job, microtask, self.output),
            });
        }
        Err(if has_output(report) { writer.fail(failure) } else { failure })
    }
}
