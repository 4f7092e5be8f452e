//! The reducers of a whole row.

use std::fmt;
use std::sync::Arc;

use super::reducer::Reducer;
use crate::error::JobError;

/// The most columns in a reduced row. Every worker keeps a fold for each.
const MAX_COLUMNS: usize = 1 << 20;

/// A reducer for each column. One that picks a row stands in all.
#[derive(Clone, Debug)]
pub struct Reduction(Arc<[Reducer]>);

impl Reduction {
    pub fn new(reducers: &[Reducer], columns: Option<usize>) -> Result<Option<Reduction>, JobError> {
        let columns = columns.unwrap_or(reducers.len());
        match reducers {
            [] => Ok(None),
            _ if columns > MAX_COLUMNS => Err(JobError::TooManyColumns(MAX_COLUMNS)),
            [for_all] => Ok(Some(Reduction(vec![*for_all; columns].into()))),
            _ if reducers.iter().any(|reducer| reducer.picked_side().is_some()) => Err(JobError::RowReducerNotAlone),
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
        self.0[0].picked_side().is_some()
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
