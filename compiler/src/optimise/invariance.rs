//! Tells whether an instruction gives the same value in every round of a loop.

use super::effects::{Effects, Regions, by_loop};
use crate::ir::{Function, Instr, Local, Loop, WritePositions, loops};

pub struct Invariance<'a> {
    pub loops: Vec<Loop>,
    function: &'a Function,
    effects: &'a Effects,
    /// What each loop may change.
    changed: Vec<Regions>,
    writes: WritePositions,
}

impl<'a> Invariance<'a> {
    pub fn new(function: &'a Function, effects: &'a Effects) -> Self {
        let loops = loops(function);
        let changed = by_loop(&function.code, &loops, |instr| effects.writes(instr, &function.arrays));
        Invariance { loops, function, effects, changed, writes: function.write_positions() }
    }

    /// Whether nothing that a `Set` depends on changes in the loop with this number.
    pub fn holds(&self, instr: &Instr, number: usize) -> bool {
        let Loop { head, last, .. } = self.loops[number];
        let is_written = |local: Local| {
            let writes = &self.writes[local.index()];
            writes.get(writes.partition_point(|at| *at as usize <= head)).is_some_and(|at| *at as usize <= last)
        };
        !self.effects.reads(instr, &self.function.arrays).meets(self.changed[number]) && !instr.reads().any(is_written)
    }

    /// Notes that the one write of `local` now stands before the loop with this number.
    pub fn note_hoisted(&mut self, local: Local, number: usize) {
        self.writes[local.index()][0] = self.loops[number].head as u32;
    }
}
