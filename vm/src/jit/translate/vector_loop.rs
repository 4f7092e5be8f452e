//! The copy of a counted loop that runs several iterations at once, in 128-bit vectors.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value, types};

use super::Translator;
use super::counted::Course;
use super::vector::{Vector, vector_type};
use crate::bytecode::BinaryOp;
use crate::ir::{Instr, Operand, Pc};
use crate::jit::loops::{Hazard, Id, Lanes, Motion, Origin};

/// The values of one group of iterations.
struct Group<'a> {
    course: &'a Course<'a>,
    lanes: u32,
    direction: i64,
    /// The iteration in the first lane.
    iteration_number: Value,
    vectors: Vec<Option<Vector>>,
}

impl Translator<'_> {
    /// Ends the current block with the whole groups of iterations, and goes on to `scalar` with the number of the next
    /// iteration, or to `done` if none is left.
    pub(super) fn vector_loop(&mut self, course: &Course, lanes: &Lanes, scalar: Block, done: Block) {
        let iteration = &course.counted.iteration;
        let (unfit, head, after) = (self.b.create_block(), self.b.create_block(), self.b.create_block());
        let zero = self.word(0);
        let stride = i64::from(lanes.count * lanes.repeats);
        let end = self.b.ins().band_imm_s(course.iterations, -stride);
        self.branch(end, false, unfit);
        for hazard in &lanes.hazards {
            let meets = self.meets(course, hazard, lanes.count, lanes.direction);
            self.branch(meets, true, unfit);
        }
        let first = self.wide_loop(course, lanes, end);

        let mut arguments: Vec<BlockArg> = vec![first.into()];
        let iteration_number = self.b.append_block_param(head, types::I64);
        let mut partials = Vec::new();
        for reduction in &lanes.reductions {
            let ty = iteration[reduction.start].ty;
            let neutral = match reduction.neutral() {
                Some(bits) => self.constant(ty, bits),
                None => self.read(Operand::Slot(reduction.slot)),
            };
            let start = self.splat(ty, neutral, lanes.count);
            arguments.extend(start.iter().map(|part| BlockArg::from(*part)));
            partials.push(start.iter().map(|_| self.b.append_block_param(head, vector_type(ty))).collect::<Vector>());
        }
        self.b.ins().jump(head, &arguments);

        self.b.switch_to_block(head);
        let addresses = self.stream_addresses(course, iteration_number);
        for repeat in 0..lanes.repeats {
            let ahead = i64::from(repeat * lanes.count + if lanes.direction < 0 { lanes.count - 1 } else { 0 });
            let (iteration_number, vectors) =
                (self.b.ins().iadd_imm_u(iteration_number, ahead), vec![None; iteration.nodes.len()]);
            let mut group = Group { course, lanes: lanes.count, direction: lanes.direction, iteration_number, vectors };
            for (reduction, partial) in lanes.reductions.iter().zip(partials) {
                group.vectors[reduction.start] = Some(partial);
            }
            self.access_in_lanes(&mut group, &addresses, ahead);
            let ends = lanes.reductions.iter().map(|reduction| iteration.ends[&reduction.slot]);
            partials = ends.map(|end| self.vector(&mut group, end)).collect();
        }
        let next = self.add_in_place(iteration_number, stride);
        let more = self.b.ins().icmp(IntCC::UnsignedLessThan, next, end);
        let arguments: Vec<BlockArg> =
            [&next].into_iter().chain(partials.iter().flatten()).map(|&v| v.into()).collect();
        self.b.ins().brif(more, head, &arguments, after, &[]);
        self.b.seal_block(head);

        self.b.seal_block(after);
        self.b.switch_to_block(after);
        for (reduction, partial) in lanes.reductions.iter().zip(partials) {
            let ty = iteration[reduction.start].ty;
            let mut total = self.read(Operand::Slot(reduction.slot));
            for part in partial {
                for lane in 0..vector_type(ty).lane_count() {
                    let term = self.b.ins().extractlane(part, lane as u8);
                    total = self.binary(reduction.op, ty, total, term);
                }
            }
            self.write(reduction.slot, total);
        }
        let more = self.b.ins().icmp(IntCC::UnsignedLessThan, end, course.iterations);
        self.b.ins().brif(more, scalar, &[end.into()], done, &[]);

        self.b.seal_block(unfit);
        self.b.switch_to_block(unfit);
        self.b.ins().jump(scalar, &[zero.into()]);
    }

    /// Whether the two accesses of a hazard meet when so many iterations run at once.
    pub(super) fn meets(&mut self, course: &Course, hazard: &Hazard, count: u32, direction: i64) -> Value {
        let mut place = |pc: &Pc| {
            let access = course.counted.accesses[pc];
            let (first, pace) = course.streams[access.stream];
            (self.b.ins().iadd_imm_s(first, i64::from(access.displacement)), pace)
        };
        let (distance, reach) = match hazard {
            Hazard::Overtaking { earlier, later } => {
                let ((earlier, pace), (later, _)) = (place(earlier), place(later));
                let next = self.b.ins().iadd(earlier, pace);
                (self.b.ins().isub(later, next), self.b.ins().imul_imm_u(pace, i64::from(count - 1)))
            }
            Hazard::Overwriting { load, store } => {
                let ((load, _), (store, pace)) = (place(load), place(store));
                (self.b.ins().isub(load, store), self.b.ins().imul(pace, course.iterations))
            }
        };
        let [distance, reach] = [distance, reach].map(|bytes| self.b.ins().imul_imm_s(bytes, direction));
        self.b.ins().icmp(IntCC::UnsignedLessThan, distance, reach)
    }

    /// Makes a group's loads and stores in their order. Its first lane is so many iterations past the streams' `addresses`.
    fn access_in_lanes(&mut self, group: &mut Group, addresses: &[Value], ahead: i64) {
        let counted = group.course.counted;
        for action in &counted.iteration.actions {
            let Some(access) = counted.accesses.get(&action.pc) else { continue };
            let (address, stream) = (addresses[access.stream], &counted.streams[access.stream]);
            let displacement = access.displacement + (ahead * group.direction * i64::from(stream.stride)) as i32;
            match (&self.function.code()[action.pc as usize], action.result) {
                (Instr::Load { field, .. }, Some(id)) if counted.iteration[stream.index].motion == Motion::Fixed => {
                    let value = self.load_field(field.scalar, address, access.displacement);
                    group.vectors[id] = Some(self.splat(field.scalar.slot_type(), value, group.lanes));
                }
                (Instr::Load { field, .. }, Some(id)) => {
                    group.vectors[id] = Some(self.load_lanes(field.scalar, address, displacement, group.lanes));
                }
                (Instr::Store { field, .. }, _) => {
                    let value = self.vector(group, action.operands[1]);
                    self.store_lanes(field.scalar, address, displacement, &value, group.lanes);
                }
                _ => unreachable!("an access is a load or a store"),
            }
        }
    }

    /// A node's values in the group's iterations. The depth of this recursion is bounded by the length of the loop.
    fn vector(&mut self, group: &mut Group, id: Id) -> Vector {
        if let Some(vector) = &group.vectors[id] {
            return vector.clone();
        }
        let (course, lanes) = (group.course, group.lanes);
        let iteration = &course.counted.iteration;
        let node = &iteration[id];
        let vector = match (node.motion, node.origin, &node.operands[..]) {
            (Motion::Fixed, ..) => self.splat(node.ty, course.value(id), lanes),
            (Motion::Linear(_), ..) => {
                let first = self.in_iteration(course, id, group.iteration_number);
                let step = course.steps[id].expect("the node is linear");
                let step = if group.direction < 0 { self.b.ins().ineg(step) } else { step };
                self.ramp(node.ty, first, step, lanes)
            }
            (_, Origin::Binary(op, _), &[a, by]) if op.is_shift() => {
                let a = self.vector(group, a);
                self.shift_lanes(op, &a, course.value(by))
            }
            (_, Origin::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), ty), &[a, b]) if ty.is_integer() => {
                let a = self.vector(group, a);
                self.divide_lanes(op, &a, iteration.constant(b).expect("only such divisions run in lanes") as u32)
            }
            (_, origin, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.vector(group, *operand)).collect();
                self.compute_lanes(origin, node.ty, &operands)
            }
        };
        group.vectors[id].insert(vector).clone()
    }
}
