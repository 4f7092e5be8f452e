//! The numbers that format version 1 fixes. They decide step counts and traps, so every engine takes them from here.

/// The most calls that may be open at once, not counting the program's top level.
pub const MAX_CALL_DEPTH: u32 = 100_000;

/// The most scalars in an array's element.
pub const MAX_FIELDS: usize = 65_536;

/// The most instructions in a module.
pub const MAX_INSTRUCTIONS: usize = 1 << 26;

/// The longest chain of [`Site::caller`](super::Site::caller) links.
pub const MAX_INLINE_DEPTH: u32 = 64;

/// Bulk array work costs one step for this many bytes, rounded down.
pub const BYTES_PER_STEP: u64 = 16;

/// One `copy` instruction moves the whole elements that fit in this many bytes, and one at least.
pub const COPY_PIECE_BYTES: u32 = 32 * 1024;

/// What a slot of a frame counts towards the memory limit.
pub const SLOT_BYTES: u64 = 8;

/// The slots that a frame counts beside its locals, its arrays and its deepest operand stack.
pub const FRAME_OVERHEAD_SLOTS: u64 = 2;

/// The steps for bulk work on so many bytes.
pub const fn bulk_steps(bytes: u64) -> u64 {
    bytes / BYTES_PER_STEP
}

/// The elements that one `copy` instruction moves at most.
pub const fn copy_piece(stride: u32) -> u32 {
    if stride > COPY_PIECE_BYTES { 1 } else { COPY_PIECE_BYTES / stride }
}

/// The most axes of an input or a named output.
pub const MAX_RANK: usize = 4;

/// The most names that a module outputs under.
pub const MAX_OUTPUTS: usize = 4096;

/// The most cells in a tally.
pub const MAX_TALLY_CELLS: u32 = 1 << 27;
