//! Access to arrays, with their addresses and lengths kept in registers through loops that cannot change them.

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Value, types};

use super::memory::{FIXED, field};
use super::{Translator, clif_type};
use crate::Scalar;
use crate::bytecode::ArrayRef;
use crate::bytecode::rules::{BYTES_PER_STEP, bulk_steps};
use crate::ir::{Field, Instr, Operand, Pc, Source};
use crate::jit::exit::Reason;
use crate::jit::helpers;
use crate::jit::plan::Kind;
use crate::machine::Array;
use crate::machine::state::{fixed_handle, handle};

/// More arrays than this would not stay in registers anyway.
const MOST_VIEWS: usize = 16;

/// The shape of an array at one moment. The loads of the parts that go unused are dropped later.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct View {
    pub elements: Value,
    /// An `i32`.
    pub length: Value,
    pub shared: Value,
}

impl Translator<'_> {
    pub(super) fn array_instruction(&mut self, instr: &Instr) {
        match *instr {
            Instr::Length { dst, array } => {
                let length = self.view(array).length;
                self.write(dst, length);
            }
            Instr::Load { dst, field, index } => {
                let (address, offset) = self.locate(field, index);
                let value = self.load_field(field.scalar, address, offset);
                self.write(dst, value);
            }
            Instr::Store { field, index, value } => {
                let ((address, offset), value) = (self.locate(field, index), self.read(value));
                match field.scalar.size() {
                    1 => self.b.ins().istore8(self.areas.elements, value, address, offset),
                    _ => self.b.ins().store(self.areas.elements, value, address, offset),
                };
            }
            Instr::Own { array } if self.checked.as_ref().is_some_and(|checked| checked.owned.contains(&array)) => {}
            Instr::Own { array } => {
                let shared = self.view(array).shared;
                self.exit_if(shared, Reason::Serve);
            }
            Instr::Resize { array, stride, length } => {
                let (array, done) = (self.array_address(array), self.b.create_block());
                let (is_computed, length) = (matches!(length, Operand::Slot(_)), self.read(length));
                if is_computed && bulk_steps(stride.into()) == 0 {
                    self.append(array, stride, length, done);
                }
                let arguments = [self.word(stride.into()), self.b.ins().uextend(types::I64, length)];
                self.call_helper(helpers::resize, array, arguments);
                self.b.ins().jump(done, &[]);
                self.b.seal_block(done);
                self.b.switch_to_block(done);
            }
            Instr::Clear { array } => {
                let array = self.array_address(array);
                self.call_sure_helper(helpers::clear, array, []);
            }
            Instr::Share { array, source } => {
                let (Source::Constant(number) | Source::Input(number)) = source;
                let source = [self.word(matches!(source, Source::Input(_)).into()), self.word(number.into())];
                let array = self.array_address(array);
                self.call_helper(helpers::share, array, source);
            }
            Instr::Copy { to, from, stride, cursor } => {
                let (to, from, start) =
                    (self.array_address(to), self.array_address(from), self.read(Operand::Slot(cursor)));
                let start = self.b.ins().uextend(types::I64, start);
                let both = self.b.ins().bor_imm_u(start, i64::from(stride) << 32);
                self.call_sure_helper(helpers::copy, to, [from, both]);
                let end = self.b.ins().load(types::I32, self.areas.state, self.state, field!(native.cursor));
                self.write(cursor, end);
            }
            _ => unreachable!("{instr:?} is not about arrays"),
        }
    }

    /// Lengthens an array in place and goes to `done`, if it has the room and grows too little to be charged a step.
    fn append(&mut self, array: Value, stride: u32, length: Value, done: Block) {
        let (otherwise, shapes, state) = (self.b.create_block(), self.areas.shapes, self.pinned_state());
        let [size_at, room_at] = [offset_of!(Array, size), offset_of!(Array, room)].map(|offset| offset as i32);
        let [old, room] = [size_at, room_at].map(|offset| self.b.ins().load(types::I64, shapes, array, offset));
        // A negative length gives a size past any room.
        let elements = self.b.ins().sextend(types::I64, length);
        let size = self.b.ins().imul_imm_u(elements, i64::from(stride));
        let growth = self.b.ins().isub(size, old);
        let [memory, limit, reserve] =
            [field!(memory), field!(memory_limit), field!(native.reserve)].map(|field| self.load_state(state, field));
        let memory = self.b.ins().iadd(memory, growth);
        let needed = self.b.ins().iadd(memory, reserve);
        // It must grow by a byte at least, which rules out a shared array: that has no room.
        let (most_growth, one) = (self.word(BYTES_PER_STEP - 2), self.word(1));
        let extra = self.b.ins().isub(growth, one);
        for (value, most) in [(extra, most_growth), (size, room), (needed, limit)] {
            let is_past = self.b.ins().icmp(IntCC::UnsignedGreaterThan, value, most);
            self.branch(is_past, true, otherwise);
        }
        self.b.ins().store(shapes, length, array, offset_of!(Array, length) as i32);
        self.b.ins().store(shapes, size, array, size_at);
        self.store_state(state, field!(memory), memory);
        self.b.ins().jump(done, &[]);
        self.b.seal_block(otherwise);
        self.b.switch_to_block(otherwise);
    }

    pub(super) fn load_field(&mut self, scalar: Scalar, address: Value, offset: i32) -> Value {
        let ty = clif_type(scalar.slot_type());
        match scalar.size() {
            1 => self.b.ins().uload8(ty, self.areas.elements, address, offset),
            _ => self.b.ins().load(ty, self.areas.elements, address, offset),
        }
    }

    /// Checks an index unless a guard has, and gives its field's address as a register and a displacement.
    fn locate(&mut self, field: Field, index: Operand) -> (Value, i32) {
        if let Some(place) = self.checked.as_ref().and_then(|checked| checked.fields.get(&self.pc)) {
            return *place;
        }
        let (View { elements, length, .. }, value) = (self.view(field.array), self.read(index));
        let is_wide = self.function.type_of(index).is_wide();
        let bound = if is_wide { self.b.ins().uextend(types::I64, length) } else { length };
        let outside = self.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, value, bound);
        self.rarely(outside, |this| this.exit_out_of_bounds(value));
        let value = if is_wide { value } else { self.b.ins().uextend(types::I64, value) };
        let offset = self.b.ins().imul_imm_u(value, i64::from(field.stride));
        (self.b.ins().iadd(elements, offset), field.offset as i32)
    }

    /// The address of an array's entry in the state's table.
    pub(super) fn array_address(&mut self, array: ArrayRef) -> Value {
        let handle = match (array, fixed_handle(self.module, array)) {
            (ArrayRef::Local(index), _) if self.unit.kind == Kind::Function => {
                let argument = index.min(self.function.array_parameters());
                let distance = handle((index - argument) as usize);
                return self.b.ins().iadd_imm_u(self.array_arguments[argument as usize], distance as i64);
            }
            (ArrayRef::Local(index), _) => {
                let frame = self.fixed(field!(native.frame));
                let (base, offset) = self.nth_word(frame, self.function.slots().len() + index as usize);
                self.b.ins().load(types::I64, FIXED, base, offset)
            }
            (_, handle) => self.word(handle.unwrap_or_default()),
        };
        let table = self.fixed(field!(native.arrays));
        self.b.ins().iadd(table, handle)
    }

    pub(super) fn view(&mut self, array: ArrayRef) -> View {
        if let Some((_, view)) = self.known.views.iter().find(|(viewed, _)| *viewed == array) {
            return *view;
        }
        let view = self.read_view(array);
        if self.known.views.len() == MOST_VIEWS {
            self.known.views.remove(0);
        }
        self.known.views.push((array, view));
        view
    }

    fn read_view(&mut self, array: ArrayRef) -> View {
        if let ArrayRef::Constant(index) = array {
            // The module outlives its code.
            let bytes = &self.module.module().constants[index as usize].bytes;
            let length = bytes.len() / self.module.layout_of(self.function, array).stride() as usize;
            return View {
                elements: self.word(bytes.as_ptr().expose_provenance() as u64),
                length: self.b.ins().iconst(types::I32, length as i64),
                shared: self.b.ins().iconst(types::I8, 1),
            };
        }
        let (address, shapes) = (self.array_address(array), self.areas.shapes);
        View {
            elements: self.b.ins().load(types::I64, shapes, address, offset_of!(Array, address) as i32),
            length: self.b.ins().load(types::I32, shapes, address, offset_of!(Array, length) as i32),
            shared: self.b.ins().load(types::I8, shapes, address, offset_of!(Array, shared) as i32),
        }
    }

    /// Before a loop, reads the shapes of the arrays that it uses outside its inner loops. Across a call registers are
    /// scarce, and only a call can change a shape: `Own` leaves the unit if it has anything to do.
    pub(super) fn read_views(&mut self, range: Range<Pc>) {
        use Instr::*;
        let code = &self.function.code()[range.start as usize..range.end as usize];
        if code.iter().any(Instr::calls_out) {
            return self.known.views.clear();
        }
        let loops = self.function.loops();
        let mut inner = loops[loops.partition_point(|inner| inner.start <= range.start)..].iter().peekable();
        let mut inner_end = 0;
        for (pc, instr) in range.clone().zip(code) {
            inner_end = inner.next_if(|inner| inner.start == pc).map_or(inner_end, |inner| inner.end.max(inner_end));
            if let Length { array, .. }
            | Own { array }
            | Load { field: Field { array, .. }, .. }
            | Store { field: Field { array, .. }, .. } = *instr
                && pc >= inner_end
            {
                self.view(array);
            }
        }
    }
}
