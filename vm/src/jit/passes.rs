//! What happens to a unit between translation and Cranelift's back end.
//!
//! Cranelift's optimiser repeats the addition of a constant in each block that uses the sum. For a counter or the fuel
//! that keeps the old and the new value alive together, at the price of a move and a jump in every turn of a loop. So the
//! translation writes those additions as `sadd_overflow`, which the optimiser leaves where it is, and they are made
//! plain again after it.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CodegenResult, Context};

pub(super) fn optimise(context: &mut Context, optimiser: &dyn TargetIsa) -> CodegenResult<()> {
    context.optimize(optimiser, &mut ControlPlane::default())?;
    let function = &mut context.func;
    let instructions: Vec<_> = function.layout.blocks().flat_map(|block| function.layout.block_insts(block)).collect();
    for instruction in instructions {
        if let InstructionData::Binary { opcode: Opcode::SaddOverflow, args: [a, b] } = function.dfg.insts[instruction]
        {
            let sum = function.dfg.first_result(instruction);
            function.dfg.clear_results(instruction);
            let plain = function.replace(instruction).iadd(a, b);
            function.dfg.change_to_alias(sum, plain);
        }
    }
    Ok(())
}
