//! Takes results in the job's order, and completes the rows and combinations that were shared between chunks.

use cmm_vm::output::Record;

use super::parts::{JobFailure, ResultPart, Results};
use crate::job::Job;
use crate::reduce::{Cell, Fold};

/// Output, in whole records.
pub enum Delivery<'a> {
    /// As the microtasks wrote it.
    Stream(&'a [u8]),
    /// Reduced rows.
    Rows(&'a [u8]),
}

/// What the delivered results have left open.
#[derive(Clone, Debug)]
pub struct ResultCollector {
    /// The rows of the current combination, if the job is reduced.
    pub(super) fold: Option<Fold>,
    /// The first values of the next row.
    pub(super) row: Vec<Cell>,
    pub(super) steps: u64,
    pub(super) failure: Option<JobFailure>,
}

impl ResultCollector {
    /// For a round that so many steps have led up to.
    pub fn new(job: &Job, steps: u64) -> ResultCollector {
        ResultCollector { fold: job.reduction().map(Fold::new), row: Vec::new(), steps, failure: None }
    }

    /// The steps of the microtasks that have been delivered to their ends, in this round and before.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// What has ended the job early, if anything has.
    pub fn failure(&self) -> Option<&JobFailure> {
        self.failure.as_ref()
    }

    /// Takes the next results.
    pub fn collect<E>(
        &mut self,
        job: &Job,
        results: Results,
        mut deliver: impl FnMut(Delivery<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.steps = self.steps.saturating_add(results.steps);
        for part in results.parts {
            match (part, &mut self.fold) {
                _ if self.failure.is_some() => break,
                (ResultPart::Stream(bytes), _) => deliver(Delivery::Stream(&bytes))?,
                (ResultPart::Rows(bytes), _) => deliver(Delivery::Rows(&bytes))?,
                (ResultPart::JobFailure(failure), _) => self.failure = Some(failure),
                (ResultPart::Fold(later), Some(fold)) => fold.merge(later),
                (ResultPart::Loose(cells, combination), Some(fold)) => {
                    self.row.extend(cells);
                    if self.row.len() >= fold.width() {
                        fold.add(&self.row, combination);
                        self.row.clear();
                    }
                }
                (ResultPart::Close(combination), _) => self.close(combination, job, &mut deliver)?,
                (ResultPart::Fold(_) | ResultPart::Loose(..), None) => {}
            }
        }
        Ok(())
    }

    /// Ends a combination of a reduced job, and delivers its row.
    pub fn close<E>(
        &mut self,
        combination: u64,
        job: &Job,
        mut deliver: impl FnMut(Delivery<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(fold) = &mut self.fold else { return Ok(()) };
        let mut row = Vec::new();
        self.failure = write_row(job, combination, fold, &mut row).err();
        deliver(Delivery::Rows(&row))
    }
}

/// Appends a fold's result to a stream, led by its combination if it has one. The fold starts again with no rows.
pub(super) fn write_row(job: &Job, combination: u64, fold: &mut Fold, stream: &mut Vec<u8>) -> Result<(), JobFailure> {
    if !fold.has_result() {
        return Err(JobFailure::NoRows { combination });
    }
    let mut values = Vec::new();
    if let Some(leading) = if job.is_overall() { fold.winner() } else { Some(combination) } {
        job.combination(leading, &mut values);
    }
    values.into_iter().for_each(|value| Record::Value(value).write(stream));
    fold.finish(job.version(), stream);
    Ok(())
}
