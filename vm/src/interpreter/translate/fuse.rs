//! Gives instructions that often come together one cell, as each cell costs a jump.

use super::{Translator, stored_place};
use crate::Type;
use crate::bytecode::BinaryOp;
use crate::interpreter::handlers::{C_MINUS_P, P_MINUS_C, PLUS, pair};
use crate::interpreter::select;
use crate::ir::{Field, Instr, Operand, Slot};

/// How far the access that a sum indexes is looked for. A store's value is computed in between.
const REACH: usize = 32;

impl Translator<'_> {
    /// Translates the start of what is left of a block, and gives the number of instructions that it covered.
    pub(super) fn instructions(&mut self, rest: &[Instr]) -> u32 {
        let fused = self.test_and_branch(rest).or_else(|| self.index_sum(rest)).or_else(|| self.product_in_sum(rest));
        fused.unwrap_or_else(|| {
            self.instruction(&rest[0]);
            1
        })
    }

    fn is_temporary(&self, slot: Slot) -> bool {
        slot >= self.function.locals()
    }

    /// A comparison and its branch, and before them the count of a loop.
    fn test_and_branch(&mut self, rest: &[Instr]) -> Option<u32> {
        use Instr::{Binary, Branch};
        use Operand::{Constant, Slot};
        match *rest {
            [ref count, Binary { op, dst: test, a: Slot(tested), b, .. }, Branch { condition, when: true, target }]
                if op.is_comparison() && condition == Slot(test) && self.is_temporary(test) && target <= self.pc =>
            {
                let (dst, [a, Constant(_, by)]) = sum(count)? else { return None };
                (a == Slot(dst) && tested == dst).then_some(())?;
                let (place, b) = stored_place(b);
                self.jump(select::count(op, place), pair(dst, by as u32), b, target);
                Some(3)
            }
            [Binary { op, ty, dst, a, b }, Branch { condition, when, target }]
                if op.is_comparison() && condition == Slot(dst) && self.is_temporary(dst) =>
            {
                self.branch(op, ty, [a, b], when, target);
                Some(2)
            }
            _ => None,
        }
    }

    /// Leaves a sum to the access that it indexes, if its terms last until then.
    fn index_sum(&mut self, rest: &[Instr]) -> Option<u32> {
        let (dst, terms) = sum(&rest[0]).filter(|(dst, _)| self.is_temporary(*dst))?;
        for instr in rest[1..].iter().take(REACH) {
            if let Instr::Load { field, index, .. } | Instr::Store { field, index, .. } = *instr
                && index == Operand::Slot(dst)
                && self.is_plain(field, index)
            {
                self.sums.insert(dst, terms);
                return Some(1);
            }
            let spoils = |slot: &Slot| *slot == dst || terms.contains(&Operand::Slot(*slot));
            if instr.reads().any(|slot| slot == dst) || instr.writes().iter().any(spoils) {
                break;
            }
        }
        None
    }

    /// Whether this is an access to an array of scalars by an `i32`.
    pub(super) fn is_plain(&self, field: Field, index: Operand) -> bool {
        field.stride as usize == field.scalar.size() && self.function.type_of(index) == Type::I32
    }

    /// The places of the two terms of an index, and the field that holds them.
    pub(super) fn terms(&mut self, index: Slot) -> ([u8; 2], u64) {
        let terms = self.sums.remove(&index).unwrap_or([Operand::Slot(index), Operand::Constant(Type::I32, 0)]);
        let (_, [first, second]) = self.ordered(BinaryOp::Add, terms);
        ([first.0, second.0], pair(first.1 as u32, second.1 as u32))
    }

    fn product_in_sum(&mut self, rest: &[Instr]) -> Option<u32> {
        let [
            Instr::Binary { op: BinaryOp::Mul, ty, dst: product, a, b },
            Instr::Binary { op, dst, a: x, b: y, .. },
            ..,
        ] = *rest
        else {
            return None;
        };
        let (sum, c) = match (op, [x, y].map(|term| term == Operand::Slot(product) && self.is_temporary(product))) {
            (BinaryOp::Add, [true, false]) => (PLUS, y),
            (BinaryOp::Add, [false, true]) => (PLUS, x),
            (BinaryOp::Sub, [true, false]) => (P_MINUS_C, y),
            (BinaryOp::Sub, [false, true]) => (C_MINUS_P, x),
            _ => return None,
        };
        if ty.is_wide() && matches!(c, Operand::Constant(..)) {
            return None;
        }
        let ((_, [a, b]), c) = (self.ordered(BinaryOp::Mul, [a, b]), stored_place(c));
        // If the sum is an argument, it is the second instruction that knows where that goes.
        self.pc += 1;
        self.compute(select::product(sum, ty, a.0, b.0, c.0), a.1, b.1, c.1 as u32, dst);
        Some(2)
    }
}

/// The result and terms of an instruction that adds two `i32`, not both constants, or subtracts a constant from one.
fn sum(instr: &Instr) -> Option<(Slot, [Operand; 2])> {
    match *instr {
        Instr::Binary { a: Operand::Constant(..), b: Operand::Constant(..), .. } => None,
        Instr::Binary { op: BinaryOp::Add, ty: Type::I32, dst, a, b } => Some((dst, [a, b])),
        Instr::Binary { op: BinaryOp::Sub, ty: Type::I32, dst, a, b: Operand::Constant(ty, by) } => {
            Some((dst, [a, Operand::Constant(ty, (by as u32).wrapping_neg().into())]))
        }
        _ => None,
    }
}
