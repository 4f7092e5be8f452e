//! A value as reductions see it, and the order that they put values in.

use std::cmp::Ordering;
use std::io;

use cmm_vm::output::Record;
use cmm_vm::{Scalar, Value};

use crate::codec::{DecodeError, Reader, Writer};

/// A value of a row. Widening to one of these loses nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell {
    Whole(i64),
    Floating(f64),
}

impl From<Value> for Cell {
    #[inline(always)]
    fn from(value: Value) -> Cell {
        match value {
            Value::Bool(value) => Cell::Whole(value.into()),
            Value::Char(value) => Cell::Whole(value.into()),
            Value::Int(value) => Cell::Whole(value.into()),
            Value::Long(value) => Cell::Whole(value),
            Value::Float(value) => Cell::Floating(value.into()),
            Value::Double(value) => Cell::Floating(value),
        }
    }
}

impl Cell {
    pub fn to_double(self) -> f64 {
        match self {
            Cell::Whole(value) => value as f64,
            Cell::Floating(value) => value,
        }
    }

    /// The value of this type that it was widened from.
    pub fn narrowed(self, scalar: Scalar) -> Value {
        match (self, scalar) {
            (_, Scalar::Float) => Value::Float(self.to_double() as f32),
            (Cell::Floating(_), _) | (_, Scalar::Double) => Value::Double(self.to_double()),
            (Cell::Whole(value), _) => Value::from_bits(scalar, value as u64),
        }
    }

    /// Whether it lies strictly further to one side than `other`. NaN lies beyond all else on either, and -0 below 0.
    #[inline]
    pub fn beats(self, other: Cell, side: Ordering) -> bool {
        if let (Cell::Whole(this), Cell::Whole(other)) = (self, other) {
            return this.cmp(&other) == side;
        }
        let (this, that) = (self.to_double(), other.to_double());
        if let Some(order @ (Ordering::Less | Ordering::Greater)) = this.partial_cmp(&that) {
            return order == side;
        }
        if this.is_nan() || that.is_nan() {
            return !that.is_nan();
        }
        // Rounding keeps the order, but can make a `long` equal to a neighbouring `double`.
        let unrounded = |cell| match cell {
            Cell::Whole(value) => i128::from(value),
            Cell::Floating(value) => value as i128,
        };
        this.total_cmp(&that).then_with(|| unrounded(self).cmp(&unrounded(other))) == side
    }

    /// Appends it to a stream of output.
    pub fn output(self, stream: &mut Vec<u8>) {
        Record::Value(match self {
            Cell::Whole(value) => Value::Long(value),
            Cell::Floating(value) => Value::Double(value),
        })
        .write(stream);
    }

    pub fn write(writer: &mut Writer<'_>, cell: &Cell) -> io::Result<()> {
        match *cell {
            Cell::Whole(value) => writer.put((false, value)),
            Cell::Floating(value) => writer.put((true, value)),
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Cell, DecodeError> {
        Ok(if reader.get()? { Cell::Floating(reader.get()?) } else { Cell::Whole(reader.get()?) })
    }
}
