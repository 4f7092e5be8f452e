//! Moves the pure operations whose results only one cold block needs into that block.

use super::{BlockId, Graph, Op};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Users {
    None,
    Only(BlockId),
    Several,
}

impl Users {
    fn add(&mut self, block: BlockId) {
        *self = if [Users::None, Users::Only(block)].contains(self) { Users::Only(block) } else { Users::Several };
    }
}

impl Graph {
    pub(super) fn sink(&mut self) {
        let mut users = vec![Users::None; self.values.len()];
        // The moved ones, last first. Going backward meets all the uses of a value before its definition.
        let mut arrivals = vec![Vec::new(); self.blocks.len()];
        for id in (1..self.blocks.len()).rev() {
            for operand in self.blocks[id].terminator.operands() {
                users[operand.index()].add(id);
            }
            let mut staying = Vec::new();
            for value in std::mem::take(&mut self.blocks[id].instructions).into_iter().rev() {
                let definition = &mut self.values[value.index()];
                match users[value.index()] {
                    Users::Only(user)
                        if user != id && self.blocks[user].is_cold && definition.op.is_some_and(is_movable) =>
                    {
                        definition.block = user;
                        arrivals[user].push(value);
                    }
                    _ => staying.push(value),
                }
                for operand in &definition.operands {
                    users[operand.index()].add(definition.block);
                }
            }
            self.blocks[id].instructions = staying;
        }
        for (block, arrivals) in self.blocks.iter_mut().zip(arrivals).skip(1) {
            block.instructions.extend(arrivals);
            block.instructions.reverse();
        }
    }
}

/// Only cheap operations of which the hot code has the operands anyway, or that take few, are worth it.
fn is_movable(op: Op) -> bool {
    use super::Binary::{Add, Mul, Sub};
    matches!(op, Op::Splat(_) | Op::ShiftBy(..)) || matches!(op, Op::Vector(Add | Sub | Mul, ty) if ty.is_integer())
}
