//! A value of a result.

use super::cell::Cell;
use super::sum::Sum;
use crate::output::write_integer;

/// An exact sum of integers may need more than 64 bits.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Whole(i128),
    Floating(f64),
}

impl From<Cell> for Number {
    fn from(cell: Cell) -> Number {
        match cell {
            Cell::Whole(value) => Number::Whole(value.into()),
            Cell::Floating(value) => Number::Floating(value),
        }
    }
}

impl Number {
    pub fn of_sum(mut sum: Sum) -> Number {
        sum.whole().map_or_else(|| Number::Floating(sum.take_quotient(1)), Number::Whole)
    }

    /// Appends it to a stream of output.
    pub fn output(self, stream: &mut Vec<u8>) {
        match self {
            Number::Whole(value) => write_integer(value, stream),
            Number::Floating(value) => Cell::Floating(value).output(stream),
        }
    }
}
