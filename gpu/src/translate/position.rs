//! Where a frame of a compiled kernel stands.

use cmm_vm::ir::Pc;

/// What a frame holds as its position when it stands before `pc`, or is `waiting` at the call there.
pub(crate) fn position(pc: Pc, waiting: bool) -> u32 {
    2 * pc + u32::from(waiting)
}

/// The instruction at a [`position`].
pub(crate) fn pc(position: u32) -> Pc {
    position / 2
}
