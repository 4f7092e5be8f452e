//! Translates a vectorised loop to the vector IR.

use super::WideLoop;
use super::words::{ITERATIONS, WORDS, Word};
use crate::Type;
use crate::bytecode::BinaryOp;
use crate::jit::loops::{Access, Id, Motion, Origin, Reduction};
use crate::simd::context::{LINE, Layout, Offset};
use crate::simd::ir::{Address, Binary, Condition, Graph, Op, Test, Value, Width};
use crate::simd::values::{Parts, Val, ValueBuilder};

impl WideLoop {
    /// Gives the graph, and for each reduction where it leaves a register whose elements are still to be gathered.
    pub(super) fn build_graph(&self, layout: &mut Layout) -> (Graph, Vec<Offset>) {
        let (lanes, iteration) = (self.lanes(), &self.counted.iteration);
        let mask_width = if lanes.count == 2 { Width::Wide } else { Width::Narrow };
        let b = ValueBuilder::new(self.target, self.count as usize, mask_width);
        let mut this = Translator { b, wide: self, values: vec![None; iteration.nodes.len()] };

        // What goes from one group of iterations to the next: the linear values, then the reductions.
        let linear: Vec<_> = lanes.inputs.iter().copied().filter(|id| iteration[*id].motion != Motion::Fixed).collect();
        let mut starts: Vec<_> = linear.iter().map(|id| (*id, this.ramp(*id))).collect();
        starts.extend((0..lanes.reductions.len()).map(|index| (lanes.reductions[index].start, this.neutral(index))));
        let (zero, iterations) = (this.b.ir.integer(0), this.field(ITERATIONS));
        let end = this.b.ir.scalar_with(Binary::Mul, iterations, lanes.direction);
        let arguments = starts.iter().flat_map(|(_, parts)| parts.clone()).chain([zero]).collect();

        let (head, parameters) = this.b.ir.open_loop(arguments);
        let mut parameters = parameters.into_iter();
        for (id, parts) in &starts {
            this.values[*id] = Some(Val::Lanes(parameters.by_ref().take(parts.len()).collect()));
        }
        let index = parameters.next().expect("the index comes last");
        this.accesses(index);
        let mut nexts: Vec<_> = linear.iter().map(|id| this.advanced(*id)).collect();
        for reduction in &lanes.reductions {
            let partial = this.value(iteration.ends[&reduction.slot]);
            nexts.push(this.b.parts(&partial, iteration[reduction.start].ty));
        }
        let index = this.b.ir.scalar_with(Binary::Add, index, lanes.direction * i64::from(self.count));
        let after = this.b.ir.branch_off(Test::Scalars(Condition::Eq), &[index, end], true);
        this.b.ir.jump(head, nexts.iter().flatten().copied().chain([index]).collect());
        this.b.ir.close_loop();

        this.b.ir.current = after;
        let save = |(reduction, parts): (&Reduction, &Parts)| {
            let (ty, offset) = (iteration[reduction.start].ty, layout.reserve(LINE));
            let everywhere = |part: &Value| Val::Lanes(Parts::from_elem(*part, parts.len()));
            let gathered = parts.iter().map(everywhere).reduce(|a, b| this.b.binary(reduction.op, ty, &a, &b));
            this.b.ir.save(offset, gathered.expect("a value takes a register").registers()[0]);
            offset
        };
        let partials = lanes.reductions.iter().zip(&nexts[linear.len()..]).map(save).collect();
        (Graph { is_one_loop: true, ..this.b.ir.finish() }, partials)
    }
}

struct Translator<'a> {
    b: ValueBuilder,
    wide: &'a WideLoop,
    /// Each node's values in the group of iterations in hand.
    values: Vec<Option<Val>>,
}

impl Translator<'_> {
    fn field(&mut self, offset: Offset) -> Value {
        let (operands, address) = self.b.ir.field(offset);
        self.b.ir.pure(Op::LoadScalar(8, address), &operands)
    }

    fn word(&mut self, word: Word) -> Value {
        let operands = [self.field(WORDS), self.b.ir.integer(self.wide.place(word) as i64)];
        self.b.ir.pure(Op::LoadScalar(8, Address { scale: 8, offset: 0 }), &operands)
    }

    fn uniform(&mut self, word: Word, ty: Type) -> Val {
        let bits = self.word(word);
        self.b.uniform_from_bits(ty, bits)
    }

    /// A linear node in the first group, whose first iteration is in the last lane if the loop goes down.
    fn ramp(&mut self, id: Id) -> Parts {
        let (ty, mut iterations) = (self.wide.counted.iteration[id].ty, self.b.lane_numbers());
        if self.wide.lanes().direction < 0 {
            let last = self.b.constant(Type::I32, (self.wide.count - 1).into());
            iterations = self.b.binary(BinaryOp::Sub, Type::I32, &last, &iterations);
        }
        let (first, step) = (self.uniform(Word::First(id), ty), self.uniform(Word::Step(id), ty));
        let iterations = self.b.convert(Type::I32, ty, &iterations);
        let grown = self.b.binary(BinaryOp::Mul, ty, &iterations, &step);
        let ramp = self.b.binary(BinaryOp::Add, ty, &first, &grown);
        self.b.parts(&ramp, ty)
    }

    /// A linear node in the next group.
    fn advanced(&mut self, id: Id) -> Parts {
        let ty = self.wide.counted.iteration[id].ty;
        let (value, step) = (self.value(id), self.uniform(Word::Step(id), ty));
        let growth = self.b.binary_with(BinaryOp::Mul, ty, &step, self.wide.count.into());
        let next = self.b.binary(BinaryOp::Add, ty, &value, &growth);
        self.b.parts(&next, ty)
    }

    /// What a reduction's lanes start from.
    fn neutral(&mut self, index: usize) -> Parts {
        let reduction = &self.wide.lanes().reductions[index];
        let ty = self.wide.counted.iteration[reduction.start].ty;
        let neutral = match reduction.neutral() {
            Some(bits) => self.b.constant(ty, bits),
            None => self.uniform(Word::Reduction(index), ty),
        };
        self.b.parts(&neutral, ty)
    }

    /// Makes a group's loads and stores in their order. Its first iteration is `index` elements from the loop's first.
    fn accesses(&mut self, index: Value) {
        let counted = &self.wide.counted;
        for action in &counted.iteration.actions {
            let Some(&access) = counted.accesses.get(&action.pc) else { continue };
            let (base, ty) = (self.word(Word::Stream(access.stream)), access.scalar.slot_type());
            let is_fixed = counted.iteration[counted.streams[access.stream].index].motion == Motion::Fixed;
            let addresses = self.addresses(access);
            match action.result {
                Some(id) if is_fixed => self.values[id] = Some(self.fixed_load(base, access)),
                Some(id) => {
                    let load = if access.scalar.size() == 1 { Op::LoadBytes } else { Op::Load };
                    let parts = addresses.into_iter().map(|address| self.b.ir.effect(load(address), &[base, index]));
                    self.values[id] = Some(Val::Lanes(parts.collect()));
                }
                None => {
                    let value = self.value(action.operands[1]);
                    for (address, part) in addresses.into_iter().zip(self.b.parts(&value, ty)) {
                        self.b.ir.effect(Op::Store(address), &[base, index, part]);
                    }
                }
            }
        }
    }

    /// Those of the registers of an access that moves.
    fn addresses(&self, access: Access) -> Vec<Address> {
        let (size, count) = (access.scalar.size() as Offset, self.wide.count as Offset);
        let parts = self.b.part_count(Width::of(access.scalar.slot_type())) as Offset;
        let lowest = access.displacement - if self.wide.lanes().direction < 0 { (count - 1) * size } else { 0 };
        (0..parts).map(|part| Address { scale: size as u8, offset: lowest + part * count / parts * size }).collect()
    }

    /// The guard has seen that the loop does not overwrite the element, so it is loaded once.
    fn fixed_load(&mut self, base: Value, access: Access) -> Val {
        let address = Address { scale: 1, offset: access.displacement };
        let operands = [base, self.b.ir.integer(0)];
        let bits = self.b.ir.pure(Op::LoadScalar(access.scalar.size() as u8, address), &operands);
        self.b.uniform_from_bits(access.scalar.slot_type(), bits)
    }

    /// The depth of this recursion is bounded by the length of the loop.
    fn value(&mut self, id: Id) -> Val {
        if let Some(value) = &self.values[id] {
            return value.clone();
        }
        let node = &self.wide.counted.iteration[id];
        let value = match (node.origin, node.motion) {
            (Origin::Constant(bits), _) => self.b.constant(node.ty, bits),
            (_, Motion::Fixed) => self.uniform(Word::First(id), node.ty),
            (origin, _) => {
                let operands: Vec<_> = node.operands.iter().map(|operand| self.value(*operand)).collect();
                match (origin, &operands[..]) {
                    (Origin::Unary(op, ty), [a]) => self.b.unary(op, ty, a),
                    (Origin::Binary(op, ty), [a, b]) => self.b.binary(op, ty, a, b),
                    (Origin::Fma, [a, b, c]) => self.b.fma(node.ty, [a, b, c]),
                    (Origin::Convert(from), [a]) => self.b.convert(from, node.ty, a),
                    (Origin::Select, [condition, a, b]) => self.b.select(node.ty, condition, a, b),
                    _ => unreachable!("{origin:?} has no form for vectors"),
                }
            }
        };
        self.values[id].insert(value).clone()
    }
}
