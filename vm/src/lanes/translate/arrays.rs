//! The instructions that change an array's length or fill it in bulk, with their steps.
//!
//! The host sees to it that the arrays fit the memory limit even at their full capacity, so no lane counts its memory.

use super::elements::Place;
use super::{Elements, Input, Translator, source_code};
use crate::Type::I32;
use crate::bytecode::rules::{BYTES_PER_STEP, bulk_steps, copy_piece};
use crate::bytecode::{ArrayRef, BinaryOp};
use crate::ir::{Field, Source};
use crate::lanes::context::{TOO_SMALL, WANTED};
use crate::lanes::inline::{ArrayId, Storage};
use crate::lanes::plan::Variable;
use crate::simd::ir::{Binary, Condition, Test, Value};
use crate::simd::values::{Mask, Val};

impl Translator<'_> {
    pub(super) fn length(&mut self, array: ArrayId) -> Val {
        let known = &self.program.arrays[array];
        match (known.storage, known.name) {
            (_, ArrayRef::Constant(index)) => {
                let bytes = self.module.module().constants[index as usize].bytes.len();
                self.b.constant(I32, bytes as u64 / u64::from(known.layout.stride()))
            }
            (Storage::Fixed, _) if known.frame > 0 => self.b.constant(I32, 0),
            (Storage::Fixed, _) => self.typed_input(Input::Length(Elements::Initial(array)), I32),
            _ => self.get(Variable::Length(array)),
        }
    }

    /// The most elements that an array can have.
    pub(super) fn longest(&mut self, array: ArrayId) -> Value {
        match self.place(array) {
            Place::Shared(elements) => self.input(Input::Length(elements)),
            Place::Interleaved(_) => self.input(Input::Capacity(array)),
        }
    }

    /// Makes an array of the top level what the set-up has left it as.
    pub(super) fn start_array(&mut self, array: ArrayId) {
        if self.program.arrays[array].storage == Storage::Fixed {
            return;
        }
        let (known, initial) = (&self.program.arrays[array], Elements::Initial(array));
        let may_share = self.module.may_share(self.function(0), known.name);
        let sharing = if may_share { self.typed_input(Input::Sharing(array), I32) } else { self.b.constant(I32, 0) };
        let length = self.typed_input(Input::Length(initial), I32);
        self.set(Variable::Sharing(array), sharing);
        self.set(Variable::Length(array), length.clone());
        if known.storage == Storage::Interleaved {
            let zero = self.b.constant(I32, 0);
            self.fill(array, Some(Place::Shared(initial)), &zero, &length);
        }
    }

    pub(super) fn clear(&mut self, array: ArrayId) {
        if self.program.arrays[array].storage != Storage::Fixed {
            let zero = self.b.constant(I32, 0);
            self.set(Variable::Length(array), zero.clone());
            self.set(Variable::Sharing(array), zero);
        }
    }

    pub(super) fn share(&mut self, array: ArrayId, source: Source) {
        let length = match source {
            Source::Constant(index) => self.length(self.program.array(0, ArrayRef::Constant(index))),
            Source::Input(_) => self.typed_input(Input::Length(Elements::Source(source)), I32),
        };
        // A lane's array gets its elements at once. It still counts as shared, for its steps and snapshots.
        if self.program.arrays[array].storage == Storage::Interleaved {
            self.make_room(array, &length);
            let zero = self.b.constant(I32, 0);
            self.fill(array, Some(Place::Shared(Elements::Source(source))), &zero, &length);
        }
        let code = self.b.constant(I32, source_code(Some(source)).into());
        self.set(Variable::Length(array), length);
        self.set(Variable::Sharing(array), code);
    }

    pub(super) fn own(&mut self, array: ArrayId) {
        let length = self.length(array);
        self.unshare(array, &length, &length);
    }

    pub(super) fn resize(&mut self, array: ArrayId, length: &Val) {
        self.make_room(array, length);
        let old = self.length(array);
        self.unshare(array, &old, length);
        self.fill(array, None, &old, length);
        self.set(Variable::Length(array), length.clone());
    }

    /// Charges the steps for going from one length to another, after which the array is not shared.
    fn unshare(&mut self, array: ArrayId, old: &Val, new: &Val) {
        let (sharing, zero) = (self.get(Variable::Sharing(array)), self.b.constant(I32, 0));
        let added = if old == new { zero.clone() } else { self.b.binary(BinaryOp::Sub, I32, new, old) };
        let added = self.b.binary(BinaryOp::Max, I32, &added, &zero);
        let worked_on = self.b.select(I32, &sharing, new, &added);
        self.charge_bulk(array, &worked_on);
        self.set(Variable::Sharing(array), zero);
    }

    fn charge_bulk(&mut self, array: ArrayId, elements: &Val) {
        let bytes = self.b.binary_with(BinaryOp::Mul, I32, elements, self.program.arrays[array].layout.stride().into());
        let steps = self.b.binary_with(BinaryOp::Ushr, I32, &bytes, BYTES_PER_STEP.ilog2().into());
        self.charge(&steps);
    }

    /// Gives the cursor's new value.
    pub(super) fn copy(&mut self, to: ArrayRef, from: ArrayRef, cursor: &Val) -> Val {
        self.skip_if_empty();
        let [to, from] = [to, from].map(|name| self.program.array(self.frame(), name));
        let (lengths, zero) = ([self.length(to), self.length(from)], self.b.constant(I32, 0));
        let shorter = self.b.binary(BinaryOp::Min, I32, &lengths[0], &lengths[1]);
        let is_inside = self.b.compare(Condition::Below, I32, cursor, &shorter);
        let left = self.b.binary(BinaryOp::Sub, I32, &shorter, cursor);
        let left = self.b.select(I32, &is_inside, &left, &zero);
        let count =
            self.b.binary_with(BinaryOp::Min, I32, &left, copy_piece(self.program.arrays[to].layout.stride()).into());
        let end = self.b.binary(BinaryOp::Add, I32, cursor, &count);
        self.charge_bulk(to, &count);
        self.fill(to, Some(self.place(from)), cursor, &end);
        end
    }

    /// Gives up, and tells the host why, if an array has no room for this length. A negative one fits nowhere.
    fn make_room(&mut self, array: ArrayId, length: &Val) {
        self.skip_if_empty();
        let capacity = self.typed_input(Input::Capacity(array), I32);
        let is_too_long = self.b.compare(Condition::Below, I32, &capacity, length);
        let Some((test, operands)) = self.test_any(&is_too_long) else { return };
        let too_small = self.b.ir.branch_off(test, &operands, true);
        self.b.ir.mark_cold(too_small);
        let next = std::mem::replace(&mut self.b.ir.current, too_small);
        let (mask, zero, number) = (self.mask(), self.b.constant(I32, 0), self.b.ir.integer(array as i64 + 1));
        let wanted = self.b.blend(I32, &mask, length, &zero);
        let wanted = self.b.parts(&wanted, I32);
        self.b.save_parts(WANTED, &wanted);
        self.b.ir.save(TOO_SMALL, number);
        self.b.ir.current = next;
    }

    /// Sets the elements from `start` up to `end` to those of another array, or else to zero. Some lane is active.
    fn fill(&mut self, array: ArrayId, from: Option<Place>, start: &Val, end: &Val) {
        let is_empty = self.b.compare(Condition::Ge, I32, start, end);
        if self.b.integer_of(&is_empty) == Some(1) {
            return;
        }
        let start = if start.is_uniform() { start.clone() } else { Val::Lanes(self.b.parts(start, I32)) };
        let (head, parameters) = self.b.ir.open_loop([&[self.flow.fuel], start.registers()].concat());
        let (fuel, index) = (parameters[0], start.with_registers(parameters[1..].into()));
        let has_more = self.b.compare(Condition::Lt, I32, &index, end);
        let (mask, test, operands): (Mask, Test, Vec<Value>) = match has_more {
            Val::Scalar(has_more) => {
                let (test, operands) = self.b.ir.truth(has_more);
                (self.mask(), test, operands.to_vec())
            }
            _ => {
                let (has_more, active) = (self.b.truth(&has_more), self.mask());
                let mask = self.b.combine(Binary::And, &active, &has_more);
                (mask.clone(), Test::Any, vec![self.b.any(&mask)])
            }
        };
        let done = self.b.ir.branch_off(test, &operands, false);

        let (name, layout) = (self.program.arrays[array].name, &self.program.arrays[array].layout);
        for (&scalar, &offset) in layout.fields().iter().zip(layout.offsets()) {
            let field = Field { array: name, scalar, stride: layout.stride(), offset };
            let value = match from {
                Some(place) => self.load(place, field, &index, &mask),
                None => self.b.constant(scalar.slot_type(), 0),
            };
            self.store(array, field, &index, &value, &mask);
        }
        // A lane that is done keeps its index, which could otherwise wrap.
        let next = self.b.binary_with(BinaryOp::Add, I32, &index, 1);
        let next = if index.is_uniform() { next } else { self.b.blend(I32, &mask, &next, &index) };
        let less = self.b.ir.scalar_with(Binary::Sub, fuel, 1 + bulk_steps(layout.stride().into()) as i64);
        self.b.ir.jump(head, [&[less], next.registers()].concat());
        self.b.ir.close_loop();
        self.b.ir.join(vec![(done, Vec::new())]);
        self.flow.fuel = fuel;
    }
}
