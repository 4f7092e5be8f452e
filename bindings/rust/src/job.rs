//! A job, at its start or where it was paused.

use std::fmt;

use cmm_job::JobState;

use crate::Program;

/// A program with its inputs and split, at its start or where it was [paused](crate::Error::Paused). Running it does not
/// change it, and gives the same output, trap and steps whatever the [`Options`](crate::Options).
#[derive(Clone)]
pub struct Job {
    pub(crate) program: Program,
    pub(crate) state: JobState,
    /// What comes before the state, and has not been streamed.
    pub(crate) output: Vec<u8>,
    pub(crate) has_streamed: bool,
}

impl Job {
    pub(crate) fn program_of(state: &JobState) -> Program {
        Program::new(state.job().module().clone(), String::new(), None)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (microtasks, steps) = (self.state.job().microtasks(), self.state.steps());
        f.debug_struct("Job").field("microtasks", &microtasks).field("steps", &steps).finish_non_exhaustive()
    }
}
