//! Runs a job, with or without a checkpoint, and turns its end into output, a message and a status.

use std::io;
use std::path::Path;
use std::time::Duration;

use cmm_runtime::checkpoint::{self, Checkpoint};
use cmm_runtime::{Job, Options, Outcome, Output, Report, RunError, Sink, State, Stats, Warning};

use crate::debug::DebugLines;
use crate::failure::{Failure, Result, Status};
use crate::output::Writer;
use crate::watchdog::Watchdog;
use crate::{args, console};

const SAVE_EVERY: Duration = Duration::from_secs(30);

/// All that a job needs to start.
pub struct Launch<'a> {
    pub writer: Writer,
    pub execution: &'a args::Execution,
    pub watchdog: &'a Watchdog,
}

impl Launch<'_> {
    /// Runs a job whose output is written as it comes.
    pub fn run(mut self, job: &Job) -> Result<()> {
        let options = self.options();
        let mut receiver = Receiver::new(job, Store::Writer(&mut self.writer));
        let ended = cmm_runtime::run(job, &options, &mut receiver);
        let report = ended.map_err(|error| receiver.failure.unwrap_or_else(|| failure(&error, self.watchdog)))?;
        self.conclude(job, report)
    }

    /// Runs a job from `state` or from its start. Its output gathers in the checkpoint, and is written when it ends.
    pub fn run_saving(
        mut self,
        job: &Job,
        state: Option<State>,
        mut checkpoint: Checkpoint,
        path: &Path,
        advice: String,
    ) -> Result<()> {
        let mut options = self.options();
        options.save_every = Some(SAVE_EVERY);
        let mut receiver = Receiver::new(job, Store::Checkpoint(&mut checkpoint, path));
        let ended = self.watchdog.sparing(&options.control, || {
            self.watchdog.catch_signals(advice.clone())?;
            let ended = match state {
                Some(state) => cmm_runtime::resume(job, state, &options, &mut receiver),
                None => cmm_runtime::run(job, &options, &mut receiver),
            };
            ended.map_err(|error| receiver.failure.take().unwrap_or_else(|| failure(&error, self.watchdog)))
        });
        // The last save stands without this, so a failure here loses nothing.
        let _ = checkpoint.close();

        let report = ended.map_err(|failure| match failure.status {
            _ if !checkpoint.is_saved() || failure.message.contains(&advice) => failure,
            _ => failure.note(format_args!("note: the last good checkpoint is kept in {}; {advice}", path.display())),
        })?;
        let has_output = match report.outcome {
            Outcome::Done => true,
            Outcome::Trapped { .. } => !job.is_reduced(),
            _ => false,
        };
        if has_output {
            let mut replay = checkpoint.replay();
            while let Some(output) = replay.next_output().map_err(|error| checkpoint_failure(path, error))? {
                self.writer.write(output)?;
            }
        }
        self.conclude(job, report)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.engine = self.execution.engine.unwrap_or(options.engine);
        options.threads = self.execution.threads;
        options.device = self.execution.device;
        options.pause_after = self.execution.pause_after;
        options.timeout = self.watchdog.remaining();
        options
    }

    fn conclude(self, job: &Job, report: Report) -> Result<()> {
        let stats = if self.execution.stats { describe(&report.stats) } else { String::new() };
        let mut failure = match report.outcome {
            Outcome::Done => return self.writer.finish().map(|()| console::tell(stats)),
            Outcome::Trapped { microtask, trap } => {
                let mut failure = Failure::new(Status::Trap, trap);
                if job.microtasks() > 1 {
                    failure = failure.note(format_args!("  in {}", name_microtask(job, microtask)));
                }
                match if job.is_reduced() { Ok(None) } else { self.writer.finish_partial() } {
                    Ok(note) => failure = note.into_iter().fold(failure, Failure::note),
                    Err(unwritten) => failure.message += &unwritten.message,
                }
                failure
            }
            _ => self.watchdog.paused(),
        };
        failure.message += &stats;
        Err(failure)
    }
}

/// Where output goes while the job runs.
enum Store<'a> {
    Writer(&'a mut Writer),
    Checkpoint(&'a mut Checkpoint, &'a Path),
}

struct Receiver<'a> {
    store: Store<'a>,
    debug: Option<DebugLines>,
    /// Why the runtime was told to stop.
    failure: Option<Failure>,
}

impl<'a> Receiver<'a> {
    fn new(job: &Job, store: Store<'a>) -> Self {
        Receiver { store, debug: job.instance().debug().then(|| DebugLines::new(job)), failure: None }
    }

    fn stop_unless(&mut self, stored: Result<()>) -> io::Result<()> {
        stored.map_err(|failure| {
            self.failure.get_or_insert(failure);
            io::ErrorKind::Other.into()
        })
    }
}

impl Sink for Receiver<'_> {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        if let Some(debug) = &mut self.debug {
            debug.show(output);
        }
        let stored = match &mut self.store {
            Store::Writer(writer) => writer.write(output),
            Store::Checkpoint(checkpoint, path) => {
                checkpoint.append(output).map_err(|error| checkpoint_failure(path, error))
            }
        };
        self.stop_unless(stored)
    }

    fn save(&mut self, state: &State) -> io::Result<()> {
        let Store::Checkpoint(checkpoint, path) = &mut self.store else { return Ok(()) };
        let saved = checkpoint.save(state).map_err(|error| checkpoint_failure(path, error));
        self.stop_unless(saved)
    }

    fn warning(&mut self, warning: &Warning) {
        console::tell(format!("warning: {warning}\n"));
    }
}

fn failure(error: &RunError, watchdog: &Watchdog) -> Failure {
    match error {
        RunError::Timeout(_) => watchdog.timed_out(),
        _ if error.status() == Status::Refused as u8 => Failure::refused(error),
        _ => Failure::new(Status::Unavailable, error),
    }
}

pub fn checkpoint_failure(path: &Path, error: checkpoint::Error) -> Failure {
    match error {
        checkpoint::Error::Read(error) => Failure::reading(path, &error),
        checkpoint::Error::Write(error) => {
            Failure::refused(format_args!("cannot write the checkpoint {}: {error}", path.display()))
        }
        _ => Failure::refused(format_args!("{}: {error}", path.display())),
    }
}

/// A microtask's number, and what it works on.
pub fn name_microtask(job: &Job, number: u64) -> String {
    match job.describe_microtask(number) {
        work if work.is_empty() => format!("microtask {number}"),
        work => format!("microtask {number} ({work})"),
    }
}

fn describe(stats: &Stats) -> String {
    let engines = stats
        .engines
        .iter()
        .map(|engine| format!("{}: {} microtasks, {} steps\n", engine.name, engine.microtasks, engine.steps));
    format!("{}moved: {} microtasks\nsteps: {}\n", engines.collect::<String>(), stats.moved, stats.steps)
}
