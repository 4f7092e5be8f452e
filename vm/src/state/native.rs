//! The part of the state that only machine code uses.

/// Its addresses hold for one entry into machine code.
#[derive(Default)]
pub(crate) struct Native {
    /// The innermost frame's slots.
    pub frame: usize,
    pub cells: usize,
    pub arrays: usize,
    pub array_count: usize,
    /// How far below a region's stack pointer calls may still be made; negative if none may.
    pub stack_room: i64,
    pub stack_limit: usize,
    /// An upper bound on what native frames count towards the memory limit.
    pub reserve: u64,
    /// Where the next native frame writes itself down.
    pub spill: usize,
    /// Of an access out of bounds.
    pub index: i64,
    /// How far a copy has come.
    pub cursor: u32,
    pub debug: bool,
}
