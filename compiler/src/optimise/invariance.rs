//! Tells whether an instruction gives the same value in every iteration of a loop.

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
        !self.effects.reads(instr, &self.function.arrays).meets(self.changed[number])
            && instr.reads().all(|local| self.keeps(local, number))
    }

    /// Whether the loop with this number leaves a local alone.
    pub fn keeps(&self, local: Local, number: usize) -> bool {
        let (Loop { head, last, .. }, writes) = (self.loops[number], &self.writes[local.index()]);
        writes.get(writes.partition_point(|at| *at as usize <= head)).is_none_or(|at| *at as usize > last)
    }

    /// Notes that the one write of `local` now stands before the loop with this number.
    pub fn note_hoisted(&mut self, local: Local, number: usize) {
        self.writes[local.index()][0] = self.loops[number].head as u32;
    }
}
