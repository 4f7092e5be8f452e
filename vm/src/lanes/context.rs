//! The fields of the [context](crate::simd::context) that a gang's code and its host share.

use crate::simd::context::{COMMON_END, MAX_LANES, Offset};

/// The most microtasks whose parameters the context holds.
pub(super) const QUEUE_LENGTH: usize = 1024;

/// The number of the place where the code is suspended.
pub(super) const SUSPENSION: Offset = COMMON_END;
/// The steps that the gang may take, each counted once for all its lanes.
pub(super) const FUEL: Offset = COMMON_END + 8;
/// The address of the log's next entry.
pub(super) const LOG: Offset = COMMON_END + 16;
/// The code suspends itself at a loop's head once the log has passed this address.
pub(super) const LOG_LIMIT: Offset = COMMON_END + 24;
/// Only microtasks that end without a suspension make a table, so the loops within them let the log grow by this much more.
pub(super) const LOG_OVERRUN: usize = 16 << 10;
/// The first microtask in the queue that no lane has taken.
pub(super) const NEXT: Offset = COMMON_END + 32;
/// The microtasks in the queue.
pub(super) const COUNT: Offset = COMMON_END + 40;
/// 1 if the host has more microtasks than those in the queue, else 0.
pub(super) const HAS_MORE: Offset = COMMON_END + 48;
/// A bit for each lane that is parked at the head of the loop that refills.
pub(super) const PARKED: Offset = COMMON_END + 56;
/// How many iterations lanes may wait in all for the rest to leave that loop.
pub(super) const PATIENCE: Offset = COMMON_END + 64;
/// If the code has given up because an array is too small, one more than its number.
pub(super) const TOO_SMALL: Offset = COMMON_END + 72;
/// For each lane, the length that it wants for that array, in 32 bits.
pub(super) const WANTED: Offset = COMMON_END + 128;
/// For each lane, the steps since the last suspension, in elements as wide as a mask's.
pub(super) const STEPS: Offset = WANTED + 4 * MAX_LANES as Offset;
/// Where the compiler's own part starts.
pub(super) const FIXED_END: Offset = STEPS + 8 * MAX_LANES as Offset;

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
