//! Looks values up in a short constant array without touching memory: the array is held in a few registers.

use super::Translator;
use crate::Type;
use crate::bytecode::ArrayRef;
use crate::ir::Field;
use crate::simd::ir::{Condition, Op, Value, Width};
use crate::simd::target::Isa;
use crate::simd::values::Val;

/// Choosing among more registers than this takes as long as a gather.
const MAX_REGISTERS: usize = 4;

impl Translator<'_> {
    /// The field of the elements at varying `int` indices, if the array is such a table.
    pub(super) fn look_up(&mut self, field: Field, index: &Val) -> Option<Val> {
        let (ArrayRef::Constant(constant), false) = (field.array, index.is_uniform()) else { return None };
        let width = Width::of(field.scalar.slot_type());
        let can_permute = matches!((self.plan.target.isa, width), (Isa::Avx512, _) | (Isa::Avx2, Width::Narrow));
        let per_register = if can_permute { self.plan.target.bytes() / width.bytes() } else { 1 };
        let elements = self.module.module().constants[constant as usize].bytes.chunks_exact(field.stride as usize);
        if !(1..=MAX_REGISTERS * per_register).contains(&elements.len()) {
            return None;
        }
        let bits = |element: &[u8]| {
            element[field.offset as usize..][..field.scalar.size()]
                .iter()
                .rfold(0, |bits, byte| bits << 8 | u64::from(*byte))
        };
        let entries: Vec<u64> = elements.map(bits).collect();
        let registers: Vec<_> = entries.chunks(per_register).map(|entries| self.register_of(width, entries)).collect();
        let (ty, index) = (width.integer(), self.b.convert(Type::I32, width.integer(), index));
        Some(Val::Lanes(self.b.map(ty, [&index], |this, [index]| {
            let mut found = None;
            for (first, &register) in (0..).step_by(per_register).zip(&registers) {
                let entry = if can_permute { this.ir.pure(Op::Permute(width), &[index, register]) } else { register };
                found = Some(found.map_or(entry, |earlier| {
                    let before = this.ir.constant(width, first - 1);
                    let is_here = this.ir.compare(Condition::Gt, ty, index, before);
                    this.ir.select(width, is_here, entry, earlier)
                }));
            }
            found.expect("the table has an element")
        })))
    }

    /// A register that starts with these elements.
    fn register_of(&mut self, width: Width, entries: &[u64]) -> Value {
        let (ty, numbers) = (width.integer(), self.b.lane_numbers());
        let numbers = self.b.convert(Type::I32, ty, &numbers).registers()[0];
        let mut register = self.b.ir.constant(width, entries[0]);
        for (position, &entry) in (1..).zip(&entries[1..]) {
            let [position, entry] = [position, entry].map(|bits| self.b.ir.constant(width, bits));
            let is_here = self.b.ir.compare(Condition::Eq, ty, numbers, position);
            register = self.b.ir.select(width, is_here, entry, register);
        }
        register
    }
}
