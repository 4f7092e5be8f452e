//! The output of some consecutive microtasks, folded. Folds of neighbours merge into the fold of them all.

use std::io;

use cmm_vm::summary::Summary;

use super::cell::Cell;
use super::finished::Finished;
use super::named_fold::NamedFold;
use super::plan::Plan;
use super::reducer::Accumulator;
use super::reduction::Reduction;
use super::regular::Values;
use super::row_fold::RowFold;
use crate::codec::{DecodeError, Reader, Writer};
use crate::results::JobFailure;

/// What the accumulators of a [`Reduction`] have taken so far.
#[derive(Clone, Debug)]
pub enum Fold {
    /// Of rows.
    Rows(RowFold),
    /// Of named outputs, for which a row is a key and a value.
    Named(NamedFold),
}

impl Fold {
    /// The bytes that a wide fold with rows takes at least.
    pub fn min_size(reduction: &Reduction) -> usize {
        reduction.reducers() * size_of::<Accumulator>()
    }

    /// The same at most, which is when each sum has values of all magnitudes.
    pub fn max_size(reduction: &Reduction) -> usize {
        let heap_sizes = reduction.groups().flatten().map(|reducer| reducer.max_heap_size(reduction.capacity()));
        heap_sizes.fold(Fold::min_size(reduction), usize::saturating_add)
    }

    /// The fold of no rows.
    pub(crate) fn new(reduction: &Reduction) -> Fold {
        match reduction.plan() {
            Plan::Rows { .. } => Fold::Rows(RowFold::new(reduction)),
            Plan::Named(_) => Fold::Named(NamedFold::new(reduction)),
        }
    }

    pub(crate) fn width(&self) -> usize {
        let (Fold::Rows(RowFold { reduction, .. }) | Fold::Named(NamedFold { reduction, .. })) = self;
        reduction.width()
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Fold::Rows(fold) => fold.is_empty(),
            Fold::Named(fold) => fold.is_empty(),
        }
    }

    /// The combination of the row that has been picked, if one has.
    pub(crate) fn winner(&self) -> Option<u64> {
        if let Fold::Rows(fold) = self { fold.winner() } else { None }
    }

    /// Adds the next row, which is of this combination. What is not reduced goes onto `kept`.
    #[inline(always)]
    pub(crate) fn add(&mut self, row: &[Cell], combination: u64, kept: &mut Vec<u8>) {
        match self {
            Fold::Rows(fold) => fold.add(row, combination),
            Fold::Named(fold) => fold.add(row, combination, kept),
        }
    }

    /// Adds the rows that a record stream starts with, as long as that is quick, and gives the rest of it.
    pub(crate) fn add_regular<'a>(&mut self, stream: &'a [u8], combination: u64, kept: &mut Vec<u8>) -> &'a [u8] {
        match self {
            Fold::Rows(fold) => fold.add_regular(stream, combination),
            Fold::Named(fold) => fold.add_regular(stream, combination, kept),
        }
    }

    /// Adds rows that are given as one column for each of the fold's. Nothing may be kept of them.
    pub(crate) fn add_columns(&mut self, columns: &[Values<'_>], combination: u64) {
        match (self, columns) {
            (Fold::Rows(fold), _) => fold.add_columns(columns.iter().copied(), combination),
            (Fold::Named(fold), &[keys, values]) => fold.add_columns(keys, values, combination),
            (Fold::Named(_), _) => unreachable!("a row is a key and a value"),
        }
    }

    /// Adds rows that a device has summarised by the reduction's [plan](Reduction::summary_plan).
    pub(crate) fn add_summary(&mut self, summary: &Summary, combination: u64) {
        match self {
            Fold::Rows(fold) => fold.add_summary(summary, combination),
            Fold::Named(fold) => fold.add_summary(summary, combination),
        }
    }

    /// Adds the rows that follow, folded by the same reduction.
    pub(crate) fn merge(&mut self, later: Fold) {
        match (self, later) {
            (Fold::Rows(fold), Fold::Rows(later)) => fold.merge(later),
            (Fold::Named(fold), Fold::Named(later)) => fold.merge(later),
            _ => unreachable!("both are of one reduction"),
        }
    }

    /// Gives the fold so far, and starts again with no rows.
    pub(crate) fn take(&mut self) -> Fold {
        match self {
            Fold::Rows(fold) => Fold::Rows(fold.take()),
            Fold::Named(fold) => Fold::Named(fold.take()),
        }
    }

    /// Fails if it can have no result, whatever follows.
    pub(crate) fn check(&self) -> Result<(), JobFailure> {
        if let Fold::Named(fold) = self { fold.check() } else { Ok(()) }
    }

    /// Gives the result, and starts again with no rows.
    pub(crate) fn finish(&mut self, finished: &mut Finished<'_>) -> Result<(), JobFailure> {
        match self {
            Fold::Rows(fold) => fold.finish(finished),
            Fold::Named(fold) => fold.finish(finished),
        }
    }

    /// The bytes of the additions to tallies that are still only listed.
    pub(crate) fn list_size(&self) -> usize {
        if let Fold::Named(fold) = self { fold.list_size() } else { 0 }
    }

    /// The bytes that it holds beside its own.
    pub(crate) fn heap_size(&self) -> usize {
        match self {
            Fold::Rows(fold) => fold.heap_size(),
            Fold::Named(fold) => fold.heap_size(),
        }
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        match self {
            Fold::Rows(fold) => fold.write(writer),
            Fold::Named(fold) => fold.write(writer),
        }
    }

    pub(crate) fn read(reader: &mut Reader<'_>, reduction: &Reduction) -> Result<Fold, DecodeError> {
        match reduction.plan() {
            Plan::Rows { .. } => RowFold::read(reader, reduction).map(Fold::Rows),
            Plan::Named(_) => NamedFold::read(reader, reduction).map(Fold::Named),
        }
    }
}
