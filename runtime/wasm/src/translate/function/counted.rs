//! A counted loop is preceded by a copy without checks. One guard works out how many iterations are sure to be followed by
//! another, are covered by the fuel, and keep within bounds. The copy runs those, and the plain loop the rest.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use cmm_vm::Type;
use cmm_vm::bytecode::{ArrayRef, BinaryOp};
use cmm_vm::ir::{Field, Instr, Pc};
use cmm_vm::iteration::{Id, Iteration, Motion, Origin, Test};
use wasm_encoder::ValType;

use super::Writer;
use crate::layout::{Place, array};
use crate::translate::MAX_LOCALS;
use crate::translate::arithmetic::Writer as Arithmetic;
use crate::translate::code::{Label, Shorthand, Sink, value_type};
use crate::translate::locals::FUEL;

/// Longer loops gain little, and would be compiled twice.
const LONGEST: usize = 150;

/// Each stream takes a register.
const MAX_STREAMS: usize = 8;

/// Fewer iterations do not repay the guard.
const MIN_TURNS: i64 = 7;

/// Accesses to one array whose indices differ by constants, and grow by a constant in each iteration.
pub(super) struct Stream {
    array: ArrayRef,
    stride: u32,
    /// What all indices start with, and the least and the greatest constant that is added to it.
    base: Id,
    lowest: i64,
    highest: i64,
    pub pace: i64,
    /// The local with the address of the lowest element.
    pub pointer: u32,
}

pub(super) struct CountedLoop {
    pub range: Range<Pc>,
    /// What each iteration is charged.
    pub steps: u32,
    pub iteration: Iteration,
    pub streams: Vec<Stream>,
    /// The stream of each load and store that the guard checks, and its index's constant.
    accesses: BTreeMap<Pc, (usize, i64)>,
    /// The locals with the values that nodes have in the first iteration.
    first_values: HashMap<Id, u32>,
    /// The local with the fuel that is left after the iterations without checks.
    pub last_fuel: u32,
}

impl CountedLoop {
    /// The stream of the access at `pc`, and how far its field lies from that stream's pointer.
    pub fn access(&self, pc: Pc, field: Field) -> Option<(&Stream, u32)> {
        let (number, constant) = *self.accesses.get(&pc)?;
        let stream = &self.streams[number];
        Some((stream, (constant - stream.lowest) as u32 * field.stride + field.offset))
    }

    fn find_streams(&mut self, code: &[Instr]) {
        let CountedLoop { iteration, streams, accesses, .. } = self;
        for action in &iteration.actions {
            let (Instr::Load { field, .. } | Instr::Store { field, .. }) = code[action.pc as usize] else { continue };
            let pace = match iteration[action.operands[0]].motion {
                Motion::Fixed => 0,
                Motion::Linear(Some(pace)) => pace,
                Motion::Linear(None) | Motion::Free => continue,
            };
            let (base, constant) = iteration.split_offset(action.operands[0]);
            let known = streams.iter().position(|stream| (stream.array, stream.base) == (field.array, base));
            let number = known.unwrap_or(streams.len());
            // An offset in an instruction has 32 bits.
            if number == MAX_STREAMS || field.stride >= 1 << 10 {
                continue;
            }
            if known.is_none() {
                let (array, stride) = (field.array, field.stride);
                streams.push(Stream { array, stride, base, lowest: constant, highest: constant, pace, pointer: 0 });
            }
            let stream = &mut streams[number];
            (stream.lowest, stream.highest) = (stream.lowest.min(constant), stream.highest.max(constant));
            accesses.insert(action.pc, (number, constant));
        }
    }

    /// Moves the pointers on by so many iterations.
    pub fn advance(&self, code: &mut Sink<'_>, turns: i64) {
        for stream in self.streams.iter().filter(|stream| stream.pace != 0) {
            let bytes = turns * stream.pace * i64::from(stream.stride);
            code.local_get(stream.pointer).word(bytes as u32).i32_add().local_set(stream.pointer);
        }
    }
}

impl Writer<'_> {
    /// Writes what precedes the loop that starts at `head`, if that is counted and would gain.
    pub(super) fn unchecked_copies(&mut self, head: Pc) -> Option<()> {
        let (function, loops) = (self.function, self.function.loops());
        let range = loops[loops.binary_search_by_key(&head, |range| range.start).ok()?].clone();
        // The rest of the locals are for the copies of this loop.
        (range.len() <= LONGEST && self.body.local_count() < MAX_LOCALS / 2).then_some(())?;
        let (steps, iteration, test) = Iteration::of_counted_loop(function, range.clone())?;
        let (streams, accesses, first_values) = Default::default();
        let mut counted = CountedLoop { range, steps, iteration, streams, accesses, first_values, last_fuel: 0 };
        counted.find_streams(function.code());
        let pace = test.step.filter(|_| !counted.streams.is_empty() && (1..1 << 20).contains(&steps))?;

        self.body.open(Label::Plain);
        if self.control.dispatches.contains_key(&head) {
            self.body.sink().local_get(self.locals.resume);
            self.body.branch(Label::Plain);
        }
        self.guard(&mut counted, &test, pace);
        self.elementwise_copy(&mut counted);
        self.scalar_copy(&counted);
        self.body.close();
        Some(())
    }

    /// The local with a fixed or linear node's value in the first iteration.
    pub(super) fn first_value(&mut self, counted: &mut CountedLoop, id: Id) -> u32 {
        if let Some(&local) = counted.first_values.get(&id) {
            return local;
        }
        let (origin, ty, operands) =
            (counted.iteration[id].origin, counted.iteration[id].ty, counted.iteration[id].operands.clone());
        let operands: Vec<_> = operands.into_iter().map(|operand| self.first_value(counted, operand)).collect();
        let operand = |number: usize| {
            let operands = &operands;
            move |code: &mut Sink<'_>| _ = code.local_get(operands[number])
        };
        let ([a, b, c], mut arithmetic) = ([0, 1, 2].map(operand), Arithmetic(&mut self.body.function));
        match origin {
            Origin::Constant(bits) => _ = self.body.sink().constant(ty, bits),
            Origin::Start(slot) => _ = self.body.sink().local_get(self.locals.slot(slot)),
            Origin::Unary(op, ty) => _ = arithmetic.unary(op, ty, &a),
            Origin::Binary(op, ty) => _ = arithmetic.binary(op, ty, [&a, &b], true),
            Origin::Fma => _ = arithmetic.fma(ty, [&a, &b, &c], self.context.features.has_fused_madd),
            Origin::Convert(from) => _ = arithmetic.convert(from, ty, &a),
            Origin::Select => _ = arithmetic.select(ty, &a, [&b, &c]),
            Origin::Global(global) => self.push_global(global),
            Origin::Parameter(index) => {
                _ = self.body.sink().cell(Place { offset: self.context.layout.parameters + 8 * index, ty })
            }
            Origin::Length(array) => self.push_length(array),
            Origin::Load(_) | Origin::Unknown(_) => unreachable!("such a node is neither fixed nor linear"),
        }
        let local = self.body.new_local(value_type(ty));
        self.body.sink().local_set(local);
        counted.first_values.insert(id, local);
        local
    }

    /// The same for an integer, as an `i64`.
    fn first_index(&mut self, counted: &mut CountedLoop, id: Id) -> u32 {
        let value = self.first_value(counted, id);
        if counted.iteration[id].ty == Type::I64 {
            return value;
        }
        let local = self.body.new_local(ValType::I64);
        self.body.sink().local_get(value).i64_extend_i32_s().local_set(local);
        local
    }

    /// Sets the streams' pointers and the last fuel, or goes on to the plain loop.
    fn guard(&mut self, counted: &mut CountedLoop, test: &Test, pace: i64) {
        let (value, bound) = (self.first_index(counted, test.value), self.first_index(counted, test.bound));
        let (low, high) = if pace > 0 { (value, bound) } else { (bound, value) };
        let [turns, other] = [(); 2].map(|()| self.body.new_local(ValType::I64));
        let is_strict = matches!(test.op, BinaryOp::Lt | BinaryOp::Gt);
        let code = &mut self.body.sink();
        code.local_get(high).local_get(low).i64_sub().i64_const(is_strict.into()).i64_sub();
        code.i64_const(pace.abs()).i64_div_u().i64_const(1).i64_add().local_tee(turns).i64_const(MIN_TURNS).i64_lt_u();
        code.local_get(high).local_get(low).i64_le_s().i32_or();
        self.body.branch(Label::Plain);
        let code = &mut self.body.sink();
        code.local_get(FUEL).word(counted.steps).i32_div_s().i64_extend_i32_s().local_tee(other).local_get(turns);
        code.local_get(other).local_get(turns).i64_lt_u().select().local_set(turns);
        code.local_get(other).i64_const(MIN_TURNS).i64_lt_s();
        self.body.branch(Label::Plain);

        for instr in &self.function.code()[counted.range.start as usize..counted.range.end as usize] {
            if let Instr::Own { array } = *instr {
                self.push_field(array, array::SOURCE);
                self.body.branch(Label::Plain);
            }
        }
        for number in 0..counted.streams.len() {
            let base = self.first_index(counted, counted.streams[number].base);
            let stream = &mut counted.streams[number];
            for (constant, moves) in [(stream.lowest, stream.pace < 0), (stream.highest, stream.pace > 0)] {
                let code = &mut self.body.sink();
                code.local_get(base).i64_const(constant).i64_add();
                if moves {
                    code.local_get(turns).i64_const(1).i64_sub().i64_const(stream.pace).i64_mul().i64_add();
                }
                self.push_length(stream.array);
                self.body.sink().i64_extend_i32_u().i64_ge_u();
                self.body.branch(Label::Plain);
            }
            stream.pointer = self.body.new_local(ValType::I32);
            self.push_data(stream.array);
            let code = &mut self.body.sink();
            code.local_get(base).i32_wrap_i64().word(stream.lowest as u32).i32_add().word(stream.stride).i32_mul();
            code.i32_add().local_set(stream.pointer);
        }
        counted.last_fuel = self.body.new_local(ValType::I32);
        let code = &mut self.body.sink();
        code.local_get(FUEL)
            .local_get(turns)
            .i32_wrap_i64()
            .word(counted.steps)
            .i32_mul()
            .i32_sub()
            .local_set(counted.last_fuel);
    }

    /// The fuel counts its iterations, so it is right also where one of them traps or leaves the loop.
    fn scalar_copy(&mut self, counted: &CountedLoop) {
        let (control, Range { start: head, end }) = (self.control, counted.range.clone());
        self.body.open(Label::Unchecked);
        self.body.sink().local_get(FUEL).word(counted.steps).i32_sub().local_set(FUEL);
        let within = control.opens[&head].iter().skip_while(|label| **label != Label::Head(head)).skip(1);
        within.for_each(|label| self.body.open(*label));
        for (pc, instr) in (0..end).zip(self.function.code()).skip(head as usize + 1) {
            (0..control.closes.get(&pc).copied().unwrap_or(0)).for_each(|_| self.body.close());
            control.opens.get(&pc).into_iter().flatten().for_each(|label| self.body.open(*label));
            match *instr {
                _ if pc + 1 == end => {}
                Instr::Own { .. } => {}
                Instr::Load { dst, field, .. } if let Some((stream, offset)) = counted.access(pc, field) => {
                    self.body.sink().local_get(stream.pointer).load_field(field.scalar, offset);
                    self.set(dst);
                }
                Instr::Store { field, value, .. } if let Some((stream, offset)) = counted.access(pc, field) => {
                    self.body.sink().local_get(stream.pointer);
                    self.push(value);
                    self.body.sink().store_field(field.scalar, offset);
                }
                _ => self.instruction(pc, instr),
            }
        }
        counted.advance(&mut self.body.sink(), 1);
        self.body.sink().local_get(FUEL).local_get(counted.last_fuel).i32_ne();
        self.body.branch(Label::Unchecked);
        self.body.close();
    }
}
