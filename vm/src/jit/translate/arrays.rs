//! Access to arrays, with their addresses and lengths kept in registers through loops that cannot change them.

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::memory::{FIXED, field};
use super::{Translator, clif_type};
use crate::Scalar;
use crate::bytecode::ArrayRef;
use crate::ir::{Field, Instr, Operand, Pc, Source};
use crate::jit::exit::Reason;
use crate::jit::helpers;
use crate::jit::plan::Kind;
use crate::state::Array;
use crate::state::{fixed_handle, handle};

/// More arrays than this would not stay in registers anyway.
const MAX_VIEWS: usize = 16;

/// The shape of an array at one moment. The loads of the parts that go unused are dropped later.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct View {
    pub elements: Value,
    /// An `i32`.
    pub length: Value,
    pub shared: Value,
    /// An index that is within bounds, because it was the length before the array grew.
    pub appended: Option<Value>,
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
            Instr::Resize { array, stride, length } => self.resize(array, stride, length),
            Instr::Clear { array } => self.clear(array),
            Instr::Share { array, source } => {
                let (Source::Constant(number) | Source::Input(number)) = source;
                let source = [self.word(matches!(source, Source::Input(_)).into()), self.word(number.into())];
                let array = self.array_address(array);
                self.call_helper(helpers::share, array, source);
            }
            Instr::Copy { to, from, stride, cursor } => self.copy(to, from, stride, cursor),
            _ => unreachable!("{instr:?} is not about arrays"),
        }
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
        let (View { elements, length, appended, .. }, value) = (self.view(field.array), self.read(index));
        let is_wide = self.function.type_of(index).is_wide();
        let is_limited = self.checked.as_ref().is_some_and(|checked| checked.limited.contains(&self.pc));
        if !is_limited && appended != Some(value) {
            let bound = if is_wide { self.b.ins().uextend(types::I64, length) } else { length };
            let outside = self.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, value, bound);
            self.rarely(outside, |this| this.exit_out_of_bounds(value));
        }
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
            // The top level's own arrays come first after the fixed ones.
            (ArrayRef::Local(index), _) if self.unit.function == 0 => {
                let module = self.module.module();
                self.word(handle(module.constants.len() + module.global_arrays.len() + index as usize))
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
        let mut view = self.read_view(array);
        if let Some(&(_, length)) = self.known.lengths.iter().find(|(known, _)| *known == array) {
            view.length = self.b.ins().iconst(types::I32, length);
        }
        self.keep_view(array, view);
        view
    }

    fn keep_view(&mut self, array: ArrayRef, view: View) {
        if self.known.views.len() == MAX_VIEWS {
            self.known.views.remove(0);
        }
        self.known.views.push((array, view));
    }

    /// Notes that an array has just been given this length, and elements of its own.
    pub(super) fn note_length(&mut self, array: ArrayRef, length: Value, appended: Option<Value>) {
        self.forget_shape(array);
        if let Some(constant @ 0..) = self.constant_of(length)
            && self.known.lengths.len() < MAX_VIEWS
        {
            self.known.lengths.push((array, constant));
        }
        let view = View { length, shared: self.b.ins().iconst(types::I8, 0), appended, ..self.read_view(array) };
        self.keep_view(array, view);
    }

    /// Whether an array belongs to the frame, so that it has no other name here and only a call that is passed it sees it.
    pub(super) fn is_own(&self, array: ArrayRef) -> bool {
        matches!(array, ArrayRef::Local(index) if index >= self.function.array_parameters())
    }

    /// Forgets the shape of an array under all the names that it may have.
    fn forget_shape(&mut self, array: ArrayRef) {
        let mut known = std::mem::take(&mut self.known);
        let is_apart = |other: ArrayRef| match (array, other) {
            _ if array == other => false,
            (ArrayRef::Global(_), ArrayRef::Global(_)) | (_, ArrayRef::Constant(_)) => true,
            _ => self.is_own(array) || self.is_own(other),
        };
        known.views.retain(|(other, _)| is_apart(*other));
        known.lengths.retain(|(other, _)| is_apart(*other));
        self.known = known;
    }

    /// Forgets the shapes that an instruction may change, and across a call all views, since registers are scarce there.
    /// `Own` changes none: it leaves the unit if it has anything to do.
    pub(super) fn forget_shapes(&mut self, instr: &Instr) {
        match *instr {
            Instr::Resize { array, .. } | Instr::Clear { array } => return self.forget_shape(array),
            Instr::Copy { .. } => return,
            Instr::Share { array, .. } => self.forget_shape(array),
            Instr::Call(ref call) => {
                let mut lengths = std::mem::take(&mut self.known.lengths);
                lengths.retain(|(array, _)| self.is_own(*array) && !call.arrays.contains(array));
                self.known.lengths = lengths;
            }
            _ => {}
        }
        if instr.calls_out() {
            self.known.views.clear();
        }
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
                appended: None,
            };
        }
        let (address, shapes) = (self.array_address(array), self.areas.shapes);
        View {
            elements: self.b.ins().load(types::I64, shapes, address, offset_of!(Array, address) as i32),
            length: self.b.ins().load(types::I32, shapes, address, offset_of!(Array, length) as i32),
            shared: self.b.ins().load(types::I8, shapes, address, offset_of!(Array, shared) as i32),
            appended: None,
        }
    }

    /// Before a loop, forgets the shapes that it may change, and reads the others that it uses outside its inner loops.
    pub(super) fn read_views(&mut self, range: Range<Pc>) {
        use Instr::*;
        let code = &self.function.code()[range.start as usize..range.end as usize];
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
        for instr in code {
            self.forget_shapes(instr);
        }
    }
}
