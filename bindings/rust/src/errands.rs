//! Runs the errands of a job that another process leads.

use cmm_runtime::remote::{ErrandError, ErrandRunner};

use crate::floating::in_standard_mode;
use crate::{Error, Job};

/// The other end of a [`Courier`](cmm_runtime::remote::Courier).
pub struct Errands(ErrandRunner);

impl Errands {
    /// For the job with [these bytes](Job::to_bytes), on the engine with this name.
    pub fn new(job: &[u8], engine: &str) -> Result<Errands, Error> {
        let job = Job::from_bytes(job)?.state.job().clone();
        Ok(Errands(ErrandRunner::new(job, engine.parse().map_err(Error::refused)?)))
    }

    /// Gives an errand's answer.
    pub fn run(&self, errand: &[u8]) -> Result<Vec<u8>, Error> {
        in_standard_mode(|| self.0.run(errand)).map_err(|error| match error {
            ErrandError::Run(error) => Error::of_run(error),
            other => Error::Unavailable(other.to_string()),
        })
    }
}
