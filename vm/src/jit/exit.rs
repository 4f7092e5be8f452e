//! Why and where machine code leaves a frame, and which slots it then writes down.

use crate::VerifiedModule;
use crate::ir::{Instr, Pc, Slot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// The top level has returned.
    Finished,
    /// The safepoint found no fuel.
    Safepoint,
    /// The instruction is left to `State::serve`.
    Serve,
    /// The callee has left its frame.
    Waiting,
    /// The instruction lies outside the region.
    Continue,
    DivisionByZero,
    OutOfBounds,
}

const REASONS: [Reason; 7] = {
    use Reason::*;
    [Finished, Safepoint, Serve, Waiting, Continue, DivisionByZero, OutOfBounds]
};

const REASON_BITS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct ExitPoint {
    pub function: u32,
    pub pc: Pc,
    pub reason: Reason,
}

impl ExitPoint {
    /// One word for machine code to hand back. A `pc` is at most twice the instructions of a module, so it fits.
    pub fn code(self) -> u64 {
        u64::from(self.function) << 32 | u64::from(self.pc) << REASON_BITS | self.reason as u64
    }

    #[inline]
    pub fn from_code(code: u64) -> ExitPoint {
        let reason = REASONS[code as usize % (1 << REASON_BITS)];
        ExitPoint { function: (code >> 32) as u32, pc: code as u32 >> REASON_BITS, reason }
    }

    /// The slots to write down, in order. A region says which locals it may have changed; the frame has the others.
    pub fn saved_slots(self, module: &VerifiedModule, changed: Option<&[Slot]>) -> Vec<Slot> {
        let function = &module.functions()[self.function as usize];
        let instr = &function.code()[self.pc as usize];
        let alive_at = match self.reason {
            Reason::Safepoint | Reason::Continue => Some(self.pc),
            Reason::Serve if instr.may_stop_before() => Some(function.statement_start(self.pc)),
            Reason::Serve if instr.falls_through() => Some(self.pc + 1),
            Reason::Waiting => Some(self.pc + 1),
            _ => None,
        };
        let mut slots = Vec::new();
        if let Some(pc) = alive_at {
            let is_alive = function.liveness.test_at(pc);
            match changed {
                Some(changed) => slots.extend(changed.iter().copied().filter(|slot| is_alive(*slot))),
                None => slots.extend(function.live_at(pc)),
            }
        }
        match (self.reason, instr) {
            (Reason::Waiting, Instr::Call(call)) => slots.retain(|slot| !call.results.contains(slot)),
            (Reason::Serve, _) => {
                let is_kept = |slot| {
                    slot < function.locals() && changed.is_some_and(|changed| changed.binary_search(&slot).is_err())
                };
                slots.extend(instr.reads().filter(|slot| !is_kept(*slot)));
                slots.sort_unstable();
                slots.dedup();
            }
            _ => {}
        }
        slots
    }
}
