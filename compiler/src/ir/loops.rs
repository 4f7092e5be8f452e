//! Finds the extent of each loop.

use std::ops::RangeInclusive;

use super::{Function, Kind};

/// The positions from a loop's head to its last backward jump, or to the end of an inner loop that lasts longer.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub head: usize,
    pub last: usize,
    /// Whether no other loop stands in it.
    pub innermost: bool,
}

impl Loop {
    pub fn positions(self) -> RangeInclusive<usize> {
        self.head..=self.last
    }
}

/// The function's loops, in the order of their heads. They nest properly.
pub fn loops(function: &Function) -> Vec<Loop> {
    let mut last_jump = vec![0; function.labels as usize];
    let mut loops = Vec::new();
    // Those that the walk has passed and that no other of them holds; the earliest is on top.
    let mut outermost: Vec<Loop> = Vec::new();
    for (position, instr) in function.code.iter().enumerate().rev() {
        if let Some(label) = instr.target() {
            last_jump[label.index()] = position.max(last_jump[label.index()]);
        } else if let Kind::Loop(label) = instr.kind {
            let mut found = Loop { head: position, last: last_jump[label.index()].max(position), innermost: true };
            while let Some(inner) = outermost.pop_if(|inner| inner.head < found.last) {
                found.last = found.last.max(inner.last);
                found.innermost = false;
            }
            outermost.push(found);
            loops.push(found);
        }
    }
    loops.reverse();
    loops
}

/// Tracks which loops stand around an instruction, during a walk from the first to the last.
pub struct OpenLoops<'a> {
    loops: &'a [Loop],
    entered: usize,
    open: Vec<usize>,
}

impl<'a> OpenLoops<'a> {
    pub fn new(loops: &'a [Loop]) -> Self {
        OpenLoops { loops, entered: 0, open: Vec::new() }
    }

    /// The numbers of the loops that hold `position`, outermost first. Positions must not go back.
    pub fn at(&mut self, position: usize) -> &[usize] {
        while self.open.pop_if(|open| self.loops[*open].last < position).is_some() {}
        while let Some(next) = self.loops.get(self.entered).filter(|next| next.head <= position) {
            self.open.extend((next.last >= position).then_some(self.entered));
            self.entered += 1;
        }
        &self.open
    }
}
