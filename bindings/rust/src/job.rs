//! A job, at its start or where it was paused.

use std::{fmt, io};

use cmm_job::JobState;
use cmm_runtime::checkpoint;

use crate::floating::in_standard_mode;
use crate::run::{self, Target};
use crate::{Error, Options, Output, Program, Values};

/// A program with its inputs and split, at its start or where it was [paused](Error::Paused). Running it does not
/// change it, and gives the same output, trap and steps whatever the [`Options`].
#[derive(Clone)]
pub struct Job {
    pub(crate) program: Program,
    pub(crate) state: JobState,
    /// What comes before the state, and has not been streamed.
    pub(crate) output: Vec<u8>,
    pub(crate) has_streamed: bool,
}

impl Job {
    /// Runs the job to its end, and gives all of its output.
    pub fn run(&self, options: &Options) -> Result<Output, Error> {
        let mut records = Vec::new();
        let (steps, warnings) = in_standard_mode(|| run::run(self, options, Target::Memory(&mut records)))?;
        let job = self.state.job();
        Ok(Output { records, columns: job.columns().and(job.row_width()), steps, warnings })
    }

    /// Runs the job, and gives `receiver` the output in order as it comes, on this thread. The result is the steps.
    ///
    /// Memory stays bounded: the job waits for a slow receiver, and ends with its error. What was output before a trap
    /// is given too. A job that is paused meanwhile goes on with what has not been given, and its bytes lack
    /// the rest. Under a
    /// [checkpoint](Options::checkpoint), all output comes at the end.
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
        in_standard_mode(|| run::run(self, options, Target::Stream(&mut receiver))).map(|(steps, _)| steps)
    }

    /// The whole job as it stands, with its program, inputs and output so far. These are the bytes of a checkpoint,
    /// which `cmmc resume` and every later release take, on any machine.
    ///
    /// ```
    /// use cmm::{Engine, Error, Job, Options};
    ///
    /// let job = cmm::compile("long sum; for (int i; i < 100000; i++) { sum += i; } <<sum;")?.job().build()?;
    /// let Err(Error::Paused(paused)) = job.run(&Options::new().pause_after(1000)) else { panic!() };
    /// let bytes = paused.to_bytes();
    ///
    /// let output = Job::from_bytes(&bytes)?.run(&Options::new().engine(Engine::Interp))?;
    /// assert_eq!(output.to_vec::<i64>()?, [4_999_950_000]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        in_standard_mode(|| checkpoint::to_bytes(&self.state, cmm_job::Output::from_joined(&self.output)))
    }

    /// Checks a checkpoint's bytes. They cannot break the sandbox, but they set the job's limits.
    pub fn from_bytes(bytes: &[u8]) -> Result<Job, Error> {
        let (state, output) = in_standard_mode(|| checkpoint::from_bytes(bytes)).map_err(Error::refused)?;
        Ok(Job { program: Job::program_of(&state), state, output, has_streamed: false })
    }

    pub(crate) fn program_of(state: &JobState) -> Program {
        Program::new(state.job().module().clone(), String::new())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (microtasks, steps) = (self.state.job().microtasks(), self.state.steps());
        f.debug_struct("Job").field("microtasks", &microtasks).field("steps", &steps).finish_non_exhaustive()
    }
}
