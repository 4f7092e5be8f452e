//! A job as the bytes of a checkpoint.

use cmm_runtime::checkpoint;

use crate::floating::in_standard_mode;
use crate::{Error, Job};

impl Job {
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
}
