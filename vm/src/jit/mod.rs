//! The JIT: Cranelift turns the verified form into machine code, and a [`Runner`] drives that code on one thread.
//!
//! There are two kinds of compiled unit. A *function* is called by other machine code, with its slots in registers.
//! A *region* is a stretch of a function that the runner enters for the innermost frame of the [`State`].
//!
//! Machine code never waits in a cold path. For a pause, a trap, a full buffer or a deep stack it *exits*: each native
//! frame writes its live slots down and returns, and the runner makes them frames of the state. Going on, as after a
//! snapshot, is entering a region that is compiled for that place on first use.

#![allow(unsafe_code, reason = "it calls generated code, and is called by it")]

mod assumptions;
mod code;
mod exit;
mod helpers;
mod loops;
mod passes;
mod plan;
mod translate;
mod wide;

use std::collections::BTreeMap;
use std::sync::Arc;

use code::Code;
pub use code::JitError;
use exit::{ExitPoint, Reason};
pub use wide::WideLoops;

use crate::bytecode::rules::MAX_CALL_DEPTH;
use crate::ir::Instr;
use crate::state::State;
use crate::state::{Exit, OutOfMemory};
use crate::{TrapKind, VerifiedModule};

/// Native frames may take the thread's stack but for this, which is for the last frame and the helpers that it calls.
const SPARE_STACK_BYTES: usize = 768 << 10;

/// What they may take where the system does not tell how much is left.
const BLIND_STACK_BYTES: usize = 256 << 10;

/// What native frames may count towards the memory limit, which also bounds what they write down on an exit.
const RESERVE_BYTES: u64 = 16 << 20;

/// One thread's use of a compiled module.
pub(crate) struct Runner {
    code: Arc<Code>,
    /// Only its capacity is used: machine code writes there.
    spill: Vec<u64>,
}

impl Clone for Runner {
    fn clone(&self) -> Runner {
        Runner { code: Arc::clone(&self.code), spill: Vec::new() }
    }
}

#[inline]
fn has_halted(state: &State) -> bool {
    state.halt > 0 && state.frames.len() == 1 && state.top().pc == state.halt
}

impl Runner {
    pub fn new(module: Arc<VerifiedModule>, wide: WideLoops) -> Result<Runner, JitError> {
        Ok(Runner { code: Arc::new(Code::new(module, wide)?), spill: Vec::new() })
    }

    /// Runs from the innermost frame's `pc`. `state` must be of the module that the code was made from.
    #[inline]
    pub fn run(&mut self, state: &mut State) -> Exit {
        let top = state.top();
        if top.pc > 0 && !has_halted(state) {
            let function = &self.code.module().functions()[top.function as usize];
            // Just after a safepoint, take its steps back and pass it again: then the region holds the whole loop.
            if let (Some(steps), None) = (function.steps_at(top.pc - 1), function.steps_at(top.pc)) {
                state.fuel += i64::from(steps);
                state.set_pc(top.pc - 1);
            }
        }
        while !has_halted(state) {
            match self.enter(state) {
                Ok(Some(exit)) => return exit,
                Ok(None) => {}
                Err(OutOfMemory) => return Exit::Lost,
            }
        }
        Exit::Halted
    }

    /// Runs one region, and gives `None` if it only came to its end.
    #[inline]
    fn enter(&mut self, state: &mut State) -> Result<Option<Exit>, OutOfMemory> {
        let top = state.top();
        let region = self.code.region(state)?;
        if self.code.has_functions() {
            self.allow_calls(state)?;
        }
        let arrays_used = state.arrays_used;
        state.native.frame = state.slots[top.base..].as_mut_ptr().expose_provenance();
        state.native.cells = state.cells.as_mut_ptr().expose_provenance();
        state.native.arrays = state.arrays.as_mut_ptr().expose_provenance();
        state.native.debug = state.instance.debug();

        // SAFETY: the region was generated from verified code for this frame's function, checks every index, and keeps
        // to the bounds on stack and spill that `allow_calls` has set.
        let exit = ExitPoint::from_code(unsafe { region(state) });
        if exit.reason == Reason::Finished {
            return Ok(Some(Exit::Finished));
        }
        state.set_pc(exit.pc);
        let mut reason = exit.reason;
        if reason == Reason::Waiting {
            state.arrays_used = arrays_used;
            reason = self.adopt_frames(state)?;
        }
        Ok(match reason {
            Reason::Safepoint => Some(Exit::Safepoint),
            Reason::Serve => Some(Exit::Serve),
            Reason::DivisionByZero => Some(Exit::Trap(TrapKind::DivisionByZero)),
            Reason::OutOfBounds => Some(Exit::Trap(self.out_of_bounds(state))),
            Reason::Continue | Reason::Waiting | Reason::Finished => None,
        })
    }

    /// Machine code tells only the index, so that it can compare with the length where that lies in memory.
    #[cold]
    fn out_of_bounds(&self, state: &State) -> TrapKind {
        let (module, top) = (self.code.module(), state.top());
        let (Instr::Load { field, .. } | Instr::Store { field, .. }) =
            module.functions()[top.function as usize].code()[top.pc as usize]
        else {
            unreachable!("only loads and stores go out of bounds")
        };
        let length = state.arrays[state.array_index(module, top, field.array)].length;
        TrapKind::IndexOutOfBounds { index: state.native.index, length }
    }

    /// Turns the limits on depth and memory into one on the stack pointer, which errs on the safe side.
    /// A call that it stops is made by [`State::serve`], which decides exactly.
    #[inline]
    fn allow_calls(&mut self, state: &mut State) -> Result<(), OutOfMemory> {
        if self.spill.capacity() == 0 {
            self.spill.try_reserve_exact(RESERVE_BYTES as usize / size_of::<u64>())?;
        }
        let (largest, shift) = (self.code.largest_frame(), self.code.frame_ratio_log2());
        let memory = ((state.memory_limit - state.memory) / 2).min(RESERVE_BYTES).checked_sub(largest);
        let depth = u64::from(MAX_CALL_DEPTH).checked_sub(state.frames.len() as u64);
        let stack = stacker::remaining_stack().map_or(BLIND_STACK_BYTES, |left| left.saturating_sub(SPARE_STACK_BYTES));
        let room = memory.zip(depth).map(|(memory, depth)| (memory >> shift).min(depth * self.code.min_caller()));
        let room = room.map(|room| room.min(stack as u64));
        state.native.stack_room = room.map_or(-1, |room| room as i64);
        state.native.reserve = room.map_or(0, |room| (room << shift) + largest);
        state.native.spill = self.spill.as_mut_ptr().expose_provenance();
        state.native.array_count = state.arrays.len();
        Ok(())
    }

    /// Makes frames of what the native frames wrote down, innermost first: each its slots, then its exit.
    fn adopt_frames(&mut self, state: &mut State) -> Result<Reason, OutOfMemory> {
        let written = (state.native.spill - self.spill.as_ptr().addr()) / size_of::<u64>();
        // SAFETY: machine code has written this many words at the start of the buffer.
        let mut words = unsafe { std::slice::from_raw_parts(self.spill.as_ptr(), written) }.iter().rev();
        let module = self.code.module();
        let mut reason = Reason::Waiting;
        // A deep recursion waits at the same few calls.
        let mut saved_at = BTreeMap::new();
        while let Some(code) = words.next() {
            let exit = ExitPoint::from_code(*code);
            let base = state.push_frame(module, exit.function, exit.pc)?;
            let saved = saved_at.entry(*code).or_insert_with(|| exit.saved_slots(module, None));
            for (slot, bits) in saved.iter().rev().zip(&mut words) {
                state.slots[base + *slot as usize] = *bits;
            }
            reason = exit.reason;
        }
        Ok(reason)
    }
}
