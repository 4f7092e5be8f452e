//! The memory that a gang's code and its host share. These fields come first, and the compiler reserves more after them.

/// A distance in bytes from the start of the context.
pub(super) type Offset = i32;

/// The most lanes in a gang, so that a mask fits 32 bits.
pub(super) const MAX_LANES: usize = 32;
/// The most microtasks whose parameters the context holds.
pub(super) const QUEUE_LENGTH: usize = 1024;
/// The size of the widest register, to which all vectors in memory are aligned.
pub(super) const LINE: usize = 64;

/// Where suspended code goes on, in the back end's terms. It is 0 before the start, and once the code has given up.
pub(super) const RESUME: Offset = 0;
/// The number of the place where the code is suspended.
pub(super) const SUSPENSION: Offset = 8;
/// The steps that the gang may take, each counted once for all its lanes.
pub(super) const FUEL: Offset = 16;
/// The address of the log's next entry.
pub(super) const LOG: Offset = 24;
/// The code suspends itself at a loop's head once the log has passed this address.
pub(super) const LOG_LIMIT: Offset = 32;
/// The first microtask in the queue that no lane has taken.
pub(super) const NEXT: Offset = 40;
/// The microtasks in the queue.
pub(super) const COUNT: Offset = 48;
/// 1 if the host has more microtasks than those in the queue, else 0.
pub(super) const HAS_MORE: Offset = 56;
/// A bit for each lane that is parked at the head of the loop that refills.
pub(super) const PARKED: Offset = 64;
/// How many iterations lanes may wait in all for the rest to leave that loop.
pub(super) const PATIENCE: Offset = 72;
/// If the code has given up because an array is too small, one more than its number.
pub(super) const TOO_SMALL: Offset = 80;
/// For each lane, the length that it wants for that array, in 32 bits.
pub(super) const WANTED: Offset = 128;
/// For each lane, its own number in 32 bits.
pub(super) const LANE_NUMBERS: Offset = WANTED + 4 * MAX_LANES as Offset;
/// The numbers 0, 2, 4 and so on, which pick the low halves of wide elements.
pub(super) const EVEN_NUMBERS: Offset = LANE_NUMBERS + 4 * MAX_LANES as Offset;
/// For each lane, the steps since the last suspension, in elements as wide as a mask's.
pub(super) const STEPS: Offset = EVEN_NUMBERS + 4 * MAX_LANES as Offset;
/// Where the compiler's own part starts.
pub(super) const FIXED_END: Offset = STEPS + 8 * MAX_LANES as Offset;

/// Hands out the rest of a context.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    end: usize,
}

impl Default for Layout {
    fn default() -> Self {
        Layout { end: FIXED_END as usize }
    }
}

impl Layout {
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

/// What the code writes into its log. An entry is a line with the kind and a bit for each lane in two words, then a
/// value for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    /// The lanes take the next microtasks of the queue, in order. There are no values.
    Start,
    /// Their microtasks end. The values are as in [`STEPS`].
    End,
    /// They output these values.
    Output(crate::Scalar),
    /// They output the array with this number as a text. The values are its lengths.
    Text(usize),
}

impl Entry {
    const FIRST_OUTPUT: u64 = 2;
    const FIRST_TEXT: u64 = Entry::FIRST_OUTPUT + crate::Scalar::ALL.len() as u64;

    pub fn code(self) -> u64 {
        match self {
            Entry::Start => 0,
            Entry::End => 1,
            Entry::Output(scalar) => Entry::FIRST_OUTPUT + scalar as u64,
            Entry::Text(array) => Entry::FIRST_TEXT + array as u64,
        }
    }

    #[inline]
    pub fn from_code(code: u64) -> Entry {
        match code {
            0 => Entry::Start,
            1 => Entry::End,
            Entry::FIRST_TEXT.. => Entry::Text((code - Entry::FIRST_TEXT) as usize),
            _ => Entry::Output(crate::Scalar::ALL[(code - Entry::FIRST_OUTPUT) as usize]),
        }
    }
}
