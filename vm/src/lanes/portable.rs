//! The back end for 128 bits, through Cranelift, which serves x86-64 and AArch64.
//!
//! To suspend, the code saves the values that are alive in the context and returns. Its entry has a way back to each
//! such place, which loads them again.

use std::collections::BTreeSet;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};

use super::context::{Layout, Offset, RESUME};
use super::ir::{Address, Binary, Class, Condition, Graph, Op, Terminator, Test, Unary, Value, Width};
use crate::Type;

const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();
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

fn floating_condition(condition: Condition) -> FloatCC {
    match condition {
        Condition::Eq => FloatCC::Equal,
        Condition::Ne => FloatCC::NotEqual,
        Condition::Lt => FloatCC::LessThan,
        Condition::Le => FloatCC::LessThanOrEqual,
        Condition::Gt => FloatCC::GreaterThan,
        Condition::Ge => FloatCC::GreaterThanOrEqual,
        Condition::Unordered => FloatCC::Unordered,
        Condition::Below | Condition::NotBelow => unreachable!("floating values have a sign"),
    }
}

/// Takes the values that are alive after these instructions to those that are alive before them.
fn step_back(graph: &Graph, instructions: &[Value], alive: &mut BTreeSet<Value>) {
    for value in instructions.iter().rev() {
        alive.remove(value);
        alive.extend(graph.definition(*value).operands.iter().filter(|operand| !graph.is_invariant(**operand)));
    }
}

/// For each block, the values that are alive before its terminator, apart from invariants.
fn alive_at_ends(graph: &Graph) -> Vec<BTreeSet<Value>> {
    let mut at_ends = vec![BTreeSet::new(); graph.blocks.len()];
    let mut at_starts = at_ends.clone();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (id, block) in graph.blocks.iter().enumerate().rev() {
            let used = block.terminator.operands().iter().filter(|operand| !graph.is_invariant(**operand));
            let later = block.terminator.successors().iter().flat_map(|successor| &at_starts[*successor]);
            at_ends[id] = used.chain(later).copied().collect();
            let mut alive = at_ends[id].clone();
            step_back(graph, &block.instructions, &mut alive);
            alive.retain(|value| !block.parameters.contains(value));
            has_changed |= alive.len() != at_starts[id].len();
            at_starts[id] = alive;
        }
    }
    at_ends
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

    fn address(&mut self, Address { scale, .. }: Address, base: clif::Value, index: clif::Value) -> clif::Value {
        let distance = if scale == 1 { index } else { self.b.ins().ishl_imm_u(index, i64::from(scale.ilog2())) };
        self.b.ins().iadd(base, distance)
    }

    /// The address for one element of a vector of indices.
    fn element_address(&mut self, address: Address, operands: &[clif::Value], lane: u8) -> clif::Value {
        let index = self.b.ins().extractlane(operands[1], lane);
        let index = self.b.ins().uextend(types::I64, index);
        self.address(address, operands[0], index)
    }

    /// The halves with these numbers, of the four that two vectors have.
    fn halves(&mut self, vectors: [clif::Value; 2], halves: [u8; 2]) -> clif::Value {
        self.shuffle(vectors, [2 * halves[0], 2 * halves[0] + 1, 2 * halves[1], 2 * halves[1] + 1])
    }

    /// The narrow elements with these numbers, of the eight that two vectors have.
    fn shuffle(&mut self, vectors: [clif::Value; 2], elements: [u8; 4]) -> clif::Value {
        let bytes: Vec<u8> = elements.iter().flat_map(|element| 4 * element..4 * element + 4).collect();
        let pattern = self.b.func.dfg.immediates.push(bytes.into());
        let [a, b] = vectors.map(|vector| self.cast(vector, types::I8X16));
        self.b.ins().shuffle(a, b, pattern)
    }

    fn operation(&mut self, op: Op, class: Class, operands: &[clif::Value]) -> Option<clif::Value> {
        let mut typed = |ty: Type, position: usize| self.cast(operands[position], vector_type(ty));
        Some(match op {
            Op::Undefined if class == Class::Scalar => self.b.ins().iconst(types::I64, 0),
            Op::Undefined => {
                let zeros = self.b.func.dfg.constants.insert(vec![0; 16].into());
                self.b.ins().vconst(BITS, zeros)
            }
            Op::Scalar(op) => self.integers(op, operands[0], operands[1]),
            Op::CompareScalars(condition) => {
                let holds = self.b.ins().icmp(integer_condition(condition), operands[0], operands[1]);
                self.b.ins().uextend(types::I64, holds)
            }
            Op::SelectScalar => self.b.ins().select(operands[0], operands[1], operands[2]),
            Op::Extend => {
                let low = self.b.ins().ireduce(types::I32, operands[0]);
                self.b.ins().sextend(types::I64, low)
            }
            Op::CountOnes => self.b.ins().popcnt(operands[0]),
            Op::TrailingZeros => self.b.ins().ctz(operands[0]),
            Op::LoadScalar(..) | Op::Load(_) | Op::LoadBytes(_) | Op::LoadSplat(..) | Op::Gather(..) => {
                self.load(op, operands)
            }
            Op::StoreScalar(address) | Op::Store(address) => {
                let place = self.address(address, operands[0], operands[1]);
                self.b.ins().store(MEMORY, operands[2], place, address.offset);
                return None;
            }
            Op::StoreWhere(_, address) => {
                let place = self.address(address, operands[0], operands[1]);
                let old = self.b.ins().load(BITS, MEMORY, place, address.offset);
                let merged = self.select(operands[3], operands[2], old);
                self.b.ins().store(MEMORY, merged, place, address.offset);
                return None;
            }
            Op::Scatter(width, offset) => {
                let values = typed(width.integer(), 2);
                for lane in 0..(16 / width.bytes()) as u8 {
                    let place = self.element_address(Address { scale: 1, offset }, operands, lane);
                    let value = self.b.ins().extractlane(values, lane);
                    self.b.ins().store(MEMORY, value, place, offset);
                }
                return None;
            }
            Op::Save(offset) => {
                self.b.ins().store(ALIGNED, operands[0], self.context, offset);
                return None;
            }
            Op::Splat(Width::Wide) => self.b.ins().splat(types::I64X2, operands[0]),
            Op::Splat(Width::Narrow) => {
                let low = self.b.ins().ireduce(types::I32, operands[0]);
                self.b.ins().splat(types::I32X4, low)
            }
            Op::First(width) => {
                let vector = typed(width.integer(), 0);
                let first = self.b.ins().extractlane(vector, 0);
                if width == Width::Wide { first } else { self.b.ins().sextend(types::I64, first) }
            }
            Op::Vector(op, ty) => {
                let (a, b) = (typed(ty, 0), typed(ty, 1));
                self.vectors(op, ty, a, b)
            }
            Op::ShiftBy(op, width, count) => {
                let (vector, count) = (typed(width.integer(), 0), self.b.ins().iconst(types::I32, i64::from(count)));
                self.integers(op, vector, count)
            }
            Op::Unary(op, ty) => {
                let a = typed(ty, 0);
                self.unary(op, a)
            }
            Op::Fma(ty) => {
                let [a, b, c] = [0, 1, 2].map(|position| typed(ty, position));
                self.b.ins().fma(a, b, c)
            }
            Op::Compare(condition, ty) => match (typed(ty, 0), typed(ty, 1)) {
                (a, b) if ty.is_integer() => self.b.ins().icmp(integer_condition(condition), a, b),
                (a, b) => self.b.ins().fcmp(floating_condition(condition), a, b),
            },
            Op::Select(_) => self.select(operands[0], operands[1], operands[2]),
            Op::High => self.halves([operands[0]; 2], [1, 3]),
            Op::Widen(Type::F32, _) => {
                let floats = typed(Type::F32, 0);
                self.b.ins().fvpromote_low(floats)
            }
            Op::Widen(_, to) => {
                let longs = self.b.ins().swiden_low(operands[0]);
                if to == Type::I64 { longs } else { self.b.ins().fcvt_from_sint(types::F64X2, longs) }
            }
            Op::Narrow(Type::I64, _) => self.shuffle([operands[0], operands[1]], [0, 2, 4, 6]),
            Op::Narrow(Type::F64, Type::F32) => {
                let halves = [typed(Type::F64, 0), typed(Type::F64, 1)].map(|half| self.b.ins().fvdemote(half));
                self.halves(halves, [0, 2])
            }
            Op::Bits(width) => {
                let mask = typed(width.integer(), 0);
                let bits = self.b.ins().vhigh_bits(types::I32, mask);
                self.b.ins().uextend(types::I64, bits)
            }
            Op::Narrow(..) | Op::Permute(_) | Op::Masks(_) | Op::MaskFromBits | Op::LowMask | Op::JoinMasks => {
                unreachable!("{op:?} needs a wider target")
            }
            Op::Integer(_) | Op::Context | Op::GiveUpIf(_) | Op::Suspend => unreachable!("{op:?} computes nothing"),
        })
    }

    fn select(&mut self, mask: clif::Value, a: clif::Value, b: clif::Value) -> clif::Value {
        if cfg!(target_arch = "x86_64") { self.b.ins().blendv(mask, a, b) } else { self.b.ins().bitselect(mask, a, b) }
    }

    fn load(&mut self, op: Op, operands: &[clif::Value]) -> clif::Value {
        if let Op::Gather(bytes, address) = op {
            let ty = if bytes == 8 { types::I64X2 } else { types::I32X4 };
            let mut vector = None;
            for lane in 0..ty.lane_count() as u8 {
                let place = self.element_address(address, operands, lane);
                let element = match bytes {
                    1 => self.b.ins().uload8(types::I32, MEMORY, place, address.offset),
                    _ => self.b.ins().load(ty.lane_type(), MEMORY, place, address.offset),
                };
                vector = Some(match vector {
                    None => self.b.ins().scalar_to_vector(ty, element),
                    Some(vector) => self.b.ins().insertlane(vector, element, lane),
                });
            }
            return vector.expect("a vector has elements");
        }
        let (Op::LoadScalar(_, address) | Op::Load(address) | Op::LoadBytes(address) | Op::LoadSplat(_, address)) = op
        else {
            unreachable!("{op:?} is no load")
        };
        let (place, offset) = (self.address(address, operands[0], operands[1]), address.offset);
        match op {
            Op::LoadScalar(1, _) => self.b.ins().uload8(types::I64, MEMORY, place, offset),
            Op::LoadScalar(4, _) => self.b.ins().sload32(MEMORY, place, offset),
            Op::LoadScalar(..) => self.b.ins().load(types::I64, MEMORY, place, offset),
            Op::LoadBytes(_) => {
                let word = self.b.ins().load(types::I32, MEMORY, place, offset);
                let words = self.b.ins().scalar_to_vector(types::I32X4, word);
                let bytes = self.cast(words, types::I8X16);
                let halves = self.b.ins().uwiden_low(bytes);
                self.b.ins().uwiden_low(halves)
            }
            Op::LoadSplat(width, _) => {
                let ty = vector_type(width.integer());
                let element = self.b.ins().load(ty.lane_type(), MEMORY, place, offset);
                self.b.ins().splat(ty, element)
            }
            _ => self.b.ins().load(BITS, MEMORY, place, offset),
        }
    }

    /// On scalars or vectors. A shift's count is a scalar.
    fn integers(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::And => ins.band(a, b),
            Binary::NotAnd => ins.band_not(b, a),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.sshr(a, b),
            Binary::Ushr => ins.ushr(a, b),
            Binary::Div | Binary::MulHalves | Binary::Rotl => unreachable!("{op:?} needs a wider target"),
        }
    }

    fn vectors(&mut self, op: Binary, ty: Type, a: clif::Value, b: clif::Value) -> clif::Value {
        match (op, ty.is_integer()) {
            // These registers shift all elements by one count.
            (Binary::Shl | Binary::Shr | Binary::Ushr, _) => {
                (0..vector_type(ty).lane_count() as u8).fold(a, |all, lane| {
                    let [value, count] = [a, b].map(|vector| self.b.ins().extractlane(vector, lane));
                    let shifted = self.integers(op, value, count);
                    self.b.ins().insertlane(all, shifted, lane)
                })
            }
            (_, true) => self.integers(op, a, b),
            (Binary::Add, _) => self.b.ins().fadd(a, b),
            (Binary::Sub, _) => self.b.ins().fsub(a, b),
            (Binary::Mul, _) => self.b.ins().fmul(a, b),
            (Binary::Div, _) => self.b.ins().fdiv(a, b),
            _ => {
                let (lesser, greater) = if op == Binary::Min { (a, b) } else { (b, a) };
                let holds = self.b.ins().fcmp(FloatCC::LessThan, lesser, greater);
                let holds = self.cast(holds, vector_type(ty));
                self.b.ins().bitselect(holds, a, b)
            }
        }
    }

    fn unary(&mut self, op: Unary, a: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Trunc => ins.trunc(a),
            Unary::ToFloat => ins.fcvt_from_sint(types::F32X4, a),
            Unary::ToInteger if cfg!(target_arch = "x86_64") => ins.x86_cvtt2dq(types::I32X4, a),
            Unary::ToInteger => ins.fcvt_to_sint_sat(types::I32X4, a),
            Unary::Clz | Unary::Popcount => unreachable!("{op:?} needs a wider target"),
        }
    }
}
