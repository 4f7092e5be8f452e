//! This library as a client of the driver: where a job's output, warnings and progress go.

use std::io;

use cmm_job::named::NamedCollector;
use cmm_job::options::AllOptions;
use cmm_job::packed::Packed;
use cmm_job::{JobState, Output};
use cmm_runtime::{Outcome, RunConfig, RunReport};

use crate::driver::{Client, Driver};
use crate::floating::in_standard_mode;
use crate::stack::on_a_known_stack;
use crate::values::{ValueStore, reserve};
use crate::{Error, Job, Number, Options, Progress, Trap, Values};

/// The most warnings that are kept for the end of a run.
const MAX_WARNINGS: usize = 1000;

/// Where output goes.
enum Target<'a> {
    Memory(&'a mut ValueStore),
    /// The records that a pause would need are kept beside the results, unless there can be no pause.
    Named(&'a mut NamedCollector, Option<Vec<u8>>),
    Stream(&'a mut dyn FnMut(Values<'_>) -> Result<(), Error>),
}

/// The host's code may change the floating-point mode, so each call of it is followed by a return to ours.
struct Host<'a, 'b> {
    options: &'a Options,
    target: Target<'b>,
    warnings: Vec<String>,
}

/// The result is the job's steps and the run's warnings.
fn run(job: &Job, options: &Options, target: Target<'_>) -> Result<(u64, Vec<String>), Error> {
    let is_saved = options.run.checkpoint.is_some();
    if job.has_streamed && is_saved {
        return Err(Error::refused(
            "a checkpoint holds a job's whole output, but part of this one's has been streamed",
        ));
    }
    if options.executor.is_none() {
        // Only Rust can pause without a checkpoint, so the options for the run need nothing else.
        AllOptions { server: options.server.clone(), ..AllOptions::default() }.check().map_err(Error::refused)?;
    }
    let is_sent = options.server.has_network() || options.executor.is_some();
    let state = if is_saved || is_sent { owned(job.state.clone())? } else { job.state.clone() };
    let base = RunConfig {
        control: options.control.0.clone(),
        packs_output: !is_saved,
        keeps_devices: true,
        ..RunConfig::default()
    };
    let mut driver = Driver::new(&options.run, &options.server, base);
    let mut host = Host { options, target, warnings: Vec::new() };
    let state = driver.begin(state, Output::from_joined(&job.output), &mut host)?;
    // A checkpoint has its own module, which an earlier release may have compiled.
    let program = if driver.has_continued() { Job::program_of(&state) } else { job.program.clone() };
    driver.config.code = Some(program.code(driver.config.engine));
    driver.executor = options.executor.clone();

    let RunReport { outcome, stats, state, .. } = on_a_known_stack(|| driver.run(state, &mut host))?;
    match outcome {
        Outcome::Done => Ok((stats.steps, host.warnings)),
        Outcome::Trapped { microtask, trap } => {
            let message =
                on_a_known_stack(|| driver.describe_trap(state.job(), microtask, &trap, job.program.source()));
            Err(Error::Trap(Box::new(Trap { trap: *trap, microtask, message })))
        }
        Outcome::Paused => {
            let has_streamed = job.has_streamed || (matches!(host.target, Target::Stream(_)) && !is_saved);
            let mut output = match host.target {
                Target::Memory(values) => std::mem::take(values).into_records()?,
                Target::Named(_, records) => records.unwrap_or_default(),
                Target::Stream(_) => Vec::new(),
            };
            driver.replay(|more| append(&mut output, more))?;
            Err(Error::Paused(Box::new(Job { program, state: owned(state)?, output, has_streamed })))
        }
    }
}

/// Whatever may outlast the call, or is hashed, must not [borrow](crate::BorrowingJob) its inputs.
fn owned(state: JobState) -> Result<JobState, Error> {
    state.into_owned().map_err(|_| Error::out_of_memory("a copy of the inputs"))
}

fn append(records: &mut Vec<u8>, output: Output<'_>) -> Result<(), Error> {
    reserve(records, output.as_bytes().len(), 0).map(|()| records.extend_from_slice(output.as_bytes()))
}

impl Client for Host<'_, '_> {
    type Error = Error;

    fn output(&mut self, output: Output<'_>) -> Result<(), Error> {
        match &mut self.target {
            _ if output.as_bytes().is_empty() => Ok(()),
            Target::Memory(values) => values.add(output),
            Target::Named(collector, records) => {
                records.iter_mut().try_for_each(|records| append(records, output))?;
                collector.add(output).map_err(|_| Error::out_of_memory("the output"))
            }
            Target::Stream(receiver) => receiver(Values::of(output)),
        }
    }

    fn packed(&mut self, packed: Packed<'_>) -> Option<Result<(), Error>> {
        match &mut self.target {
            Target::Memory(values) => Some(values.add_packed(packed)),
            Target::Named(..) => None,
            Target::Stream(receiver) => Some(receiver(Values::of_packed(packed))),
        }
    }

    fn warning(&mut self, message: String) {
        self.options.on_warning.iter().for_each(|listener| in_standard_mode(|| listener(&message)));
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(message);
        }
    }

    fn progress(&mut self, progress: &Progress) {
        self.options.on_progress.iter().for_each(|listener| in_standard_mode(|| listener(progress)));
    }
}

impl Job {
    /// Runs the job to its end, and gives all of its output.
    pub fn run(&self, options: &Options) -> Result<crate::Output, Error> {
        let job = self.state.job();
        if job.has_named_outputs() {
            // A checkpoint has the records too.
            let may_pause =
                options.run.checkpoint.is_none() && (options.may_pause || options.run.pause_after.is_some());
            let mut collector = NamedCollector::new(job, |_| true);
            let target = Target::Named(&mut collector, may_pause.then(Vec::new));
            let (steps, warnings) = in_standard_mode(|| run(self, options, target))?;
            return crate::Output::by_name(collector, steps, warnings);
        }
        let span = job.span();
        let mut values =
            ValueStore::expecting((span.end - span.start).saturating_mul(job.microtask_row_width() as u64));
        let (steps, warnings) = in_standard_mode(|| run(self, options, Target::Memory(&mut values)))?;
        Ok(crate::Output::unnamed(job, values, steps, warnings))
    }

    /// Runs the job, and writes its output into a slice. The result is the steps.
    ///
    /// It is an error if a value does not [fit](Number), or if there are not just as many as the slice has room for. After an
    /// error, the slice may have been written in part. In all else this is like [`stream`](Job::stream).
    ///
    /// ```
    /// let mut squares = [0.0; 4];
    /// let job = cmm::compile("<<rangeLowerBound * rangeLowerBound;")?.job().range(0..4).build()?;
    /// job.run_into(&cmm::Options::new(), &mut squares)?;
    /// assert_eq!(squares, [0.0, 1.0, 4.0, 9.0]);
    /// # Ok::<(), cmm::Error>(())
    /// ```
    pub fn run_into<T: Number>(&self, options: &Options, out: &mut [T]) -> Result<u64, Error> {
        let mut count = 0;
        let steps = self.run_for(options, &mut |values| values.write_to(out, count).map(|next| count = next))?;
        match out.len() {
            room if count < room => {
                Err(Error::Refused(format!("`out` has room for {room} values, but the job has {count}")))
            }
            _ => Ok(steps),
        }
    }

    /// Runs the job, and gives `receiver` the output in order as it comes, on this thread. The result is the steps.
    ///
    /// Memory stays bounded: the job waits for a slow receiver, and ends with its error. What was output before a trap
    /// is given too. A job that is paused meanwhile goes on with what has not been given, and its bytes lack
    /// the rest. Under a
    /// [checkpoint](Options::checkpoint), all output comes at the end. A program with named outputs is refused.
    ///
    /// ```
    /// let job = cmm::compile("<<rangeLowerBound % 7;")?.job().range(0..700_000).build()?;
    /// let mut zeros = 0;
    /// job.stream(&cmm::Options::new(), |values| {
    ///     zeros += values.filter(|value| value.to() == Some(0)).count();
    ///     Ok(())
    /// })?;
    /// assert_eq!(zeros, 100_000);
    /// # Ok::<(), cmm::Error>(())
    /// ```
    pub fn stream(
        &self,
        options: &Options,
        mut receiver: impl FnMut(Values<'_>) -> io::Result<()>,
    ) -> Result<u64, Error> {
        self.run_for(options, &mut |values| in_standard_mode(|| receiver(values)).map_err(Error::Io))
    }

    fn run_for(
        &self,
        options: &Options,
        receiver: &mut dyn FnMut(Values<'_>) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        if self.state.job().has_named_outputs() {
            return Err(Error::refused("named outputs cannot be streamed, as they come by name only at the end"));
        }
        in_standard_mode(|| run(self, options, Target::Stream(receiver))).map(|(steps, _)| steps)
    }
}
