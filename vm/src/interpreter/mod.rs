//! The interpreter. It translates the verified form at load into threaded code: each instruction holds the address of a
//! handler that is specialised for its operation, its type and where its operands are, and ends by jumping to the next.

#![allow(unsafe_code, reason = "checking each slot and instruction address would double the time of a handler")]

mod handlers;
mod registers;
mod select;
mod translate;

use registers::{Cell, Context, Outcome, Registers};

use crate::ir::Pc;
use crate::machine::Exit;
use crate::machine::state::State;
use crate::{TrapKind, VerifiedModule};

/// A module as threaded code.
pub(crate) struct Code {
    cells: Vec<Cell>,
    /// For each cell, the instruction of the verified form that a trap or stop there belongs to.
    origins: Vec<Pc>,
    /// For each function and instruction, its first cell.
    entries: Vec<Vec<u32>>,
}

impl Code {
    pub fn new(module: &VerifiedModule) -> Code {
        translate::module(module)
    }

    /// Runs from the innermost frame's `pc`. `state` must be of the module that this code was made from.
    #[inline]
    pub fn run(&self, state: &mut State) -> Exit {
        let top = state.top();
        let entry = self.entries[top.function as usize][top.pc as usize];
        let (fuel, frame) = (state.fuel, state.slots.as_mut_ptr().wrapping_add(top.base));
        let ip = self.cells.as_ptr().wrapping_add(entry as usize);
        let mut context = Context::new(state);
        // SAFETY: the verifier has proven the slots, arrays and targets that the cells name, and `State` keeps room
        // for the innermost frame and for one more.
        let outcome = unsafe { Registers::new(ip, frame, &mut context, fuel).run() };
        let Context { stopped_at, index, length, .. } = context;
        let exit = match outcome {
            Outcome::Finished => return Exit::Finished,
            Outcome::Safepoint => Exit::Safepoint,
            Outcome::Serve => Exit::Serve,
            Outcome::DivisionByZero => Exit::Trap(TrapKind::DivisionByZero),
            Outcome::OutOfBounds => Exit::Trap(TrapKind::IndexOutOfBounds { index, length }),
            #[cfg(not(tail_calls))]
            Outcome::Continue => unreachable!("`Registers::run` goes on until there is another outcome"),
        };
        state.set_pc(self.origins[(stopped_at.addr() - self.cells.as_ptr().addr()) / size_of::<Cell>()]);
        exit
    }
}
