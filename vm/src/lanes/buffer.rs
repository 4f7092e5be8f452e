//! Zeroed memory for a gang's code, between two pages that cannot be touched.

use region::Protection;

use super::NoLanes;
use crate::simd::context::{LINE, Offset};

/// It starts on a line and ends where the second guard page starts, so an overrun faults at once.
pub(super) struct Buffer {
    mapping: region::Allocation,
    start: usize,
    size: usize,
}

// SAFETY: a buffer is the only owner of its mapping.
unsafe impl Send for Buffer {}

impl Buffer {
    pub fn new(size: usize) -> Result<Buffer, NoLanes> {
        let (size, page) = (size.next_multiple_of(LINE), region::page::size());
        let usable = size.max(1).next_multiple_of(page);
        let mapping = region::alloc(usable + 2 * page, Protection::NONE).map_err(|_| NoLanes::OutOfMemory)?;
        // SAFETY: these pages lie within the new mapping, which nothing else refers to.
        unsafe { region::protect(mapping.as_ptr::<u8>().add(page), usable, Protection::READ_WRITE) }
            .map_err(|_| NoLanes::OutOfMemory)?;
        Ok(Buffer { mapping, start: page + usable - size, size })
    }

    /// For the code, which must not run while a slice of the buffer exists.
    pub fn address(&self) -> u64 {
        (self.mapping.as_ptr::<u8>().expose_provenance() + self.start) as u64
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: this part of the mapping can be read, and started as zeros.
        unsafe { std::slice::from_raw_parts(self.mapping.as_ptr::<u8>().add(self.start), self.size) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and it can be written.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.as_mut_ptr::<u8>().add(self.start), self.size) }
    }

    pub fn words_mut(&mut self, offset: Offset, count: usize) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.bytes_mut()[offset as usize..][..8 * count])
    }

    pub fn word(&self, offset: Offset) -> u64 {
        element(&self.bytes()[offset as usize..], 8, 0)
    }

    pub fn set_word(&mut self, offset: Offset, word: u64) {
        self.words_mut(offset, 1)[0] = word;
    }
}

/// One lane's value among those of 4 or 8 bytes that start here.
#[inline]
pub(super) fn element(values: &[u8], size: usize, lane: usize) -> u64 {
    match size {
        4 => u32::from_le_bytes(values.as_chunks().0[lane]).into(),
        _ => u64::from_le_bytes(values.as_chunks().0[lane]),
    }
}
