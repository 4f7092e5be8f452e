//! A job: a module with its inputs, split, seed, limits and reduction, checked and fixed.

mod builder;
mod describe;
mod each;
mod encode;
mod error;
mod parameters;
mod pieces;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use cmm_vm::{Instance, Limits, Value, VerifiedModule};

pub use builder::{InputValue, JobBuilder};
pub use each::Each;
pub use error::JobError;
pub(crate) use parameters::Parameters;

use crate::reduce::Reduction;
use each::Axis;
use pieces::{Cut, Pieces};

/// How the output is grouped into rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Columns {
    /// So many values make a row.
    Count(usize),
    /// A row has a value for each of these names.
    Named(Vec<String>),
}

impl Columns {
    fn count(&self) -> usize {
        match self {
            Columns::Count(count) => *count,
            Columns::Named(names) => names.len(),
        }
    }
}

/// What the job gives an input.
#[derive(Clone, Debug)]
enum Given {
    Scalar(Value),
    Array(Arc<Vec<u8>>),
    /// The values of the axis with this number.
    Varied(usize),
}

#[derive(Debug)]
struct Plan {
    instance: Arc<Instance>,
    /// For each of the module's inputs.
    given: Vec<Option<Given>>,
    axes: Vec<Axis>,
    cut: Cut,
    pieces: Pieces,
    combinations: u64,
    seed: u64,
    columns: Option<Columns>,
    reduction: Option<Reduction>,
    hash: OnceLock<[u8; 32]>,
}

/// All that decides a run's output, trap and steps. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Job(Arc<Plan>);

impl Job {
    /// Starts a job of one microtask, with no inputs given.
    pub fn builder(module: Arc<VerifiedModule>) -> JobBuilder {
        JobBuilder::new(module)
    }

    /// The program.
    pub fn module(&self) -> &Arc<VerifiedModule> {
        self.0.instance.module()
    }

    /// The program with the job's arrays and limits.
    pub fn instance(&self) -> &Arc<Instance> {
        &self.0.instance
    }

    /// How many microtasks the split makes.
    pub fn microtasks(&self) -> u64 {
        self.0.combinations * self.0.pieces.count
    }

    /// What each microtask may use.
    pub fn limits(&self) -> Limits {
        self.0.instance.limits()
    }

    /// The columns as they were given.
    pub fn columns(&self) -> Option<&Columns> {
        self.0.columns.as_ref()
    }

    /// Whether the rows are folded.
    pub fn is_reduced(&self) -> bool {
        self.0.reduction.is_some()
    }

    /// How many values make a row of the delivered output, if it has rows. A reduced row starts with its combination.
    pub fn row_width(&self) -> Option<usize> {
        match &self.0.reduction {
            Some(reduction) => Some(self.0.axes.len() + reduction.width()),
            None => self.0.columns.as_ref().map(Columns::count),
        }
    }

    /// The names for a row of the delivered output, if the columns are named.
    pub fn header(&self) -> Option<Vec<String>> {
        let Some(Columns::Named(names)) = &self.0.columns else { return None };
        let leading = self.0.axes.iter().filter(|_| self.is_reduced()).map(|axis| self.name_of(axis));
        Some(leading.chain(names).cloned().collect())
    }

    /// Whether a state of one fits the other: it is this job, or one with the same hash, module and limits.
    pub(crate) fn is_same_as(&self, other: &Job) -> bool {
        let settings = |job: &Job| (job.hash(), job.limits(), job.instance().debug(), job.module().module().to_bytes());
        Arc::ptr_eq(&self.0, &other.0) || settings(self) == settings(other)
    }

    pub(crate) fn reduction(&self) -> Option<&Reduction> {
        self.0.reduction.as_ref()
    }

    /// How many combinations of values the varied inputs have: 1 if there are none.
    pub(crate) fn combinations(&self) -> u64 {
        self.0.combinations
    }

    /// How many microtasks each combination has.
    pub(crate) fn pieces(&self) -> u64 {
        self.0.pieces.count
    }

    /// Puts the values of a combination that the job has into `values`.
    pub(crate) fn combination(&self, mut number: u64, values: &mut Vec<Value>) {
        values.clear();
        for axis in self.0.axes.iter().rev() {
            values.push(axis.value(number % axis.count));
            number /= axis.count;
        }
        values.reverse();
    }

    fn name_of(&self, axis: &Axis) -> &String {
        &self.module().inputs()[axis.input].name
    }
}
