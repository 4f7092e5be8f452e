//! Moves computations up to their operands, where that frees a register.
//!
//! Cranelift's optimiser leaves loads in their order, and computes everything else as late as it can. In a sum of
//! products all the loads then come first, and their values wait on the stack.

use cranelift_codegen::Context;
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, Inst, Opcode, Value, ValueDef};
use smallvec::SmallVec;

use super::inspect::instructions;

/// A value with more readers than this is not followed, which keeps the pass linear.
const MAX_READERS: usize = 16;

pub(super) fn shorten_live_ranges(context: &mut Context) {
    let Context { func: function, cfg, domtree, .. } = context;
    let mut readers: SecondaryMap<Value, SmallVec<[Inst; 2]>> = SecondaryMap::new();
    for instruction in instructions(function) {
        for value in function.dfg.inst_values(instruction) {
            readers[value].push(instruction);
        }
    }

    let mut traces = SecondaryMap::new();
    let blocks: Vec<_> = domtree.cfg_postorder().iter().rev().copied().collect();
    for (number, &block) in (1..).zip(&blocks) {
        traces[block] = continued_block(function, cfg, block).map_or(number, |earlier| traces[earlier]);
    }

    let mut scheduler = Scheduler { function, readers, traces, placed: EntitySet::new() };
    for block in blocks {
        let mut next =
            scheduler.function.layout.first_inst(block).filter(|_| !scheduler.function.layout.is_cold(block));
        while let Some(instruction) = next {
            scheduler.placed.insert(instruction);
            if !scheduler.function.dfg.insts[instruction].opcode().is_terminator() {
                scheduler.raise_readers(instruction);
            }
            next = scheduler.function.layout.next_inst(instruction);
        }
    }
}

/// The only block that leads to `block`, if all its other ways are cold.
fn continued_block(function: &Function, cfg: &ControlFlowGraph, block: Block) -> Option<Block> {
    let mut entries = cfg.pred_iter(block);
    let earlier = entries.next()?.block;
    let is_only_way = cfg.succ_iter(earlier).all(|way| (way == block) != function.layout.is_cold(way));
    (entries.next().is_none() && is_only_way).then_some(earlier)
}

struct Scheduler<'a> {
    function: &'a mut Function,
    readers: SecondaryMap<Value, SmallVec<[Inst; 2]>>,
    /// For each block, the number of its trace: a run of blocks that only cold ways lead out of.
    traces: SecondaryMap<Block, u32>,
    /// The instructions that the walk has passed.
    placed: EntitySet<Inst>,
}

impl Scheduler<'_> {
    /// Puts right after `anchor` the instructions that it has made ready, if each is the last to read some value.
    fn raise_readers(&mut self, anchor: Inst) {
        let dfg = &self.function.dfg;
        let touched = dfg.inst_args(anchor).iter().chain(dfg.inst_results(anchor));
        let followed = touched.filter(|value| self.readers[**value].len() <= MAX_READERS);
        let candidates: SmallVec<[Inst; 8]> = followed.flat_map(|value| &self.readers[*value]).copied().collect();
        let trace = self.trace_of(anchor);
        for candidate in candidates {
            if !self.can_raise(candidate, trace) {
                continue;
            }
            self.move_after(candidate, anchor);
            for operand in SmallVec::<[Value; 3]>::from_slice(self.function.dfg.inst_args(candidate)) {
                if let Some(constant) = self.pending_definition(operand, trace) {
                    self.move_after(constant, anchor);
                }
            }
        }
    }

    fn move_after(&mut self, instruction: Inst, anchor: Inst) {
        let layout = &mut self.function.layout;
        layout.remove_inst(instruction);
        let before = layout.next_inst(anchor).expect("the anchor does not end its block");
        layout.insert_inst(instruction, before);
    }

    fn trace_of(&self, instruction: Inst) -> u32 {
        self.function.layout.inst_block(instruction).map_or(0, |block| self.traces[block])
    }

    /// The instruction that gives a value, if it stands further down in the trace.
    fn pending_definition(&self, value: Value, trace: u32) -> Option<Inst> {
        let instruction = self.function.dfg.value_def(value).inst()?;
        (self.trace_of(instruction) == trace && !self.placed.contains(instruction)).then_some(instruction)
    }

    fn can_raise(&self, candidate: Inst, trace: u32) -> bool {
        let (function, dfg) = (&*self.function, &self.function.dfg);
        let &[result] = dfg.inst_results(candidate) else { return false };
        if self.placed.contains(candidate)
            || self.trace_of(candidate) != trace
            || !is_pure(dfg.insts[candidate].opcode())
        {
            return false;
        }
        let is_ready = |value: &Value| match dfg.value_def(*value) {
            ValueDef::Param(block, _) => self.traces[block] != trace || self.has_entered(block),
            _ => is_constant(function, *value) || self.pending_definition(*value, trace).is_none(),
        };
        let is_freed = |value: &Value| {
            let is_local = dfg.value_def(*value).inst().is_some_and(|definition| self.trace_of(definition) == trace);
            let readers = &self.readers[*value];
            is_local
                && !is_constant(function, *value)
                && register_class(function, *value) == register_class(function, result)
                && readers.len() <= MAX_READERS
                && readers.iter().all(|reader| *reader == candidate || self.placed.contains(*reader))
        };
        dfg.inst_args(candidate).iter().all(is_ready) && dfg.inst_args(candidate).iter().any(is_freed)
    }

    fn has_entered(&self, block: Block) -> bool {
        self.function.layout.first_inst(block).is_some_and(|first| self.placed.contains(first))
    }
}

/// Whether a value is a constant, which the back end makes where it is used.
fn is_constant(function: &Function, value: Value) -> bool {
    function.dfg.value_def(value).inst().is_some_and(|instruction| {
        let opcode = function.dfg.insts[instruction].opcode();
        matches!(opcode, Opcode::Iconst | Opcode::F32const | Opcode::F64const | Opcode::Vconst | Opcode::StackAddr)
    })
}

/// Whether an instruction only computes a value. Comparisons do not count, as the back end makes each where it is tested.
fn is_pure(opcode: Opcode) -> bool {
    let acts = opcode.can_load() || opcode.can_store() || opcode.can_trap() || opcode.other_side_effects();
    !(acts || opcode.is_call() || matches!(opcode, Opcode::Icmp | Opcode::Fcmp))
}

/// Which kind of register holds a value: 0 for a general one, 1 for one for floating values and vectors.
fn register_class(function: &Function, value: Value) -> usize {
    usize::from(!function.dfg.value_type(value).is_int())
}
