//! The output of neighbouring microtasks that have all written the same types, kept a column at a time.

use crate::lanes::buffer::element;
use crate::{Scalar, Value};

/// A row for each microtask, and a column for each value that it has output.
#[derive(Debug, Default)]
pub struct Table {
    pub(super) rows: usize,
    pub(super) steps: u64,
    pub(super) scalars: Vec<Scalar>,
    /// Those past the number of `scalars` are empty, and kept for their memory.
    pub(super) values: Vec<Vec<u8>>,
}

impl Table {
    /// How many microtasks it is of.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The steps of them all.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The type of each column, and its values as a slot holds them: in four or eight bytes.
    /// A `bool` is 0 or 1, a `char` is the lowest byte, and a NaN may have any bits.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (Scalar, &[u8])> {
        self.scalars.iter().zip(&self.values).map(|(scalar, values)| (*scalar, &values[..]))
    }

    /// Appends the microtasks' [records](crate::output).
    pub fn write_records(&self, stream: &mut Vec<u8>) {
        let (start, stride) = (stream.len(), self.scalars.iter().map(|scalar| 1 + scalar.size()).sum::<usize>());
        stream.resize(start + self.rows * stride, 0);
        let mut offset = 0;
        for (scalar, values) in self.columns() {
            let records = stream[start..].chunks_exact_mut(stride).map(|row| &mut row[offset..]);
            // An arm for each type gives each a loop of its own.
            match scalar {
                Scalar::Bool => write_column(Scalar::Bool, values, records),
                Scalar::Char => write_column(Scalar::Char, values, records),
                Scalar::Int => write_column(Scalar::Int, values, records),
                Scalar::Long => write_column(Scalar::Long, values, records),
                Scalar::Float => write_column(Scalar::Float, values, records),
                Scalar::Double => write_column(Scalar::Double, values, records),
            }
            offset += 1 + scalar.size();
        }
    }

    pub(super) fn clear(&mut self) {
        (self.rows, self.steps) = (0, 0);
        self.values.iter_mut().for_each(Vec::clear);
    }
}

#[inline(always)]
fn write_column<'a>(scalar: Scalar, values: &[u8], records: impl Iterator<Item = &'a mut [u8]>) {
    for (record, value) in records.zip(values.chunks_exact(scalar.size().max(4))) {
        let bits = element(value, value.len(), 0);
        record[0] = scalar as u8;
        record[1..=scalar.size()]
            .copy_from_slice(&Value::from_bits(scalar, bits).to_bits().to_le_bytes()[..scalar.size()]);
    }
}
