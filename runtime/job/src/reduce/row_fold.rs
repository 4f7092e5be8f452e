//! Some consecutive rows, folded.

use std::cmp::Ordering;
use std::io;

use cmm_vm::output::Key;
use cmm_vm::summary::{Summary, Total};

use super::cell::Cell;
use super::finished::Finished;
use super::plan::Plan;
use super::reducer::{Accumulator, NewRows};
use super::reduction::Reduction;
use super::regular::{UniformRows, Values};
use crate::codec::{DecodeError, Reader, Writer};
use crate::results::JobFailure;

/// An accumulator for each reducer of each column, and the number of rows that they have taken.
#[derive(Clone, Debug)]
pub struct RowFold {
    rows: u64,
    /// If a row is picked, the side that it is furthest to, and in which column.
    pick: Option<(Ordering, usize)>,
    /// The combination that the picked row is of.
    winner: u64,
    pub(super) reduction: Reduction,
    /// They are made for the first row, as they may take many megabytes.
    accumulators: Vec<Accumulator>,
}

impl RowFold {
    pub(super) fn new(reduction: &Reduction) -> RowFold {
        let pick = match reduction.plan() {
            Plan::Rows { groups, leader, .. } => groups[0][0].picked_side().map(|side| (side, *leader)),
            Plan::Named(_) => None,
        };
        RowFold { rows: 0, pick, winner: 0, reduction: reduction.clone(), accumulators: Vec::new() }
    }

    fn make_accumulators(&mut self) {
        if self.accumulators.is_empty() {
            let (capacity, reducers) = (self.reduction.capacity(), self.reduction.groups().flatten());
            self.accumulators.reserve_exact(self.reduction.reducers());
            self.accumulators.extend(reducers.map(|&reducer| Accumulator::new(reducer, capacity)));
        }
    }

    /// Readies the accumulators, if this is the first row.
    #[inline(always)]
    fn begin(&mut self, combination: u64) {
        if self.rows > 0 {
            return;
        }
        self.make_accumulators();
        if self.reduction.has_quantiles() {
            for (position, accumulator) in self.accumulators.iter_mut().enumerate() {
                self.reduction.aim(accumulator, self.reduction.quantile_id(combination, position, 0));
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The combination of the row that has been picked, if one has.
    pub(super) fn winner(&self) -> Option<u64> {
        (self.pick.is_some() && self.rows > 0).then_some(self.winner)
    }

    /// Whether a later row with this value in the leading column takes the place of the one picked so far.
    #[inline(always)]
    fn would_pick(&self, (side, column): (Ordering, usize), leader: Cell) -> bool {
        self.rows == 0 || self.accumulators[column].picked().is_some_and(|best| leader.beats(best, side))
    }

    /// Counts so many new rows of a combination, of which one may have been picked.
    #[inline(always)]
    fn count_rows(&mut self, count: usize, picked: Option<usize>, combination: u64) -> NewRows {
        let rows = NewRows { are_first: self.rows == 0, picked, uses_bins: !self.reduction.is_wide() };
        self.rows = self.rows.wrapping_add(count as u64);
        if picked.is_some() {
            self.winner = combination;
        }
        rows
    }

    /// Gives each accumulator its column.
    #[inline(always)]
    fn distribute<T: Copy>(&mut self, columns: impl Iterator<Item = T>, mut add: impl FnMut(&mut Accumulator, T)) {
        let mut accumulators = self.accumulators.iter_mut();
        if self.reduction.reducers() == self.reduction.width() {
            return accumulators.zip(columns).for_each(|(accumulator, column)| add(accumulator, column));
        }
        for (reducers, column) in self.reduction.groups().zip(columns) {
            accumulators.by_ref().take(reducers.len()).for_each(|accumulator| add(accumulator, column));
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, row: &[Cell], combination: u64) {
        self.begin(combination);
        let picked = self.pick.filter(|&pick| self.would_pick(pick, row[pick.1])).map(|_| 0);
        let new = self.count_rows(1, picked, combination);
        self.distribute(row.iter().copied(), |accumulator, cell| accumulator.add(cell, new));
    }

    pub(super) fn add_regular<'a>(&mut self, mut stream: &'a [u8], combination: u64) -> &'a [u8] {
        while let Some(rows) = UniformRows::take(&mut stream, self.reduction.width()) {
            self.add_columns(rows.columns(), combination);
        }
        stream
    }

    pub(super) fn add_columns<'a>(&mut self, columns: impl Iterator<Item = Values<'a>> + Clone, combination: u64) {
        let Some(leaders) = columns.clone().nth(self.pick.map_or(0, |(_, column)| column)) else { return };
        self.begin(combination);
        let picked = self.pick.and_then(|pick| {
            let (row, leader) = leaders.furthest(pick.0);
            self.would_pick(pick, leader).then_some(row)
        });
        let new = self.count_rows(leaders.count(), picked, combination);
        self.distribute(columns, |accumulator, values| accumulator.add_all(values, new));
    }

    pub(super) fn add_summary(&mut self, summary: &Summary, combination: u64) {
        let count_of = |(_, total): &(Key, Total)| if let Total::Count(count) = total { *count } else { 0 };
        let count: u64 = summary.totals.iter().map(count_of).sum();
        if count == 0 {
            return;
        }
        if self.pick.is_some() {
            self.add(&summary.picked.iter().map(|value| Cell::from(*value)).collect::<Vec<_>>(), combination);
            self.rows = self.rows.wrapping_add(count - 1);
            return;
        }
        self.begin(combination);
        let new = self.count_rows(count as usize, None, combination);
        let mut rest = &mut self.accumulators[..];
        let of_column = |reducers: &[_]| rest.split_off_mut(..reducers.len()).expect("each reducer has an accumulator");
        let mut columns: Vec<_> = self.reduction.groups().map(of_column).collect();
        for &(Key::Element(column, _) | Key::Axis(column, _), total) in &summary.totals {
            columns[column as usize].iter_mut().for_each(|accumulator| accumulator.add_total(total, new));
        }
    }

    pub(super) fn merge(&mut self, later: RowFold) {
        if later.rows == 0 {
            return;
        }
        if self.rows == 0 {
            *self = later;
            return;
        }
        let wins = |pick: (Ordering, usize)| {
            later.accumulators[pick.1].picked().is_some_and(|leader| self.would_pick(pick, leader))
        };
        let is_later_picked = self.pick.is_some_and(wins);
        self.rows = self.rows.saturating_add(later.rows);
        if is_later_picked {
            self.winner = later.winner;
        }
        for (accumulator, later) in self.accumulators.iter_mut().zip(later.accumulators) {
            accumulator.merge(later, is_later_picked);
        }
    }

    pub(super) fn take(&mut self) -> RowFold {
        let accumulators = match self.reduction.is_wide() {
            true => std::mem::take(&mut self.accumulators),
            false => self.accumulators.iter_mut().map(Accumulator::take).collect(),
        };
        RowFold { accumulators, rows: std::mem::take(&mut self.rows), reduction: self.reduction.clone(), ..*self }
    }

    pub(super) fn finish(&mut self, finished: &mut Finished<'_>) -> Result<(), JobFailure> {
        if self.rows == 0 && !self.reduction.groups().flatten().all(|reducer| reducer.has_result_without_rows()) {
            return Err(JobFailure::NoRows { combination: finished.combination });
        }
        self.make_accumulators();
        let (rows, reducers) = (std::mem::take(&mut self.rows), self.reduction.groups().flatten());
        for (position, (accumulator, &reducer)) in self.accumulators.iter_mut().zip(reducers).enumerate() {
            let result = accumulator.finish(reducer, rows, finished.version, |number| number.output(finished.rows));
            finished.note(result, self.reduction.quantile_id(finished.combination, position, 0))?;
        }
        if self.reduction.is_wide() {
            self.accumulators = Vec::new();
        }
        Ok(())
    }

    pub(super) fn heap_size(&self) -> usize {
        self.accumulators.iter().map(|accumulator| size_of::<Accumulator>() + accumulator.heap_size()).sum()
    }

    pub(super) fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put((self.rows, self.winner))?;
        self.accumulators.iter().try_for_each(|accumulator| accumulator.write(writer))?;
        let mut unmade = self.reduction.groups().flatten().skip(self.accumulators.len());
        unmade.try_for_each(|&reducer| Accumulator::new(reducer, self.reduction.capacity()).write(writer))
    }

    pub(super) fn read(reader: &mut Reader<'_>, reduction: &Reduction) -> Result<RowFold, DecodeError> {
        let (rows, winner) = reader.get()?;
        let mut accumulators = Vec::with_capacity(reduction.reducers());
        for &reducer in reduction.groups().flatten() {
            accumulators.push(Accumulator::read(reader, reducer, reduction.capacity())?);
        }
        Ok(RowFold { rows, winner, accumulators, ..RowFold::new(reduction) })
    }
}
