//! Where the values of slots, globals and parameters are kept.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::memory::{FIXED, field};
use super::{Translator, clif_type};
use crate::Type;
use crate::ir::{Instr, Operand, Slot};
use crate::jit::plan::Kind;

impl Translator<'_> {
    /// Reads the fuel and the locals that the region uses, and takes over the pinned register.
    pub(super) fn enter_region(&mut self) {
        let (function, range) = (self.function, &self.unit.range);
        let code = &function.code()[range.start as usize..range.end as usize];
        self.b.ins().set_pinned_reg(self.state);
        let fuel = self.load_state(self.state, field!(fuel));
        self.b.def_var(self.fuel, fuel);
        if code.iter().any(|instr| matches!(instr, Instr::Call(_))) {
            let (stack, room) = (self.b.ins().get_stack_pointer(types::I64), self.fixed(field!(native.stack_room)));
            let limit = self.b.ins().isub(stack, room);
            self.store_state(self.state, field!(native.stack_limit), limit);
        }
        if self.unit.kind == Kind::Piece {
            return;
        }
        if self.starts_microtasks() {
            self.open_batch();
        }

        let locals = |slots: &mut dyn Iterator<Item = Slot>| {
            let mut locals: Vec<_> = slots.filter(|slot| *slot < function.locals()).collect();
            locals.sort_unstable();
            locals.dedup();
            locals
        };
        self.changed = locals(&mut code.iter().flat_map(|instr| instr.writes().iter().copied()));
        let used = locals(&mut code.iter().flat_map(Instr::reads).chain(self.changed.iter().copied()));
        let is_alive = function.liveness.test_at(range.start);
        for slot in used.into_iter().filter(|slot| is_alive(*slot)) {
            let value = if range.start == 0 && slot >= function.parameters() {
                self.constant(function.slots()[slot as usize], 0)
            } else {
                self.load_slot(slot)
            };
            self.write(slot, value);
        }
        for &(slot, ty, bits) in &self.unit.assumptions.locals {
            let value = self.constant(ty, bits);
            self.write(slot, value);
        }
        self.known.lengths =
            self.unit.assumptions.lengths.iter().map(|&(array, length)| (array, length.into())).collect();
    }

    pub(super) fn read(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Constant(ty, bits) => self.constant(ty, bits),
            Operand::Slot(slot) if self.unit.kind == Kind::Piece => self.load_slot(slot),
            Operand::Slot(slot) if slot >= self.function.locals() => self.temporaries[&slot],
            Operand::Slot(slot) => {
                let variable = self.variable(slot);
                self.b.use_var(variable)
            }
        }
    }

    pub(super) fn write(&mut self, slot: Slot, value: Value) {
        if self.unit.kind == Kind::Piece {
            let frame = self.fixed(field!(native.frame));
            self.store_slot(frame, slot as usize, value);
        } else if slot >= self.function.locals() {
            self.temporaries.insert(slot, value);
        } else {
            let variable = self.variable(slot);
            self.b.def_var(variable, value);
        }
    }

    fn variable(&mut self, slot: Slot) -> cranelift_frontend::Variable {
        let ty = clif_type(self.function.slots()[slot as usize]);
        *self.variables.entry(slot).or_insert_with(|| self.b.declare_var(ty))
    }

    fn load_slot(&mut self, slot: Slot) -> Value {
        let frame = self.fixed(field!(native.frame));
        let (base, offset) = self.nth_word(frame, slot as usize);
        self.b.ins().load(clif_type(self.function.slots()[slot as usize]), self.areas.frame, base, offset)
    }

    pub(super) fn store_slot(&mut self, frame: Value, slot: usize, value: Value) {
        let (base, offset) = self.nth_word(frame, slot);
        self.b.ins().store(self.areas.frame, value, base, offset);
    }

    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match ty {
            Type::I32 | Type::I64 => self.b.ins().iconst(clif_type(ty), bits as i64),
            Type::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.b.ins().f64const(Ieee64::with_bits(bits)),
        }
    }

    pub(super) fn global(&mut self, global: u32) -> Value {
        let cells = self.fixed(field!(native.cells));
        let (base, offset) = self.nth_word(cells, global as usize);
        self.b.ins().load(clif_type(self.module.module().globals[global as usize]), self.areas.cells, base, offset)
    }

    pub(super) fn set_global(&mut self, global: u32, value: Value) {
        let cells = self.fixed(field!(native.cells));
        let (base, offset) = self.nth_word(cells, global as usize);
        self.b.ins().store(self.areas.cells, value, base, offset);
    }

    pub(super) fn parameter(&mut self, index: u32, ty: Type) -> Value {
        let row = match &self.batch {
            Some(batch) => self.b.use_var(batch.parameters),
            None => self.fixed(field!(batch_cursor.parameters)),
        };
        let (base, offset) = self.nth_word(row, index as usize);
        self.b.ins().load(clif_type(ty), FIXED, base, offset)
    }
}
