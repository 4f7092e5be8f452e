//! Finds where the blocks must open so that every forward jump leaves one, and all constructs nest.

use crate::ir::{Function, Kind, Label, loops};

/// What happens around one statement. Its position is that of its last instruction.
#[derive(Clone, Default)]
pub struct Brackets {
    /// The labels whose blocks open before it, innermost first.
    pub blocks: Vec<Label>,
    /// How many loops end after it.
    pub loop_ends: u32,
}

pub fn brackets(function: &Function) -> Vec<Brackets> {
    let mut brackets = vec![Brackets::default(); function.code.len()];
    let mut first_jump = vec![None; function.labels as usize];
    let mut loops = loops(function).into_iter().peekable();
    let mut open_loops = Vec::new();
    // The first and last positions of the constructs that have ended and that no other such holds.
    let mut ended: Vec<(usize, usize)> = Vec::new();
    let mut close = |mut start: usize, end: usize| {
        while let Some((inner, _)) = ended.pop_if(|(_, inner_end)| *inner_end >= start) {
            start = start.min(inner);
        }
        ended.push((start, end));
        start
    };
    for (position, instr) in function.code.iter().enumerate() {
        open_loops.extend(loops.next_if(|next| next.head == position));
        if let Some(label) = instr.target() {
            first_jump[label.index()].get_or_insert(position);
        } else if let Kind::Label(label) = instr.kind {
            let start = close(first_jump[label.index()].unwrap_or(position), position);
            brackets[start].blocks.push(label);
        }
        while let Some(done) = open_loops.pop_if(|open| open.last == position) {
            close(done.head, position);
            brackets[position].loop_ends += 1;
        }
    }
    brackets
}
