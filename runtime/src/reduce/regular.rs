//! Finds runs of rows whose columns keep their types, which can be folded a column at a time in tight loops.

use cmm_vm::{Scalar, Value};

use super::Cell;

/// A run is at most this long, so it stays in the fastest cache, and little is lost on a search that fails.
const MOST_ROWS: usize = 512;

/// Shorter runs are quicker to fold a value at a time.
const LEAST_ROWS: usize = 4;

/// Rows of a record stream in which each column has one type.
#[derive(Clone, Copy)]
pub(super) struct Regular<'a> {
    bytes: &'a [u8],
    /// The bytes of a row.
    stride: usize,
}

/// A column of a [`Regular`].
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    rows: Regular<'a>,
    /// Where its record starts in a row.
    offset: usize,
    scalar: Scalar,
}

impl<'a> Regular<'a> {
    /// Takes the run that a stream starts with, if it is long enough.
    pub fn take(stream: &mut &'a [u8], width: usize) -> Option<Regular<'a>> {
        let mut stride = 0;
        for _ in 0..width {
            stride += 1 + Scalar::ALL.get(usize::from(*stream.get(stride)?))?.size();
        }
        let mut count = Some((stream.len() / stride).min(MOST_ROWS)).filter(|&count| count >= LEAST_ROWS)?;
        for Values { offset, scalar, .. } in (Regular { bytes: stream, stride }).columns() {
            let mut rows = stream[..count * stride].chunks_exact(stride);
            count = rows.position(|row| row[offset] != scalar as u8).unwrap_or(count);
        }
        (count >= LEAST_ROWS).then(|| stream.split_off(..count * stride))?.map(|bytes| Regular { bytes, stride })
    }

    pub fn count(self) -> usize {
        self.bytes.len() / self.stride
    }

    pub fn columns(self) -> impl Iterator<Item = Values<'a>> {
        let at = move |offset: usize| {
            (offset < self.stride).then(|| Values {
                rows: self,
                offset,
                scalar: Scalar::ALL[usize::from(self.bytes[offset])],
            })
        };
        std::iter::successors(at(0), move |before| at(before.offset + 1 + before.scalar.size()))
    }
}

impl Values<'_> {
    pub fn is_floating(self) -> bool {
        !self.scalar.slot_type().is_integer()
    }

    pub fn get(self, row: usize) -> Cell {
        cell(self.scalar, &self.rows.bytes[row * self.rows.stride + self.offset + 1..])
    }

    /// There is a loop for each type, so that `visit` is compiled for each.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, Cell)) {
        let rows = self.rows.bytes.chunks_exact(self.rows.stride).enumerate();
        macro_rules! loops {
            ($($scalar:ident)+) => {
                match self.scalar {$(
                    Scalar::$scalar => {
                        for (index, row) in rows {
                            visit(index, cell(Scalar::$scalar, &row[self.offset + 1..]));
                        }
                    }
                )+}
            };
        }
        loops!(Bool Char Int Long Float Double)
    }
}

#[inline(always)]
fn cell(scalar: Scalar, bytes: &[u8]) -> Cell {
    Value::unpack(scalar, bytes).expect("a row holds whole records").into()
}
