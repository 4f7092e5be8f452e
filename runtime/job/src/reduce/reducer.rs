//! Each reducer: its name, what it keeps of a column, and how that is added to, merged, finished and stored.

use std::cmp::Ordering;
use std::str::FromStr;
use std::{fmt, io};

use cmm_vm::Scalar;
use cmm_vm::summary::{Measures, Total};

use super::cell::Cell;
use super::compact::CompactSum;
use super::histogram::{Bins, Histogram};
use super::moments::{Moments, Spread};
use super::number::Number;
use super::quantile::{Capacity, Probability, Selection, Window};
use super::regular::Values;
use super::sum::Sum;
use crate::codec::{DecodeError, Reader, Writer};
use crate::convert::Exact;
use crate::text::ParseError;
use crate::version::Version;

/// A way to fold a column, or to pick a row. The result does not depend on how the job was shared out.
///
/// Those with parameters are read from text, as in `"quantile:0.99".parse()`.
// No match in this file has an arm for the rest, so the compiler shows what a new one needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reducer {
    /// The exact sum: in 128 bits, or rounded once to `double` if any value is floating.
    Sum,
    /// The mean, as a `double`.
    Mean,
    /// The least value, or NaN if there is one.
    Min,
    /// The greatest value, or NaN if there is one.
    Max,
    /// The number of rows.
    Count,
    /// The first row with the least first column.
    Argmin,
    /// The first row with the greatest first column.
    Argmax,
    /// The variance, which divides by n − 1.
    Var,
    /// The square root of the variance.
    Std,
    /// The standard error of the mean: the square root of the variance over n.
    Stderr,
    /// The exact quantile, between two values as NumPy interpolates by default.
    Quantile(Probability),
    /// The counts of the values below some bins, in each of them, and above them.
    Hist(Bins),
}

impl Reducer {
    /// How each is written.
    pub(crate) const FORMS: &[&str] = &[
        "sum",
        "mean",
        "min",
        "max",
        "count",
        "var",
        "std",
        "stderr",
        "quantile:P",
        "hist:A..B:BINS",
        "argmin",
        "argmax",
    ];

    /// Jobs before version 3 hold a reducer's position here.
    pub(crate) const NUMBERED: &[Reducer] =
        &[Reducer::Sum, Reducer::Mean, Reducer::Min, Reducer::Max, Reducer::Count, Reducer::Argmin, Reducer::Argmax];

    /// What follows the name of an output in that of its result.
    pub(super) fn suffix(self) -> String {
        match self {
            Reducer::Quantile(probability) => format!("quantile_{probability}"),
            _ => self.name().to_owned(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Reducer::Sum => "sum",
            Reducer::Mean => "mean",
            Reducer::Min => "min",
            Reducer::Max => "max",
            Reducer::Count => "count",
            Reducer::Argmin => "argmin",
            Reducer::Argmax => "argmax",
            Reducer::Var => "var",
            Reducer::Std => "std",
            Reducer::Stderr => "stderr",
            Reducer::Quantile(_) => "quantile",
            Reducer::Hist(_) => "hist",
        }
    }

    /// If it picks a row: the side that the first column of that row lies furthest to.
    pub(super) fn picked_side(self) -> Option<Ordering> {
        use Reducer::*;
        match self {
            Argmin => Some(Ordering::Less),
            Argmax => Some(Ordering::Greater),
            Sum | Mean | Min | Max | Count | Var | Std | Stderr | Quantile(_) | Hist(_) => None,
        }
    }

    pub(super) fn has_result_without_rows(self) -> bool {
        use Reducer::*;
        match self {
            Sum | Count | Hist(_) => true,
            Mean | Min | Max | Argmin | Argmax | Var | Std | Stderr | Quantile(_) => false,
        }
    }

    /// How many values its result has.
    pub(super) fn width(self) -> usize {
        if let Reducer::Hist(bins) = self { bins.count() + 2 } else { 1 }
    }

    /// The type of its result for values of this type.
    pub(super) fn result_type(self, values: Scalar) -> Scalar {
        use Reducer::*;
        match self {
            Count | Hist(_) => Scalar::Long,
            Sum | Min | Max | Argmin | Argmax if values.slot_type().is_integer() => Scalar::Long,
            Sum | Min | Max | Argmin | Argmax | Mean | Var | Std | Stderr | Quantile(_) => Scalar::Double,
        }
    }

    /// Adds what a device must work out for it, and tells whether that can take the place of the values.
    pub(super) fn ask_for(self, measures: &mut Measures) -> bool {
        match self {
            Reducer::Count | Reducer::Argmin | Reducer::Argmax => {}
            Reducer::Sum | Reducer::Mean => measures.sum = true,
            Reducer::Min | Reducer::Max => measures.extremes = true,
            Reducer::Var | Reducer::Std | Reducer::Stderr => (measures.sum, measures.squares) = (true, true),
            Reducer::Hist(bins) => measures.edges = bins.lower_edges(),
            Reducer::Quantile(_) => return false,
        }
        true
    }

    /// The most bytes that its accumulator holds beside its own, if its sums have no bins.
    pub(super) fn max_heap_size(self, capacity: Capacity) -> usize {
        match self {
            Reducer::Sum | Reducer::Mean => Sum::MAX_UNBINNED_BYTES,
            Reducer::Var | Reducer::Std | Reducer::Stderr => Moments::MAX_UNBINNED_BYTES,
            Reducer::Quantile(_) => capacity.max_bytes(),
            Reducer::Hist(bins) => 2 * Histogram::heap_size(bins),
            Reducer::Min | Reducer::Max | Reducer::Count | Reducer::Argmin | Reducer::Argmax => 0,
        }
    }
}

impl FromStr for Reducer {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Reducer, ParseError> {
        let (name, parameter) = text.split_once(':').map_or((text, None), |(name, rest)| (name, Some(rest)));
        let plain = Reducer::NUMBERED.iter().chain(&[Reducer::Var, Reducer::Std, Reducer::Stderr]);
        match (name.trim().to_ascii_lowercase().as_str(), parameter) {
            ("quantile", Some(probability)) => probability.parse().map(Reducer::Quantile),
            ("hist", Some(bins)) => bins.parse().map(Reducer::Hist),
            (name, None) if let Some(&reducer) = plain.clone().find(|reducer| reducer.name() == name) => Ok(reducer),
            _ => Err(ParseError::not_among(text, Reducer::FORMS)),
        }
    }
}

impl fmt::Display for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reducer::Quantile(probability) => write!(f, "{}:{probability}", self.name()),
            Reducer::Hist(bins) => write!(f, "{}:{bins}", self.name()),
            _ => f.pad(self.name()),
        }
    }
}

/// Why an accumulator has no result.
pub(super) enum Unfinished {
    /// A quantile needs another pass.
    Narrowed(Window),
    NanInHistogram,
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
        best: PackedCell,
        has_floating: bool,
    },
    /// The value in the row that has been picked.
    Picked(Cell),
    Moments(Box<Moments>),
    Selection(Box<Selection>),
    Histogram(Box<Histogram>),
}

// A row may have a million of them.
const _: () = assert!(size_of::<Accumulator>() <= 24);

/// A cell that is aligned loosely enough to share an accumulator with two flags.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(4))]
pub(super) struct PackedCell(Cell);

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
    pub fn new(reducer: Reducer, capacity: Capacity) -> Accumulator {
        let extreme = |side| Accumulator::Extreme { side, best: PackedCell(Cell::Whole(0)), has_floating: false };
        match reducer {
            Reducer::Count => Accumulator::Count,
            Reducer::Sum | Reducer::Mean => Accumulator::Sum(CompactSum::ZERO),
            Reducer::Min => extreme(Ordering::Less),
            Reducer::Max => extreme(Ordering::Greater),
            Reducer::Argmin | Reducer::Argmax => Accumulator::Picked(Cell::Whole(0)),
            Reducer::Var | Reducer::Std | Reducer::Stderr => Accumulator::Moments(Box::new(Moments::new())),
            Reducer::Quantile(_) => Accumulator::Selection(Box::new(Selection::new(capacity))),
            Reducer::Hist(bins) => Accumulator::Histogram(Box::new(Histogram::new(bins))),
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
                if row.are_first || cell.beats(best.0, *side) {
                    best.0 = cell;
                }
            }
            Accumulator::Picked(picked) if row.picked.is_some() => *picked = cell,
            Accumulator::Picked(_) | Accumulator::Count => {}
            Accumulator::Moments(moments) => moments.add(cell, row.uses_bins),
            Accumulator::Selection(selection) => selection.add(cell),
            Accumulator::Histogram(histogram) => histogram.add(cell),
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
            Accumulator::Moments(moments) => moments.add_all(values, rows.uses_bins, None),
            Accumulator::Selection(selection) => selection.add_all(values),
            Accumulator::Histogram(histogram) => values.for_each(
                #[inline(always)]
                |_, cell| histogram.add(cell),
            ),
        }
    }

    /// Takes a part of what a device has worked out of some rows.
    pub fn add_total(&mut self, total: Total, rows: NewRows) {
        match (self, total) {
            (Accumulator::Sum(sum), _) => CompactSum::of_total(total).into_iter().for_each(|more| sum.merge(more)),
            (extreme @ Accumulator::Extreme { .. }, Total::Extremes([least, greatest])) => {
                extreme.add(least.into(), rows);
                extreme.add(greatest.into(), NewRows { are_first: false, ..rows });
            }
            (Accumulator::Moments(moments), _) => moments.add_total(total),
            (Accumulator::Histogram(histogram), Total::InBin { edges, count }) => histogram.add_count(edges, count),
            (
                Accumulator::Count | Accumulator::Picked(_) | Accumulator::Extreme { .. } | Accumulator::Histogram(_),
                _,
            ) => {}
            (Accumulator::Selection(_), _) => unreachable!("a quantile needs the values"),
        }
    }

    /// Gives the same values to each of several.
    pub fn add_to_all(accumulators: &mut [Accumulator], values: Values<'_>, rows: NewRows) {
        let mut rest = accumulators;
        if let [Accumulator::Sum(sum), Accumulator::Moments(moments), ..] = rest {
            moments.add_all(values, rows.uses_bins, Some(sum));
            rest = &mut rest[2..];
        }
        rest.iter_mut().for_each(|accumulator| accumulator.add_all(values, rows));
    }

    /// Takes the accumulator of the rows that follow. Both have rows, and are of one reducer.
    pub fn merge(&mut self, later: Accumulator, is_later_picked: bool) {
        match (self, later) {
            (Accumulator::Sum(sum), Accumulator::Sum(more)) => sum.merge(more),
            (
                Accumulator::Extreme { side, best, has_floating },
                Accumulator::Extreme { best: PackedCell(cell), has_floating: later_has_floating, .. },
            ) => {
                *has_floating |= later_has_floating;
                if cell.beats(best.0, *side) {
                    best.0 = cell;
                }
            }
            (Accumulator::Picked(picked), Accumulator::Picked(cell)) if is_later_picked => *picked = cell,
            (Accumulator::Picked(_) | Accumulator::Count, _) => {}
            (Accumulator::Moments(moments), Accumulator::Moments(more)) => moments.merge(*more),
            (Accumulator::Selection(selection), Accumulator::Selection(more)) => selection.merge(*more),
            (Accumulator::Histogram(histogram), Accumulator::Histogram(more)) => histogram.merge(&more),
            (Accumulator::Sum(_) | Accumulator::Extreme { .. } | Accumulator::Moments(_), _)
            | (Accumulator::Selection(_) | Accumulator::Histogram(_), _) => unreachable!("both are of one reducer"),
        }
    }

    /// Gives what it has taken so far, and starts again. It keeps its bins.
    pub fn take(&mut self) -> Accumulator {
        match self {
            Accumulator::Sum(sum) => Accumulator::Sum(sum.take(true).into()),
            Accumulator::Moments(moments) => Accumulator::Moments(Box::new(moments.take())),
            Accumulator::Selection(selection) => Accumulator::Selection(Box::new(selection.take())),
            Accumulator::Histogram(histogram) => Accumulator::Histogram(Box::new(histogram.take())),
            // The first row that these are given next replaces what they hold.
            Accumulator::Count | Accumulator::Extreme { .. } | Accumulator::Picked(_) => self.clone(),
        }
    }

    /// Gives each value of the result over so many rows, and starts again.
    pub fn finish(
        &mut self,
        reducer: Reducer,
        rows: u64,
        version: Version,
        mut give: impl FnMut(Number),
    ) -> Result<(), Unfinished> {
        match (self, reducer) {
            (Accumulator::Count, _) => give(Number::Whole(rows.into())),
            (Accumulator::Sum(sum), Reducer::Mean) => give(Number::Floating(sum.take(true).take_quotient(rows))),
            (Accumulator::Sum(sum), _) => give(Number::of_sum(sum.take(true))),
            (&mut Accumulator::Extreme { best: PackedCell(Cell::Whole(whole)), has_floating: true, .. }, _) => {
                let double = Exact::Whole(whole.into()).to_value_in(version, Scalar::Double);
                give(double.map_or(Cell::Whole(whole), Cell::from).into());
            }
            (&mut (Accumulator::Extreme { best: PackedCell(cell), .. } | Accumulator::Picked(cell)), _) => {
                give(cell.into());
            }
            (Accumulator::Moments(moments), _) => {
                let spread = match reducer {
                    Reducer::Std => Spread::Deviation,
                    Reducer::Stderr => Spread::StandardError,
                    _ => Spread::Variance,
                };
                give(Number::Floating(moments.take().spread(rows, spread)));
            }
            (Accumulator::Selection(selection), Reducer::Quantile(probability)) => {
                give(Number::Floating(selection.take().quantile(probability, rows).map_err(Unfinished::Narrowed)?));
            }
            (Accumulator::Selection(_), _) => unreachable!("only a quantile selects"),
            (Accumulator::Histogram(histogram), _) => {
                let histogram = histogram.take();
                let counts = histogram.counts().ok_or(Unfinished::NanInHistogram)?;
                counts.iter().for_each(|&count| give(Number::Whole(count.into())));
            }
        }
        Ok(())
    }

    /// The bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        match self {
            Accumulator::Sum(sum) => sum.heap_size(),
            Accumulator::Moments(moments) => moments.heap_size(),
            Accumulator::Selection(selection) => selection.heap_size(),
            Accumulator::Histogram(histogram) => Histogram::heap_size(histogram.bins()),
            Accumulator::Count | Accumulator::Extreme { .. } | Accumulator::Picked(_) => 0,
        }
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        match self {
            // A byte for every column keeps the memory of a fold in proportion to its stored size.
            Accumulator::Count => writer.put(0_u8),
            Accumulator::Sum(sum) => sum.to_sum().write(writer),
            Accumulator::Extreme { best, has_floating, .. } => {
                Cell::write(writer, &{ best.0 }).and_then(|()| writer.put(has_floating))
            }
            Accumulator::Picked(cell) => Cell::write(writer, cell),
            Accumulator::Moments(moments) => moments.write(writer),
            Accumulator::Selection(selection) => selection.write(writer),
            Accumulator::Histogram(histogram) => histogram.write(writer),
        }
    }

    pub fn read(reader: &mut Reader<'_>, reducer: Reducer, capacity: Capacity) -> Result<Accumulator, DecodeError> {
        Ok(match Accumulator::new(reducer, capacity) {
            Accumulator::Count => reader.choice(&[()]).map(|()| Accumulator::Count)?,
            Accumulator::Sum(_) => Accumulator::Sum(Sum::read(reader)?.into()),
            Accumulator::Extreme { side, .. } => {
                Accumulator::Extreme { side, best: PackedCell(Cell::read(reader)?), has_floating: reader.get()? }
            }
            Accumulator::Picked(_) => Accumulator::Picked(Cell::read(reader)?),
            Accumulator::Moments(_) => Accumulator::Moments(Box::new(Moments::read(reader)?)),
            Accumulator::Selection(_) => Accumulator::Selection(Box::new(Selection::read(reader, capacity)?)),
            Accumulator::Histogram(empty) => Accumulator::Histogram(Box::new(Histogram::read(reader, empty.bins())?)),
        })
    }
}
