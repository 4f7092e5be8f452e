//! Copies an array of a small constant length element by element, after which both arrays may become locals.

use super::effects::Effects;
use crate::ir::{Bounds, Function, Instr, Kind, Operand, Pure, Tables};

/// The most scalars in such a copy, and in all of them in a function.
const MAX_SCALARS: usize = 32;
const MAX_GROWTH: usize = 1000;

/// Tells whether there were any.
pub fn expand(function: &mut Function, effects: &Effects, tables: &Tables) -> bool {
    if !function.code.iter().any(|instr| matches!(instr.kind, Kind::CopyPiece { .. })) {
        return false;
    }
    let code = std::mem::take(&mut function.code);
    let mut rest = &code[..];
    let mut growth = 0;
    while let [first, ..] = rest {
        // The lowering makes this loop run up to the source's length, after it has made the target as long.
        if let [Instr { kind: Kind::Loop(head), .. }, copy, latch, ..] = rest
            && let (&Kind::CopyPiece { to, from, next }, Kind::Branch(_, target)) = (&copy.kind, &latch.kind)
            && target == head
            && let Some(length) = latch.operands[1].as_integer().and_then(|length| i32::try_from(length).ok())
            && let fields = tables.layouts[effects.layout(to, &function.arrays)].fields()
            && let scalars @ 1..=MAX_SCALARS = fields.len().saturating_mul(length as usize)
            && growth + scalars <= MAX_GROWTH
        {
            for index in (0..length).map(Operand::int) {
                for (field, scalar) in (0..).zip(fields) {
                    let value = function.new_local(scalar.slot_type());
                    function.code.extend([
                        Instr::new(Kind::Set(value, Pure::Load(from, field, Bounds::Unknown)), &[index], copy.site),
                        Instr::new(Kind::Store(to, field, Bounds::Unknown), &[index, value.into()], copy.site),
                    ]);
                }
            }
            function.code.push(Instr::moving(next, Operand::int(length), copy.site));
            growth += scalars;
            rest = &rest[3..];
        } else {
            function.code.push(first.clone());
            rest = &rest[1..];
        }
    }
    growth > 0
}
