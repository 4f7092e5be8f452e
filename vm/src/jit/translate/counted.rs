//! The second, fast copy of a counted loop, and the guard before it.
//!
//! The guard works out how many iterations are sure to come, checks the bounds of every stream for all of them, and lowers
//! the number to what the fuel covers. The copy runs those iterations without checks. Whatever is left, such as an
//! iteration that pauses or traps, runs in the plain loop, so both give the same results, steps and exits.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Value, types};

use super::arithmetic::conditions;
use super::{Translator, clif_type};
use crate::Type;
use crate::bytecode::{ArrayRef, BinaryOp};
use crate::ir::{Instr, Operand, Pc};
use crate::jit::loops::{CountedLoop, Id, Limit, Motion, Origin, Stream};

/// A loop that counts in `i64` is guarded for this many iterations at most, which keeps the guard's products in range.
const MAX_ITERATIONS: u64 = 1 << 32;

/// Fewer iterations than this save less than the guard costs.
const MIN_ITERATIONS: i64 = 4;

/// What the guard has done for the instructions of the iteration in hand.
pub(super) struct Checked {
    /// The instruction after the loop.
    pub end: Pc,
    /// An address and a displacement for each load and store that is within bounds.
    pub fields: HashMap<Pc, (Value, i32)>,
    /// The other loads and stores that are within bounds.
    pub limited: BTreeSet<Pc>,
    pub owned: Vec<ArrayRef>,
    /// The instructions whose results follow from the number of the iteration. Mostly only exits need them.
    pub derived: BTreeSet<Pc>,
}

/// What is known once the guard has passed.
pub(super) struct Course<'a> {
    pub counted: &'a Arc<CountedLoop>,
    /// The value in the first iteration of each node that is fixed or linear.
    pub first: Vec<Option<Value>>,
    /// What each linear node grows by.
    pub steps: Vec<Option<Value>>,
    /// For each stream, the address of its lowest element in the first iteration, and the bytes that it moves in an
    /// iteration.
    pub streams: Vec<(Value, Value)>,
    /// The iterations to run, at least one.
    pub iterations: Value,
}

impl Translator<'_> {
    /// Ends the current block with the guard and the copy, which go to `plain`, the head of the plain loop, if more
    /// iterations are left.
    pub(super) fn counted_loop(&mut self, counted: &Arc<CountedLoop>, plain: Block) {
        let (refused, done) = (self.b.create_block(), self.b.create_block());
        let (fuel, known) = (self.b.use_var(self.fuel), self.known.clone());
        let expected = self.expected_iterations(counted);
        let mut course = self.guard(counted, fuel, expected.is_some(), refused);
        if let Some(iterations) = expected {
            self.unrolled_copy(&course, fuel, iterations, refused, done);
        } else {
            let (scalar, zero) = (self.b.create_block(), self.word(0));
            let first = self.b.append_block_param(scalar, types::I64);
            if let Some(lanes) = &counted.lanes {
                self.vector_loop(&course, lanes, scalar, done);
            } else {
                self.b.ins().jump(scalar, &[zero.into()]);
            }
            self.start_block(scalar);
            self.scalar_copy(&course, fuel, first, done);
        }
        self.known = known;

        self.b.seal_block(done);
        self.b.switch_to_block(done);
        if let Some(iterations) = expected {
            course.iterations = self.word(iterations);
        }
        self.advance(&course, fuel, course.iterations, 0);
        let last = self.b.ins().iadd_imm_s(course.iterations, -1);
        let (value, bound) = (self.in_iteration(&course, counted.test.value, last), course.value(counted.test.bound));
        let more = self.b.ins().icmp(conditions(counted.test.written).0, value, bound);
        let after = self.block_for(counted.range.end);
        self.b.ins().brif(more, plain, &[], after, &[]);

        self.b.seal_block(refused);
        self.b.switch_to_block(refused);
        self.b.ins().jump(plain, &[]);
        self.pc = counted.range.start;
    }

    /// Ends the current block with the copy that runs the iterations from `first` on, one at a time.
    fn scalar_copy(&mut self, course: &Course, fuel: Value, first: Value, done: Block) {
        let (counted, head) = (course.counted, self.b.create_block());
        let iteration = self.b.append_block_param(head, types::I64);
        // A stream that an addressing mode cannot follow gets an offset that is added to, not a product.
        let mut arguments = vec![first.into()];
        let mut offsets: Vec<(Option<i64>, Value, Value)> = Vec::new();
        let mut moved = Vec::new();
        for (stream, &(_, pace)) in counted.streams.iter().zip(&course.streams) {
            let bytes = match counted.iteration[stream.index].motion {
                Motion::Linear(step) => step.map(|step| step * i64::from(stream.stride)),
                _ => Some(0),
            };
            if matches!(bytes, Some(0 | 1 | 2 | 4 | 8)) {
                moved.push(None);
            } else if let Some((_, offset, _)) = offsets.iter().find(|(other, ..)| bytes.is_some() && *other == bytes) {
                moved.push(Some(*offset));
            } else {
                let offset = self.b.append_block_param(head, types::I64);
                arguments.push(self.b.ins().imul(first, pace).into());
                offsets.push((bytes, offset, pace));
                moved.push(Some(offset));
            }
        }
        self.b.ins().jump(head, &arguments);

        self.b.switch_to_block(head);
        let mut addresses = self.stream_addresses(course, iteration);
        for ((address, (start, _)), moved) in addresses.iter_mut().zip(&course.streams).zip(moved) {
            if let Some(offset) = moved {
                *address = self.b.ins().iadd(*start, offset);
            }
        }
        if self.unchecked_iteration(course, fuel, iteration, &addresses) {
            let next = self.add_in_place(iteration, 1);
            let mut arguments = vec![next.into()];
            for (_, offset, pace) in offsets {
                arguments.push(self.b.ins().sadd_overflow(offset, pace).0.into());
            }
            let more = self.b.ins().icmp(IntCC::UnsignedLessThan, next, course.iterations);
            self.b.ins().brif(more, head, &arguments, done, &[]);
        }
        self.b.seal_block(head);
    }

    /// Translates the body for the iteration with this number, in which the streams stand at `addresses`. Gives whether
    /// that leaves a block open.
    pub(super) fn unchecked_iteration(
        &mut self,
        course: &Course,
        fuel: Value,
        iteration: Value,
        addresses: &[Value],
    ) -> bool {
        let counted = course.counted;
        self.advance(course, fuel, iteration, 1);
        let fields = counted.accesses.iter().map(|(pc, access)| (*pc, (addresses[access.stream], access.displacement)));
        let (limited, owned) = (counted.limited.clone(), counted.owned.clone());
        let is_derived = |id: Id| counted.iteration[id].motion != Motion::Free;
        let derived = counted.iteration.actions.iter().filter(|action| action.result.is_some_and(is_derived));
        let derived = derived.map(|action| action.pc).collect();
        self.checked = Some(Checked { end: counted.range.end, fields: fields.collect(), limited, owned, derived });
        let goes_on = self.walk_to(counted.range.start + 1..counted.range.end - 1);
        self.checked = None;
        goes_on
    }

    /// Sets the counters as they are at the start of an iteration, and the fuel as it is after `charged` more safepoints.
    /// Cranelift computes them only where they are used, which for most is in an exit.
    fn advance(&mut self, course: &Course, fuel: Value, iteration_number: Value, charged: i64) {
        for &(slot, start) in &course.counted.counters {
            let value = self.in_iteration(course, start, iteration_number);
            self.write(slot, value);
        }
        let steps = i64::from(course.counted.steps);
        let spent = self.b.ins().imul_imm_s(iteration_number, steps);
        let fuel = self.b.ins().isub(fuel, spent);
        let fuel = self.b.ins().iadd_imm_s(fuel, -charged * steps);
        self.b.def_var(self.fuel, fuel);
    }

    /// The value of a linear node in an iteration.
    pub(super) fn in_iteration(&mut self, course: &Course, id: Id, iteration_number: Value) -> Value {
        let iteration_number = self.convert(Type::I64, course.counted.iteration[id].ty, iteration_number);
        let grown = self.b.ins().imul(iteration_number, course.steps[id].expect("the node is linear"));
        self.b.ins().iadd(course.value(id), grown)
    }

    pub(super) fn stream_addresses(&mut self, course: &Course, iteration_number: Value) -> Vec<Value> {
        let address = |&(first, pace): &(Value, Value)| {
            let moved = self.b.ins().imul(iteration_number, pace);
            self.b.ins().iadd(first, moved)
        };
        course.streams.iter().map(address).collect()
    }

    fn guard<'c>(
        &mut self,
        counted: &'c Arc<CountedLoop>,
        fuel: Value,
        may_be_short: bool,
        refused: Block,
    ) -> Course<'c> {
        let iteration = &counted.iteration;
        let first = self.evaluate(counted, None);
        let second = self.evaluate(counted, Some(&first));
        let step = |(id, (first, second)): (Id, (&Option<Value>, &Option<Value>))| match iteration[id].motion {
            Motion::Linear(Some(step)) => Some(self.b.ins().iconst(clif_type(iteration[id].ty), step)),
            Motion::Linear(None) => Some(self.b.ins().isub((*second)?, (*first)?)),
            _ => None,
        };
        let steps = first.iter().zip(&second).enumerate().map(step).collect();
        let mut course = Course { counted, first, steps, streams: Vec::new(), iterations: fuel };

        let last = self.last_iteration(&course, may_be_short, refused);
        for array in &counted.owned {
            let shared = self.view(*array).shared;
            self.branch(shared, true, refused);
        }
        for &(array, limit) in &counted.limits {
            let limit = match limit {
                Limit::Constant(limit) => self.word(limit.into()),
                Limit::Fixed(id) => self.unsigned_word(course.value(id)),
            };
            let length = self.view(array).length;
            let length = self.unsigned_word(length);
            let inside = self.b.ins().icmp(IntCC::UnsignedLessThan, limit, length);
            self.branch(inside, false, refused);
        }
        course.streams = counted.streams.iter().map(|stream| self.bound(&course, stream, last, refused)).collect();
        let iterations = self.b.ins().iadd_imm_u(last, 1);
        course.iterations = self.affordable(iterations, counted.steps, fuel, refused);
        course
    }

    /// Lowers a number of iterations to what the fuel covers, unless that is none.
    fn affordable(&mut self, iterations: Value, steps: u32, fuel: Value, refused: Block) -> Value {
        let settled = self.b.create_block();
        let cost = self.b.ins().imul_imm_u(iterations, i64::from(steps));
        let is_short = self.b.ins().icmp(IntCC::UnsignedGreaterThan, cost, fuel);
        self.rarely(is_short, |this| {
            let covered = this.b.ins().udiv_imm_u(fuel, i64::from(steps));
            this.b.ins().brif(covered, settled, &[covered.into()], refused, &[]);
        });
        self.b.ins().jump(settled, &[iterations.into()]);
        self.b.seal_block(settled);
        self.b.switch_to_block(settled);
        self.b.append_block_param(settled, types::I64)
    }

    /// The values of the fixed and linear nodes in the first iteration, or in the iteration after that with the values
    /// `before`.
    fn evaluate(&mut self, counted: &CountedLoop, before: Option<&[Option<Value>]>) -> Vec<Option<Value>> {
        let iteration = &counted.iteration;
        let mut values: Vec<Option<Value>> = Vec::with_capacity(iteration.nodes.len());
        for (id, node) in iteration.nodes.iter().enumerate() {
            let value = match (node.motion, node.origin, before) {
                (Motion::Free, ..) => None,
                (Motion::Fixed, _, Some(before)) => before[id],
                (_, Origin::Start(slot), Some(before)) => before[iteration.ends[&slot]],
                (_, Origin::Start(slot), None) => Some(self.read(Operand::Slot(slot))),
                (_, Origin::Constant(bits), _) => Some(self.constant(node.ty, bits)),
                (_, Origin::Global(global), _) => Some(self.global(global)),
                (_, Origin::Parameter(index), _) => Some(self.parameter(index, node.ty)),
                (_, Origin::Length(array), _) => Some(self.view(array).length),
                _ => {
                    let operands: Option<Vec<_>> = node.operands.iter().map(|operand| values[*operand]).collect();
                    operands.map(|operands| match (node.origin, &self.function.code()[node.pc as usize]) {
                        (Origin::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), ty), &Instr::Binary { .. })
                            if ty.is_integer() =>
                        {
                            let divisor = iteration.constant(node.operands[1]).expect("a fixed divisor is constant");
                            self.divide_by_constant(op, ty, operands[0], divisor)
                        }
                        (_, instr) => self.compute(instr, &operands),
                    })
                }
            };
            values.push(value);
        }
        values
    }

    /// The number, from 0, of an iteration that is sure to come unless the loop is left early. The test holds in all
    /// iterations before it, so the value has not wrapped in those.
    fn last_iteration(&mut self, course: &Course, may_be_short: bool, refused: Block) -> Value {
        let test = &course.counted.test;
        let (value, bound) = (course.value(test.value), course.value(test.bound));
        let goes_on = self.b.ins().icmp(conditions(test.op).0, value, bound);
        self.branch(goes_on, false, refused);
        let goes_up = matches!(test.op, BinaryOp::Lt | BinaryOp::Le);
        let distance = if goes_up { self.b.ins().isub(bound, value) } else { self.b.ins().isub(value, bound) };
        let is_strict = matches!(test.op, BinaryOp::Lt | BinaryOp::Gt);
        let distance = self.unsigned_word(distance);
        let distance = self.b.ins().iadd_imm_s(distance, -i64::from(is_strict));
        let stride = match test.step {
            Some(step) => self.word(step.unsigned_abs()),
            None => {
                let step = course.steps[test.value].expect("the node is linear");
                let step = self.b.ins().sextend(types::I64, step);
                let stride = if goes_up { step } else { self.b.ins().ineg(step) };
                let approaches = self.b.ins().icmp_imm_s(IntCC::SignedGreaterThan, stride, 0);
                self.branch(approaches, false, refused);
                stride
            }
        };
        if !may_be_short {
            let least = self.b.ins().imul_imm_u(stride, MIN_ITERATIONS - 2);
            let is_short = self.b.ins().icmp(IntCC::UnsignedLessThan, distance, least);
            self.branch(is_short, true, refused);
        }
        let mut further = match test.step {
            Some(step) => self.b.ins().udiv_imm_u(distance, step.abs()),
            // Both fit 32 bits, in which some processors divide much faster.
            None => {
                let [distance, stride] = [distance, stride].map(|word| self.b.ins().ireduce(types::I32, word));
                let quotient = self.b.ins().udiv(distance, stride);
                self.unsigned_word(quotient)
            }
        };
        if course.counted.iteration[test.value].ty.is_wide() {
            let most = self.word(MAX_ITERATIONS - 1);
            further = self.b.ins().umin(further, most);
        }
        self.b.ins().iadd_imm_u(further, 1)
    }

    /// Checks a stream's indices up to the iteration `last`, and gives its entry of [`Course::streams`]. An index moves in
    /// one direction, so if the exact first and last ones are within bounds, all are, and none has wrapped.
    fn bound(&mut self, course: &Course, stream: &Stream, last: Value, refused: Block) -> (Value, Value) {
        let node = &course.counted.iteration[stream.index];
        let view = self.view(stream.array);
        let length = self.unsigned_word(view.length);
        let lowest = self.b.ins().iadd_imm_s(course.value(stream.index), stream.offsets.start);
        let lowest = self.unsigned_word(lowest);
        let span = stream.offsets.end - 1 - stream.offsets.start;
        let step = match course.steps[stream.index] {
            Some(step) => self.convert(node.ty, Type::I64, step),
            None => self.word(0),
        };
        let moved = self.b.ins().imul(last, step);
        let lowest_last = self.b.ins().iadd(lowest, moved);

        let require_below = |this: &mut Self, index: Value, more: i64| {
            let index = this.b.ins().iadd_imm_u(index, more);
            let inside = this.b.ins().icmp(IntCC::UnsignedLessThan, index, length);
            this.branch(inside, false, refused);
        };
        // A narrow index that never falls cannot overflow 64 bits, so its highest value says it all.
        if node.ty.is_wide() || !matches!(node.motion, Motion::Fixed | Motion::Linear(Some(0..))) {
            require_below(self, lowest, 0);
            if span > 0 {
                require_below(self, lowest, span);
                require_below(self, lowest_last, 0);
            }
        }
        require_below(self, lowest_last, span);

        let offset = self.b.ins().imul_imm_u(lowest, i64::from(stream.stride));
        (self.b.ins().iadd(view.elements, offset), self.b.ins().imul_imm_u(step, i64::from(stream.stride)))
    }

    fn unsigned_word(&mut self, value: Value) -> Value {
        if self.b.func.dfg.value_type(value) == types::I64 { value } else { self.b.ins().uextend(types::I64, value) }
    }
}

impl Course<'_> {
    /// The value in the first iteration of a fixed or linear node.
    pub fn value(&self, id: Id) -> Value {
        self.first[id].expect("the node is fixed or linear")
    }
}
