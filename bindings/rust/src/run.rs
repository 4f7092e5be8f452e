//! Sees one run through: its providers, its checkpoint, and where its output goes.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use cmm_runtime::checkpoint::Checkpoint;
use cmm_runtime::{Outcome, Output, PlacementError, Report, Sameness, Sink, State, Warning};

use crate::error::without_flags;
use crate::floating::in_standard_mode;
use crate::stack::on_a_known_stack;
use crate::{Error, Job, Options, Progress, Trap, Values};

const SAVE_EVERY: Duration = Duration::from_secs(30);

/// The most warnings that are kept for the end of a run.
const MOST_WARNINGS: usize = 1000;

/// Where output goes.
pub(crate) enum Target<'a> {
    Memory(&'a mut Vec<u8>),
    Stream(&'a mut dyn FnMut(Values<'_>) -> io::Result<()>),
}

impl Target<'_> {
    fn take(&mut self, output: Output<'_>) -> Result<(), Error> {
        match self {
            _ if output.as_bytes().is_empty() => {}
            Target::Memory(records) => {
                records.try_reserve(output.as_bytes().len()).map_err(|_| Error::out_of_memory("the output"))?;
                records.extend_from_slice(output.as_bytes());
            }
            Target::Stream(receiver) => in_standard_mode(|| receiver(Values(output.items()))).map_err(Error::Io)?,
        }
        Ok(())
    }
}

/// The host's code may change the floating-point mode, so each call of it is followed by a return to ours.
struct Receiver<'a, 'b> {
    options: &'a Options,
    target: Target<'b>,
    /// With one, the output gathers there.
    checkpoint: Option<(Checkpoint, &'a Path)>,
    warnings: Vec<String>,
    /// Why the runtime was told to stop.
    failure: Option<Error>,
}

/// The result is the job's steps and the run's warnings.
pub(crate) fn run(job: &Job, options: &Options, target: Target<'_>) -> Result<(u64, Vec<String>), Error> {
    let mut receiver = Receiver { options, target, checkpoint: None, warnings: Vec::new(), failure: None };
    let stored = options.checkpoint.as_deref().map(|path| receiver.take_checkpoint(job, path)).transpose()?.flatten();
    if let Some((checkpoint, path)) = &receiver.checkpoint
        && let Some(warning) = checkpoint.unlocked()
    {
        receiver.warn(format!("{}: {warning}", path.display()));
    }
    let job = stored.as_ref().unwrap_or(job);
    receiver.keep(Output::from_joined(&job.output))?;
    let ended = on_a_known_stack(|| receiver.supervise(job));
    if let Some((checkpoint, _)) = &mut receiver.checkpoint {
        // The last save stands without this.
        _ = checkpoint.close();
    }
    let Report { outcome, stats, state, .. } = ended?;
    match outcome {
        Outcome::Done => receiver.replay().map(|()| (stats.steps, receiver.warnings)),
        Outcome::Trapped { microtask, trap } => {
            receiver.replay()?;
            Err(Error::Trap(Box::new(Trap::new(state.job(), microtask, *trap))))
        }
        Outcome::Paused => {
            let Receiver { target, checkpoint, .. } = receiver;
            let has_streamed = job.has_streamed || (matches!(target, Target::Stream(_)) && checkpoint.is_none());
            let mut output = if let Target::Memory(records) = target { std::mem::take(records) } else { Vec::new() };
            replay(checkpoint, &mut Target::Memory(&mut output))?;
            Err(Error::Paused(Box::new(Job { program: job.program.clone(), state, output, has_streamed })))
        }
    }
}

fn replay(checkpoint: Option<(Checkpoint, &Path)>, target: &mut Target<'_>) -> Result<(), Error> {
    let Some((mut checkpoint, path)) = checkpoint else { return Ok(()) };
    let mut pieces = checkpoint.replay();
    while let Some(output) = pieces.next_output().map_err(|error| Error::of_checkpoint(path, error))? {
        target.take(output)?;
    }
    Ok(())
}

impl<'a> Receiver<'a, '_> {
    /// The result is the job that the file holds, if there is one.
    fn take_checkpoint(&mut self, job: &Job, path: &'a Path) -> Result<Option<Job>, Error> {
        let (wanted, failed) = (job.state.job(), |error| Error::of_checkpoint(path, error));
        if job.has_streamed {
            return Err(Error::Refused(
                "a checkpoint holds a job's whole output, but part of this one's has been streamed".into(),
            ));
        }
        if path.symlink_metadata().is_err() {
            self.checkpoint = Some((Checkpoint::create(path, wanted).map_err(failed)?, path));
            return Ok(None);
        }
        let (checkpoint, stored) = Checkpoint::open(path).map_err(failed)?;
        match stored.job.compare_with(wanted) {
            Sameness::Same => {}
            Sameness::EarlierRules(kept) => {
                self.warn(format!("the job goes on with {kept}, as an earlier release began it in {}", path.display()));
            }
            Sameness::Different => {
                let cause = "its source, inputs, split, seed, draws, columns, reduction or rounds differ";
                return Err(Error::Refused(format!(
                    "{}: this is the checkpoint of another job: {cause}",
                    path.display()
                )));
            }
        }
        let checks = |job: &cmm_runtime::Job| (job.limits(), job.module().module().checks_numbers);
        if checks(&stored.job) != checks(wanted) {
            self.warn(format!(
                "the job goes on with the limits and the checks of numbers that {} holds",
                path.display()
            ));
        }
        self.checkpoint = Some((checkpoint, path));
        Ok(Some(Job::stored(stored.state, Vec::new())))
    }

    fn supervise(&mut self, Job { program, state, .. }: &Job) -> Result<Report, Error> {
        let (started, mut options) = (Instant::now(), self.options.run.clone());
        let is_kept_from_executor = options.fleet.is_some() && !self.options.any_zone;
        if is_kept_from_executor && let Some(zone) = state.placement().and_then(|kept| kept.zone.clone()) {
            return Err(Error::refused(PlacementError::LeavesZone(zone)));
        }
        let (job, mut state) = (state.job(), state.clone());
        let engagement = self.options.server.as_ref().map(|server| server.engage(&mut state)).transpose()?;
        if let Some((fleet, _)) = &engagement {
            options.fleet = Some(fleet.clone());
            options.timeout = options.timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
        }
        options.code = Some(program.code(options.engine));
        options.save_every = self.checkpoint.as_ref().map(|_| SAVE_EVERY);
        let ended = cmm_runtime::resume(job, state, &options, self);
        if let Some(warning) = engagement.and_then(|(_, end)| end()) {
            self.warning(&warning);
        }
        ended.map_err(|error| self.failure.take().unwrap_or_else(|| Error::of_run(error)))
    }

    fn keep(&mut self, output: Output<'_>) -> Result<(), Error> {
        match &mut self.checkpoint {
            Some(_) if output.as_bytes().is_empty() => Ok(()),
            Some((checkpoint, path)) => checkpoint.append(output).map_err(|error| Error::of_checkpoint(path, error)),
            None => self.target.take(output),
        }
    }

    fn replay(&mut self) -> Result<(), Error> {
        replay(self.checkpoint.take(), &mut self.target)
    }

    fn warn(&mut self, warning: String) {
        self.options.on_warning.iter().for_each(|listener| in_standard_mode(|| listener(&warning)));
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }

    fn stop_unless(&mut self, stored: Result<(), Error>) -> io::Result<()> {
        stored.map_err(|error| {
            self.failure.get_or_insert(error);
            io::ErrorKind::Other.into()
        })
    }
}

impl Sink for Receiver<'_, '_> {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        let kept = self.keep(output);
        self.stop_unless(kept)
    }

    fn save(&mut self, state: &State) -> io::Result<()> {
        let Some((checkpoint, path)) = &mut self.checkpoint else { return Ok(()) };
        let saved = checkpoint.save(state).map_err(|error| Error::of_checkpoint(path, error));
        self.stop_unless(saved)
    }

    fn warning(&mut self, warning: &Warning) {
        self.warn(without_flags(warning));
    }

    fn progress(
        &mut self,
        &cmm_runtime::Progress { finished, microtasks, round, rounds, steps, .. }: &cmm_runtime::Progress,
    ) {
        let progress = Progress { finished, microtasks, round, rounds, steps };
        self.options.on_progress.iter().for_each(|listener| in_standard_mode(|| listener(&progress)));
    }
}
