//! Builds a graph. On the way it folds constants, reuses equal values, and moves pure operations out of loops.

use rustc_hash::FxHashMap;

use super::{Address, Binary, Block, BlockId, Class, Condition, Definition, Graph, Op, Operands, Terminator, Test};
use super::{Value, Width};
use crate::Type;
use crate::simd::context::Offset;
use crate::simd::target::{Isa, VectorTarget};

pub struct Builder {
    pub graph: Graph,
    target: VectorTarget,
    /// Where instructions go.
    pub current: BlockId,
    /// For each block, the last that every way to it passes.
    dominators: Vec<BlockId>,
    /// The block before each open loop, outermost first.
    preheaders: Vec<BlockId>,
    known: FxHashMap<(Op, Operands), Value>,
}

impl Builder {
    pub fn new(target: VectorTarget) -> Builder {
        let graph = Graph { blocks: vec![Block::default()], ..Graph::default() };
        Builder { graph, target, current: 0, dominators: vec![0], preheaders: vec![0], known: FxHashMap::default() }
    }

    pub fn finish(mut self) -> Graph {
        self.graph.prune();
        self.graph.sink();
        self.graph
    }

    /// A block that these will lead to, apart from the back edges of a loop.
    pub fn block_after(&mut self, predecessors: &[BlockId]) -> BlockId {
        let mut dominator = predecessors[0];
        while !predecessors.iter().all(|block| self.dominates(dominator, *block)) {
            dominator = self.dominators[dominator];
        }
        let is_cold = predecessors.iter().all(|block| self.graph.blocks[*block].is_cold);
        self.dominators.push(dominator);
        self.graph.blocks.push(Block { is_cold, ..Block::default() });
        self.graph.blocks.len() - 1
    }

    pub fn dominates(&self, earlier: BlockId, mut later: BlockId) -> bool {
        while later > earlier {
            later = self.dominators[later];
        }
        later == earlier
    }

    pub fn parameter(&mut self, block: BlockId, class: Class) -> Value {
        let value = Value(self.graph.values.len() as u32);
        self.graph.values.push(Definition { op: None, operands: Operands::new(), class, block });
        self.graph.blocks[block].parameters.push(value);
        value
    }

    /// Ends the current block with a jump to the head of a new loop, which becomes the current one.
    pub fn open_loop(&mut self, arguments: Vec<Value>) -> (BlockId, Vec<Value>) {
        let head = self.block_after(&[self.current]);
        let parameters = arguments.iter().map(|argument| self.parameter(head, self.class(*argument))).collect();
        self.preheaders.push(self.current);
        self.jump(head, arguments);
        self.current = head;
        (head, parameters)
    }

    pub fn close_loop(&mut self) {
        self.preheaders.pop();
    }

    pub fn preheaders(&self) -> &[BlockId] {
        &self.preheaders
    }

    /// How many of the open loops a value is defined in.
    pub fn loop_depth(&self, value: Value) -> usize {
        self.preheaders.partition_point(|preheader| *preheader < self.graph.definition(value).block)
    }

    pub fn jump(&mut self, target: BlockId, arguments: Vec<Value>) {
        self.graph.blocks[self.current].terminator = Terminator::Jump(target, arguments);
    }

    /// Branches off to a new block, which it gives, if the test's outcome is `when`. Otherwise it goes on in another.
    pub fn branch_off(&mut self, test: Test, operands: &[Value], when: bool) -> BlockId {
        let (off, on) = (self.block_after(&[self.current]), self.block_after(&[self.current]));
        let targets = if when { [off, on] } else { [on, off] };
        self.graph.blocks[self.current].terminator = Terminator::Branch(test, operands.into(), targets);
        self.current = on;
        off
    }

    pub fn mark_cold(&mut self, block: BlockId) {
        self.graph.blocks[block].is_cold = true;
    }

    /// Joins blocks that each give such values, and makes the new block the current one.
    pub fn join(&mut self, ends: Vec<(BlockId, Vec<Value>)>) -> Vec<Value> {
        let blocks: Vec<_> = ends.iter().map(|(block, _)| *block).collect();
        let joint = self.block_after(&blocks);
        let parameters = ends[0].1.iter().map(|value| self.parameter(joint, self.class(*value))).collect();
        for (block, arguments) in ends {
            self.graph.blocks[block].terminator = Terminator::Jump(joint, arguments);
        }
        self.current = joint;
        parameters
    }

    pub fn class(&self, value: Value) -> Class {
        self.graph.definition(value).class
    }

    /// The operation that gives a value, and its operands.
    pub fn origin(&self, value: Value) -> Option<(Op, &[Value])> {
        let definition = self.graph.definition(value);
        definition.op.map(|op| (op, &definition.operands[..]))
    }

    fn append(&mut self, block: BlockId, op: Op, operands: Operands, class: Class) -> Value {
        let value = Value(self.graph.values.len() as u32);
        self.graph.values.push(Definition { op: Some(op), operands, class, block });
        self.graph.blocks[block].instructions.push(value);
        value
    }

    fn class_of(&self, op: Op, operands: &[Value]) -> Class {
        use Op::*;
        match op {
            Compare(..) if self.target.has_mask_registers() => Class::Mask,
            Masks(_) | MaskFromBits | LowMask | JoinMasks => Class::Mask,
            High => self.class(operands[0]),
            Load(_) | LoadSplat(..) | Gather(..) | Splat(_) | Vector(..) | ShiftBy(..) | Unary(..) | Fma(_) => {
                Class::Vector
            }
            LoadBytes(_) | Permute(_) | Compare(..) | Select(_) | Widen(..) | Narrow(..) => Class::Vector,
            Undefined | Integer(_) | Context | Scalar(_) | CompareScalars(_) | SelectScalar | Extend | CountOnes => {
                Class::Scalar
            }
            TrailingZeros | LoadScalar(..) | First(_) | Bits(_) => Class::Scalar,
            StoreScalar(_) | Store(_) | StoreWhere(..) | Scatter(..) | Save(_) | GiveUpIf(_) | Suspend => Class::Scalar,
        }
    }

    /// An operation that runs here, each time: an effect, or a load from memory that changes.
    pub fn effect(&mut self, op: Op, operands: &[Value]) -> Value {
        self.append(self.current, op, operands.into(), self.class_of(op, operands))
    }

    /// An operation that is only safe from here on, but that need not run twice: a guard, or a load behind one.
    pub fn guarded(&mut self, op: Op, operands: &[Value]) -> Value {
        self.reuse(self.current, op, operands)
    }

    /// An operation that can run anywhere. It goes before the outermost loop that does not change its operands.
    pub fn pure(&mut self, op: Op, operands: &[Value]) -> Value {
        let latest = operands.iter().map(|value| self.graph.definition(*value).block).max().unwrap_or(0);
        // What only a cold block needs stays there, unless it is computed once and for all.
        let reach = if self.graph.blocks[self.current].is_cold { 1 } else { self.preheaders.len() };
        let block = self.preheaders[..reach].iter().copied().find(|preheader| latest <= *preheader);
        self.reuse(block.unwrap_or(self.current), op, operands)
    }

    fn reuse(&mut self, block: BlockId, op: Op, operands: &[Value]) -> Value {
        let key = (op, Operands::from(operands));
        if let Some(&value) = self.known.get(&key)
            && self.dominates(self.graph.definition(value).block, self.current)
        {
            return value;
        }
        let value = self.append(block, op, key.1.clone(), self.class_of(op, operands));
        self.known.insert(key, value);
        value
    }

    pub fn undefined(&mut self, class: Class) -> Value {
        self.append(self.current, Op::Undefined, Operands::new(), class)
    }

    pub fn integer(&mut self, integer: i64) -> Value {
        self.pure(Op::Integer(integer), &[])
    }

    /// The operands and the fixed part of an address in the context.
    pub fn field(&mut self, offset: Offset) -> ([Value; 2], Address) {
        ([self.pure(Op::Context, &[]), self.integer(0)], Address { scale: 1, offset })
    }

    pub fn load_field(&mut self, offset: Offset) -> Value {
        let (operands, address) = self.field(offset);
        self.effect(Op::LoadScalar(8, address), &operands)
    }

    pub fn save(&mut self, offset: Offset, value: Value) {
        self.effect(Op::Save(offset), &[value]);
    }

    pub fn scalar(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        match (op, self.graph.integer(a), self.graph.integer(b)) {
            (_, Some(a), Some(b)) => self.integer(match op {
                Add => a.wrapping_add(b),
                Sub => a.wrapping_sub(b),
                Mul => a.wrapping_mul(b),
                And => a & b,
                Or => a | b,
                Xor => a ^ b,
                Shl => a << b,
                Shr => a >> b,
                Ushr => (a as u64 >> b) as i64,
                _ => unreachable!("{op:?} is not for scalars"),
            }),
            (Add | Mul | And | Or | Xor, Some(_), None) => self.scalar(op, b, a),
            (Add | Sub | Or | Xor | Shl | Shr | Ushr, _, Some(0)) | (Mul, _, Some(1)) => a,
            (Mul, _, Some(factor @ 2..)) if factor.count_ones() == 1 => self.scalar_with(Shl, a, factor.ilog2().into()),
            _ => self.pure(Op::Scalar(op), &[a, b]),
        }
    }

    pub fn scalar_with(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.integer(b);
        self.scalar(op, a, b)
    }

    pub fn extend(&mut self, a: Value) -> Value {
        match self.graph.integer(a) {
            Some(a) => self.integer((a as i32).into()),
            None => self.pure(Op::Extend, &[a]),
        }
    }

    pub fn compare_scalars(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        match (self.graph.integer(a), self.graph.integer(b)) {
            (Some(a), Some(b)) => self.integer(condition.holds(a, b).into()),
            _ => self.pure(Op::CompareScalars(condition), &[a, b]),
        }
    }

    /// The test that a scalar is not zero.
    pub fn truth(&mut self, value: Value) -> (Test, [Value; 2]) {
        match self.origin(value) {
            Some((Op::CompareScalars(condition), &[a, b])) => (Test::Scalars(condition), [a, b]),
            _ => (Test::Scalars(Condition::Ne), [value, self.integer(0)]),
        }
    }

    pub fn splat(&mut self, width: Width, scalar: Value) -> Value {
        match (width, self.origin(scalar)) {
            (Width::Narrow, Some((Op::Extend, &[low]))) => self.pure(Op::Splat(width), &[low]),
            _ => self.pure(Op::Splat(width), &[scalar]),
        }
    }

    /// A vector with these bits in each element.
    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        // Zero and all ones are the same in both widths, and masks are recognised by them.
        let integer = if width == Width::Wide { bits as i64 } else { (bits as i32).into() };
        let scalar = self.integer(integer);
        self.pure(Op::Splat(if matches!(integer, 0 | -1) { Width::Narrow } else { width }), &[scalar])
    }

    /// What all elements of a vector are, with its sign, if that is a constant.
    pub fn constant_of(&self, vector: Value) -> Option<i64> {
        if let Some((Op::Splat(_), &[scalar])) = self.origin(vector) { self.graph.integer(scalar) } else { None }
    }

    pub fn vector(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Value {
        use Binary::*;
        // Only the second operand can come straight from memory.
        let swaps = matches!(op, Add | Mul | MulHalves | And | Or | Xor) && self.graph.is_invariant(a);
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        let ty = if matches!(op, And | NotAnd | Or | Xor) { Type::I32 } else { ty };
        match (op, self.constant_of(b)) {
            (Add | Sub | Or | Xor, Some(0)) | (And, Some(-1)) if ty.is_integer() => a,
            (And, Some(0)) => b,
            (Add, _) if ty.is_integer() && self.constant_of(a) == Some(0) => b,
            _ => self.pure(Op::Vector(op, ty), &[a, b]),
        }
    }

    pub fn vector_with(&mut self, op: Binary, ty: Type, a: Value, bits: u64) -> Value {
        let b = self.constant(Width::of(ty), bits);
        self.vector(op, ty, a, b)
    }

    /// A mask with all or none of its elements set.
    pub fn constant_mask(&mut self, width: Width, is_set: bool) -> Value {
        if !self.target.has_mask_registers() {
            return self.constant(width, if is_set { u64::MAX } else { 0 });
        }
        let bits = self.integer(if is_set { (1 << (self.target.bytes() / width.bytes())) - 1 } else { 0 });
        self.pure(Op::MaskFromBits, &[bits])
    }

    /// Whether all or none of a mask's elements are set, if that is a constant.
    pub fn constant_of_mask(&self, mask: Value) -> Option<bool> {
        match self.origin(mask) {
            Some((Op::MaskFromBits | Op::Splat(_), &[bits])) => self.graph.integer(bits).map(|bits| bits != 0),
            _ => None,
        }
    }

    /// The mask that this one is the opposite of.
    fn opposite(&self, mask: Value) -> Option<Value> {
        match self.origin(mask) {
            Some((Op::Masks(Binary::NotAnd) | Op::Vector(Binary::NotAnd, _), &[opposite, all])) => {
                (self.constant_of_mask(all) == Some(true)).then_some(opposite)
            }
            _ => None,
        }
    }

    /// `And`, `NotAnd` or `Or` of two masks.
    pub fn masks(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        match (op, self.constant_of_mask(a), self.constant_of_mask(b)) {
            (And, Some(true), _) | (Or | NotAnd, Some(false), _) | (And | NotAnd, _, Some(false)) => return b,
            (And, _, Some(true)) | (Or, _, Some(false)) | (And, Some(false), _) => return a,
            (And | Or, ..) if a == b => return a,
            _ => {}
        }
        match (op, self.opposite(a), self.opposite(b)) {
            (And, Some(a), _) => self.masks(NotAnd, a, b),
            (And, _, Some(b)) => self.masks(NotAnd, b, a),
            (NotAnd, Some(a), _) => self.masks(And, a, b),
            _ if self.target.has_mask_registers() => {
                let fused =
                    if op == And { self.compare_within(a, b).or_else(|| self.compare_within(b, a)) } else { None };
                fused.unwrap_or_else(|| self.pure(Op::Masks(op), &[a, b]))
            }
            _ => self.pure(Op::Vector(op, Type::I32), &[a, b]),
        }
    }

    /// Makes a comparison that has just been made under a mask instead.
    fn compare_within(&mut self, comparison: Value, mask: Value) -> Option<Value> {
        let Some((op @ Op::Compare(..), &[a, b])) = self.origin(comparison) else { return None };
        (self.graph.definition(comparison).block == self.current).then(|| self.pure(op, &[a, b, mask]))
    }

    pub fn not(&mut self, width: Width, mask: Value) -> Value {
        let all = self.constant_mask(width, true);
        self.masks(Binary::NotAnd, mask, all)
    }

    pub fn compare(&mut self, condition: Condition, ty: Type, a: Value, b: Value) -> Value {
        use Condition::*;
        if self.target.isa == Isa::Avx512 || !ty.is_integer() {
            return self.pure(Op::Compare(condition, ty), &[a, b]);
        }
        // A negation is mostly absorbed by the operation that uses the mask.
        match condition {
            Eq | Gt => self.pure(Op::Compare(condition, ty), &[a, b]),
            Lt => self.compare(Gt, ty, b, a),
            Below => {
                let sign = 1 << (8 * Width::of(ty).bytes() - 1);
                let [a, b] = [a, b].map(|value| self.vector_with(Binary::Xor, ty, value, sign));
                self.compare(Gt, ty, b, a)
            }
            _ => {
                let opposite = self.compare(condition.negated(), ty, a, b);
                self.not(Width::of(ty), opposite)
            }
        }
    }

    pub fn select(&mut self, width: Width, mask: Value, a: Value, b: Value) -> Value {
        if let Some(is_set) = self.constant_of_mask(mask).or((a == b).then_some(true)) {
            return if is_set { a } else { b };
        }
        if let Some(opposite) = self.opposite(mask) {
            return self.select(width, opposite, b, a);
        }
        match (self.target.has_mask_registers(), self.constant_of(a), self.constant_of(b)) {
            (false, _, Some(0)) => self.vector(Binary::And, Type::I32, mask, a),
            (false, Some(0), _) => self.vector(Binary::NotAnd, Type::I32, mask, b),
            _ => self.pure(Op::Select(width), &[mask, a, b]),
        }
    }

    /// The two wide vectors that a narrow one becomes.
    pub fn widen(&mut self, from: Type, to: Type, vector: Value) -> [Value; 2] {
        let high = self.pure(Op::High, &[vector]);
        [vector, high].map(|half| self.pure(Op::Widen(from, to), &[half]))
    }

    pub fn narrow(&mut self, from: Type, to: Type, low: Value, high: Value) -> Value {
        if let (Some((Op::Widen(Type::I32, Type::I64), &[whole])), Some((Op::Widen(Type::I32, Type::I64), &[half]))) =
            (self.origin(low), self.origin(high))
            && from == Type::I64
            && self.origin(half) == Some((Op::High, &[whole]))
        {
            return whole;
        }
        self.pure(Op::Narrow(from, to), &[low, high])
    }

    pub fn widen_mask(&mut self, mask: Value) -> [Value; 2] {
        if let Some(is_set) = self.constant_of_mask(mask) {
            return [self.constant_mask(Width::Wide, is_set); 2];
        }
        if let Some(opposite) = self.opposite(mask) {
            return self.widen_mask(opposite).map(|half| self.not(Width::Wide, half));
        }
        match self.origin(mask) {
            Some((Op::JoinMasks | Op::Narrow(Type::I64, Type::I32), &[low, high])) => [low, high],
            _ if self.target.has_mask_registers() => [self.pure(Op::LowMask, &[mask]), self.pure(Op::High, &[mask])],
            _ => self.widen(Type::I32, Type::I64, mask),
        }
    }

    pub fn narrow_mask(&mut self, low: Value, high: Value) -> Value {
        if let (Some(is_set), true) = (self.constant_of_mask(low), low == high) {
            return self.constant_mask(Width::Narrow, is_set);
        }
        if let (Some(low), Some(high)) = (self.opposite(low), self.opposite(high)) {
            let opposite = self.narrow_mask(low, high);
            return self.not(Width::Narrow, opposite);
        }
        match (self.origin(low), self.origin(high)) {
            (Some((Op::LowMask, &[whole])), Some((Op::High, &[same]))) if whole == same => whole,
            _ if self.target.has_mask_registers() => self.pure(Op::JoinMasks, &[low, high]),
            _ => self.narrow(Type::I64, Type::I32, low, high),
        }
    }
}
