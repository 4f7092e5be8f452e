//! What is known of a module's set-up, which [`crate::setup`] finds.

use super::instr::Pc;
use crate::bytecode::ArrayRef;

/// Where a set-up ends, what it depends on, and what the rest of a microtask can do to the state that it leaves.
#[derive(Debug, Default)]
pub struct Setup {
    /// The first instruction of the top level that is not part of it; 0 if there is no set-up.
    pub end: Pc,
    /// The numbers of the parameters that it may read, in order.
    pub parameters: Vec<u32>,
    /// The globals that the rest may write, in order.
    pub globals: Vec<u32>,
    /// The global arrays and the top level's own that the rest may change in any way, in order.
    pub arrays: Vec<ArrayRef>,
}
