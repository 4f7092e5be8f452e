//! Tells whether a job could have a larger grain, and makes the small jobs that show what that would save.

use std::sync::Arc;

use super::pieces::has_upper;
use super::{Job, JobData};
use crate::error::JobError;
use crate::options::JobOptions;

impl Job {
    /// The grain, if the program accepts a larger one. A grain of 1 that was asked for is taken as needed.
    pub fn adjustable_grain(&self) -> Option<u64> {
        let is_needed = self.0.options.grain.as_ref().is_some_and(|grain| grain.to_integer() == Some(1));
        self.0.pieces.whole_grain().filter(|_| has_upper(self.module().keywords()) && !is_needed)
    }

    /// The first `count` pieces of this round's first combination as an unreduced job, perhaps joined into one piece.
    /// The job must have more pieces than that. Its stored form is not that of the sample, so it serves only to be run.
    pub fn sample(&self, count: u64, joined: bool) -> Result<Job, JobError> {
        let plan = &*self.alone(0, false)?.0;
        let pieces = plan.pieces.first(count, joined);
        let options = JobOptions { overall: false, only: None, ..plan.options.clone() };
        Job::rebound(JobData {
            options,
            pieces,
            combinations: 1,
            reduction: None,
            hash: Arc::default(),
            ..plan.clone()
        })
    }
}
