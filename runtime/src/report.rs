//! How a run has ended.

use cmm_job::results::JobFailure;
use cmm_job::{Job, JobState};
use cmm_vm::Trap;

use crate::error::RunError;
use crate::stats::Stats;

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every microtask has finished.
    Done,
    /// A microtask has trapped, and all lower ones have finished.
    Trapped {
        /// Its number.
        microtask: u64,
        /// What happened, and where.
        trap: Box<Trap>,
    },
    /// It was asked to pause.
    Paused,
}

/// The end of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// How it ended.
    pub outcome: Outcome,
    /// The work done.
    pub stats: Stats,
    /// Where the job stands.
    pub state: JobState,
}

impl Outcome {
    /// Of a job that has ended.
    pub(crate) fn at_end(job: &Job, failure: Option<&JobFailure>) -> Result<Outcome, RunError> {
        match failure.cloned() {
            None => Ok(Outcome::Done),
            Some(JobFailure::Trap { microtask, trap }) => Ok(Outcome::Trapped { microtask, trap }),
            Some(JobFailure::Text) => Err(RunError::ReducedText),
            Some(JobFailure::PartialRow { microtask, values }) => {
                let columns = job.microtask_row_width();
                Err(match job.is_reduced() {
                    true => RunError::PartialRow { microtask, values, columns },
                    false => RunError::PartialNamedRow { microtask, values, columns },
                })
            }
            Some(JobFailure::NoRows { combination }) => Err(RunError::NoRows { of: place(job, combination) }),
            Some(JobFailure::NoValues { combination, name }) => {
                Err(RunError::NoValues { name, of: place(job, combination) })
            }
            Some(JobFailure::NanInHistogram { combination }) => {
                Err(RunError::NanInHistogram { of: place(job, combination) })
            }
            Some(JobFailure::ShapesDiffer { name }) => Err(RunError::ShapesDiffer(name)),
            Some(JobFailure::TooManyElements { name, limit }) => Err(RunError::TooManyElements { name, limit }),
            Some(JobFailure::PassesDiffer) => Err(RunError::PassesDiffer),
        }
    }
}

/// Which combination and round a message is about, as in " for k=3 in round 2".
fn place(job: &Job, combination: u64) -> String {
    let values = if job.is_overall() { Vec::new() } else { job.assignments(combination) };
    let mut place = if values.is_empty() { String::new() } else { format!(" for {}", values.join(", ")) };
    if job.rounds() > 1 {
        place += &format!(" in round {}", job.round());
    }
    place
}
