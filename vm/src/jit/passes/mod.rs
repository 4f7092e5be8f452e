//! Cranelift's optimiser, and what it leaves undone, on a unit between translation and the back end.

mod inspect;
mod ranges;
mod schedule;

use std::collections::HashMap;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CodegenResult, Context};

use self::inspect::{instructions, integer_constant};

/// The name of the alias region whose stores only hold values in place for the optimiser.
pub(super) const ANCHORS: &str = "anchors";

pub(super) fn optimise(context: &mut Context, optimiser: &dyn TargetIsa) -> CodegenResult<()> {
    context.optimize(optimiser, &mut ControlPlane::default())?;
    context.func.dfg.resolve_all_aliases();
    drop_anchors(&mut context.func);
    context.flowgraph();
    drop_repeated_tests(context);
    context.flowgraph();
    context.eliminate_unreachable_code(optimiser)?;
    widen_low_halves(&mut context.func);
    drop_unused(&mut context.func);
    context.flowgraph();
    spread_cold(context);
    schedule::shorten_live_ranges(context);
    make_additions_plain(&mut context.func);
    context.func.dfg.resolve_all_aliases();
    split_cold_edges(context);
    repeat_free_values(&mut context.func);
    context.flowgraph();
    Ok(())
}

fn drop_anchors(function: &mut Function) {
    for instruction in instructions(function) {
        let region =
            function.dfg.insts[instruction].memflags_data(&function.dfg).and_then(|flags| flags.alias_region());
        if region.is_some_and(|region| function.dfg.alias_regions[region].description == ANCHORS) {
            function.layout.remove_inst(instruction);
        }
    }
}

/// Marks a block as cold if it can only be entered from cold ones.
fn spread_cold(context: &mut Context) {
    let Context { func: function, cfg, domtree, .. } = context;
    for &block in domtree.cfg_postorder().iter().rev().skip(1) {
        let mut entries = cfg.pred_iter(block).filter(|from| !domtree.block_dominates(block, from.block));
        if entries.all(|from| function.layout.is_cold(from.block)) {
            function.layout.set_cold(block);
        }
    }
}

/// Gives each branch from cold code back to hot code a cold block of its own. The back end would add one for the
/// branch's moves, and put it in the hot code's way.
fn split_cold_edges(context: &mut Context) {
    let function = &mut context.func;
    let cold: Vec<_> = function.layout.blocks().filter(|block| function.layout.is_cold(*block)).collect();
    for block in cold {
        let Some(last) = function.layout.last_inst(block) else { continue };
        let InstructionData::Brif { opcode, arg, blocks: mut ways } = function.dfg.insts[last] else { continue };
        for way in &mut ways {
            if function.layout.is_cold(way.block(&function.dfg.value_lists)) {
                continue;
            }
            let edge = function.dfg.make_block();
            function.layout.insert_block_after(edge, block);
            function.layout.set_cold(edge);
            let jump = function.dfg.make_inst(InstructionData::Jump { opcode: Opcode::Jump, destination: *way });
            function.layout.append_inst(jump, edge);
            *way = function.dfg.block_call(edge, &[]);
        }
        function.dfg.insts[last] = InstructionData::Brif { opcode, arg, blocks: ways };
    }
}

/// Makes the address of a stack slot, or a vector of zeros, where it is used. Hoisted out of a loop, it would take a
/// register for nothing.
fn repeat_free_values(function: &mut Function) {
    for instruction in instructions(function) {
        for index in 0..function.dfg.inst_args(instruction).len() {
            if let Some(origin) = function.dfg.value_def(function.dfg.inst_args(instruction)[index]).inst()
                && is_free(function, origin)
                && function.layout.inst_block(origin) != function.layout.inst_block(instruction)
            {
                let copy = function.dfg.clone_inst(origin);
                function.layout.insert_inst(copy, instruction);
                function.dfg.inst_args_mut(instruction)[index] = function.dfg.first_result(copy);
            }
        }
    }
}

fn is_free(function: &Function, instruction: Inst) -> bool {
    match function.dfg.insts[instruction] {
        InstructionData::UnaryConst { constant_handle, .. } => {
            function.dfg.constants.get(constant_handle).iter().all(|byte| *byte == 0)
        }
        other => other.opcode() == Opcode::StackAddr,
    }
}

/// Drops each branch whose condition is always the same, or settled by an earlier branch, such as the bounds check for an
/// element's second field.
fn drop_repeated_tests(context: &mut Context) {
    let Context { func: function, cfg, domtree, .. } = context;
    // For a condition, the blocks that the latest branch on it goes to, where nothing else leads to them.
    let mut settled: HashMap<Value, [Option<Block>; 2]> = HashMap::new();
    for &block in domtree.cfg_postorder().iter().rev() {
        let Some(last) = function.layout.last_inst(block) else { continue };
        let InstructionData::Brif { arg: condition, blocks: ways, .. } = function.dfg.insts[last] else { continue };
        if let Some(holds) = ranges::truth(function, condition) {
            let destination = ways[usize::from(!holds)];
            function.dfg.insts[last] = InstructionData::Jump { opcode: Opcode::Jump, destination };
            continue;
        }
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

/// Takes the low half of a word with a move, since a mask for it would be loaded from memory.
fn widen_low_halves(function: &mut Function) {
    for instruction in instructions(function) {
        if let InstructionData::Binary { opcode: Opcode::Band, args: [word, mask] } = function.dfg.insts[instruction]
            && function.dfg.value_type(word) == types::I64
            && integer_constant(function, mask) == Some(u32::MAX.into())
        {
            let half = FuncCursor::new(function).at_inst(instruction).ins().ireduce(types::I32, word);
            function.replace(instruction).uextend(types::I64, half);
        }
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
/// the old and the new value alive together, at the price of a move and a jump in every iteration of a loop. So the
/// translation writes those additions as `sadd_overflow`, which the optimiser leaves where it is.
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
