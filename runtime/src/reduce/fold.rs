//! Some consecutive rows, folded. Folds of neighbouring rows merge into the fold of them all.

use std::cmp::Ordering;
use std::io;

use cmm_vm::Scalar;

use super::compact::CompactSum;
use super::regular::{Regular, Values};
use super::sum::Sum;
use super::{Cell, Reducer, Reduction};
use crate::job::Version;
use crate::output::write_integer;
use crate::results::convert_whole;
use crate::wire::{DecodeError, Reader, Writer};

/// What a column keeps. Cells mean nothing while there are no rows.
#[derive(Clone, Debug)]
enum Column {
    Count,
    /// For a sum or a mean.
    Sum(CompactSum),
    /// The value furthest to one side, and whether any was floating.
    Extreme(Ordering, Cell, bool),
    /// The value in the row that has been picked.
    Picked(Cell),
}

impl Column {
    fn new(reducer: &Reducer) -> Column {
        match reducer {
            Reducer::Count => Column::Count,
            Reducer::Sum | Reducer::Mean => Column::Sum(CompactSum::ZERO),
            Reducer::Min => Column::Extreme(Ordering::Less, Cell::Whole(0), false),
            Reducer::Max => Column::Extreme(Ordering::Greater, Cell::Whole(0), false),
            Reducer::Argmin | Reducer::Argmax => Column::Picked(Cell::Whole(0)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Fold {
    rows: u64,
    /// If a row is picked, the side that its first column is furthest to.
    pick: Option<Ordering>,
    /// The combination that the picked row is of.
    winner: u64,
    reduction: Reduction,
    /// They are made for the first row, as they may take many megabytes.
    columns: Vec<Column>,
}

impl Fold {
    /// The fold of no rows.
    pub fn new(reduction: &Reduction) -> Fold {
        let pick = match reduction.reducers()[0] {
            Reducer::Argmin => Some(Ordering::Less),
            Reducer::Argmax => Some(Ordering::Greater),
            _ => None,
        };
        Fold { rows: 0, pick, winner: 0, reduction: reduction.clone(), columns: Vec::new() }
    }

    /// The bytes that a wide fold with rows takes at least.
    pub fn min_size(reduction: &Reduction) -> usize {
        reduction.width() * size_of::<Column>()
    }

    /// The same at most, which is when each sum has values of all magnitudes.
    pub fn max_size(reduction: &Reduction) -> usize {
        let sums = reduction.reducers().iter().filter(|reducer| matches!(reducer, Reducer::Sum | Reducer::Mean));
        Fold::min_size(reduction) + sums.count() * Sum::MAX_UNBINNED_BYTES
    }

    pub fn width(&self) -> usize {
        self.reduction.width()
    }

    fn is_binned(&self) -> bool {
        !self.reduction.is_wide()
    }

    #[inline(always)]
    fn make_columns(&mut self) {
        if self.columns.is_empty() {
            self.columns = self.reduction.reducers().iter().map(Column::new).collect();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The combination of the row that has been picked, if one has.
    pub fn winner(&self) -> Option<u64> {
        (self.pick.is_some() && self.rows > 0).then_some(self.winner)
    }

    /// Whether a later row that starts with `leader` takes the place of the one picked so far.
    #[inline(always)]
    fn is_outdone_by(&self, leader: Cell) -> bool {
        match (self.pick, &self.columns[0]) {
            (Some(side), Column::Picked(best)) => self.rows == 0 || leader.beats(*best, side),
            _ => false,
        }
    }

    /// Adds the next row, which is of this combination.
    #[inline(always)]
    pub fn add(&mut self, row: &[Cell], combination: u64) {
        self.make_columns();
        let (first, outdone, is_binned) = (self.rows == 0, self.is_outdone_by(row[0]), self.is_binned());
        self.rows = self.rows.wrapping_add(1);
        if outdone {
            self.winner = combination;
        }
        for (column, &cell) in self.columns.iter_mut().zip(row) {
            match column {
                Column::Sum(sum) => sum.add(cell, is_binned),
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

    /// Adds the rows that a record stream starts with, as long as their types repeat, and gives the rest of it.
    pub fn add_regular<'a>(&mut self, mut stream: &'a [u8], combination: u64) -> &'a [u8] {
        while let Some(rows) = Regular::take(&mut stream, self.width()) {
            self.add_columns(rows.columns(), combination);
        }
        stream
    }

    /// Adds rows that are given as one column for each of the fold's.
    pub fn add_columns<'a>(&mut self, columns: impl Iterator<Item = Values<'a>>, combination: u64) {
        let mut columns = columns.peekable();
        let Some(&leaders) = columns.peek() else { return };
        self.make_columns();
        let contender = self.pick.map(|side| furthest(leaders, side));
        let picked = contender.filter(|&(_, leader)| self.is_outdone_by(leader)).map(|(row, _)| row);
        let (first, is_binned) = (self.rows == 0, self.is_binned());
        self.rows = self.rows.wrapping_add(leaders.count() as u64);
        self.winner = picked.map_or(self.winner, |_| combination);
        for (column, values) in self.columns.iter_mut().zip(columns) {
            match column {
                Column::Sum(sum) => sum.add_all(values, is_binned),
                Column::Extreme(side, best, floating) => {
                    *floating = (*floating && !first) || values.is_floating();
                    let (_, cell) = furthest(values, *side);
                    if first || cell.beats(*best, *side) {
                        *best = cell;
                    }
                }
                Column::Picked(cell) => *cell = picked.map_or(*cell, |row| values.get(row)),
                Column::Count => {}
            }
        }
    }

    /// Adds the rows that follow, folded by the same reduction.
    pub fn merge(&mut self, later: Fold) {
        if later.rows == 0 {
            return;
        }
        if self.rows == 0 {
            *self = later;
            return;
        }
        let outdone = matches!(later.columns[0], Column::Picked(leader) if self.is_outdone_by(leader));
        self.rows = self.rows.saturating_add(later.rows);
        if outdone {
            self.winner = later.winner;
        }
        for (column, later) in self.columns.iter_mut().zip(later.columns) {
            match (column, later) {
                (Column::Sum(sum), Column::Sum(more)) => sum.merge(more),
                (Column::Extreme(side, best, floating), Column::Extreme(_, cell, any_floating)) => {
                    *floating |= any_floating;
                    if cell.beats(*best, *side) {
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
        let take = |column: &mut Column| match column {
            Column::Sum(sum) => Column::Sum(sum.take(true).into()),
            other => other.clone(),
        };
        let columns = if self.is_binned() {
            self.columns.iter_mut().map(take).collect()
        } else {
            std::mem::take(&mut self.columns)
        };
        Fold { columns, rows: std::mem::take(&mut self.rows), reduction: self.reduction.clone(), ..*self }
    }

    /// Whether there is a result, which over no rows only sums and counts have.
    pub fn has_result(&self) -> bool {
        self.rows > 0
            || self.reduction.reducers().iter().all(|reducer| matches!(reducer, Reducer::Count | Reducer::Sum))
    }

    /// Appends the result to a stream of output, and starts again with no rows.
    pub fn finish(&mut self, version: Version, stream: &mut Vec<u8>) {
        self.make_columns();
        let (rows, is_binned) = (std::mem::take(&mut self.rows), self.is_binned());
        for (column, reducer) in self.columns.iter_mut().zip(self.reduction.reducers()) {
            match column {
                Column::Count => write_integer(rows.into(), stream),
                Column::Sum(sum) => {
                    let mut sum = sum.take(is_binned);
                    match (reducer, sum.whole()) {
                        (Reducer::Mean, _) => Cell::Floating(sum.take_quotient(rows)).output(stream),
                        (_, Some(whole)) => write_integer(whole, stream),
                        (_, None) => Cell::Floating(sum.take_quotient(1)).output(stream),
                    }
                }
                Column::Extreme(_, Cell::Whole(whole), true) => {
                    let double = convert_whole((*whole).into(), Scalar::Double, version);
                    double.map_or(Cell::Whole(*whole), Cell::from).output(stream);
                }
                Column::Extreme(_, cell, _) | Column::Picked(cell) => cell.output(stream),
            }
        }
        if !is_binned {
            self.columns = Vec::new();
        }
    }

    /// The bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        let size = |column: &Column| match column {
            Column::Sum(sum) => size_of::<Column>() + sum.heap_size(),
            _ => size_of::<Column>(),
        };
        self.columns.iter().map(size).sum()
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put((self.rows, self.winner))?;
        let unmade = self.reduction.reducers()[self.columns.len()..].iter().map(Column::new);
        self.columns.iter().cloned().chain(unmade).try_for_each(|column| match &column {
            // A byte for every column keeps the memory of a fold in proportion to its stored size.
            Column::Count => writer.put(0_u8),
            Column::Sum(sum) => sum.to_sum().write(writer),
            Column::Extreme(_, cell, floating) => Cell::write(writer, cell).and_then(|()| writer.put(floating)),
            Column::Picked(cell) => Cell::write(writer, cell),
        })
    }

    pub fn read(reader: &mut Reader<'_>, reduction: &Reduction) -> Result<Fold, DecodeError> {
        let mut fold = Fold { rows: reader.get()?, winner: reader.get()?, ..Fold::new(reduction) };
        fold.make_columns();
        for column in &mut fold.columns {
            match column {
                Column::Count => reader.choice(&[()])?,
                Column::Sum(sum) => *sum = Sum::read(reader)?.into(),
                Column::Extreme(_, cell, floating) => (*cell, *floating) = (Cell::read(reader)?, reader.get()?),
                Column::Picked(cell) => *cell = Cell::read(reader)?,
            }
        }
        Ok(fold)
    }
}

/// The first of the values that lie furthest to one side, and its row.
fn furthest(values: Values<'_>, side: Ordering) -> (usize, Cell) {
    let mut best = (0, values.get(0));
    values.for_each(
        #[inline(always)]
        |row, cell| {
            if cell.beats(best.1, side) {
                best = (row, cell);
            }
        },
    );
    best
}

#[cfg(test)]
mod tests {
    use cmm_vm::output::{Record, Records};
    use cmm_vm::{Scalar, Value};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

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
            reducer in select(&Reducer::ALL[..]),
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
