//! This library as a client of the driver: where a job's output, warnings and progress go.

use std::io;

use cmm_job::Output;
use cmm_job::options::AllOptions;
use cmm_runtime::{Outcome, RunConfig, RunReport};

use crate::driver::{Client, Driver};
use crate::floating::in_standard_mode;
use crate::stack::on_a_known_stack;
use crate::{Error, Job, Options, Progress, Trap, Values};

/// The most warnings that are kept for the end of a run.
const MAX_WARNINGS: usize = 1000;

/// Where output goes.
enum Target<'a> {
    Memory(&'a mut Vec<u8>),
    Stream(&'a mut dyn FnMut(Values<'_>) -> io::Result<()>),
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
    let base = RunConfig { control: options.control.0.clone(), ..RunConfig::default() };
    let mut driver = Driver::new(&options.run, &options.server, base);
    let mut host = Host { options, target, warnings: Vec::new() };
    let state = driver.begin(job.state.clone(), Output::from_joined(&job.output), &mut host)?;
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
            let mut output =
                if let Target::Memory(records) = host.target { std::mem::take(records) } else { Vec::new() };
            driver.replay(|more| append(&mut output, more))?;
            Err(Error::Paused(Box::new(Job { program, state, output, has_streamed })))
        }
    }
}

fn append(records: &mut Vec<u8>, output: Output<'_>) -> Result<(), Error> {
    records.try_reserve(output.as_bytes().len()).map_err(|_| Error::out_of_memory("the output"))?;
    records.extend_from_slice(output.as_bytes());
    Ok(())
}

impl Client for Host<'_, '_> {
    type Error = Error;

    fn output(&mut self, output: Output<'_>) -> Result<(), Error> {
        match &mut self.target {
            _ if output.as_bytes().is_empty() => Ok(()),
            Target::Memory(records) => append(records, output),
            Target::Stream(receiver) => in_standard_mode(|| receiver(Values::of(output))).map_err(Error::Io),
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
        let mut records = Vec::new();
        let (steps, warnings) = in_standard_mode(|| run(self, options, Target::Memory(&mut records)))?;
        crate::Output::new(self.state.job(), records, steps, warnings)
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
        if self.state.job().has_named_outputs() {
            return Err(Error::refused("named outputs cannot be streamed, as they come by name only at the end"));
        }
        in_standard_mode(|| run(self, options, Target::Stream(&mut receiver))).map(|(steps, _)| steps)
    }
}
