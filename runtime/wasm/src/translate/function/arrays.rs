//! What a function does with arrays. It keeps the address and the length of some in locals, which it must read again after
//! anything that may change them.

use cmm_vm::Type;
use cmm_vm::bytecode::ArrayRef;
use cmm_vm::bytecode::rules::copy_piece;
use cmm_vm::ir::{Field, Operand, Pc, Slot, Source};

use super::{Writer, push};
use crate::layout::{Place, Status, array, cell};
use crate::translate::code::Shorthand;
use crate::translate::helper::Helper;
use crate::translate::locals::{FUEL, USED};

impl Writer<'_> {
    pub(super) fn push_descriptor(&mut self, name: ArrayRef) {
        let (passed, mut code) = (self.function.array_parameters(), self.body.sink());
        match (self.context.layout.fixed_array(self.index, name), name) {
            (None, ArrayRef::Local(index)) if index < passed => {
                code.local_get(self.locals.arguments[(self.function.parameters() + index) as usize])
            }
            (None, ArrayRef::Local(index)) => {
                code.local_get(self.locals.own_arrays).word((index - passed) * array::BYTES).i32_add()
            }
            (address, _) => code.word(address.expect("only local arrays depend on the frame")),
        };
    }

    pub(super) fn push_field(&mut self, name: ArrayRef, place: Place) {
        self.push_descriptor(name);
        self.body.sink().load(place);
    }

    pub(super) fn push_data(&mut self, name: ArrayRef) {
        match (name, self.locals.arrays.get(&name)) {
            (ArrayRef::Constant(index), _) => {
                _ = self.body.sink().word(self.context.layout.constant_data[index as usize])
            }
            (_, Some(&[data, _])) => _ = self.body.sink().local_get(data),
            (_, None) => self.push_field(name, array::DATA),
        }
    }

    pub(super) fn push_length(&mut self, name: ArrayRef) {
        match (name, self.locals.arrays.get(&name)) {
            (ArrayRef::Constant(index), _) => {
                self.body.sink().word(self.context.instance.source(Source::Constant(index)).1);
            }
            (_, Some(&[_, length])) => _ = self.body.sink().local_get(length),
            (_, None) => self.push_field(name, array::LENGTH),
        }
    }

    /// Reads again what the locals have of these arrays.
    pub(super) fn refresh(&mut self, may_have_changed: impl Fn(ArrayRef) -> bool) {
        for (&name, &[data, length]) in self.locals.arrays.iter().filter(|(name, _)| may_have_changed(**name)) {
            for (place, local) in [(array::DATA, data), (array::LENGTH, length)] {
                self.push_field(name, place);
                self.body.sink().local_set(local);
            }
        }
    }

    /// Tells whether an array is the caller's, and so may be a global one or another of the caller's too.
    fn is_passed(&self) -> impl Fn(ArrayRef) -> bool + use<> {
        let passed = self.function.array_parameters();
        move |name| matches!(name, ArrayRef::Local(index) if index < passed)
    }

    fn refresh_after_change(&mut self, changed: ArrayRef) {
        let (is_passed, is_global) = (self.is_passed(), |name| matches!(name, ArrayRef::Global(_)));
        self.refresh(|other| {
            let may_be_one = |a, b| is_passed(a) && (is_passed(b) || is_global(b));
            other == changed || may_be_one(other, changed) || may_be_one(changed, other)
        });
    }

    pub(super) fn refresh_after_call(&mut self, arguments: &[ArrayRef]) {
        let is_passed = self.is_passed();
        self.refresh(|name| is_passed(name) || matches!(name, ArrayRef::Global(_)) || arguments.contains(&name));
    }

    /// Checks an index, and pushes the address of its element.
    fn push_element(&mut self, pc: Pc, field: Field, index: Operand) {
        let (is_wide, locals) = (self.function.type_of(index).is_wide(), self.locals);
        self.push(index);
        self.push_length(field.array);
        if is_wide {
            self.body.sink().i64_extend_i32_u().i64_ge_u();
        } else {
            self.body.sink().i32_ge_u();
        }
        self.trap_if(Status::Trap, pc, |writer| {
            writer.body.sink().set_cell(cell::DETAIL, |code| {
                let code = push(code, locals, index);
                if is_wide { code } else { code.i64_extend_i32_s() }
            });
            writer.body.sink().word(0);
            writer.push_length(field.array);
            writer.body.sink().store(cell::LENGTH_DETAIL);
        });
        self.push_data(field.array);
        self.push(index);
        if is_wide {
            self.body.sink().i32_wrap_i64();
        }
        self.body.sink().word(field.stride).i32_mul().i32_add();
    }

    pub(super) fn load(&mut self, pc: Pc, field: Field, index: Operand) {
        self.push_element(pc, field, index);
        self.body.sink().load_field(field.scalar, field.offset);
    }

    pub(super) fn store(&mut self, pc: Pc, field: Field, index: Operand, value: Operand) {
        self.push_element(pc, field, index);
        self.push(value);
        self.body.sink().store_field(field.scalar, field.offset);
    }

    /// Calls a helper that takes `used` and the fuel last, and may pass the limit on memory.
    fn change(&mut self, pc: Pc, name: ArrayRef, helper: Helper) {
        self.body.sink().local_get(USED).local_get(FUEL).call(helper.index()).local_tee(FUEL).word(0).i32_lt_s();
        self.trap_if(Status::Unchanged, pc, |_| {});
        self.refresh_after_change(name);
    }

    pub(super) fn own(&mut self, pc: Pc, name: ArrayRef) {
        self.push_field(name, array::SOURCE);
        self.body.open_rare_if();
        self.push_descriptor(name);
        self.body.sink().word(self.context.instance.module().layout_of(self.function, name).stride());
        self.push_length(name);
        self.change(pc, name, Helper::Resize);
        self.body.close();
    }

    pub(super) fn resize(&mut self, pc: Pc, name: ArrayRef, stride: u32, length: Operand) {
        let locals = self.locals;
        push(&mut self.body.sink(), locals, length).constant(Type::I32, 0).i32_lt_s();
        self.trap_if(Status::Trap, pc, |writer| {
            writer.body.sink().set_cell(cell::DETAIL, |code| push(code, locals, length).i64_extend_i32_s());
        });
        self.push_descriptor(name);
        push(self.body.sink().word(stride), locals, length);
        self.change(pc, name, Helper::Append);
    }

    pub(super) fn clear(&mut self, name: ArrayRef) {
        self.push_descriptor(name);
        self.body.sink().call(Helper::Clear.index());
        self.refresh_after_change(name);
    }

    pub(super) fn share(&mut self, pc: Pc, name: ArrayRef, source: Source) {
        self.push_descriptor(name);
        self.body.sink().word(self.context.layout.source(source));
        self.change(pc, name, Helper::Share);
    }

    /// Leaves the new cursor on the stack.
    pub(super) fn copy(&mut self, arrays: [ArrayRef; 2], stride: u32, cursor: Slot) {
        arrays.into_iter().for_each(|name| self.push_descriptor(name));
        let mut code = self.body.sink();
        code.word(stride).word(copy_piece(stride)).local_get(self.locals.slot(cursor)).local_get(FUEL);
        code.call(Helper::Copy.index()).local_set(FUEL);
    }
}
