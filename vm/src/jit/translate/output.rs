//! Output. Scalars are written in line while the buffer has room; the runner sees to the rest.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::Translator;
use super::memory::{FIXED, field};
use crate::Scalar;
use crate::ir::{Channel, Instr};
use crate::jit::exit::Reason;
use crate::jit::helpers;

impl Translator<'_> {
    pub(super) fn emit(&mut self, instr: &Instr) {
        match *instr {
            Instr::Emit { channel: Channel::Output, scalar, value } => {
                let value = self.read(value);
                self.quick_write(scalar, value);
            }
            Instr::EmitText { channel, array } => {
                let (array, is_debug) = (self.array_address(array), self.word((channel == Channel::Debug).into()));
                self.call_helper(helpers::emit_text, array, [is_debug]);
            }
            _ => {
                let is_shown = self.b.ins().load(types::I8, FIXED, self.state, field!(native.debug));
                self.exit_if(is_shown, Reason::Serve);
            }
        }
    }

    /// Does what `OutputBuffer::quick_write` does.
    fn quick_write(&mut self, scalar: Scalar, value: Value) {
        let state = self.pinned_state();
        let (used, room) = (self.load_state(state, field!(output.used)), self.load_state(state, field!(output.room)));
        let is_full = self.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, used, room);
        self.exit_if(is_full, Reason::Serve);

        let packed = match scalar {
            Scalar::Bool => self.b.ins().icmp_imm_u(IntCC::NotEqual, value, 0),
            Scalar::Char | Scalar::Int | Scalar::Long => value,
            Scalar::Float | Scalar::Double => self.canonical_bits(scalar.slot_type(), value),
        };
        let buffer = self.load_state(state, field!(output.address));
        let (record, tag) = (self.b.ins().iadd(buffer, used), self.b.ins().iconst(types::I8, scalar as i64));
        self.b.ins().store(self.areas.output, tag, record, 0);
        self.b.ins().store(self.areas.output, packed, record, 1);

        let values = self.load_state(state, field!(output.values));
        let (values, used) =
            (self.b.ins().iadd_imm_u(values, 1), self.b.ins().iadd_imm_u(used, 1 + scalar.size() as i64));
        self.store_state(state, field!(output.values), values);
        self.store_state(state, field!(output.used), used);
    }
}
