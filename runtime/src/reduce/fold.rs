//! Some consecutive rows, folded. Folds of neighbouring rows merge into the fold of them all.

use std::cmp::Ordering;
use std::io;

use super::sum::Sum;
use super::{Cell, Reducer, Reduction};
use crate::output::write_integer;
use crate::wire::{DecodeError, Reader, Writer};

/// What a column keeps. Cells mean nothing while there are no rows.
#[derive(Clone, Debug)]
enum Column {
    Count,
    Sum(Sum),
    Mean(Sum),
    /// The value furthest to one side, and whether any was floating.
    Extreme(Ordering, Cell, bool),
    /// The value in the row that has been picked.
    Picked(Cell),
}

#[derive(Clone, Debug)]
pub(crate) struct Fold {
    rows: u64,
    /// If a row is picked, the side that its first column is furthest to.
    pick: Option<Ordering>,
    columns: Vec<Column>,
}

impl Fold {
    /// The fold of no rows.
    pub fn new(reduction: &Reduction) -> Fold {
        let column = |reducer: &Reducer| match reducer {
            Reducer::Count => Column::Count,
            Reducer::Sum => Column::Sum(Sum::default()),
            Reducer::Mean => Column::Mean(Sum::default()),
            Reducer::Min => Column::Extreme(Ordering::Less, Cell::Whole(0), false),
            Reducer::Max => Column::Extreme(Ordering::Greater, Cell::Whole(0), false),
            Reducer::Argmin | Reducer::Argmax => Column::Picked(Cell::Whole(0)),
        };
        let pick = match reduction.reducers()[0] {
            Reducer::Argmin => Some(Ordering::Less),
            Reducer::Argmax => Some(Ordering::Greater),
            _ => None,
        };
        Fold { rows: 0, pick, columns: reduction.reducers().iter().map(column).collect() }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Whether a later row that starts with `leader` takes the place of the one picked so far.
    #[inline(always)]
    fn is_outdone_by(&self, leader: Cell) -> bool {
        match (self.pick, &self.columns[0]) {
            (Some(side), Column::Picked(best)) => self.rows == 0 || leader.beats(*best, side),
            _ => false,
        }
    }

    /// Adds the next row.
    #[inline(always)]
    pub fn add(&mut self, row: &[Cell]) {
        let (first, outdone) = (self.rows == 0, self.is_outdone_by(row[0]));
        self.rows = self.rows.wrapping_add(1);
        for (column, &cell) in self.columns.iter_mut().zip(row) {
            match column {
                Column::Sum(sum) | Column::Mean(sum) => sum.add(cell),
                Column::Extreme(side, best, floating) => {
                    *floating = (*floating && !first) || matches!(cell, Cell::Floating(_));
                    if first || cell.beats(*best, *side) {
                        *best = cell;
                    }
                }
                Column::Picked(picked) if outdone => *picked = cell,
                Column::Picked(_) | Column::Count => {}
            }
        }
    }

    /// Adds the rows that follow, folded by the same reduction.
    pub fn merge(&mut self, later: Fold) {
        if later.rows == 0 {
            return;
        }
        let first = self.rows == 0;
        let outdone = matches!(later.columns[0], Column::Picked(leader) if self.is_outdone_by(leader));
        self.rows = self.rows.saturating_add(later.rows);
        for (column, later) in self.columns.iter_mut().zip(later.columns) {
            match (column, later) {
                (Column::Sum(sum) | Column::Mean(sum), Column::Sum(more) | Column::Mean(more)) => sum.merge(more),
                (Column::Extreme(side, best, floating), Column::Extreme(_, cell, any_floating)) => {
                    *floating = (*floating && !first) || any_floating;
                    if first || cell.beats(*best, *side) {
                        *best = cell;
                    }
                }
                (Column::Picked(picked), Column::Picked(cell)) if outdone => *picked = cell,
                _ => {}
            }
        }
    }

    /// Gives the fold so far, and starts again with no rows.
    pub fn take(&mut self) -> Fold {
        let columns = self.columns.iter_mut().map(|column| match column {
            Column::Sum(sum) => Column::Sum(sum.take()),
            Column::Mean(sum) => Column::Mean(sum.take()),
            other => other.clone(),
        });
        Fold { columns: columns.collect(), rows: std::mem::take(&mut self.rows), pick: self.pick }
    }

    /// Whether there is a result, which over no rows only sums and counts have.
    pub fn has_result(&self) -> bool {
        self.rows > 0 || self.columns.iter().all(|column| matches!(column, Column::Count | Column::Sum(_)))
    }

    /// Appends the result to a stream of output, and starts again with no rows.
    pub fn finish(&mut self, stream: &mut Vec<u8>) {
        let rows = std::mem::take(&mut self.rows);
        for column in &mut self.columns {
            match column {
                Column::Count => write_integer(rows.into(), stream),
                Column::Sum(sum) if sum.whole().is_some() => write_integer(sum.take().whole().unwrap_or(0), stream),
                Column::Sum(sum) => Cell::Floating(sum.take_quotient(1)).output(stream),
                Column::Mean(sum) => Cell::Floating(sum.take_quotient(rows)).output(stream),
                Column::Extreme(_, cell, true) => Cell::Floating(cell.to_double()).output(stream),
                Column::Extreme(_, cell, false) | Column::Picked(cell) => cell.output(stream),
            }
        }
    }

    /// The bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        let size = |column: &Column| match column {
            Column::Sum(sum) | Column::Mean(sum) => size_of::<Column>() + sum.heap_size(),
            _ => size_of::<Column>(),
        };
        self.columns.iter().map(size).sum()
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put(self.rows)?;
        self.columns.iter().try_for_each(|column| match column {
            // A byte for every column keeps the memory of a fold in proportion to its stored size.
            Column::Count => writer.put(0_u8),
            Column::Sum(sum) | Column::Mean(sum) => sum.write(writer),
            Column::Extreme(_, cell, floating) => Cell::write(writer, cell).and_then(|()| writer.put(floating)),
            Column::Picked(cell) => Cell::write(writer, cell),
        })
    }

    pub fn read(reader: &mut Reader<'_>, reduction: &Reduction) -> Result<Fold, DecodeError> {
        let mut fold = Fold { rows: reader.get()?, ..Fold::new(reduction) };
        for column in &mut fold.columns {
            match column {
                Column::Count => reader.choice(&[()])?,
                Column::Sum(sum) | Column::Mean(sum) => *sum = Sum::read(reader)?,
                Column::Extreme(_, cell, floating) => (*cell, *floating) = (Cell::read(reader)?, reader.get()?),
                Column::Picked(cell) => *cell = Cell::read(reader)?,
            }
        }
        Ok(fold)
    }
}
