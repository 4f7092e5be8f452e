//! Columns whose values all have one type, which can be folded in tight loops, and finding them in a record stream.

use std::cmp::Ordering;

use cmm_vm::{Scalar, Value};
use multiversion::multiversion;

use super::cell::Cell;

/// The values of a column are added so many at a time.
pub(super) const BLOCK: usize = 512;

/// A run is at most this long, so it stays in the fastest cache, and little is lost on a search that fails.
const MAX_ROWS: usize = 512;

/// Shorter runs are quicker to fold a value at a time.
const MIN_ROWS: usize = 4;

/// Rows of a record stream in which each column has one type.
#[derive(Clone, Copy)]
pub(super) struct UniformRows<'a> {
    bytes: &'a [u8],
    /// The bytes of a row.
    stride: usize,
}

/// A column of one value or more.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    rows: UniformRows<'a>,
    /// Where its value starts in a row.
    offset: usize,
    scalar: Scalar,
}

impl<'a> UniformRows<'a> {
    /// Takes the run that a stream starts with, if it is long enough.
    pub fn take(stream: &mut &'a [u8], width: usize) -> Option<UniformRows<'a>> {
        let mut stride = 0;
        for _ in 0..width {
            stride += 1 + Scalar::ALL.get(usize::from(*stream.get(stride)?))?.size();
        }
        let mut count = Some((stream.len() / stride).min(MAX_ROWS)).filter(|&count| count >= MIN_ROWS)?;
        for Values { offset, scalar, .. } in (UniformRows { bytes: stream, stride }).columns() {
            let mut rows = stream[..count * stride].chunks_exact(stride);
            count = rows.position(|row| row[offset - 1] != scalar as u8).unwrap_or(count);
        }
        (count >= MIN_ROWS).then(|| stream.split_off(..count * stride))?.map(|bytes| UniformRows { bytes, stride })
    }

    pub fn columns(self) -> impl Iterator<Item = Values<'a>> + Clone {
        let at = move |tag: usize| {
            (tag < self.stride).then(|| Values {
                rows: self,
                offset: tag + 1,
                scalar: Scalar::ALL[usize::from(self.bytes[tag])],
            })
        };
        std::iter::successors(at(0), move |before| at(before.offset + before.scalar.size()))
    }
}

impl<'a> Values<'a> {
    /// Values that lie side by side, in four bytes at least.
    pub fn packed(scalar: Scalar, bytes: &'a [u8]) -> Values<'a> {
        Values { rows: UniformRows { bytes, stride: scalar.size().max(4) }, offset: 0, scalar }
    }

    /// Values that start at this offset, which is not 0, in rows of `stride` bytes.
    pub fn in_rows(scalar: Scalar, bytes: &'a [u8], stride: usize, offset: usize) -> Values<'a> {
        Values { rows: UniformRows { bytes, stride }, offset, scalar }
    }

    /// The value that all have, if they are integers and have one.
    pub(super) fn common_integer(self) -> Option<i64> {
        let Cell::Whole(first) = self.get(0) else { return None };
        (differences(self, first) == 0).then_some(first)
    }

    /// The bytes from the start of each value on.
    pub(super) fn starts(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.rows.bytes.chunks_exact(self.rows.stride).map(move |row| &row[self.offset..])
    }

    pub(super) fn scalar(self) -> Scalar {
        self.scalar
    }

    pub(super) fn count(self) -> usize {
        self.rows.bytes.len() / self.rows.stride
    }

    pub(super) fn is_floating(self) -> bool {
        !self.scalar.slot_type().is_integer()
    }

    /// The column in pieces of so many values at most.
    fn pieces(self, count: usize) -> impl Iterator<Item = Values<'a>> {
        self.rows
            .bytes
            .chunks(count * self.rows.stride)
            .map(move |bytes| Values { rows: UniformRows { bytes, ..self.rows }, ..self })
    }

    pub(super) fn get(self, row: usize) -> Cell {
        cell(self.scalar, &self.rows.bytes[row * self.rows.stride + self.offset..])
    }

    /// The first of the values that lie furthest to one side, and its row.
    pub(super) fn furthest(self, side: Ordering) -> (usize, Cell) {
        let mut best = (0, self.get(0));
        self.for_each(
            #[inline(always)]
            |row, cell| {
                if cell.beats(best.1, side) {
                    best = (row, cell);
                }
            },
        );
        best
    }

    /// Gives `take` its values as the bytes of doubles, [`BLOCK`] at a time.
    #[inline(always)]
    pub(super) fn for_each_block(self, mut take: impl FnMut(&[[u8; 8]])) {
        if (self.offset, self.scalar) == (0, Scalar::Double) {
            for block in self.rows.bytes.as_chunks().0.chunks(BLOCK) {
                take(block);
            }
            return;
        }
        let mut block = [[0; 8]; BLOCK];
        for values in self.pieces(BLOCK) {
            if (values.offset, values.scalar) == (0, Scalar::Float) {
                for (to, from) in block.iter_mut().zip(values.rows.bytes.as_chunks().0) {
                    *to = f64::from(f32::from_le_bytes(*from)).to_le_bytes();
                }
            } else {
                values.for_each(
                    #[inline(always)]
                    |row, cell| block[row % BLOCK] = cell.to_double().to_le_bytes(),
                );
            }
            take(&block[..values.count()]);
        }
    }

    /// There is a loop for each type, and one more for values that lie side by side, so that `visit` is compiled and
    /// vectorised for each.
    #[inline(always)]
    pub(super) fn for_each(self, mut visit: impl FnMut(usize, Cell)) {
        let UniformRows { bytes, stride } = self.rows;
        macro_rules! loops {
            ($($scalar:ident: $packed:literal)+) => {
                match self.scalar {$(
                    Scalar::$scalar if self.offset == 0 => {
                        for (index, value) in bytes.as_chunks::<$packed>().0.iter().enumerate() {
                            visit(index, cell(Scalar::$scalar, value));
                        }
                    }
                    Scalar::$scalar => {
                        for (index, row) in bytes.chunks_exact(stride).enumerate() {
                            visit(index, cell(Scalar::$scalar, &row[self.offset..]));
                        }
                    }
                )+}
            };
        }
        loops!(Bool: 4 Char: 4 Int: 4 Long: 8 Float: 4 Double: 8)
    }
}

/// The bits in which any integer differs from this one.
#[multiversion(targets("x86_64+avx2"))]
fn differences(values: Values<'_>, first: i64) -> i64 {
    let mut bits = 0;
    values.for_each(
        #[inline(always)]
        |_, cell| {
            if let Cell::Whole(value) = cell {
                bits |= value ^ first;
            }
        },
    );
    bits
}

#[inline(always)]
pub(super) fn cell(scalar: Scalar, bytes: &[u8]) -> Cell {
    Value::unpack(scalar, bytes).expect("a row holds whole records").into()
}
