//! Cranelift's optimiser, and what it leaves undone, on a unit between translation and the back end.

use std::collections::HashMap;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CodegenResult, Context};

pub(super) fn optimise(context: &mut Context, optimiser: &dyn TargetIsa) -> CodegenResult<()> {
    context.optimize(optimiser, &mut ControlPlane::default())?;
    context.func.dfg.resolve_all_aliases();
    context.flowgraph();
    drop_repeated_tests(context);
    context.flowgraph();
    context.eliminate_unreachable_code(optimiser)?;
    drop_unused(&mut context.func);
    make_additions_plain(&mut context.func);
    Ok(())
}

fn instructions(function: &Function) -> Vec<Inst> {
    function.layout.blocks().flat_map(|block| function.layout.block_insts(block)).collect()
}

/// Drops each branch whose condition an earlier one has settled, such as the bounds check for an element's second field.
fn drop_repeated_tests(context: &mut Context) {
    let Context { func: function, cfg, domtree, .. } = context;
    // For a condition, the blocks that the latest branch on it goes to, where nothing else leads to them.
    let mut settled: HashMap<Value, [Option<Block>; 2]> = HashMap::new();
    for &block in domtree.cfg_postorder().iter().rev() {
        let Some(last) = function.layout.last_inst(block) else { continue };
        let InstructionData::Brif { arg: condition, blocks: ways, .. } = function.dfg.insts[last] else { continue };
        let is_behind = |way: &Option<Block>| way.is_some_and(|way| domtree.block_dominates(way, block));
        if let Some(taken) = settled.get(&condition).and_then(|ways| ways.iter().position(is_behind)) {
            function.dfg.insts[last] = InstructionData::Jump { opcode: Opcode::Jump, destination: ways[taken] };
            continue;
        }
        let [first, second] = ways.map(|way| way.block(&function.dfg.value_lists));
        let only_from_here = |way| (first != second && cfg.pred_iter(way).count() == 1).then_some(way);
        settled.insert(condition, [first, second].map(only_from_here));
    }
}

/// Drops what no effect depends on. Cranelift would keep the loads, such as those of a shape that is only partly needed.
fn drop_unused(function: &mut Function) {
    let all = instructions(function);
    let has_effect = |instruction: &Inst| {
        let opcode = function.dfg.insts[*instruction].opcode();
        let acts = opcode.can_store() || opcode.can_trap() || opcode.is_call() || opcode.is_terminator();
        acts || opcode.other_side_effects() && opcode != Opcode::GetPinnedReg
    };
    let mut waiting: Vec<_> = all.iter().copied().filter(has_effect).collect();
    let mut needed = EntitySet::new();
    while let Some(instruction) = waiting.pop() {
        if needed.insert(instruction) {
            waiting
                .extend(function.dfg.inst_values(instruction).filter_map(|used| function.dfg.value_def(used).inst()));
        }
    }
    for instruction in all.into_iter().filter(|instruction| !needed.contains(*instruction)) {
        function.layout.remove_inst(instruction);
    }
}

/// The optimiser repeats the addition of a constant in each block that uses the sum. For a counter or the fuel that keeps
/// the old and the new value alive together, at the price of a move and a jump in every turn of a loop. So the translation
/// writes those additions as `sadd_overflow`, which the optimiser leaves where it is.
fn make_additions_plain(function: &mut Function) {
    for instruction in instructions(function) {
        if let InstructionData::Binary { opcode: Opcode::SaddOverflow, args: [a, b] } = function.dfg.insts[instruction]
        {
            let sum = function.dfg.first_result(instruction);
            function.dfg.clear_results(instruction);
            let plain = function.replace(instruction).iadd(a, b);
            function.dfg.change_to_alias(sum, plain);
        }
    }
}
