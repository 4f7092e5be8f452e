//! Why a driver's run has no outcome.

use std::path::PathBuf;

use cmm_job::{Explain, ExtendError, PlacementError, Spelling};
use cmm_runtime::{RunError, checkpoint};

/// Why a driver's run has no outcome. `E` is its client's own error.
#[derive(Debug)]
pub enum DriverError<E> {
    /// The client has stopped it.
    Client(E),
    /// This checkpoint cannot be read or written.
    Checkpoint(PathBuf, checkpoint::Error),
    /// This checkpoint holds another job.
    OtherJob(PathBuf),
    /// This checkpoint holds the job with fewer runs, and cannot be given more.
    MoreRuns(PathBuf, ExtendError),
    /// This checkpoint holds the job with so many runs, which are more than are asked for.
    FewerRuns(PathBuf, u64),
    /// The job may not go to the providers that were asked for.
    Placement(PlacementError),
    /// The job's zone cannot be used, for this reason.
    Zone(String),
    /// The server or the swarm cannot be used, with an exit status and the cause.
    Server(u8, String),
    /// The run itself has failed.
    Run(RunError),
}

impl<E> DriverError<E> {
    /// The exit status on the command line: 2 if the job or a file is at fault, 4 if something ran out or is missing.
    pub fn status(&self) -> u8 {
        match self {
            DriverError::Server(status, _) => *status,
            DriverError::Run(error) => error.status(),
            _ => 2,
        }
    }

    /// Whether the output before the failure has been given, as it is before a trap.
    pub fn leaves_output(&self) -> bool {
        matches!(self, DriverError::Run(RunError::PartialNamedRow { .. }))
    }
}

impl<E> Explain for DriverError<E> {
    fn explain(&self, spelling: Spelling) -> String {
        use DriverError::*;
        match self {
            Client(_) => "the receiver of the output has stopped the run".into(),
            Checkpoint(path, checkpoint::Error::Read(error)) => format!("cannot read {}: {error}", path.display()),
            Checkpoint(path, checkpoint::Error::Write(error)) => {
                format!("cannot write the checkpoint {}: {error}", path.display())
            }
            Checkpoint(path, error) => format!("{}: {error}", path.display()),
            OtherJob(path) => format!(
                "{}: this is the checkpoint of another job: its source, inputs, split, seed, draws, columns, \
                 reduction or rounds differ",
                path.display()
            ),
            MoreRuns(path, cause) => format!(
                "{}: this job cannot be given more {} and keep the digits of one long job: {cause}",
                path.display(),
                spelling.option("runs")
            ),
            FewerRuns(path, held) => {
                format!(
                    "{}: this checkpoint holds the job with {held} runs, and can be given more but not fewer",
                    path.display()
                )
            }
            Placement(error) => error.explain(spelling),
            Zone(cause) => format!("the job's zone is refused: {cause}"),
            Server(_, cause) => cause.clone(),
            Run(error) => error.explain(spelling),
        }
    }
}
