//! Copies between arrays. A short one is made in line, which is faster than a call and leaves the registers alone.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, Block, InstBuilder, Value, types};

use super::Translator;
use super::memory::field;
use crate::bytecode::ArrayRef;
use crate::bytecode::rules::BYTES_PER_STEP;
use crate::ir::{Operand, Slot};
use crate::jit::helpers;
use crate::jit::plan::Kind;

/// The most moves of a copy in line.
const MAX_MOVES: u64 = 64;

impl Translator<'_> {
    pub(super) fn copy(&mut self, to: ArrayRef, from: ArrayRef, stride: u32, cursor: Slot) {
        let start = self.read(Operand::Slot(cursor));
        let start = self.b.ins().uextend(types::I64, start);
        let entries = [to, from].map(|array| self.array_address(array));
        let both = self.b.ins().bor_imm_u(start, i64::from(stride) << 32);
        // A copy is a loop of its own, so only one around that makes it worth the code.
        if !self.resizes_in_line() || self.unit.kind != Kind::Function && self.heads.len() < 2 {
            self.call_sure_helper(helpers::copy, entries[0], [entries[1], both]);
            let end = self.copied_up_to();
            self.known.views.clear();
            return self.write(cursor, end);
        }
        let (by_helper, done) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(by_helper);
        let end = self.b.append_block_param(done, types::I32);
        self.copy_in_line(to, from, stride, start, by_helper, done);

        self.start_block(by_helper);
        let fuel = self.rare_helper_result(helpers::copy, entries[0], &[entries[1], both]);
        self.b.def_var(self.fuel, fuel);
        let reached = self.copied_up_to();
        self.b.ins().jump(done, &[reached.into()]);
        self.start_block(done);
        self.write(cursor, end);
    }

    /// Where the helper has left the cursor.
    fn copied_up_to(&mut self) -> Value {
        let state = self.pinned_state();
        self.b.ins().load(types::I32, self.areas.state, state, field!(native.cursor))
    }

    /// Ends the current block with a copy of all elements that both arrays have, if it starts at the first.
    fn copy_in_line(&mut self, to: ArrayRef, from: ArrayRef, stride: u32, start: Value, refused: Block, done: Block) {
        let unit = 1 << stride.trailing_zeros().min(3);
        let (to, from) = (self.view(to), self.view(from));
        self.branch(start, true, refused);
        let count = self.b.ins().umin(to.length, from.length);
        let bytes = self.b.ins().uextend(types::I64, count);
        let bytes = self.b.ins().imul_imm_u(bytes, i64::from(stride));
        // For an empty array this wraps.
        let last = self.b.ins().iadd_imm_s(bytes, -1);
        let is_long = self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, last, (MAX_MOVES * unit) as i64);
        self.branch(is_long, true, refused);
        let (fuel, steps) = (self.b.use_var(self.fuel), self.b.ins().udiv_imm_u(bytes, BYTES_PER_STEP as i64));
        let is_short_of_fuel = self.b.ins().icmp(IntCC::SignedLessThan, fuel, steps);
        self.branch(is_short_of_fuel, true, refused);
        let fuel = self.b.ins().isub(fuel, steps);
        self.b.def_var(self.fuel, fuel);

        let (head, zero) = (self.b.create_block(), self.word(0));
        let offset = self.b.append_block_param(head, types::I64);
        self.b.ins().jump(head, &[zero.into()]);
        self.b.switch_to_block(head);
        let ty = clif::Type::int_with_byte_size(unit as u16).expect("a unit is 1, 2, 4 or 8 bytes");
        let [source, target] = [from, to].map(|view| self.b.ins().iadd(view.elements, offset));
        let moved = self.b.ins().load(ty, self.areas.elements, source, 0);
        self.b.ins().store(self.areas.elements, moved, target, 0);
        let next = self.add_in_place(offset, unit as i64);
        let more = self.b.ins().icmp(IntCC::UnsignedLessThan, next, bytes);
        self.b.ins().brif(more, head, &[next.into()], done, &[count.into()]);
        self.b.seal_block(head);
    }
}
