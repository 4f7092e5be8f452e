//! The interpreter. It translates the verified form at load into threaded code: each instruction holds the address of a
//! handler that is specialised for its operation, its type and where its operands are, and ends by jumping to the next.

#![allow(unsafe_code, reason = "checking each slot and instruction address would double the time of a handler")]

mod handlers;
mod registers;
mod select;
mod translate;

use std::sync::Arc;

use registers::{Cell, Context, Outcome, Registers};

use self::translate::Code;
use crate::ir::Pc;
use crate::state::Exit;
use crate::state::State;
use crate::{TrapKind, VerifiedModule};

/// One thread's use of a module's threaded code.
#[derive(Clone)]
pub(crate) struct Runner {
    code: Arc<Code>,
    /// The last [`State::halt`] other than 0, and a copy of the cells that halts there.
    halt: Pc,
    halting_cells: Vec<Cell>,
}

impl Runner {
    pub fn new(module: &VerifiedModule) -> Runner {
        Runner { code: Arc::new(translate::module(module)), halt: 0, halting_cells: Vec::new() }
    }

    /// Runs from the innermost frame's `pc`. `state` must be of the module that the code was made from.
    #[inline]
    pub fn run(&mut self, state: &mut State) -> Exit {
        if state.halt == 0 {
            return self.code.run(&self.code.cells, state);
        }
        if self.halt != state.halt {
            self.halt = state.halt;
            self.halting_cells.clone_from(&self.code.cells);
            self.halting_cells[self.code.entries[0][self.halt as usize] as usize].handler = handlers::halt;
        }
        self.code.run(&self.halting_cells, state)
    }
}

impl Code {
    /// `cells` are this code's, or a copy. Open calls must have been made by the same, as they return there.
    #[inline]
    fn run(&self, cells: &[Cell], state: &mut State) -> Exit {
        let top = state.top();
        let entry = self.entries[top.function as usize][top.pc as usize];
        let (fuel, frame) = (state.fuel, state.slots.as_mut_ptr().wrapping_add(top.base));
        let ip = cells.as_ptr().wrapping_add(entry as usize);
        let mut context = Context::new(state);
        // SAFETY: the verifier has proven the slots, arrays and targets that the cells name, and `State` keeps room
        // for the innermost frame and for one more.
        let outcome = unsafe { Registers::new(ip, frame, &mut context, fuel).run() };
        let Context { stopped_at, index, length, .. } = context;
        let exit = match outcome {
            Outcome::Finished => return Exit::Finished,
            Outcome::Safepoint => Exit::Safepoint,
            Outcome::Serve => Exit::Serve,
            Outcome::Halted => {
                // The cell may stand for several instructions, and its origin be a later one.
                state.set_pc(state.halt);
                return Exit::Halted;
            }
            Outcome::DivisionByZero => Exit::Trap(TrapKind::DivisionByZero),
            Outcome::OutOfBounds => Exit::Trap(TrapKind::IndexOutOfBounds { index, length }),
            #[cfg(not(tail_calls))]
            Outcome::Continue => unreachable!("`Registers::run` goes on until there is another outcome"),
        };
        state.set_pc(self.origins[(stopped_at.addr() - cells.as_ptr().addr()) / size_of::<Cell>()]);
        exit
    }
}
