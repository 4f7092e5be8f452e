//! Turns the verified form into cells.

mod fuse;

use std::collections::HashMap;

use super::handlers::{self, BACK_IF_TRUE, IF_FALSE, IF_TRUE, WIDE_SLOT, pair};
use super::registers::{CONSTANT, Cell, Handler, LAST, SLOT};
use super::select;
use crate::bytecode::{ArrayRef, BinaryOp};
use crate::ir::{Call, Channel, Function, Instr, Operand, Pc, Slot};
use crate::state::{SCRATCH_SLOTS, fixed_handle, frame_length};
use crate::{Type, VerifiedModule};

/// Where an operand is, and the field that says so.
type Place = (u8, u64);

pub(super) fn module(module: &VerifiedModule) -> Code {
    let mut code = Code { cells: Vec::new(), origins: Vec::new(), entries: Vec::new() };
    let mut starts = Vec::new();
    let mut calls = Vec::new();
    for (index, function) in module.functions().iter().enumerate() {
        starts.push(code.cells.len());
        let mut translator = Translator {
            module,
            function,
            is_top_level: index == 0,
            code: &mut code,
            calls: &mut calls,
            jumps: Vec::new(),
            detours: Vec::new(),
            pc: 0,
            last: None,
            redirected: HashMap::new(),
            sums: HashMap::new(),
        };
        let entries = translator.function();
        code.entries.push(entries);
    }
    for (cell, callee) in calls {
        code.cells[cell].c = distance(cell, starts[callee as usize]);
    }
    code
}

fn distance(from: usize, to: usize) -> u32 {
    to.wrapping_sub(from) as u32
}

struct Translator<'a> {
    module: &'a VerifiedModule,
    function: &'a Function,
    is_top_level: bool,
    code: &'a mut Code,
    /// Cells whose target is still to be filled in, with the function or instruction.
    calls: &'a mut Vec<(usize, u32)>,
    jumps: Vec<(usize, Pc)>,
    /// Calls whose slow way is still to be written.
    detours: Vec<(usize, Pc)>,
    pc: Pc,
    /// The slot whose value the cell before left in a register.
    last: Option<Slot>,
    /// Instructions that compute an argument, and the slot of the callee's frame that they write instead.
    redirected: HashMap<Pc, Slot>,
    /// Temporaries that were not computed, because the access that they index adds up these terms itself.
    sums: HashMap<Slot, [Operand; 2]>,
}

impl<'a> Translator<'a> {
    fn function(&mut self) -> Vec<u32> {
        let function = self.function;
        // Calls between cells start here. `State::enter` does this work itself.
        for slot in function.starts_zero().iter().filter(|_| !self.is_top_level).copied().collect::<Vec<_>>() {
            self.copy(slot, Type::I64, (CONSTANT, 0));
        }
        self.redirect_arguments();

        let mut entries = Vec::with_capacity(function.code().len());
        let mut block_starts = function.block_starts().iter().copied().peekable();
        self.pc = 0;
        while (self.pc as usize) < function.code().len() {
            if block_starts.next_if_eq(&self.pc).is_some() {
                self.last = None;
            }
            let block_end = block_starts.peek().map_or(function.code().len(), |pc| *pc as usize);
            let (start, first_cell) = (self.pc, self.code.cells.len() as u32);
            self.pc = start + self.instructions(&function.code()[start as usize..block_end]);
            entries.resize(self.pc as usize, first_cell);
        }
        for (cell, target) in std::mem::take(&mut self.jumps) {
            self.code.cells[cell].d = distance(cell, entries[target as usize] as usize);
        }
        for (cell, pc) in std::mem::take(&mut self.detours) {
            self.detour(cell, pc);
        }
        entries
    }

    /// The callee, if a cell can call it.
    fn simple_callee(&self, call: &Call) -> Option<&'a Function> {
        Some(&self.module.functions()[call.function as usize]).filter(|callee| is_simple(callee))
    }

    /// Each argument that is a temporary, with the slot of the callee's frame that it is for.
    fn computed_arguments(&self, call: &'a Call) -> impl Iterator<Item = (Slot, Slot)> + use<'a> {
        let locals = self.function.locals();
        (frame_length(self.function) as Slot..).zip(&call.arguments).filter_map(move |(to, argument)| match *argument {
            Operand::Slot(slot) if slot >= locals => Some((slot, to)),
            _ => None,
        })
    }

    fn redirect_arguments(&mut self) {
        let mut writers = vec![0; self.function.slots().len()];
        for (pc, instr) in (0..).zip(self.function.code()) {
            if let Instr::Call(call) = instr
                && self.simple_callee(call).is_some()
            {
                let arguments = self.computed_arguments(call);
                self.redirected.extend(arguments.map(|(slot, to)| (writers[slot as usize], to)));
            }
            instr.writes().iter().for_each(|slot| writers[*slot as usize] = pc);
        }
    }

    fn instruction(&mut self, instr: &Instr) {
        let function = self.function;
        match *instr {
            Instr::Safepoint { steps } => self.emit(handlers::safepoint, 0, 0, steps, 0),
            Instr::Jump { target } => {
                self.jump(select::jump(if target <= self.pc { BACK_IF_TRUE } else { IF_TRUE }), 0, 0, target);
            }
            Instr::Branch { condition, when, target } => {
                self.branch(BinaryOp::Ne, Type::I32, [condition, Operand::Constant(Type::I32, 0)], when, target);
            }
            Instr::Call(ref call) => match self.simple_callee(call) {
                Some(callee) => self.call(call, callee),
                None => self.emit(handlers::serve, 0, 0, 0, 0),
            },
            Instr::Return(_) if self.is_top_level => self.emit(handlers::finish, 0, 0, 0, 0),
            Instr::Return(ref results) if is_simple(function) => {
                let result = results.first().map(|result| (function.type_of(*result), self.place(*result)));
                let handler = select::leave(result.map(|(ty, (place, _))| (ty, place)));
                self.emit(handler, result.map_or(0, |(_, (_, a))| a), 0, 0, 0);
            }
            Instr::Move { dst, src } => self.copy(dst, function.type_of(src), self.place(src)),
            Instr::Unary { op, ty, dst, a } => {
                let (place, a) = self.variable(a, 0);
                self.compute(select::unary(op, ty, place), a, 0, 0, dst);
            }
            Instr::Binary { op, ty, dst, a, b } => {
                let (op, [(a_place, a), (b_place, b)]) = if select::takes_any_places(op) {
                    (op, [self.place(a), self.place(b)])
                } else {
                    self.ordered(op, [a, b])
                };
                self.compute(select::binary(op, ty, a_place, b_place), a, b, 0, dst);
            }
            Instr::Fma { ty, dst, a, b, c } => {
                // A wide constant does not fit the third field, so it goes to a slot, and becomes the last result.
                let (_, [mut a, b]) = self.ordered(BinaryOp::Mul, [a, b]);
                let before = self.last;
                let c = if ty.is_wide() { self.variable(c, 1) } else { self.place(c) };
                if a.0 == LAST && self.last != before {
                    a.0 = SLOT;
                }
                self.compute(select::fma(ty, a.0, b.0, c.0), a.1, b.1, c.1 as u32, dst);
            }
            Instr::Convert { from, to, dst, a } => {
                let (place, a) = self.variable(a, 0);
                self.compute(select::convert(from, to, place), a, 0, 0, dst);
            }
            Instr::Select { ty, dst, condition, a, b } => {
                let (condition, a, b) = (self.variable(condition, 0), stored_place(a), stored_place(b));
                self.compute(select::select(ty, condition.0, a.0, b.0), a.1, b.1, condition.1 as u32, dst);
            }
            Instr::GetGlobal { dst, global } => self.get_cell(dst, global.into()),
            Instr::Parameter { dst, index } => {
                self.get_cell(dst, self.module.module().globals.len() as u64 + u64::from(index));
            }
            Instr::SetGlobal { global, src } => {
                let (place, a) = self.place(src);
                self.emit(select::set_cell(function.type_of(src), place), a, 0, 0, global);
            }
            Instr::Length { dst, array } => {
                let (place, array) = self.array(array);
                self.compute(select::length(place), 0, 0, array, dst);
            }
            Instr::Own { array } => {
                let (place, array) = self.array(array);
                self.emit(select::own(place), 0, 0, array, 0);
            }
            Instr::Load { dst, field, index: index @ Operand::Slot(slot) } if self.is_plain(field, index) => {
                let ((array_place, array), (places, terms)) = (self.array(field.array), self.terms(slot));
                self.compute(select::load_plain(field.scalar, array_place, places), terms, 0, array, dst);
            }
            Instr::Store { field, index: index @ Operand::Slot(slot), value } if self.is_plain(field, index) => {
                let ((array_place, array), (places, terms)) = (self.array(field.array), self.terms(slot));
                let (place, value) = self.place(value);
                self.emit(select::store_plain(field.scalar, array_place, places, place), terms, value, array, 0);
            }
            Instr::Load { dst, field, index } => {
                let (array, index) = (self.array(field.array), self.index(index));
                let handler = select::load(field.scalar, array.0, index.0);
                self.compute(handler, pair(field.stride, field.offset), index.1, array.1, dst);
            }
            Instr::Store { field, index, value } => {
                let (array, index) = (self.array(field.array), self.index(index));
                let value = self.place(value);
                let handler = select::store(field.scalar, array.0, index.0, value.0);
                self.emit(handler, pair(field.stride, field.offset), value.1, array.1, index.1 as u32);
            }
            Instr::Emit { channel: Channel::Output, scalar, value } => {
                let (place, a) = self.place(value);
                self.emit(select::output(scalar, place), a, 0, 0, 0);
            }
            _ => {
                self.emit(handlers::serve, 0, 0, 0, 0);
                self.last = None;
            }
        }
    }

    fn branch(&mut self, op: BinaryOp, ty: Type, operands: [Operand; 2], when: bool, target: Pc) {
        let (op, when) = if ty.is_integer() && !when { (op.negated(), true) } else { (op, when) };
        let (op, [(a_place, a), (b_place, b)]) = self.ordered(op, operands);
        let handler = |kind| select::branch(op, ty, kind, a_place, b_place);
        let kind = if when { if target <= self.pc { BACK_IF_TRUE } else { IF_TRUE } } else { IF_FALSE };
        self.jump(handler(kind), a, b, target);
    }

    fn jump(&mut self, handler: Handler, a: u64, b: u64, target: Pc) {
        self.jumps.push((self.code.cells.len(), target));
        self.emit(handler, a, b, self.function.steps_at(target).unwrap_or(0), 0);
    }

    fn call(&mut self, call: &Call, callee: &Function) {
        let own_length = frame_length(self.function) as Slot;
        for (to, argument) in (own_length..).zip(&call.arguments) {
            if !matches!(argument, Operand::Slot(slot) if *slot >= self.function.locals()) {
                self.copy(to, self.function.type_of(*argument), stored_place(*argument));
            }
        }
        for (to, array) in (own_length + callee.slots().len() as Slot..).zip(&call.arrays) {
            let (place, handle) = self.array(*array);
            self.copy(to, Type::I64, (place, handle.into()));
        }
        self.calls.push((self.code.cells.len(), call.function));
        self.detours.push((self.code.cells.len(), self.pc));
        let lengths = pair(own_length, frame_length(callee) as u32);
        let result = call.results.first().copied().unwrap_or(0);
        self.emit(handlers::call, lengths, pair(call.function, self.pc), 0, result);
        let steps = callee.steps_at(0).filter(|_| callee.starts_zero().is_empty());
        self.emit(handlers::serve, callee.frame_bytes(), 0, steps.unwrap_or(0), 0);
    }

    /// Writes the way that the call in `cell` takes near a limit.
    fn detour(&mut self, cell: usize, pc: Pc) {
        self.pc = pc;
        self.code.cells[cell + 1].d = distance(cell, self.code.cells.len());
        for (slot, moved_to) in self.computed_arguments(self.function.call_at(pc)) {
            self.copy(slot, self.function.slots()[slot as usize], (SLOT, moved_to.into()));
        }
        self.emit(handlers::serve, 0, 0, 0, 0);
    }

    fn get_cell(&mut self, dst: Slot, cell: u64) {
        self.compute(select::get_cell(self.function.slots()[dst as usize]), cell, 0, 0, dst);
    }

    fn place(&self, operand: Operand) -> Place {
        match operand {
            Operand::Slot(slot) if self.last == Some(slot) => (LAST, slot.into()),
            _ => stored_place(operand),
        }
    }

    /// The place of an operand for a handler that takes no constant there, which then goes to this scratch slot.
    fn variable(&mut self, operand: Operand, scratch: usize) -> Place {
        let Operand::Constant(ty, bits) = operand else { return self.place(operand) };
        let slot = (frame_length(self.function) - SCRATCH_SLOTS + scratch) as Slot;
        self.copy(slot, ty, (CONSTANT, bits));
        (LAST, slot.into())
    }

    /// Orders the operands of an operation that has a mirror image: a constant comes second, the last result first.
    fn ordered(&mut self, op: BinaryOp, [a, b]: [Operand; 2]) -> (BinaryOp, [Place; 2]) {
        match op.swapped() {
            Some(swapped) if self.place(a).0 == CONSTANT || self.place(b).0 == LAST => {
                (swapped, [self.variable(b, 0), stored_place(a)])
            }
            _ => (op, [self.variable(a, 0), stored_place(b)]),
        }
    }

    fn index(&mut self, index: Operand) -> Place {
        if self.function.type_of(index).is_wide() { (WIDE_SLOT, self.variable(index, 0).1) } else { self.place(index) }
    }

    fn array(&self, array: ArrayRef) -> (u8, u32) {
        match (array, fixed_handle(self.module, array)) {
            (ArrayRef::Local(index), _) => (SLOT, self.function.slots().len() as u32 + index),
            (_, handle) => (CONSTANT, handle.unwrap_or_default() as u32),
        }
    }

    fn copy(&mut self, dst: Slot, ty: Type, (place, a): Place) {
        self.emit(select::copy(ty, place), a, 0, 0, dst);
        self.last = Some(dst);
    }

    fn compute(&mut self, handler: Handler, a: u64, b: u64, c: u32, dst: Slot) {
        let dst = self.redirected.remove(&self.pc).unwrap_or(dst);
        self.emit(handler, a, b, c, dst);
        self.last = Some(dst);
    }

    fn emit(&mut self, handler: Handler, a: u64, b: u64, c: u32, d: u32) {
        self.code.cells.push(Cell { handler, a, b, c, d });
        self.code.origins.push(self.pc);
    }
}

/// Whether cells can enter and leave the function by themselves.
fn is_simple(function: &Function) -> bool {
    function.own_arrays() == 0 && function.results().len() <= 1
}

fn stored_place(operand: Operand) -> Place {
    match operand {
        Operand::Slot(slot) => (SLOT, slot.into()),
        Operand::Constant(_, bits) => (CONSTANT, bits),
    }
}

/// A module as threaded code.
pub(super) struct Code {
    pub(super) cells: Vec<Cell>,
    /// For each cell, the instruction of the verified form that a trap or stop there belongs to.
    pub(super) origins: Vec<Pc>,
    /// For each function and instruction, its first cell.
    pub(super) entries: Vec<Vec<u32>>,
}
