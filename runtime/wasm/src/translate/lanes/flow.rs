//! A gang goes through the instructions in their order, under a mask. Lanes that jump wait in a mask of their target's, and a
//! loop turns for as long as any lane wants to.

use std::collections::BTreeMap;
use std::ops::Range;

use cmm_vm::bytecode::{ArrayRef, BinaryOp, UnaryOp};
use cmm_vm::ir::{Call, Channel, Field, Function, Instr, Operand, Pc, Slot, Source};
use cmm_vm::{Scalar, Type};
use wasm_encoder::BlockType;

use super::{BUDGET, CURSORS, MASK, MAX_INSTRUCTIONS, SCRATCH, STEPS, VALUES, Writer, give_up_if};
use crate::layout::{LANE_OUTPUT_BYTES, LANES, Place, array};
use crate::translate::code::{Shorthand, at};
use crate::translate::vector::{Vector, is_comparison};

/// Fewer instructions than this are not worth a test of whether any lane needs them.
const WORTH_SKIPPING: usize = 8;

const MAX_CALL_DEPTH: usize = 16;

const RUNNING: Vector = Vector::Locals(Type::I32, MASK);

/// A function where it is inlined.
struct Frame<'a> {
    function: &'a Function,
    slots: Vec<Vector>,
    /// The descriptors of the arrays that it has been passed.
    arrays: Vec<u32>,
    results: Vec<Vector>,
    /// How many frames are open with it, and what they count.
    depth: usize,
    bytes: u64,
    /// For each slot, where lanes may wait that need it.
    awaited: Vec<Range<Pc>>,
    /// The masks of the lanes that wait to go forward to a place, and back to a loop's head.
    ahead: BTreeMap<Pc, u32>,
    again: BTreeMap<Pc, u32>,
    /// The slot that the last instruction has compared into, and that as a mask.
    test: Option<(Slot, Vector)>,
}

/// For each slot, the instructions during which other lanes may wait at a place where it is live.
fn awaited(function: &Function) -> Vec<Range<Pc>> {
    let loop_around = |pc| function.loops().iter().find(|range| range.contains(&pc));
    let jumps = (0..).zip(function.code()).filter_map(|(pc, instr)| Some((pc, instr.target()?)));
    let mut waits: Vec<_> = function.loops().iter().map(|range| (range.end, range.clone())).collect();
    for (source, target) in jumps {
        match function.loops().iter().find(|range| range.start == target && target <= source) {
            Some(range) if source + 1 == range.end => {}
            Some(range) => waits.push((target, range.clone())),
            None => waits.push((target, loop_around(source).map_or(source, |outermost| outermost.start)..target)),
        }
    }
    let mut awaited = vec![0..0; function.slots().len()];
    for (place, during) in waits.into_iter().filter(|(place, _)| (*place as usize) < function.code().len()) {
        for slot in function.live_at(place) {
            let known = &mut awaited[slot as usize];
            *known = if Range::is_empty(known) {
                during.clone()
            } else {
                known.start.min(during.start)..known.end.max(during.end)
            };
        }
    }
    awaited
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, slots: Vec<Vector>, arrays: Vec<u32>, caller: Option<&Frame<'_>>) -> Frame<'a> {
        Frame {
            function,
            slots,
            arrays,
            results: Vec::new(),
            depth: caller.map_or(0, |caller| caller.depth) + 1,
            bytes: caller.map_or(0, |caller| caller.bytes) + function.frame_bytes(),
            awaited: awaited(function),
            ahead: BTreeMap::new(),
            again: BTreeMap::new(),
            test: None,
        }
    }

    fn get(&self, operand: Operand) -> Vector {
        match operand {
            Operand::Slot(slot) => self.slots[slot as usize],
            Operand::Constant(ty, bits) => Vector::Constant(ty, bits),
        }
    }
}

/// Each method that gives an `Option` gives `None` if lanes cannot run the module.
impl<'a> Writer<'a> {
    pub(super) fn top_level(&mut self, slots: Vec<Vector>) -> Option<()> {
        let module = self.context.instance.module();
        let function = &module.functions()[0];
        self.admit(function)?;
        self.inline(&mut Frame::new(function, slots, Vec::new(), None), module.setup().end)
    }

    fn admit(&mut self, function: &Function) -> Option<()> {
        self.instructions += function.code().len() + function.slots().len();
        (self.instructions <= MAX_INSTRUCTIONS).then_some(())
    }

    /// Afterwards no lane runs.
    fn inline(&mut self, frame: &mut Frame<'a>, start: Pc) -> Option<()> {
        let function = frame.function;
        self.frame_bytes = self.frame_bytes.max(frame.bytes);
        let ends = function.loops().iter().flat_map(|range| [range.start, range.end]);
        let mut joins: Vec<_> = function.code().iter().filter_map(Instr::target).chain(ends).collect();
        joins.extend([start, function.code().len() as Pc]);
        joins.retain(|pc| *pc >= start);
        joins.sort_unstable();
        joins.dedup();
        let mut open_loops = Vec::new();
        for (&from, &to) in joins.iter().zip(&joins[1..]) {
            if let Some(waiting) = frame.ahead.remove(&from) {
                self.code()
                    .local_get(MASK)
                    .local_get(waiting)
                    .v128_or()
                    .local_set(MASK)
                    .v128_const(0)
                    .local_set(waiting);
            }
            if let Some(range) = function.loops().iter().find(|range| range.start == from) {
                self.code().loop_(BlockType::Empty);
                frame.again.insert(from, self.new_local());
                open_loops.push(range);
            }
            self.stretch(frame, from..to, open_loops.last().is_some_and(|range| range.start == from))?;
            while let Some(range) = open_loops.pop_if(|range| range.end == to) {
                let (done, again) = (self.new_local(), frame.again[&range.start]);
                let code = &mut self.code();
                code.local_get(done).local_get(MASK).v128_or().local_set(done);
                code.local_get(again).local_tee(MASK).v128_const(0).local_set(again).v128_any_true().br_if(0).end();
                code.local_get(done).local_set(MASK).v128_const(0).local_set(done);
            }
        }
        Some(())
    }

    /// Instructions that no lane joins within.
    fn stretch(&mut self, frame: &mut Frame<'a>, pcs: Range<Pc>, is_loop_head: bool) -> Option<()> {
        let code = frame.function.code();
        self.code().block(BlockType::Empty);
        let mut may_be_idle = !is_loop_head;
        for pc in pcs.clone() {
            let rest = &code[pc as usize..pcs.end as usize];
            if may_be_idle && (rest.len() >= WORTH_SKIPPING || rest.iter().any(|it| matches!(it, Instr::Call(_)))) {
                self.code().local_get(MASK).v128_any_true().i32_eqz().br_if(0);
            }
            self.instruction(frame, pc, &rest[0])?;
            may_be_idle = rest[0].target().is_some();
        }
        frame.test = None;
        self.code().end();
        Some(())
    }

    fn set(&mut self, frame: &Frame<'_>, pc: Pc, slot: Slot, value: Vector) {
        self.body.assign(
            frame.slots[slot as usize],
            value,
            frame.awaited[slot as usize].contains(&pc).then_some(RUNNING),
        );
    }

    /// Has the running lanes among these wait for their target.
    fn jump(&mut self, frame: &mut Frame<'_>, pc: Pc, target: Pc, lanes: Vector) -> Option<()> {
        let waiting = match target > pc {
            true => *frame.ahead.entry(target).or_insert_with(|| self.new_local()),
            false => *frame.again.get(&target)?,
        };
        let code = &mut self.code();
        lanes.push(code.local_get(waiting).local_get(MASK), 0).v128_and().v128_or().local_set(waiting);
        lanes.push(code.local_get(MASK), 0).v128_andnot().local_set(MASK);
        Some(())
    }

    /// Gives up if a running lane is among these.
    fn give_up_at(&mut self, lanes: Vector) {
        give_up_if(lanes.push(&mut self.code(), 0).local_get(MASK).v128_and().v128_any_true());
    }

    fn instruction(&mut self, frame: &mut Frame<'a>, pc: Pc, instr: &Instr) -> Option<()> {
        let (all, test) = (Vector::Constant(Type::I32, u32::MAX.into()), frame.test.take());
        let mask_of = |writer: &mut Self, frame: &Frame<'_>, condition| match test {
            Some((slot, mask)) if condition == Operand::Slot(slot) => mask,
            _ => writer.body.compare(BinaryOp::Ne, frame.get(condition), Vector::Constant(Type::I32, 0)),
        };
        let value = match *instr {
            Instr::Safepoint { steps } => {
                let code = &mut self.code();
                give_up_if(code.local_get(BUDGET).word(steps).i32_sub().local_tee(BUDGET).word(0).i32_lt_s());
                self.count(STEPS, steps);
                return Some(());
            }
            Instr::Jump { target } => return self.jump(frame, pc, target, all),
            Instr::Branch { condition, when, target } => {
                let holds = mask_of(self, frame, condition);
                let lanes = if when {
                    holds
                } else {
                    self.body.by_half(Type::I32, |code, _| _ = holds.push(code, 0).v128_not())
                };
                return self.jump(frame, pc, target, lanes);
            }
            Instr::Call(ref call) => return self.call(frame, pc, call),
            Instr::Return(ref results) => {
                frame
                    .results
                    .iter()
                    .zip(results)
                    .for_each(|(result, value)| self.body.assign(*result, frame.get(*value), Some(RUNNING)));
                self.code().v128_const(0).local_set(MASK);
                return Some(());
            }
            Instr::Fail { .. } | Instr::FailRandom { .. } => {
                self.give_up_at(all);
                return Some(());
            }

            Instr::Move { src, .. } => frame.get(src),
            Instr::Unary { op, a, .. } => self.body.unary(op, frame.get(a)),
            Instr::Binary { op, dst, a, b, .. } if is_comparison(op) => {
                let mask = self.body.compare(op, frame.get(a), frame.get(b));
                frame.test = Some((dst, mask));
                self.body.unary(UnaryOp::Neg, mask)
            }
            Instr::Binary { op: op @ (BinaryOp::Div | BinaryOp::Rem), ty, a, b, .. } if ty.is_integer() => {
                let divisor = match frame.get(b) {
                    known @ Vector::Constant(_, 1..) => known,
                    divisor => {
                        let is_zero = self.body.compare(BinaryOp::Eq, divisor, Vector::Constant(ty, 0));
                        self.give_up_at(is_zero);
                        self.body.select(is_zero, Vector::Constant(ty, 1), divisor)
                    }
                };
                self.body.binary(op, frame.get(a), divisor)
            }
            Instr::Binary { op, a, b, .. } => self.body.binary(op, frame.get(a), frame.get(b)),
            Instr::Fma { a, b, c, .. } => {
                self.body.fma([a, b, c].map(|operand| frame.get(operand)), self.context.features.has_fused_madd)
            }
            Instr::Convert { to, a, .. } => self.body.convert(to, frame.get(a)),
            Instr::Select { condition, a, b, .. } => {
                let mask = mask_of(self, frame, condition);
                self.body.select(mask, frame.get(a), frame.get(b))
            }
            Instr::GetGlobal { global, .. } => self.globals[global as usize],
            Instr::SetGlobal { global, src } => {
                self.body.assign(self.globals[global as usize], frame.get(src), Some(RUNNING));
                return Some(());
            }
            Instr::Parameter { dst, index } => self.parameter(index, frame.function.slots()[dst as usize]),

            Instr::Length { array, .. } => self.length(self.descriptor(frame, array)?),
            Instr::Load { field, index, .. } => {
                self.load(self.descriptor(frame, field.array)?, field, frame.get(index))
            }
            Instr::Emit { channel: Channel::Output, scalar, value } => {
                self.emit(scalar, frame.get(value));
                return Some(());
            }
            Instr::Emit { channel: Channel::Debug, .. } | Instr::Mark(_) => return Some(()),
            Instr::Clear { array } => return self.share(frame, pc, array, None),
            Instr::Share { array, source } => return self.share(frame, pc, array, Some(source)),
            Instr::Store { .. }
            | Instr::Own { .. }
            | Instr::Resize { .. }
            | Instr::Copy { .. }
            | Instr::EmitText { .. } => return None,
        };
        self.set(frame, pc, instr.writes()[0], value);
        Some(())
    }

    /// Adds to a count of each running lane.
    fn count(&mut self, local: u32, more: u32) {
        let code = &mut self.code();
        Vector::Constant(Type::I32, more.into()).push(code, 0).local_get(MASK).v128_and();
        code.local_get(local).i32x4_add().local_set(local);
    }

    fn call(&mut self, caller: &Frame<'a>, pc: Pc, call: &Call) -> Option<()> {
        let function = &self.context.instance.module().functions()[call.function as usize];
        (function.own_arrays() == 0 && caller.depth < MAX_CALL_DEPTH).then_some(())?;
        self.admit(function)?;
        let arrays = call.arrays.iter().map(|name| self.descriptor(caller, *name)).collect::<Option<_>>()?;
        let first = |slot: usize, ty| call.arguments.get(slot).map_or(Vector::Constant(ty, 0), |it| caller.get(*it));
        let slots = function.slots().iter().enumerate().map(|(slot, ty)| self.body.copy(first(slot, *ty))).collect();
        let mut frame = Frame::new(function, slots, arrays, Some(caller));
        frame.results = function.results().iter().map(|ty| self.body.copy(Vector::Constant(*ty, 0))).collect();
        let callers = self.body.copy(RUNNING);
        self.inline(&mut frame, 0)?;
        callers.push(&mut self.code(), 0).local_set(MASK);
        call.results.iter().zip(frame.results).for_each(|(slot, result)| self.set(caller, pc, *slot, result));
        Some(())
    }

    fn descriptor(&self, frame: &Frame<'_>, name: ArrayRef) -> Option<u32> {
        let fixed = self.context.layout.fixed_array(0, name);
        match (name, self.shared.get(&name)) {
            (ArrayRef::Constant(_), _) => fixed,
            (ArrayRef::Local(index), _) if frame.depth > 1 => Some(frame.arrays[index as usize]),
            (_, Some(source)) => *source,
            // Any other is as the last scalar microtask has left it.
            (_, None) => fixed.filter(|_| self.context.instance.module().setup().keeps(name)),
        }
    }

    /// Inputs are often bound after the set-up. Where no lane can pass that by, later reads simply go to the source.
    fn share(&mut self, frame: &Frame<'_>, pc: Pc, name: ArrayRef, source: Option<Source>) -> Option<()> {
        let is_in_loop = frame.function.loops().iter().any(|range| range.contains(&pc));
        (frame.depth == 1 && frame.ahead.is_empty() && !is_in_loop).then_some(())?;
        let descriptor = source.map(|source| self.context.layout.source(source));
        self.counted.extend(descriptor);
        self.shared.insert(name, descriptor);
        Some(())
    }

    fn length(&mut self, descriptor: u32) -> Vector {
        self.body.splat(Type::I32, |code| _ = code.word(descriptor).load(array::LENGTH))
    }

    fn load(&mut self, descriptor: u32, field: Field, index: Vector) -> Vector {
        let (ty, length) = (index.ty(), self.length(descriptor));
        let length = if ty.is_wide() { self.body.convert(ty, length) } else { length };
        let (below, above) = (
            self.body.compare(BinaryOp::Lt, index, Vector::Constant(ty, 0)),
            self.body.compare(BinaryOp::Ge, index, length),
        );
        let outside = self.body.binary(BinaryOp::Or, below, above);
        self.give_up_at(outside);
        let index = if ty.is_wide() { self.body.convert(Type::I32, index) } else { index };
        let index = self.body.select(outside, Vector::Constant(Type::I32, 0), index);
        // A lane that does not run reads at the array's start, or at the memory's if there is no element.
        let (data, ty) = (SCRATCH[0], field.scalar.slot_type());
        self.code()
            .word(descriptor)
            .load(array::DATA)
            .word(0)
            .word(descriptor)
            .load(array::LENGTH)
            .select()
            .local_set(data);
        self.body.by_lane(ty, |function, lane| {
            let code = &mut function.instructions();
            index.push_lane(code, lane).word(field.stride).i32_mul().local_get(data).i32_add();
            code.load_field(field.scalar, field.offset);
        })
    }

    /// Every lane writes the record, and those that run move past it.
    fn emit(&mut self, scalar: Scalar, value: Vector) {
        let bits = match scalar {
            Scalar::Bool => {
                let mask = self.body.compare(BinaryOp::Ne, value, Vector::Constant(Type::I32, 0));
                self.body.unary(UnaryOp::Neg, mask)
            }
            Scalar::Char | Scalar::Int | Scalar::Long => value,
            Scalar::Float | Scalar::Double => self.body.unary(UnaryOp::ToBits, value),
        };
        let ends =
            (0..LANES).rfold(0, |ends, lane| ends << 32 | i128::from(self.lane_output(lane) + LANE_OUTPUT_BYTES));
        let code = &mut self.code();
        for lane in 0..LANES {
            code.local_get(CURSORS)
                .i32x4_extract_lane(lane)
                .local_tee(SCRATCH[0])
                .word(scalar as u32)
                .i32_store8(at(0));
            bits.push_lane(code.local_get(SCRATCH[0]), lane).store(Place { offset: 1, ty: bits.ty() });
        }
        self.count(CURSORS, 1 + scalar.size() as u32);
        self.count(VALUES, 1);
        give_up_if(self.code().local_get(CURSORS).v128_const(ends).i32x4_gt_s().v128_any_true());
    }
}
