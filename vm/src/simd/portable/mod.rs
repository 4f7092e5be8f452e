//! The back end for 128 bits, through Cranelift, which serves x86-64 and AArch64.
//!
//! To suspend, the code saves the values that are alive in the context and returns. Its entry has a way back to each
//! such place, which loads them again.

mod liveness;
mod operations;

use std::collections::BTreeSet;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use liveness::{alive_at_ends, step_back};

use super::context::{Layout, Offset, RESUME};
use super::ir::{Class, Condition, Graph, Op, Terminator, Test, Value};
use crate::Type;

const ALIGNED: MemFlagsData = MemFlagsData::trusted();
/// The type that vectors have between operations.
const BITS: clif::Type = types::I32X4;

/// Fills in a function that takes the context's address.
pub(super) fn translate(
    graph: &Graph,
    layout: &mut Layout,
    function: &mut clif::Function,
    config: TargetFrontendConfig,
) {
    let mut builder_context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(function, &mut builder_context);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    let kept = graph.kept_invariants().into_iter().map(|is_kept| is_kept.then(|| layout.reserve(16))).collect();
    let mut translator = Translator {
        graph,
        context: b.block_params(entry)[0],
        blocks: graph.blocks.iter().map(|_| b.create_block()).collect(),
        give_up: b.create_block(),
        variables: graph.values.iter().map(|value| b.declare_var(clif_type(value.class))).collect(),
        kept,
        resumptions: Vec::new(),
        saved: Vec::new(),
        b,
    };
    // The entry comes first in the layout, though it can only be finished last.
    let dispatch = translator.b.create_block();
    translator.b.switch_to_block(entry);
    translator.b.ins().jump(dispatch, &[]);
    let alive = alive_at_ends(graph);
    for (id, alive) in alive.iter().enumerate() {
        translator.block(id, alive, layout);
    }
    translator.enter_and_leave(dispatch);
    translator.b.seal_all_blocks();
    translator.b.finalize(config);
}

fn clif_type(class: Class) -> clif::Type {
    if class == Class::Scalar { types::I64 } else { BITS }
}

fn vector_type(ty: Type) -> clif::Type {
    [types::I32X4, types::I64X2, types::F32X4, types::F64X2][ty as usize]
}

/// The type that an operation takes its vectors as.
fn operand_type(op: Op) -> clif::Type {
    match op {
        Op::Vector(_, ty) | Op::Unary(_, ty) | Op::Fma(ty) | Op::Compare(_, ty) => vector_type(ty),
        _ => BITS,
    }
}

fn integer_condition(condition: Condition) -> IntCC {
    match condition {
        Condition::Eq => IntCC::Equal,
        Condition::Ne => IntCC::NotEqual,
        Condition::Lt => IntCC::SignedLessThan,
        Condition::Le => IntCC::SignedLessThanOrEqual,
        Condition::Gt => IntCC::SignedGreaterThan,
        Condition::Ge => IntCC::SignedGreaterThanOrEqual,
        Condition::Below => IntCC::UnsignedLessThan,
        Condition::NotBelow => IntCC::UnsignedGreaterThanOrEqual,
        Condition::Unordered => unreachable!("integers are ordered"),
    }
}

struct Translator<'a> {
    b: FunctionBuilder<'a>,
    graph: &'a Graph,
    context: clif::Value,
    blocks: Vec<clif::Block>,
    give_up: clif::Block,
    /// One for each value, as a value that is loaded again after a suspension has two definitions.
    variables: Vec<Variable>,
    /// Where the first block keeps a value.
    kept: Vec<Option<Offset>>,
    /// The blocks that go on after each suspension.
    resumptions: Vec<clif::Block>,
    /// Where suspensions save values.
    saved: Vec<Offset>,
}

impl Translator<'_> {
    fn enter_and_leave(&mut self, dispatch: clif::Block) {
        self.b.switch_to_block(dispatch);
        let resume = self.b.ins().load(types::I64, ALIGNED, self.context, RESUME);
        let resumed = self.b.create_block();
        self.b.ins().brif(resume, resumed, &[], self.blocks[0], &[]);
        self.b.switch_to_block(resumed);
        let mut switch = Switch::new();
        for (number, block) in (1..).zip(&self.resumptions) {
            switch.set_entry(number, *block);
        }
        switch.emit(&mut self.b, resume, self.give_up);
        self.b.switch_to_block(self.give_up);
        self.b.set_cold_block(self.give_up);
        self.leave(0);
    }

    fn leave(&mut self, resume: usize) {
        let resume = self.b.ins().iconst(types::I64, resume as i64);
        self.b.ins().store(ALIGNED, resume, self.context, RESUME);
        self.b.ins().return_(&[]);
    }

    fn block(&mut self, id: usize, alive_at_end: &BTreeSet<Value>, layout: &mut Layout) {
        let block = &self.graph.blocks[id];
        self.b.switch_to_block(self.blocks[id]);
        if block.is_cold {
            self.b.set_cold_block(self.blocks[id]);
        }
        for (position, &value) in block.instructions.iter().enumerate() {
            let definition = self.graph.definition(value);
            match definition.op {
                None | Some(Op::Integer(_) | Op::Context) => {}
                Some(Op::Suspend) => {
                    let mut alive = alive_at_end.clone();
                    step_back(self.graph, &block.instructions[position + 1..], &mut alive);
                    self.suspend(&alive, layout);
                }
                Some(Op::GiveUpIf(test)) => {
                    let (holds, next) = (self.test(test, &definition.operands, id), self.b.create_block());
                    self.b.ins().brif(holds, self.give_up, &[], next, &[]);
                    self.b.switch_to_block(next);
                }
                Some(op) => {
                    let operands: Vec<_> =
                        definition.operands.iter().map(|value| self.read_as(*value, id, operand_type(op))).collect();
                    if let Some(result) = self.operation(op, definition.class, &operands) {
                        let result = self.cast(result, clif_type(definition.class));
                        self.b.def_var(self.variables[value.index()], result);
                        if let Some(offset) = self.kept[value.index()] {
                            self.b.ins().store(ALIGNED, result, self.context, offset);
                        }
                    }
                }
            }
        }
        match &block.terminator {
            Terminator::GiveUp => _ = self.b.ins().jump(self.give_up, &[]),
            Terminator::Jump(target, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|value| self.read(*value, id)).collect();
                for (parameter, argument) in self.graph.blocks[*target].parameters.iter().zip(arguments) {
                    self.b.def_var(self.variables[parameter.index()], argument);
                }
                self.b.ins().jump(self.blocks[*target], &[]);
            }
            Terminator::Branch(test, operands, [taken, other]) => {
                let holds = self.test(*test, operands, id);
                self.b.ins().brif(holds, self.blocks[*taken], &[], self.blocks[*other], &[]);
            }
        }
    }

    fn suspend(&mut self, alive: &BTreeSet<Value>, layout: &mut Layout) {
        while self.saved.len() < alive.len() {
            self.saved.push(layout.reserve(16));
        }
        for (value, offset) in alive.iter().zip(&self.saved) {
            let value = self.b.use_var(self.variables[value.index()]);
            self.b.ins().store(ALIGNED, value, self.context, *offset);
        }
        self.leave(self.resumptions.len() + 1);
        let resumption = self.b.create_block();
        self.resumptions.push(resumption);
        self.b.switch_to_block(resumption);
        self.b.set_cold_block(resumption);
        for (value, offset) in alive.iter().zip(&self.saved) {
            let loaded =
                self.b.ins().load(clif_type(self.graph.definition(*value).class), ALIGNED, self.context, *offset);
            self.b.def_var(self.variables[value.index()], loaded);
        }
    }

    fn read(&mut self, value: Value, block: usize) -> clif::Value {
        self.read_as(value, block, BITS)
    }

    /// A vector that comes from the context is loaded as this type, so that the load can be part of its user.
    fn read_as(&mut self, value: Value, block: usize, ty: clif::Type) -> clif::Value {
        let definition = self.graph.definition(value);
        match (definition.op, self.kept[value.index()]) {
            (Some(Op::Integer(integer)), _) => self.b.ins().iconst(types::I64, integer),
            (Some(Op::Context), _) => self.context,
            (_, Some(offset)) if block > 0 => self.b.ins().load(
                if definition.class == Class::Scalar { types::I64 } else { ty },
                ALIGNED,
                self.context,
                offset,
            ),
            _ => self.b.use_var(self.variables[value.index()]),
        }
    }

    fn test(&mut self, test: Test, operands: &[Value], block: usize) -> clif::Value {
        let first = self.read(operands[0], block);
        match test {
            Test::Any => self.b.ins().vany_true(first),
            Test::Scalars(condition) => {
                let second = self.read(operands[1], block);
                self.b.ins().icmp(integer_condition(condition), first, second)
            }
        }
    }

    /// The same bits as another type. Cranelift's patterns do not see through a cast, so none is made that can be spared.
    fn cast(&mut self, mut value: clif::Value, ty: clif::Type) -> clif::Value {
        let flow = &mut self.b.func.dfg;
        value = flow.resolve_aliases(value);
        if flow.value_type(value) == ty {
            return value;
        }
        match flow.value_def(value).inst().map(|instruction| flow.insts[instruction]) {
            Some(clif::InstructionData::LoadNoOffset { opcode: clif::Opcode::Bitcast, arg, .. }) => self.cast(arg, ty),
            _ => self.b.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value),
        }
    }
}
