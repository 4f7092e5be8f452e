//! Some consecutive rows, folded. Folds of neighbouring rows merge into the fold of them all.

use std::cmp::Ordering;
use std::io;

use super::cell::Cell;
use super::reducer::{Accumulator, NewRows};
use super::reduction::Reduction;
use super::regular::{UniformRows, Values};
use crate::codec::{DecodeError, Reader, Writer};
use crate::version::Version;

/// An accumulator for each column of a reduction, and the number of rows that they have taken.
#[derive(Clone, Debug)]
pub struct Fold {
    rows: u64,
    /// If a row is picked, the side that its first column is furthest to.
    pick: Option<Ordering>,
    /// The combination that the picked row is of.
    winner: u64,
    reduction: Reduction,
    /// They are made for the first row, as they may take many megabytes.
    columns: Vec<Accumulator>,
}

impl Fold {
    /// The bytes that a wide fold with rows takes at least.
    pub fn min_size(reduction: &Reduction) -> usize {
        reduction.width() * size_of::<Accumulator>()
    }

    /// The same at most, which is when each sum has values of all magnitudes.
    pub fn max_size(reduction: &Reduction) -> usize {
        Fold::min_size(reduction) + reduction.reducers().iter().map(|reducer| reducer.max_heap_size()).sum::<usize>()
    }

    /// The fold of no rows.
    pub(crate) fn new(reduction: &Reduction) -> Fold {
        let pick = reduction.reducers()[0].picked_side();
        Fold { rows: 0, pick, winner: 0, reduction: reduction.clone(), columns: Vec::new() }
    }

    pub(crate) fn width(&self) -> usize {
        self.reduction.width()
    }

    fn uses_bins(&self) -> bool {
        !self.reduction.is_wide()
    }

    #[inline(always)]
    fn make_columns(&mut self) {
        if self.columns.is_empty() {
            self.columns = self.reduction.reducers().iter().copied().map(Accumulator::new).collect();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The combination of the row that has been picked, if one has.
    pub(crate) fn winner(&self) -> Option<u64> {
        (self.pick.is_some() && self.rows > 0).then_some(self.winner)
    }

    /// Whether a later row that starts with `leader` takes the place of the one picked so far.
    #[inline(always)]
    fn would_pick(&self, leader: Cell) -> bool {
        match (self.pick, self.columns[0].picked()) {
            (Some(side), Some(best)) => self.rows == 0 || leader.beats(best, side),
            _ => false,
        }
    }

    /// Counts so many new rows of a combination, of which one may have been picked.
    #[inline(always)]
    fn count_rows(&mut self, count: usize, picked: Option<usize>, combination: u64) -> NewRows {
        let rows = NewRows { are_first: self.rows == 0, picked, uses_bins: self.uses_bins() };
        self.rows = self.rows.wrapping_add(count as u64);
        if picked.is_some() {
            self.winner = combination;
        }
        rows
    }

    /// Adds the next row, which is of this combination.
    #[inline(always)]
    pub(crate) fn add(&mut self, row: &[Cell], combination: u64) {
        self.make_columns();
        let new = self.count_rows(1, self.would_pick(row[0]).then_some(0), combination);
        for (column, &cell) in self.columns.iter_mut().zip(row) {
            column.add(cell, new);
        }
    }

    /// Adds the rows that a record stream starts with, as long as their types repeat, and gives the rest of it.
    pub(crate) fn add_regular<'a>(&mut self, mut stream: &'a [u8], combination: u64) -> &'a [u8] {
        while let Some(rows) = UniformRows::take(&mut stream, self.width()) {
            self.add_columns(rows.columns(), combination);
        }
        stream
    }

    /// Adds rows that are given as one column for each of the fold's.
    pub(crate) fn add_columns<'a>(&mut self, columns: impl Iterator<Item = Values<'a>>, combination: u64) {
        let mut columns = columns.peekable();
        let Some(&leaders) = columns.peek() else { return };
        self.make_columns();
        let contender = self.pick.map(|side| leaders.furthest(side));
        let picked = contender.filter(|&(_, leader)| self.would_pick(leader)).map(|(row, _)| row);
        let new = self.count_rows(leaders.count(), picked, combination);
        for (column, values) in self.columns.iter_mut().zip(columns) {
            column.add_all(values, new);
        }
    }

    /// Adds the rows that follow, folded by the same reduction.
    pub(crate) fn merge(&mut self, later: Fold) {
        if later.rows == 0 {
            return;
        }
        if self.rows == 0 {
            *self = later;
            return;
        }
        let is_later_picked = later.columns[0].picked().is_some_and(|leader| self.would_pick(leader));
        self.rows = self.rows.saturating_add(later.rows);
        if is_later_picked {
            self.winner = later.winner;
        }
        for (column, later) in self.columns.iter_mut().zip(later.columns) {
            column.merge(later, is_later_picked);
        }
    }

    /// Gives the fold so far, and starts again with no rows.
    pub(crate) fn take(&mut self) -> Fold {
        let columns = if self.uses_bins() {
            self.columns.iter_mut().map(Accumulator::take).collect()
        } else {
            std::mem::take(&mut self.columns)
        };
        Fold { columns, rows: std::mem::take(&mut self.rows), reduction: self.reduction.clone(), ..*self }
    }

    /// Whether there is a result, which over no rows only some reducers have.
    pub(crate) fn has_result(&self) -> bool {
        self.rows > 0 || self.reduction.reducers().iter().all(|reducer| reducer.has_result_without_rows())
    }

    /// Appends the result to a stream of output, and starts again with no rows.
    pub(crate) fn finish(&mut self, version: Version, stream: &mut Vec<u8>) {
        self.make_columns();
        let (rows, uses_bins) = (std::mem::take(&mut self.rows), self.uses_bins());
        for (column, &reducer) in self.columns.iter_mut().zip(self.reduction.reducers()) {
            column.finish(reducer, rows, uses_bins, version, stream);
        }
        if !uses_bins {
            self.columns = Vec::new();
        }
    }

    /// The bytes that it holds beside its own.
    pub(crate) fn heap_size(&self) -> usize {
        self.columns.iter().map(|column| size_of::<Accumulator>() + column.heap_size()).sum()
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put((self.rows, self.winner))?;
        self.columns.iter().try_for_each(|column| column.write(writer))?;
        let without_columns = &self.reduction.reducers()[self.columns.len()..];
        without_columns.iter().try_for_each(|&reducer| Accumulator::new(reducer).write(writer))
    }

    pub(crate) fn read(reader: &mut Reader<'_>, reduction: &Reduction) -> Result<Fold, DecodeError> {
        let (rows, winner) = reader.get()?;
        let mut columns = Vec::with_capacity(reduction.width());
        for &reducer in reduction.reducers() {
            columns.push(Accumulator::read(reader, reducer)?);
        }
        Ok(Fold { rows, winner, columns, ..Fold::new(reduction) })
    }
}

#[cfg(test)]
mod tests {
    use cmm_vm::output::{Record, Records};
    use cmm_vm::{Scalar, Value};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::reduce::Reducer;

    /// Few different values, so that ties, NaNs and zeros of both signs are common.
    fn value(scalar: Scalar, choice: usize) -> Value {
        let floating = [0.0, -0.0, 1.5, -2.0, 1e30, 0.1, f64::INFINITY, f64::NAN][choice];
        match scalar {
            Scalar::Float => Value::Float(floating as f32),
            Scalar::Double => Value::Double(floating),
            _ => Value::from_bits(scalar, [0, 1, 2, -2, 7, 200, i64::MAX, i64::MIN][choice] as u64),
        }
    }

    proptest! {
        #[test]
        fn runs_of_rows_fold_as_single_rows_do(
            reducer in select(Reducer::ALL),
            width in 1..4_usize,
            variety in 1..=8_usize,
            runs in prop::collection::vec(
                ([select(&Scalar::ALL[..]), select(&Scalar::ALL[..]), select(&Scalar::ALL[..])],
                 prop::collection::vec([0..8_usize, 0..8, 0..8], 1..12)),
                1..5,
            ),
        ) {
            let reduction = Reduction::new(&[reducer], Some(width)).unwrap().unwrap();
            let (mut single, mut regular, mut stream) = (Fold::new(&reduction), Fold::new(&reduction), Vec::new());
            for (scalars, rows) in runs {
                for choices in rows {
                    let row: Vec<_> = (0..width).map(|at| value(scalars[at], choices[at] % variety)).collect();
                    row.iter().for_each(|&value| Record::Value(value).write(&mut stream));
                    single.add(&row.into_iter().map(Cell::from).collect::<Vec<_>>(), 0);
                }
            }
            let mut records = Records::new(&stream);
            while !records.rest().is_empty() {
                records = Records::new(regular.add_regular(records.rest(), 0));
                let cell = |record| if let Record::Value(value) = record { Cell::from(value) } else { unreachable!() };
                let row: Vec<_> = records.by_ref().take(width).map(cell).collect();
                if !row.is_empty() {
                    regular.add(&row, 0);
                }
            }
            let [single, regular] = [single, regular].map(|mut fold| {
                let mut result = Vec::new();
                fold.finish(Version::NEWEST, &mut result);
                result
            });
            prop_assert_eq!(single, regular);
        }
    }
}
