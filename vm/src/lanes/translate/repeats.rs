//! Gathers from a shared array that a loop repeats, as when each microtask compares its own row with all others. What
//! one has loaded is kept in the context, and later iterations take it from there.

use super::elements::Place;
use super::{Elements, Translator};
use crate::Type;
use crate::ir::Field;
use crate::simd::context::Offset;
use crate::simd::ir::{Address, Binary, BlockId, Condition, Op, Value, Width};
use crate::simd::values::{Parts, Val};

/// The longest row that is kept whole.
const ROW_ENTRIES: usize = 1024;
/// No more is kept once the context has this size.
const MAX_CONTEXT_BYTES: usize = 4 << 20;
/// How far back the making of the uniform term is followed.
const MAX_DEPTH: u32 = 6;
/// The builder counts the first block and the loop over microtasks as loops too.
const OUTER_LOOPS: usize = 2;

/// An index that is the sum of a vector, which a loop does not change, and a scalar that comes again in each iteration.
pub(super) struct Repeat {
    /// The block before that loop. What was kept is out of date each time that it runs.
    preheader: BlockId,
    uniform: Value,
    entries: usize,
}

/// The entry for one value of the uniform term.
#[derive(Clone, Copy)]
struct Entry {
    number: Value,
    /// Each entry has two words here: the run of the loop that has filled it, and the uniform term.
    tags: Offset,
    values: Offset,
    width: Width,
}

impl Translator<'_> {
    /// Whether the scalar comes again is a guess, which only decides whether it is worth asking.
    pub(super) fn repeat(&mut self, (index, ty): (&Val, Type), length: &Val) -> Option<Repeat> {
        let has_fixed_length = length.is_uniform() && self.b.ir.graph.is_invariant(length.registers()[0]);
        if !matches!(index, Val::Lanes(_)) || !has_fixed_length || self.interface.layout.size() > MAX_CONTEXT_BYTES {
            return None;
        }
        let (varying, uniform) = self.split_index(ty, index);
        let outside = varying.registers().iter().map(|part| self.b.ir.loop_depth(*part)).max()?.max(OUTER_LOOPS);
        let mut moving = Vec::new();
        self.find_moving_loops(uniform, MAX_DEPTH, &mut moving);
        let repeating = (outside..self.b.ir.preheaders().len()).find(|open| !moving.contains(open))?;
        let entries = if moving.iter().any(|open| *open > repeating) { ROW_ENTRIES } else { 1 };
        Some(Repeat { preheader: self.b.ir.preheaders()[outside], uniform, entries })
    }

    /// Adds the open loops whose own variables go into a scalar.
    fn find_moving_loops(&self, scalar: Value, depth: u32, moving: &mut Vec<usize>) {
        match self.b.ir.origin(scalar) {
            Some((_, operands)) if depth > 0 => {
                operands.iter().for_each(|operand| self.find_moving_loops(*operand, depth - 1, moving));
            }
            _ => moving.extend(self.b.ir.loop_depth(scalar).checked_sub(1)),
        }
    }

    pub(super) fn load_repeated(
        &mut self,
        Repeat { preheader, uniform, entries }: Repeat,
        elements: Elements,
        field: Field,
        (index, ty): (&Val, Type),
        length: &Val,
    ) -> Val {
        let run = self.count_runs(preheader);
        let width = Width::of(field.scalar.slot_type());
        let entry = Entry {
            number: self.b.ir.scalar_with(Binary::And, uniform, entries as i64 - 1),
            tags: self.interface.layout.reserve(16 * entries),
            values: self.interface.layout.reserve(self.interface.lanes * width.bytes() * entries),
            width,
        };
        let (operands, addresses) = self.tag_addresses(entry);
        let [kept_run, kept_uniform] = addresses.map(|at| self.b.ir.effect(Op::LoadScalar(8, at), &operands));
        let differences = [(kept_run, run), (kept_uniform, uniform)].map(|(a, b)| self.b.ir.scalar(Binary::Xor, a, b));
        let is_stale = Val::Scalar(self.b.ir.scalar(Binary::Or, differences[0], differences[1]));

        let take = |this: &mut Self| {
            let (operands, addresses) = this.value_addresses(entry);
            addresses.into_iter().map(|address| this.b.ir.effect(Op::Load(address), &operands)).collect()
        };
        let fill = |this: &mut Self| {
            this.b.ir.mark_cold(this.b.ir.current);
            let (values, is_partial) = this.gather_for_all_lanes(elements, field, (index, ty), length);
            let ([context, offset], addresses) = this.value_addresses(entry);
            for (address, value) in addresses.into_iter().zip(&values) {
                this.b.ir.effect(Op::Store(address), &[context, offset, *value]);
            }
            let never = this.b.ir.integer(0);
            let run = this.b.ir.pure(Op::SelectScalar, &[is_partial, never, run]);
            let ([context, offset], addresses) = this.tag_addresses(entry);
            for (address, tag) in addresses.into_iter().zip([run, uniform]) {
                this.b.ir.effect(Op::StoreScalar(address), &[context, offset, tag]);
            }
            values
        };
        Val::Lanes(self.quickly_unless(&is_stale, take, fill))
    }

    /// Other lanes may be active in a later iteration, so all are loaded. The scalar is not zero if one lies outside.
    fn gather_for_all_lanes(
        &mut self,
        elements: Elements,
        field: Field,
        (index, ty): (&Val, Type),
        length: &Val,
    ) -> (Parts, Value) {
        let length = self.b.convert(Type::I32, ty, length);
        let is_outside = self.b.compare(Condition::NotBelow, ty, index, &length);
        self.give_up_if(&is_outside);
        let (outside, index) = (self.b.truth(&is_outside), self.b.convert(ty, Type::I32, index));
        let inside = self.b.invert(&outside);
        let values = self.load(Place::Shared(elements), field, &index, &inside);
        (values.registers().into(), self.b.bits(&outside))
    }

    /// How often this block has run, from 1.
    fn count_runs(&mut self, block: BlockId) -> Value {
        let counter = self.interface.layout.reserve(8);
        let here = std::mem::replace(&mut self.b.ir.current, block);
        let earlier = self.b.ir.load_field(counter);
        let runs = self.b.ir.scalar_with(Binary::Add, earlier, 1);
        self.b.ir.save(counter, runs);
        self.b.ir.current = here;
        runs
    }

    fn tag_addresses(&mut self, entry: Entry) -> ([Value; 2], [Address; 2]) {
        let operands = [self.b.ir.pure(Op::Context, &[]), self.b.ir.scalar_with(Binary::Mul, entry.number, 2)];
        (operands, [0, 8].map(|word| Address { scale: 8, offset: entry.tags + word }))
    }

    fn value_addresses(&mut self, entry: Entry) -> ([Value; 2], Vec<Address>) {
        let words = (self.interface.lanes * entry.width.bytes() / 8) as i64;
        let operands = [self.b.ir.pure(Op::Context, &[]), self.b.ir.scalar_with(Binary::Mul, entry.number, words)];
        let parts = 0..self.b.part_count(entry.width);
        (operands, parts.map(|part| Address { scale: 8, offset: entry.values + self.b.part_offset(part) }).collect())
    }
}
