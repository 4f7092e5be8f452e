//! The *context* is the memory that vector code and its host share. These fields come first, then the host's own, and the
//! compiler reserves more after them.

/// A distance in bytes from the start of the context.
pub(crate) type Offset = i32;

/// The most lanes, so that a mask fits 32 bits.
pub(crate) const MAX_LANES: usize = 32;
/// The size of the widest register, to which all vectors in the context are aligned.
pub(crate) const LINE: usize = 64;

/// Where suspended code goes on, in the back end's terms. It is 0 before the start, and once the code has given up.
pub(crate) const RESUME: Offset = 0;
/// For each lane, its own number in 32 bits.
pub(super) const LANE_NUMBERS: Offset = LINE as Offset;
/// The numbers 0, 2, 4 and so on, which pick the low halves of wide elements.
pub(super) const EVEN_NUMBERS: Offset = LANE_NUMBERS + 4 * MAX_LANES as Offset;
/// Where the host's fields start.
pub(crate) const COMMON_END: Offset = EVEN_NUMBERS + 4 * MAX_LANES as Offset;

/// What a context starts with.
pub(crate) const COMMON: [u32; COMMON_END as usize / 4] = {
    let (mut words, mut lane) = ([0; _], 0);
    while lane < MAX_LANES {
        words[LANE_NUMBERS as usize / 4 + lane] = lane as u32;
        words[EVEN_NUMBERS as usize / 4 + lane] = 2 * lane as u32;
        lane += 1;
    }
    words
};

/// Hands out the rest of a context.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    end: usize,
}

impl Layout {
    pub fn after(fields: Offset) -> Layout {
        Layout { end: fields as usize }
    }

    /// Room for so many bytes, aligned to their size or to a line.
    pub fn reserve(&mut self, bytes: usize) -> Offset {
        let start = self.end.next_multiple_of(bytes.next_power_of_two().min(LINE));
        self.end = start + bytes;
        start as Offset
    }

    pub fn size(&self) -> usize {
        self.end
    }
}
