//! Each reducer: its name, what it keeps of a column, and how that is added to, merged, finished and stored.

use std::cmp::Ordering;
use std::str::FromStr;
use std::{fmt, io};

use cmm_vm::Scalar;

use super::cell::Cell;
use super::compact::CompactSum;
use super::regular::Values;
use super::sum::Sum;
use crate::codec::{DecodeError, Reader, Writer};
use crate::convert::Exact;
use crate::output::write_integer;
use crate::text::{ParseError, choose};
use crate::version::Version;

/// Declares the enum with its names, so that no list can lack a reducer.
macro_rules! reducers {
    ($($(#[$doc:meta])+ $reducer:ident = $name:literal,)+) => {
        /// A way to fold a column, or to pick a row. The result does not depend on how the job was shared out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reducer {
            $($(#[$doc])+ $reducer,)+
        }

        impl Reducer {
            pub(crate) const ALL: &[Reducer] = &[$(Reducer::$reducer),+];
            pub(crate) const NAMES: &[&str] = &[$($name),+];
        }
    };
}

// Stored jobs hold a reducer's position here, so a new one goes at the end. No match in this file has an arm for the rest.
reducers! {
    /// The exact sum: in 128 bits, or rounded once to `double` if any value is floating.
    Sum = "sum",
    /// The mean, as a `double`.
    Mean = "mean",
    /// The least value, or NaN if there is one.
    Min = "min",
    /// The greatest value, or NaN if there is one.
    Max = "max",
    /// The number of rows.
    Count = "count",
    /// The first row with the least first column.
    Argmin = "argmin",
    /// The first row with the greatest first column.
    Argmax = "argmax",
}

impl Reducer {
    fn name(self) -> &'static str {
        Reducer::NAMES[self as usize]
    }

    /// If it picks a row: the side that the first column of that row lies furthest to.
    pub(super) fn picked_side(self) -> Option<Ordering> {
        match self {
            Reducer::Argmin => Some(Ordering::Less),
            Reducer::Argmax => Some(Ordering::Greater),
            Reducer::Sum | Reducer::Mean | Reducer::Min | Reducer::Max | Reducer::Count => None,
        }
    }

    pub(super) fn has_result_without_rows(self) -> bool {
        match self {
            Reducer::Sum | Reducer::Count => true,
            Reducer::Mean | Reducer::Min | Reducer::Max | Reducer::Argmin | Reducer::Argmax => false,
        }
    }

    /// The most bytes that its accumulator holds beside its own, if it has no bins.
    pub(super) fn max_heap_size(self) -> usize {
        match self {
            Reducer::Sum | Reducer::Mean => Sum::MAX_UNBINNED_BYTES,
            Reducer::Min | Reducer::Max | Reducer::Count | Reducer::Argmin | Reducer::Argmax => 0,
        }
    }
}

impl FromStr for Reducer {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Reducer, ParseError> {
        choose(text, Reducer::ALL, Reducer::name)
    }
}

impl fmt::Display for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a reducer keeps of one column. Its cells mean nothing while there are no rows.
#[derive(Clone, Debug)]
pub(super) enum Accumulator {
    Count,
    /// For a sum or a mean.
    Sum(CompactSum),
    /// The value that lies furthest to one side.
    Extreme {
        side: Ordering,
        best: Cell,
        has_floating: bool,
    },
    /// The value in the row that has been picked.
    Picked(Cell),
}

/// What an accumulator must know of the fold that it is in, as it takes more rows.
#[derive(Clone, Copy)]
pub(super) struct NewRows {
    /// Whether the fold had no rows before.
    pub are_first: bool,
    /// Which of them takes the place of the row that was picked so far, if any does.
    pub picked: Option<usize>,
    /// Whether sums may take memory for bins, which make them faster.
    pub uses_bins: bool,
}

impl Accumulator {
    pub fn new(reducer: Reducer) -> Accumulator {
        let extreme = |side| Accumulator::Extreme { side, best: Cell::Whole(0), has_floating: false };
        match reducer {
            Reducer::Count => Accumulator::Count,
            Reducer::Sum | Reducer::Mean => Accumulator::Sum(CompactSum::ZERO),
            Reducer::Min => extreme(Ordering::Less),
            Reducer::Max => extreme(Ordering::Greater),
            Reducer::Argmin | Reducer::Argmax => Accumulator::Picked(Cell::Whole(0)),
        }
    }

    /// Its value in the row that has been picked, if its reducer picks one.
    pub fn picked(&self) -> Option<Cell> {
        if let Accumulator::Picked(cell) = self { Some(*cell) } else { None }
    }

    /// Takes the value of one row.
    #[inline(always)]
    pub fn add(&mut self, cell: Cell, row: NewRows) {
        match self {
            Accumulator::Sum(sum) => sum.add(cell, row.uses_bins),
            Accumulator::Extreme { side, best, has_floating } => {
                *has_floating = (*has_floating && !row.are_first) || matches!(cell, Cell::Floating(_));
                if row.are_first || cell.beats(*best, *side) {
                    *best = cell;
                }
            }
            Accumulator::Picked(picked) if row.picked.is_some() => *picked = cell,
            Accumulator::Picked(_) | Accumulator::Count => {}
        }
    }

    /// Takes the values of many rows, which have one type.
    pub fn add_all(&mut self, values: Values<'_>, rows: NewRows) {
        match self {
            Accumulator::Sum(sum) => sum.add_all(values, rows.uses_bins),
            Accumulator::Extreme { side, .. } => {
                let (_, furthest) = values.furthest(*side);
                self.add(furthest, rows);
            }
            Accumulator::Picked(cell) => *cell = rows.picked.map_or(*cell, |row| values.get(row)),
            Accumulator::Count => {}
        }
    }

    /// Takes the accumulator of the rows that follow. Both have rows, and are of one reducer.
    pub fn merge(&mut self, later: Accumulator, is_later_picked: bool) {
        match (self, later) {
            (Accumulator::Sum(sum), Accumulator::Sum(more)) => sum.merge(more),
            (
                Accumulator::Extreme { side, best, has_floating },
                Accumulator::Extreme { best: cell, has_floating: later_has_floating, .. },
            ) => {
                *has_floating |= later_has_floating;
                if cell.beats(*best, *side) {
                    *best = cell;
                }
            }
            (Accumulator::Picked(picked), Accumulator::Picked(cell)) if is_later_picked => *picked = cell,
            (Accumulator::Picked(_) | Accumulator::Count, _) => {}
            (Accumulator::Sum(_) | Accumulator::Extreme { .. }, _) => unreachable!("both are of one reducer"),
        }
    }

    /// Gives what it has taken so far, and starts again. It keeps its bins.
    pub fn take(&mut self) -> Accumulator {
        match self {
            Accumulator::Sum(sum) => Accumulator::Sum(sum.take(true).into()),
            // The first row that these are given next replaces what they hold.
            Accumulator::Count | Accumulator::Extreme { .. } | Accumulator::Picked(_) => self.clone(),
        }
    }

    /// Appends the result over so many rows to a stream of output, and starts again.
    pub fn finish(&mut self, reducer: Reducer, rows: u64, uses_bins: bool, version: Version, stream: &mut Vec<u8>) {
        match self {
            Accumulator::Count => write_integer(rows.into(), stream),
            Accumulator::Sum(sum) => {
                let mut sum = sum.take(uses_bins);
                match (reducer, sum.whole()) {
                    (Reducer::Mean, _) => Cell::Floating(sum.take_quotient(rows)).output(stream),
                    (Reducer::Sum, Some(whole)) => write_integer(whole, stream),
                    (Reducer::Sum, None) => Cell::Floating(sum.take_quotient(1)).output(stream),
                    (Reducer::Min | Reducer::Max | Reducer::Count | Reducer::Argmin | Reducer::Argmax, _) => {
                        unreachable!("it keeps no sum")
                    }
                }
            }
            Accumulator::Extreme { best: Cell::Whole(whole), has_floating: true, .. } => {
                let double = Exact::Whole((*whole).into()).to_value_in(version, Scalar::Double);
                double.map_or(Cell::Whole(*whole), Cell::from).output(stream);
            }
            Accumulator::Extreme { best: cell, .. } | Accumulator::Picked(cell) => cell.output(stream),
        }
    }

    /// The bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        match self {
            Accumulator::Sum(sum) => sum.heap_size(),
            Accumulator::Count | Accumulator::Extreme { .. } | Accumulator::Picked(_) => 0,
        }
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        match self {
            // A byte for every column keeps the memory of a fold in proportion to its stored size.
            Accumulator::Count => writer.put(0_u8),
            Accumulator::Sum(sum) => sum.to_sum().write(writer),
            Accumulator::Extreme { best, has_floating, .. } => {
                Cell::write(writer, best).and_then(|()| writer.put(has_floating))
            }
            Accumulator::Picked(cell) => Cell::write(writer, cell),
        }
    }

    pub fn read(reader: &mut Reader<'_>, reducer: Reducer) -> Result<Accumulator, DecodeError> {
        Ok(match Accumulator::new(reducer) {
            Accumulator::Count => reader.choice(&[()]).map(|()| Accumulator::Count)?,
            Accumulator::Sum(_) => Accumulator::Sum(Sum::read(reader)?.into()),
            Accumulator::Extreme { side, .. } => {
                Accumulator::Extreme { side, best: Cell::read(reader)?, has_floating: reader.get()? }
            }
            Accumulator::Picked(_) => Accumulator::Picked(Cell::read(reader)?),
        })
    }
}
