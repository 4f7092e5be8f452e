//! A job and its options, as hosts in other languages put them together: by name, from text.

use cmm_job::options::{self, AllOptions};

use crate::driver::ExecutorHandle;
use crate::floating::in_standard_mode;
use crate::{Error, Input, Job, JobBuilder, Options, Program};

/// Unlike a [`JobBuilder`], it refuses each mistake at once, and is then unchanged.
#[derive(Clone)]
pub struct JobSpec {
    job: JobBuilder,
    options: AllOptions,
    executor: Option<ExecutorHandle>,
}

impl JobSpec {
    /// A job of one microtask, with no inputs given.
    pub fn new(program: &Program) -> JobSpec {
        JobSpec { job: program.job(), options: AllOptions::default(), executor: None }
    }

    /// As [`JobBuilder::input`].
    pub fn input(&mut self, name: &str, value: &(impl Input + ?Sized)) -> Result<(), Error> {
        self.job.try_input(name, value)
    }

    /// As [`JobBuilder::each`].
    pub fn each(&mut self, name: &str, values: &(impl Input + ?Sized)) -> Result<(), Error> {
        self.job.try_each(name, values)
    }

    /// Sets an option of the table. The result is false if there is none with this keyword.
    pub fn set(&mut self, name: &str, text: &str) -> Result<bool, Error> {
        let Some(row) = options::find(name) else { return Ok(false) };
        in_standard_mode(|| row.set_keyword(&mut self.options, text)).map_err(Error::Refused)?;
        Ok(true)
    }

    /// Makes an executor one of the run's providers.
    pub fn use_executor(&mut self, executor: ExecutorHandle) {
        self.executor = Some(executor);
    }

    /// Whether the job is kept in a file, so that a pause loses nothing.
    pub fn is_saved(&self) -> bool {
        self.options.run.checkpoint.is_some()
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.job.program
    }

    /// Checks the whole.
    pub fn finish(self) -> Result<(Job, Options), Error> {
        let JobSpec { mut job, options, executor } = self;
        let mut checked = options.clone();
        if executor.is_some() {
            // These two mean something for an executor too, and so need no server.
            (checked.server.no_local, checked.server.any_zone) = (false, false);
            if options.server.no_local
                && (options.run.engine.is_some_and(|engine| engine.is_gpu()) || options.run.device.is_some())
            {
                return Err(Error::refused(
                    "an executor uses CPUs; for this machine's device to work too, set `no_local` to false",
                ));
            }
        }
        checked.check().map_err(Error::refused)?;
        job.job.options = options.job;
        Ok((job.build()?, Options { run: options.run, server: options.server, executor, ..Options::new() }))
    }
}
