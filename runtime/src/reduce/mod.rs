//! Reductions: the ways to fold rows into one, with a result that does not depend on how the rows were shared out.

mod cell;
mod compact;
mod fold;
mod regular;
mod sum;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use cell::Cell;
pub(crate) use fold::Fold;
#[cfg(feature = "jit")]
pub(crate) use regular::Values;

use crate::{JobError, ParseError};

/// The most columns in a reduced row. Every worker keeps a fold for each.
const MOST_COLUMNS: usize = 1 << 20;

/// A way to fold a column, or to pick a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reducer {
    /// The exact sum: in 128 bits, or rounded once to `double` if any value is floating.
    Sum,
    /// The sum as a `double`, over the number of rows.
    Mean,
    /// The least value, or NaN if there is one.
    Min,
    /// The greatest value, or NaN if there is one.
    Max,
    /// The number of rows.
    Count,
    /// The first row whose first column is what `Min` gives.
    Argmin,
    /// The first row whose first column is what `Max` gives.
    Argmax,
}

impl Reducer {
    /// Every reducer, in the order of its number in stored formats.
    pub(crate) const ALL: [Reducer; 7] = {
        use Reducer::*;
        [Sum, Mean, Min, Max, Count, Argmin, Argmax]
    };

    fn name(self) -> &'static str {
        ["sum", "mean", "min", "max", "count", "argmin", "argmax"][self as usize]
    }

    fn picks_a_row(self) -> bool {
        matches!(self, Reducer::Argmin | Reducer::Argmax)
    }
}

impl FromStr for Reducer {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Reducer, ParseError> {
        let known = Reducer::ALL.into_iter().find(|reducer| reducer.name().eq_ignore_ascii_case(text.trim()));
        known.ok_or_else(|| ParseError::new(text, "one of sum, mean, min, max, count, argmin and argmax"))
    }
}

impl fmt::Display for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A reducer for each column. One that picks a row stands in all.
#[derive(Clone, Debug)]
pub(crate) struct Reduction(Arc<[Reducer]>);

impl Reduction {
    pub fn new(reducers: &[Reducer], columns: Option<usize>) -> Result<Option<Reduction>, JobError> {
        let columns = columns.unwrap_or(reducers.len());
        match reducers {
            [] => Ok(None),
            _ if columns > MOST_COLUMNS => Err(JobError::TooManyColumns(MOST_COLUMNS)),
            [for_all] => Ok(Some(Reduction(vec![*for_all; columns].into()))),
            _ if reducers.iter().any(|reducer| reducer.picks_a_row()) => Err(JobError::RowReducerNotAlone),
            _ if reducers.len() != columns => Err(JobError::ReducersAndColumns { reducers: reducers.len(), columns }),
            _ => Ok(Some(Reduction(reducers.into()))),
        }
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Whether memory counts for more than speed, so that the sums do without bins.
    pub fn is_wide(&self) -> bool {
        self.width() > 4096
    }

    pub fn reducers(&self) -> &[Reducer] {
        &self.0
    }

    pub fn picks_a_row(&self) -> bool {
        self.0[0].picks_a_row()
    }

    /// A list that gives this reduction again, with the job's columns.
    pub fn as_written(&self) -> &[Reducer] {
        if self.picks_a_row() { &self.0[..1] } else { &self.0 }
    }
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, rest) = (self.0[0], &self.0[1..]);
        write!(f, "{first}")?;
        if rest.iter().any(|&other| other != first) {
            rest.iter().try_for_each(|other| write!(f, ",{other}"))?;
        }
        Ok(())
    }
}
