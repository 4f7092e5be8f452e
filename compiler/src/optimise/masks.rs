//! Tests for a multiple of a power of two with a mask, as the remainder's sign does not matter there.

use cmm_vm::bytecode::BinaryOp;

use crate::ir::{Function, Kind, Operand, Pure, Test};

pub fn replace_remainders(function: &mut Function) {
    let mut zero_tests = vec![0; function.locals.len()];
    for instr in &function.code {
        if let Kind::Set(_, Pure::Binary(comparison)) | Kind::Branch(Test { comparison, .. }, _) = instr.kind
            && let (BinaryOp::Eq | BinaryOp::Ne, &[Operand::Local(tested), Operand::Constant(_, 0)]) =
                (comparison, &instr.operands[..])
        {
            zero_tests[tested.index()] += 1;
        }
    }
    let usage = function.usage();
    for instr in &mut function.code {
        if let Kind::Set(local, Pure::Binary(op @ BinaryOp::Rem)) = &mut instr.kind
            && usage[local.index()].reads == zero_tests[local.index()]
            && let Some(divisor) =
                instr.operands[1].as_integer().filter(|divisor| *divisor > 0 && divisor.count_ones() == 1)
        {
            *op = BinaryOp::And;
            instr.operands[1] = Operand::integer(function.locals[local.index()], divisor - 1);
        }
    }
}
