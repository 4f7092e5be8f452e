//! How a function writes [records](cmm_vm::output). The scripts enlarge the buffer when it is full, so that never stops it.

use cmm_vm::bytecode::{ArrayRef, DebugMark, UnaryOp};
use cmm_vm::ir::{Channel, Operand, Pc};
use cmm_vm::output::{DEBUG_FLAG, MARK_TAG, TEXT_TAG};
use cmm_vm::{Scalar, Type};

use super::{Writer, push};
use crate::layout::{Place, Status, array, cell};
use crate::translate::arithmetic::Writer as Arithmetic;
use crate::translate::code::{Shorthand, Sink, at};
use crate::translate::helper::Helper;
use crate::translate::locals::FUEL;

impl Writer<'_> {
    /// Counts a value or a text, whose size `push_size` gives as an `f64`. The result is its record's tag, if it has one.
    fn admit(&mut self, pc: Pc, channel: Channel, tag: u8, push_size: impl FnOnce(&mut Self)) -> Option<u32> {
        if channel == Channel::Debug {
            return self.context.instance.debug().then_some((tag + DEBUG_FLAG).into());
        }
        if self.context.instance.limits().output != u64::MAX {
            self.body.sink().word(0).cell(cell::OUTPUT_LEFT);
            push_size(self);
            self.body.sink().f64_sub().store(cell::OUTPUT_LEFT).cell(cell::OUTPUT_LEFT).number(0.0).f64_lt();
            self.trap_if(Status::Trap, pc, |_| {});
        }
        self.body.sink().set_cell(cell::VALUES, |code| code.cell(cell::VALUES).word(1).i32_add());
        Some(tag.into())
    }

    /// Writes a tag, makes room for so many bytes after it, and pushes the record's address.
    fn begin_output(&mut self, tag: u32, size: u32) {
        let out = self.locals.scratch;
        self.body.sink().cell(cell::OUT).local_tee(out).cell(cell::OUT_ROOM).i32_gt_u();
        self.body.open_rare_if();
        self.body.sink().word(0).call(Helper::ReserveOutput.index()).cell(cell::OUT).local_set(out);
        self.body.close();
        let mut code = self.body.sink();
        code.set_cell(cell::OUT, |code| code.local_get(out).word(1 + size).i32_add());
        code.local_get(out).word(tag).i32_store8(at(0)).local_get(out);
    }

    pub(super) fn emit(&mut self, pc: Pc, channel: Channel, scalar: Scalar, value: Operand) {
        let (size, locals, ty) = (scalar.size() as u32, self.locals, scalar.slot_type());
        let Some(tag) = self.admit(pc, channel, scalar as u8, |writer| _ = writer.body.sink().number(size.into()))
        else {
            return;
        };
        self.begin_output(tag, size);
        match scalar {
            Scalar::Bool => _ = push(&mut self.body.sink(), locals, value).word(0).i32_ne().i32_store8(at(1)),
            Scalar::Char => _ = push(&mut self.body.sink(), locals, value).i32_store8(at(1)),
            Scalar::Int | Scalar::Long => _ = push(&mut self.body.sink(), locals, value).store(Place { offset: 1, ty }),
            Scalar::Float | Scalar::Double => {
                let operand = |code: &mut Sink<'_>| _ = push(code, locals, value);
                Arithmetic(&mut self.body.function).unary(UnaryOp::ToBits, ty, &operand);
                self.body.sink().store(Place { offset: 1, ty: ty.reinterpreted() });
            }
        }
    }

    pub(super) fn emit_text(&mut self, pc: Pc, channel: Channel, name: ArrayRef) {
        let counted = |writer: &mut Self| {
            writer.push_field(name, array::SIZE);
            writer.body.sink().f64_convert_i32_u().number(1.0).f64_max();
        };
        if let Some(tag) = self.admit(pc, channel, TEXT_TAG, counted) {
            self.push_descriptor(name);
            self.body.sink().word(tag).call(Helper::Text.index());
        }
        self.push_field(name, array::SIZE);
        self.body.sink().local_get(FUEL).call(Helper::Charge.index()).local_set(FUEL);
    }

    pub(super) fn mark(&mut self, pc: Pc, mark: DebugMark) {
        if self.context.instance.debug() {
            self.begin_output((MARK_TAG + mark as u8).into(), 4);
            self.body.sink().word(self.function.site(pc)).store(Place { offset: 1, ty: Type::I32 });
        }
    }
}
