//! Decides the comparisons that constants, masks, shifts and clamps settle, such as most bounds checks of a table.

use std::ops::RangeInclusive;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value};

use super::inspect::integer_constant;

/// How many instructions deep the origin of a value is followed.
const MAX_DEPTH: u32 = 6;

/// Whether a branch's condition holds, if that is always the same.
pub(super) fn truth(function: &Function, condition: Value) -> Option<bool> {
    if let Some(constant) = integer_constant(function, condition) {
        return Some(constant != 0);
    }
    let InstructionData::IntCompare { cond, args, .. } =
        function.dfg.insts[function.dfg.value_def(condition).inst()?]
    else {
        return None;
    };
    let [a, b] = args.map(|value| range(function, value, MAX_DEPTH));
    let (lesser, greater, holds) = match cond {
        IntCC::UnsignedLessThan => (a, b, true),
        IntCC::UnsignedGreaterThanOrEqual => (a, b, false),
        IntCC::UnsignedGreaterThan => (b, a, true),
        IntCC::UnsignedLessThanOrEqual => (b, a, false),
        _ => return None,
    };
    (*lesser.start() >= 0 && lesser.end() < greater.start()).then_some(holds)
}

/// What a scalar integer can be, read as signed.
fn range(function: &Function, value: Value, depth: u32) -> RangeInclusive<i128> {
    let bits = function.dfg.value_type(value).bits();
    let whole = -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let Some(instruction) = function.dfg.value_def(value).inst().filter(|_| depth > 0) else { return whole };
    let of = |operand: Value| range(function, operand, depth - 1).into_inner();
    // What an operand can be at most, read as unsigned.
    let unsigned_end = |operand: Value| match of(operand) {
        (0.., high) => high,
        _ => (1 << function.dfg.value_type(operand).bits()) - 1,
    };
    let (low, high) = match function.dfg.insts[instruction] {
        InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => {
            let constant = (imm.bits() << (64 - bits) >> (64 - bits)).into();
            (constant, constant)
        }
        InstructionData::Unary { opcode: Opcode::Uextend, arg } => (0, unsigned_end(arg)),
        InstructionData::Unary { opcode: Opcode::Sextend | Opcode::Ireduce, arg } => of(arg),
        InstructionData::Load { opcode: Opcode::Uload8, .. } => (0, u8::MAX.into()),
        InstructionData::Binary { opcode, args: [a, b] } => {
            let shift = integer_constant(function, b).map(|count| count.rem_euclid(bits.into()));
            match (opcode, shift) {
                (Opcode::Band, _) => (0, unsigned_end(a).min(unsigned_end(b))),
                (Opcode::Ushr, Some(shift)) => (0, unsigned_end(a) >> shift),
                (Opcode::Ishl, Some(shift)) => {
                    let (low, high) = of(a);
                    (low << shift, high << shift)
                }
                (Opcode::Smin | Opcode::Smax | Opcode::Iadd | Opcode::Imul, _) => combine(opcode, of(a), of(b)),
                _ => return whole,
            }
        }
        _ => return whole,
    };
    // Otherwise it may have wrapped.
    if whole.contains(&low) && whole.contains(&high) { low..=high } else { whole }
}

fn combine(opcode: Opcode, a: (i128, i128), b: (i128, i128)) -> (i128, i128) {
    match opcode {
        Opcode::Smin => (a.0.min(b.0), a.1.min(b.1)),
        Opcode::Smax => (a.0.max(b.0), a.1.max(b.1)),
        Opcode::Iadd => (a.0 + b.0, a.1 + b.1),
        _ => {
            let mut products = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
            products.sort_unstable();
            (products[0], products[3])
        }
    }
}
