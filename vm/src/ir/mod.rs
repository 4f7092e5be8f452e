//! The form of a function that the verifier yields and every engine starts from: typed slots, jumps and liveness.
//!
//! A frame's slots are its locals, then temporaries that stand for the operand stack. A temporary is written once and
//! read once within one statement, so none is alive at a jump's target, across a call or in a snapshot.
//! Jumps go forward, or back to the [`Instr::Safepoint`] at the head of a loop around them; loops nest, and are entered
//! only at their heads. The code ends with a return.

mod instr;
mod liveness;
mod setup;

use std::ops::Range;

pub use self::instr::*;
pub(crate) use self::liveness::Liveness;
pub use self::setup::Setup;
use crate::Type;

/// A verified function.
#[derive(Debug)]
pub struct Function {
    pub(crate) code: Vec<Instr>,
    pub(crate) sites: Vec<u32>,
    pub(crate) slots: Vec<Type>,
    pub(crate) locals: u32,
    pub(crate) parameters: u32,
    pub(crate) arrays: Vec<u32>,
    pub(crate) array_parameters: u32,
    pub(crate) results: Vec<Type>,
    pub(crate) frame_bytes: u64,
    pub(crate) loops: Vec<Range<Pc>>,
    /// Where the innermost frame can stand, in order.
    pub(crate) stops: Vec<Point>,
    /// Where the other frames can stand, in order.
    pub(crate) calls: Vec<Point>,
    pub(crate) liveness: Liveness,
    pub(crate) starts_zero: Vec<Slot>,
    /// Which of its arrays can be shared.
    pub(crate) may_share: Vec<bool>,
}

impl Function {
    /// The instructions.
    pub fn code(&self) -> &[Instr] {
        &self.code
    }

    /// The number of the site of the instruction at `pc`.
    pub fn site(&self, pc: Pc) -> u32 {
        self.sites[pc as usize]
    }

    /// The type of each slot.
    pub fn slots(&self) -> &[Type] {
        &self.slots
    }

    /// How many of the first slots are locals. The rest are temporaries.
    pub fn locals(&self) -> u32 {
        self.locals
    }

    /// How many of the first locals are parameters.
    pub fn parameters(&self) -> u32 {
        self.parameters
    }

    /// The layout of each array.
    pub fn arrays(&self) -> &[u32] {
        &self.arrays
    }

    /// How many of the first arrays are the caller's.
    pub fn array_parameters(&self) -> u32 {
        self.array_parameters
    }

    /// How many arrays belong to a frame of this function.
    pub fn own_arrays(&self) -> u32 {
        self.arrays.len() as u32 - self.array_parameters
    }

    /// The types of the results.
    pub fn results(&self) -> &[Type] {
        &self.results
    }

    /// What a frame counts towards the memory limit.
    pub fn frame_bytes(&self) -> u64 {
        self.frame_bytes
    }

    /// Each loop from its head to the instruction after it, in order of their heads.
    pub fn loops(&self) -> &[Range<Pc>] {
        &self.loops
    }

    /// The type of an operand.
    pub fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Slot(slot) => self.slots[slot as usize],
            Operand::Constant(ty, _) => ty,
        }
    }

    /// Where a frame stands if it stops instead of running the instruction at `pc`, for which
    /// [`Instr::may_stop_before`] holds: at the start of its statement, whose earlier instructions then run again.
    pub fn statement_start(&self, pc: Pc) -> Pc {
        self.stops[self.stops.partition_point(|stop| stop.pc <= pc) - 1].pc
    }

    /// The locals whose values matter at `pc`, in order; an engine may lose the others. `pc` is the function's start,
    /// a jump's target or a [`statement_start`](Self::statement_start), or follows a safepoint, a jump, a branch or an
    /// instruction that an engine may stop before.
    pub fn live_at(&self, pc: Pc) -> impl Iterator<Item = Slot> + '_ {
        self.liveness.at(pc)
    }

    /// The locals that must be set to zero when a frame is made: those alive at the start, except parameters.
    pub fn starts_zero(&self) -> &[Slot] {
        &self.starts_zero
    }

    /// Where the basic blocks start, in order: all the places that [`live_at`](Self::live_at) knows.
    pub fn block_starts(&self) -> &[Pc] {
        &self.liveness.starts
    }

    /// The locals whose values matter while the call at `pc` is open.
    pub fn live_across_call(&self, pc: Pc) -> impl Iterator<Item = Slot> + '_ {
        let mut results = self.call_at(pc).results.clone();
        results.sort_unstable();
        self.live_at(pc + 1).filter(move |slot| results.binary_search(slot).is_err())
    }

    /// The steps of the instruction at `pc`, if it is a safepoint.
    pub fn steps_at(&self, pc: Pc) -> Option<u32> {
        match self.code[pc as usize] {
            Instr::Safepoint { steps } => Some(steps),
            _ => None,
        }
    }

    /// The call at `pc`, where a frame waits.
    pub fn call_at(&self, pc: Pc) -> &Call {
        match &self.code[pc as usize] {
            Instr::Call(call) => call,
            _ => unreachable!("a frame waits only at a call"),
        }
    }
}
