//! Changes of an array's length. Those that fit the zeros which the array keeps past its end are made in line, so that
//! a local array or an appended element costs no call.

use std::collections::HashMap;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, InstructionData, Opcode, Value, types};

use super::Translator;
use super::memory::field;
use crate::bytecode::ArrayRef;
use crate::bytecode::rules::BYTES_PER_STEP;
use crate::ir::{Function, Instr, Operand};
use crate::jit::helpers;
use crate::jit::plan::Kind;
use crate::state::Array;

/// An array shrinks in line only while it then has fewer spare bytes than this, so that it gives large buffers back.
const MAX_SPARE_BYTES: i64 = 4096;
/// Up to so many bytes of a known number are zeroed without a loop.
const MAX_UNROLLED_BYTES: i64 = 256;
const VECTOR_BYTES: i64 = 16;
/// The most arrays that all returns of a function together clear in line.
const MAX_CLEARS_AT_RETURNS: usize = 12;

/// A unit with more changes of length and copies than this leaves them all to helpers, which compiles much faster.
const MAX_IN_LINE: usize = 100;

/// Whether a unit's code has few enough changes of length and copies to make them in line.
pub(super) fn has_few_changes(code: &[Instr]) -> bool {
    let is_change = |instr: &&Instr| matches!(instr, Instr::Resize { .. } | Instr::Clear { .. } | Instr::Copy { .. });
    code.iter().filter(is_change).count() <= MAX_IN_LINE
}

/// How often a unit resizes an array, and whether it ever empties or shares it.
#[derive(Clone, Copy, Default)]
pub(super) struct Resizing {
    resizes: u32,
    is_cleared: bool,
    is_shared: bool,
}

pub(super) fn survey(code: &[Instr]) -> HashMap<ArrayRef, Resizing> {
    let mut arrays: HashMap<ArrayRef, Resizing> = HashMap::new();
    for instr in code {
        match *instr {
            Instr::Resize { array, .. } => arrays.entry(array).or_default().resizes += 1,
            Instr::Clear { array } => arrays.entry(array).or_default().is_cleared = true,
            Instr::Share { array, .. } => arrays.entry(array).or_default().is_shared = true,
            _ => {}
        }
    }
    arrays
}

/// Whether a function that machine code calls empties its own arrays before it returns. If not, its caller does.
pub(super) fn clears_own_arrays(function: &Function) -> bool {
    // A longer function has not been called so often that it matters, and each call site would look through it.
    const MAX_LENGTH: usize = 1000;
    let returns = || function.code().iter().filter(|instr| matches!(instr, Instr::Return(_))).count();
    function.code().len() <= MAX_LENGTH && function.own_arrays() as usize * returns() <= MAX_CLEARS_AT_RETURNS
}

/// A change of length that is being translated.
#[derive(Clone, Copy)]
struct Change {
    /// The address of the array's entry in the state's table.
    entry: Value,
    length: Value,
    /// The sizes in bytes. A negative length gives a new size past any room.
    old: Value,
    new: Value,
    /// The new size less the old, if that is a constant.
    growth: Option<i64>,
    /// Where the helper is called instead.
    refused: Block,
}

impl Translator<'_> {
    /// Code that runs once for each microtask finds no zeros ready, and calls the helpers at once.
    pub(super) fn resizes_in_line(&self) -> bool {
        self.has_few_changes && (self.unit.kind == Kind::Function || !self.heads.is_empty())
    }

    pub(super) fn resize(&mut self, array: ArrayRef, stride: u32, length: Operand) {
        let (entry, length) = (self.array_address(array), self.read(length));
        let arguments = [self.word(stride.into()), self.b.ins().uextend(types::I64, length)];
        let mut appended = None;
        if self.resizes_in_line() {
            let (change, done) = (self.begin_change(array, stride, length), self.b.create_block());
            if matches!(change.growth, Some(1..)) {
                appended = Some(self.view(array).length);
            }
            match change.growth {
                Some(0..) => self.grow(change),
                Some(_) => self.shrink(change),
                None if self.constant_of(length) == Some(0) => self.shrink(change),
                None if self.is_declaration(array) => match self.constant_of(length) {
                    Some(length @ 0..) => {
                        self.branch(change.old, true, change.refused);
                        self.grow(Change { growth: Some(length * i64::from(stride)), ..change });
                    }
                    _ => self.grow(change),
                },
                None => {
                    let shrinking = self.b.create_block();
                    let shrinks = self.b.ins().icmp(IntCC::UnsignedLessThan, change.new, change.old);
                    self.branch(shrinks, true, shrinking);
                    self.grow(change);
                    self.b.ins().jump(done, &[]);
                    self.start_block(shrinking);
                    self.shrink(change);
                }
            }
            self.b.ins().jump(done, &[]);
            self.start_block(change.refused);
            self.call_rare_helper(helpers::resize, entry, arguments);
            self.b.ins().jump(done, &[]);
            self.start_block(done);
        } else {
            self.call_helper(helpers::resize, entry, arguments);
            self.known.views.clear();
        }
        self.note_length(array, length, appended);
    }

    pub(super) fn clear(&mut self, array: ArrayRef) {
        let (entry, zero) = (self.array_address(array), self.b.ins().iconst(types::I32, 0));
        // A shared array always needs the helper.
        if self.resizes_in_line() && !self.resizing.get(&array).is_some_and(|resizing| resizing.is_shared) {
            let stride = self.module.layout_of(self.function, array).stride();
            let (change, done) = (self.begin_change(array, stride, zero), self.b.create_block());
            if !matches!(change.growth, Some(..0)) {
                // An array that has never had elements has no room, and should not need the helper for that.
                let shared = self.view(array).shared;
                let shared = self.b.ins().uextend(types::I64, shared);
                let has_work = self.b.ins().bor(change.old, shared);
                self.branch(has_work, false, done);
            }
            self.shrink(change);
            self.b.ins().jump(done, &[]);
            self.start_block(change.refused);
            self.call_rare_sure_helper(helpers::clear, entry, []);
            self.b.ins().jump(done, &[]);
            self.start_block(done);
        } else {
            self.call_sure_helper(helpers::clear, entry, []);
            self.known.views.clear();
        }
        self.note_length(array, zero, None);
    }

    /// Whether the one place that gives the array a length mostly finds it empty.
    fn is_declaration(&self, array: ArrayRef) -> bool {
        let Resizing { resizes, is_cleared, .. } = self.resizing[&array];
        resizes == 1 && (is_cleared || self.unit.kind == Kind::Function && self.is_own(array))
    }

    fn begin_change(&mut self, array: ArrayRef, stride: u32, length: Value) -> Change {
        let (entry, present) = (self.array_address(array), self.view(array).length);
        let added = match (self.constant_of(present), self.constant_of(length)) {
            (Some(present), Some(length)) => Some(length - present),
            _ => self.constant_distance(present, length),
        };
        let (old, new) = (self.b.ins().uextend(types::I64, present), self.b.ins().sextend(types::I64, length));
        let [old, new] = [old, new].map(|elements| self.b.ins().imul_imm_u(elements, i64::from(stride)));
        let refused = self.b.create_block();
        self.b.set_cold_block(refused);
        Change { entry, length, old, new, growth: added.map(|added| added * i64::from(stride)), refused }
    }

    fn grow(&mut self, change: Change) {
        let Change { entry, old, new, refused, .. } = change;
        let room = self.b.ins().load(types::I64, self.areas.shapes, entry, offset_of!(Array, room) as i32);
        // A shared array has no room.
        self.refuse_if(IntCC::UnsignedGreaterThanOrEqual, new, room, refused);
        let growth = match change.growth {
            Some(growth) => self.word(growth as u64),
            None => {
                self.refuse_if(IntCC::UnsignedLessThan, new, old, refused);
                self.b.ins().isub(new, old)
            }
        };

        let state = self.pinned_state();
        let memory = self.load_state(state, field!(memory));
        let memory = self.b.ins().iadd(memory, growth);
        let (limit, reserve) = (self.fixed(field!(memory_limit)), self.fixed(field!(native.reserve)));
        let limit = self.b.ins().isub(limit, reserve);
        self.refuse_if(IntCC::UnsignedGreaterThan, memory, limit, refused);
        if change.growth.is_none_or(|growth| growth >= BYTES_PER_STEP as i64) {
            let (fuel, steps) = (self.b.use_var(self.fuel), self.b.ins().udiv_imm_u(growth, BYTES_PER_STEP as i64));
            self.refuse_if(IntCC::SignedLessThan, fuel, steps, refused);
            let fuel = self.b.ins().isub(fuel, steps);
            self.b.def_var(self.fuel, fuel);
        }
        self.finish_change(change, state, memory);
    }

    /// The new length is not above the old one, unless it is negative.
    fn shrink(&mut self, change: Change) {
        let Change { entry, old, new, refused, .. } = change;
        if self.constant_of(change.length).is_none_or(|length| length < 0) {
            self.refuse_if(IntCC::UnsignedGreaterThan, new, old, refused);
        }
        let room = self.b.ins().load(types::I64, self.areas.shapes, entry, offset_of!(Array, room) as i32);
        let spare = self.b.ins().isub(room, new);
        // Without room, as for a shared array, this wraps.
        let (spare, most) = (self.b.ins().iadd_imm_s(spare, -1), self.word(MAX_SPARE_BYTES as u64));
        self.refuse_if(IntCC::UnsignedGreaterThanOrEqual, spare, most, refused);

        let elements = self.b.ins().load(types::I64, self.areas.shapes, entry, offset_of!(Array, address) as i32);
        let start = self.b.ins().iadd(elements, new);
        let freed = match change.growth {
            Some(growth) => self.word(growth.unsigned_abs()),
            None => self.b.ins().isub(old, new),
        };
        match change.growth.filter(|growth| -growth <= MAX_UNROLLED_BYTES) {
            Some(growth) => self.store_zeros(start, -growth),
            None => self.store_zeros_in_loop(start, freed),
        }
        let state = self.pinned_state();
        let memory = self.load_state(state, field!(memory));
        let memory = self.b.ins().isub(memory, freed);
        self.finish_change(change, state, memory);
    }

    /// Zeroes at least so many bytes. What lies past them is zero already, for [`Array::PADDING`] bytes at least.
    fn store_zeros(&mut self, start: Value, bytes: i64) {
        let zero = self.word(0);
        let zeros = if bytes > 8 { self.b.ins().splat(types::I64X2, zero) } else { zero };
        for offset in (0..bytes as i32).step_by(VECTOR_BYTES as usize) {
            self.b.ins().store(self.areas.elements, zeros, start, offset);
        }
    }

    fn store_zeros_in_loop(&mut self, start: Value, bytes: Value) {
        let (head, done) = (self.b.create_block(), self.b.create_block());
        let (address, end) = (self.b.append_block_param(head, types::I64), self.b.ins().iadd(start, bytes));
        self.b.ins().jump(head, &[start.into()]);
        self.b.switch_to_block(head);
        self.store_zeros(address, Array::PADDING as i64);
        let next = self.add_in_place(address, Array::PADDING as i64);
        let more = self.b.ins().icmp(IntCC::UnsignedLessThan, next, end);
        self.b.ins().brif(more, head, &[next.into()], done, &[]);
        self.b.seal_block(head);
        self.start_block(done);
    }

    fn finish_change(&mut self, change: Change, state: Value, memory: Value) {
        self.store_state(state, field!(memory), memory);
        self.b.ins().store(self.areas.shapes, change.length, change.entry, offset_of!(Array, length) as i32);
        self.b.ins().store(self.areas.shapes, change.new, change.entry, offset_of!(Array, size) as i32);
    }

    fn refuse_if(&mut self, condition: IntCC, a: Value, b: Value, refused: Block) {
        let holds = self.b.ins().icmp(condition, a, b);
        self.branch(holds, true, refused);
    }

    /// The value of an `i32` that is a constant.
    pub(super) fn constant_of(&self, value: Value) -> Option<i64> {
        match *self.definition(value)? {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some((imm.bits() as i32).into()),
            _ => None,
        }
    }

    /// The constant that was added to the `i32` in `from` to give `to`, if that is how `to` was made.
    fn constant_distance(&self, from: Value, to: Value) -> Option<i64> {
        let dfg = &self.b.func.dfg;
        match *self.definition(to)? {
            InstructionData::Binary { opcode: Opcode::Iadd | Opcode::SaddOverflow, args: [a, b] }
                if dfg.resolve_aliases(a) == dfg.resolve_aliases(from) =>
            {
                self.constant_of(b)
            }
            _ => None,
        }
    }

    fn definition(&self, value: Value) -> Option<&InstructionData> {
        let dfg = &self.b.func.dfg;
        Some(&dfg.insts[dfg.value_def(dfg.resolve_aliases(value)).inst()?])
    }
}
