//! The one driver of a run. It opens the checkpoint, connects the transports, runs the job and delivers its output.
//! `cmmc`, `cmm.invoke` and this library's own [`Job`](crate::Job) are its clients.

mod error;
#[cfg_attr(not(feature = "server"), path = "no_transports.rs")]
mod transports;
mod trap_report;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_job::options::{RunOptions, ServerOptions};
use cmm_job::packed::Packed;
use cmm_job::{Explain, Job, JobComparison, JobState, Output, Spelling};
use cmm_protocol::RemoteOptions;
use cmm_runtime::checkpoint::{self, Checkpoint};
use cmm_runtime::{Outcome, Progress, Run, RunConfig, RunReport, Sink, Warning};

pub use self::error::DriverError;
pub use self::transports::*;

const SAVE_EVERY: Duration = Duration::from_secs(30);

/// What a driver needs of the interface that uses it. It is called only on the thread that runs the job.
pub trait Client {
    /// Why it stops a run.
    type Error;
    /// How its messages name options.
    const SPELLING: Spelling = Spelling::Keywords;

    /// Takes the next of the job's output. Under a checkpoint, all of that comes once the job has ended.
    fn output(&mut self, output: Output<'_>) -> Result<(), Self::Error>;

    /// Takes the next output as [packed values](RunConfig::packs_output), unless it gives `None` and wants records.
    fn packed(&mut self, _values: Packed<'_>) -> Option<Result<(), Self::Error>> {
        None
    }

    /// Sees output as it is made, also under a checkpoint and in earlier rounds, as `debug(…)` needs.
    fn preview(&mut self, _round: u64, _output: Output<'_>) {}

    /// Something that the user should know, though the run goes on.
    fn warning(&mut self, _message: String) {}

    /// How far the job has come, some twenty times a second.
    fn progress(&mut self, _progress: &Progress) {}

    /// The work is about to begin. A client that may end the process meanwhile must disconnect the providers first.
    fn starting(&mut self, _providers: Option<Providers>) -> Result<(), Self::Error> {
        Ok(())
    }

    /// The work has stopped and is saved, and the providers have been disconnected.
    fn stopped(&mut self) {}
}

/// Sees one run through. The timeout counts from its making.
pub struct Driver {
    /// The settings that the options have given, to which a client may add its own.
    pub config: RunConfig,
    /// An executor that takes part.
    pub executor: Option<ExecutorHandle>,
    /// A page whose visitors take part.
    pub invitation: Option<Invitation>,
    options: RunOptions,
    server: ServerOptions,
    started: Instant,
    checkpoint: Option<Checkpoint>,
    has_continued: bool,
}

impl Driver {
    /// `base` has the settings that no option gives.
    pub fn new(options: &RunOptions, server: &ServerOptions, base: RunConfig) -> Driver {
        let config = RunConfig {
            engine: options.engine.unwrap_or(base.engine),
            threads: options.threads.or(base.threads),
            device: options.device.or(base.device),
            pause_after: options.pause_after,
            ..with_devices(base)
        };
        let (options, server, started) = (options.clone(), server.clone(), Instant::now());
        Driver {
            config,
            executor: None,
            invitation: None,
            options,
            server,
            started,
            checkpoint: None,
            has_continued: false,
        }
    }

    /// Opens the checkpoint that the options name, if they do. The result is the state to run from: the checkpoint's
    /// if that holds this job already, or else the one given, whose output so far then goes to its place.
    pub fn begin<C: Client>(
        &mut self,
        state: JobState,
        output_so_far: Output<'_>,
        client: &mut C,
    ) -> Result<JobState, DriverError<C::Error>> {
        match self.options.checkpoint.clone() {
            Some(path) if path.symlink_metadata().is_ok() => {
                let stored = self.resume()?;
                return match compare(stored.job(), state.job(), &path, client)? {
                    Some(runs) => self.extend(stored, runs),
                    None => Ok(stored),
                };
            }
            Some(path) => {
                self.checkpoint = Some(Checkpoint::create(&path, state.job()).map_err(|error| self.failure(error))?);
            }
            None => {}
        }
        if !output_so_far.as_bytes().is_empty() {
            self.keep(output_so_far, client)?;
        }
        Ok(state)
    }

    /// Gives the job in the checkpoint more runs. If it cannot have them, the file stays as it is.
    fn extend<E>(&mut self, stored: JobState, runs: u64) -> Result<JobState, DriverError<E>> {
        let extension = stored.extend(runs).map_err(|cause| DriverError::MoreRuns(self.path().into(), cause))?;
        if let Some(checkpoint) = &mut self.checkpoint {
            checkpoint.extend(&extension).map_err(|error| self.failure(error))?;
        }
        Ok(extension.state)
    }

    /// Opens the checkpoint that the options name, whichever job it holds, and gives its state.
    pub fn resume<E>(&mut self) -> Result<JobState, DriverError<E>> {
        let (checkpoint, stored) = Checkpoint::open(self.path()).map_err(|error| self.failure(error))?;
        (self.checkpoint, self.has_continued) = (Some(checkpoint), true);
        Ok(stored.state)
    }

    /// Whether the job comes from a checkpoint that an earlier run has left.
    pub fn has_continued(&self) -> bool {
        self.has_continued
    }

    /// Whether the checkpoint's file holds a state to go on from.
    pub fn is_saved(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.is_saved() && checkpoint.is_at(self.path()))
    }

    /// Runs the job from a state until it ends or pauses.
    pub fn run<C: Client>(&mut self, state: JobState, client: &mut C) -> Result<RunReport, DriverError<C::Error>> {
        if let Some(warning) = self.checkpoint.as_ref().and_then(Checkpoint::unlocked) {
            client.warning(format!("{}: {warning}", self.path().display()));
        }
        let (run, providers) = self.connect(state)?;
        let ended = client.starting(providers.clone()).map_err(DriverError::Client).and_then(|()| {
            let mut sink = DriverSink { driver: self, client, round: 0, failure: None };
            run.execute(&mut sink).map_err(|error| sink.failure.unwrap_or(DriverError::Run(error)))
        });
        for warning in providers.map(|providers| providers.disconnect()).unwrap_or_default() {
            client.warning(warning);
        }
        client.stopped();
        if let Some(checkpoint) = &mut self.checkpoint {
            // The last save stands without this, so a failure here loses nothing.
            _ = checkpoint.close();
        }
        if ended.as_ref().map_or_else(DriverError::leaves_output, has_output) {
            self.replay(|output| client.output(output))?;
        }
        ended
    }

    /// Gives all the output that the checkpoint holds, if there is one.
    pub fn replay<E>(&mut self, mut take: impl FnMut(Output<'_>) -> Result<(), E>) -> Result<(), DriverError<E>> {
        let (Some(checkpoint), Some(path)) = (&mut self.checkpoint, &self.options.checkpoint) else { return Ok(()) };
        let mut replay = checkpoint.replay();
        while let Some(output) = replay.next_output().map_err(|error| DriverError::Checkpoint(path.clone(), error))? {
            take(output).map_err(DriverError::Client)?;
        }
        Ok(())
    }

    /// Makes the run, with its transports.
    fn connect<E>(&mut self, mut state: JobState) -> Result<(Run, Option<Providers>), DriverError<E>> {
        let remote = self.remote_options(&mut state)?;
        let config = RunConfig {
            timeout: self.options.timeout.map(|timeout| timeout.saturating_sub(self.started.elapsed())),
            save_every: self.checkpoint.as_ref().map(|_| SAVE_EVERY),
            remote,
            ..self.config.clone()
        };
        let mut run = Run::new(state, config);
        let announced =
            self.has_providers().then(|| Providers::announce(&self.server, self.invitation.take(), &mut run));
        let providers = announced.transpose()?;
        if let Some(executor) = &self.executor {
            executor.attach(&mut run);
        }
        Ok((run, providers))
    }

    fn has_providers(&self) -> bool {
        self.server.has_network() || self.invitation.is_some()
    }

    /// The state keeps the zone and the replicas, so that no later run drops them by omission.
    fn remote_options<E>(&self, state: &mut JobState) -> Result<RemoteOptions, DriverError<E>> {
        let mut remote = RemoteOptions {
            uses_local_cores: !self.server.no_local,
            snapshot_every: self.server.snapshot_every,
            min_speed: self.server.min_speed.unwrap_or(0),
            ..RemoteOptions::default()
        };
        let mut zone = state.placement().and_then(|kept| kept.zone.clone()).filter(|_| !self.server.any_zone);
        if self.has_providers() {
            let placement = state.place(&self.server).map_err(DriverError::Placement)?;
            remote.zone = placement.zone.as_deref().map(str::parse).transpose().map_err(DriverError::Zone)?;
            remote.removes_data = !self.server.keep_data.unwrap_or(remote.zone.is_none());
            (remote.replicas, zone) = (placement.replicas, placement.zone);
        }
        match zone {
            _ if self.executor.is_some() && self.server.zone.is_some() => {
                Err(DriverError::Zone("an executor is in no zone".into()))
            }
            Some(zone) if self.executor.is_some() || self.invitation.is_some() => {
                Err(DriverError::Placement(cmm_job::PlacementError::LeavesZone(zone)))
            }
            _ => Ok(remote),
        }
    }

    fn keep<C: Client>(&mut self, output: Output<'_>, client: &mut C) -> Result<(), DriverError<C::Error>> {
        match &mut self.checkpoint {
            Some(checkpoint) => checkpoint.append(output).map_err(|error| self.failure(error)),
            None => client.output(output).map_err(DriverError::Client),
        }
    }

    fn path(&self) -> &Path {
        self.options.checkpoint.as_deref().expect("only a run whose options name a checkpoint has one")
    }

    fn failure<E>(&self, error: checkpoint::Error) -> DriverError<E> {
        DriverError::Checkpoint(self.path().into(), error)
    }
}

/// The same settings, with all the kinds of device that this build knows.
pub fn with_devices(config: RunConfig) -> RunConfig {
    RunConfig { devices: Some(Arc::new(cmm_gpu::OpenCl::default())), ..config }
}

/// Whether a run that has ended so has output to give. After a trap, that which was to be reduced or fed to the next
/// round does not count.
pub fn has_output(report: &RunReport) -> bool {
    let job = report.state.job();
    match report.outcome {
        Outcome::Done => true,
        Outcome::Trapped { .. } => !job.is_reduced() && job.is_last_round(),
        Outcome::Paused => false,
    }
}

/// Refuses the checkpoint of another job, and warns of the options that a checkpoint of this one overrules. The result is
/// the number of runs that is wanted, if the checkpoint has fewer.
fn compare<C: Client>(
    stored: &Job,
    wanted: &Job,
    path: &Path,
    client: &mut C,
) -> Result<Option<u64>, DriverError<C::Error>> {
    let mut warn = |difference: String| client.warning(format!("the job goes on {difference}"));
    let file = path.display();
    let mut more_runs = None;
    match stored.compare_with(wanted) {
        JobComparison::Same => {}
        JobComparison::MoreRuns(runs) => more_runs = Some(runs),
        JobComparison::FewerRuns(held) => return Err(DriverError::FewerRuns(path.into(), held)),
        JobComparison::EarlierRules(kept) => warn(format!("with {kept}, as an earlier release began it in {file}")),
        JobComparison::Different => return Err(DriverError::OtherJob(path.into())),
    }
    if stored.limits() != wanted.limits() {
        warn(format!("with the limits that {file} holds; for others, start it anew with another file"));
    }
    let switches = |job: &Job| [("debug", job.debugs()), ("check_numbers", job.module().module().checks_numbers)];
    for ((option, held), (_, wanted)) in switches(stored).into_iter().zip(switches(wanted)) {
        if held != wanted {
            let with = if held { "with" } else { "without" };
            warn(format!("{with} {}, as {file} holds it", C::SPELLING.option(option)));
        }
    }
    Ok(more_runs)
}

/// Passes what the runtime gives to the checkpoint and the client.
struct DriverSink<'a, C: Client> {
    driver: &'a mut Driver,
    client: &'a mut C,
    round: u64,
    /// Why the runtime was told to stop.
    failure: Option<DriverError<C::Error>>,
}

impl<C: Client> DriverSink<'_, C> {
    fn stop_on_error(&mut self, result: Result<(), DriverError<C::Error>>) -> io::Result<()> {
        result.map_err(|error| {
            self.failure.get_or_insert(error);
            io::ErrorKind::Other.into()
        })
    }
}

impl<C: Client> Sink for DriverSink<'_, C> {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        self.client.preview(self.round, output);
        let kept = self.driver.keep(output, self.client);
        self.stop_on_error(kept)
    }

    fn packed(&mut self, values: Packed<'_>) -> io::Result<()> {
        match self.driver.checkpoint.is_none().then(|| self.client.packed(values)).flatten() {
            Some(taken) => self.stop_on_error(taken.map_err(DriverError::Client)),
            None => self.output(Output::from_joined(&values.to_records()?)),
        }
    }

    fn round(&mut self, round: u64) {
        self.round = round;
    }

    fn save(&mut self, state: &JobState) -> io::Result<()> {
        let Some(checkpoint) = &mut self.driver.checkpoint else { return Ok(()) };
        let saved = checkpoint.save(state).map_err(|error| self.driver.failure(error));
        self.stop_on_error(saved)
    }

    fn warning(&mut self, warning: &Warning) {
        self.client.warning(warning.explain(C::SPELLING));
    }

    fn progress(&mut self, progress: &Progress) {
        self.client.progress(progress);
    }
}
