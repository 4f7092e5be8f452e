//! The cells of a tally that have been added to. Handing them on costs by those cells, not by the tally's size.

use std::io;

use cmm_vm::bytecode::rules::MAX_TALLY_CELLS;

use super::cell::Cell;
use super::compact::CompactSum;
use super::sum::Sum;
use crate::codec::{DecodeError, Reader, Writer, require};

/// The index gets its memory for so many cells at a time.
const PAGE: usize = 1024;

/// While there are no more cells than this, a sum that has outgrown its compact form may take a kilobyte to stay fast.
const MAX_BINNED: usize = 1 << 14;

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    /// Each cell's number and sum, in the order in which they were first added to.
    sums: Vec<(u32, CompactSum)>,
    /// For each cell, one more than its position in `sums`, or 0. One that has been taken has none until it needs one.
    index: Vec<Option<Box<[u32; PAGE]>>>,
}

impl Tally {
    #[inline(always)]
    fn position(&mut self, cell: u32) -> &mut u32 {
        let (page, offset) = (cell as usize / PAGE, cell as usize % PAGE);
        if page >= self.index.len() {
            self.index.resize(page + 1, None);
        }
        &mut self.index[page].get_or_insert_with(|| Box::new([0; PAGE]))[offset]
    }

    #[cold]
    fn make_index(&mut self) {
        for (cell, sum) in std::mem::take(&mut self.sums) {
            self.sum_of(cell).merge(sum);
        }
    }

    #[inline(always)]
    fn sum_of(&mut self, cell: u32) -> &mut CompactSum {
        if self.index.is_empty() && !self.sums.is_empty() {
            self.make_index();
        }
        let count = self.sums.len() as u32;
        let position = match self.position(cell) {
            &mut known @ 1.. => known - 1,
            new => {
                *new = count + 1;
                self.sums.push((cell, CompactSum::ZERO));
                count
            }
        };
        &mut self.sums[position as usize].1
    }

    /// Only a forged module adds to a cell past the limit.
    #[inline(always)]
    pub fn add(&mut self, cell: u32, value: Cell) {
        if cell < MAX_TALLY_CELLS {
            let has_room = self.sums.len() <= MAX_BINNED;
            let sum = self.sum_of(cell);
            sum.add(value, has_room && matches!(sum, CompactSum::General(_)));
        }
    }

    pub fn merge(&mut self, mut other: Tally) {
        if other.sums.len() > self.sums.len() && !other.index.is_empty() {
            std::mem::swap(self, &mut other);
        }
        for (cell, sum) in other.sums {
            self.sum_of(cell).merge(sum);
        }
    }

    /// Gives the sums so far, and starts again.
    pub fn take(&mut self) -> Tally {
        let mut sums = std::mem::take(&mut self.sums);
        for (cell, sum) in &mut sums {
            *self.position(*cell) = 0;
            if let CompactSum::General(_) = sum {
                *sum = sum.take(true).into();
            }
        }
        Tally { sums, index: Vec::new() }
    }

    /// The cells and their sums, in order.
    pub fn into_cells(mut self) -> impl Iterator<Item = (u32, Sum)> {
        self.sums.sort_unstable_by_key(|(cell, _)| *cell);
        self.sums.into_iter().map(|(cell, sum)| (cell, sum.to_sum()))
    }

    /// About the bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        size_of_val(self.sums.as_slice())
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.list(&self.sums, |writer, (cell, sum)| writer.put(cell).and_then(|()| sum.write(writer)))
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Tally, DecodeError> {
        let sums = reader.list(|reader| {
            let cell = reader.get()?;
            require(cell < MAX_TALLY_CELLS, "a tally has too many cells")?;
            Ok((cell, CompactSum::read(reader)?))
        })?;
        Ok(Tally { sums, index: Vec::new() })
    }
}
