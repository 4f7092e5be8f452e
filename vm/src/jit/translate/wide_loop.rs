//! The call of a vectorised loop's copy in wider registers.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value, types};

use super::counted::Course;
use super::{Translator, clif_type};
use crate::ir::Operand;
use crate::jit::loops::Lanes;
use crate::jit::wide::{self, WideLoop, Word};

impl Translator<'_> {
    /// Runs fewer than `iterations` iterations, in whole groups, and gives their number.
    pub(super) fn wide_loop(&mut self, course: &Course, lanes: &Lanes, iterations: Value) -> Value {
        let none = self.word(0);
        let Some(wide) = WideLoop::new(course.counted, self.linked.wide_options).map(Arc::new) else { return none };
        self.linked.wide_loops.push(Arc::clone(&wide));
        let (after, unfit) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(unfit);
        let is_long =
            self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, iterations, i64::from(wide.min_iterations));
        self.rarely(is_long, |this| {
            for hazard in &lanes.hazards {
                let meets = this.meets(course, hazard, wide.min_distance, lanes.direction);
                this.branch(meets, true, unfit);
                this.mark_cold();
            }
            let done = this.call_wide_loop(course, lanes, &wide, iterations);
            this.b.ins().jump(after, &[done.into()]);
        });
        self.b.ins().jump(after, &[none.into()]);
        self.start_block(unfit);
        self.b.ins().jump(after, &[none.into()]);
        self.start_block(after);
        self.b.append_block_param(after, types::I64)
    }

    fn call_wide_loop(&mut self, course: &Course, lanes: &Lanes, wide: &Arc<WideLoop>, iterations: Value) -> Value {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * wide.words.len() as u32, 3);
        let slot = self.b.create_sized_stack_slot(slot);
        let offsets = (0..).step_by(8);
        for (word, offset) in wide.words.iter().zip(offsets.clone()) {
            let mut value = match *word {
                Word::Stream(stream) => course.streams[stream].0,
                Word::First(id) => course.value(id),
                Word::Step(id) => course.steps[id].expect("the node is linear"),
                Word::Reduction(index) => self.read(Operand::Slot(lanes.reductions[index].slot)),
            };
            if self.b.func.dfg.value_type(value) == types::I32 {
                value = self.b.ins().sextend(types::I64, value);
            }
            self.b.ins().stack_store(types::I64, value, slot, offset);
        }
        let fewer = self.b.ins().iadd_imm_s(iterations, -1);
        let whole = self.b.ins().band_imm_s(fewer, -i64::from(wide.count));
        let address = self.word(Arc::as_ptr(wide).expose_provenance() as u64);
        let words = self.b.ins().stack_addr(types::I64, slot, 0);
        let done = self.rare_helper_result(wide::run, address, &[words, whole]);
        for (word, offset) in wide.words.iter().zip(offsets) {
            if let Word::Reduction(index) = *word {
                let reduction = &lanes.reductions[index];
                let ty = clif_type(course.counted.iteration[reduction.start].ty);
                let total = self.b.ins().stack_load(types::I64, ty, slot, offset);
                self.write(reduction.slot, total);
            }
        }
        done
    }
}
