//! Shorthand for writing WebAssembly: typed places in memory, and blocks with names.

use std::collections::HashMap;

use cmm_vm::ir::Pc;
use cmm_vm::{Scalar, Type};
use wasm_encoder::{BlockType, BranchHint, Function, Ieee32, Ieee64, InstructionSink, MemArg, MemArgTarget, ValType};

use crate::layout::Place;

pub(super) type Sink<'a> = InstructionSink<'a>;

pub(super) fn value_type(ty: Type) -> ValType {
    match ty {
        Type::I32 => ValType::I32,
        Type::I64 => ValType::I64,
        Type::F32 => ValType::F32,
        Type::F64 => ValType::F64,
    }
}

/// No alignment is promised, which costs nothing.
pub(super) fn at(offset: u32) -> MemArg {
    MemArg { offset: offset.into(), align: 0, target: MemArgTarget::Memory(0), ordering: None }
}

pub(super) trait Shorthand: Sized {
    fn constant(&mut self, ty: Type, bits: u64) -> &mut Self;

    fn word(&mut self, value: u32) -> &mut Self {
        self.constant(Type::I32, value.into())
    }

    fn number(&mut self, value: f64) -> &mut Self {
        self.constant(Type::F64, value.to_bits())
    }

    /// The address of the place's record is on the stack.
    fn load(&mut self, place: Place) -> &mut Self;

    /// The same, under the value.
    fn store(&mut self, place: Place) -> &mut Self;

    /// The same for a field of an array's element, which may be a byte.
    fn load_field(&mut self, scalar: Scalar, offset: u32) -> &mut Self;

    fn store_field(&mut self, scalar: Scalar, offset: u32) -> &mut Self;

    fn cell(&mut self, place: Place) -> &mut Self {
        self.word(0).load(place)
    }

    fn set_cell(&mut self, place: Place, value: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        value(self.word(0)).store(place)
    }

    /// Reads a place of the record whose address is in a local.
    fn field(&mut self, record: u32, place: Place) -> &mut Self;

    fn set_field(&mut self, record: u32, place: Place, value: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;

    /// Runs code, which leaves nothing, if the `i32` on the stack is not zero.
    fn then(&mut self, code: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl Shorthand for Sink<'_> {
    fn constant(&mut self, ty: Type, bits: u64) -> &mut Self {
        match ty {
            Type::I32 => self.i32_const(bits as i32),
            Type::I64 => self.i64_const(bits as i64),
            Type::F32 => self.f32_const(Ieee32::new(bits as u32)),
            Type::F64 => self.f64_const(Ieee64::new(bits)),
        }
    }

    fn load(&mut self, Place { offset, ty }: Place) -> &mut Self {
        match ty {
            Type::I32 => self.i32_load(at(offset)),
            Type::I64 => self.i64_load(at(offset)),
            Type::F32 => self.f32_load(at(offset)),
            Type::F64 => self.f64_load(at(offset)),
        }
    }

    fn store(&mut self, Place { offset, ty }: Place) -> &mut Self {
        match ty {
            Type::I32 => self.i32_store(at(offset)),
            Type::I64 => self.i64_store(at(offset)),
            Type::F32 => self.f32_store(at(offset)),
            Type::F64 => self.f64_store(at(offset)),
        }
    }

    fn load_field(&mut self, scalar: Scalar, offset: u32) -> &mut Self {
        if scalar.size() == 1 {
            self.i32_load8_u(at(offset))
        } else {
            self.load(Place { offset, ty: scalar.slot_type() })
        }
    }

    fn store_field(&mut self, scalar: Scalar, offset: u32) -> &mut Self {
        if scalar.size() == 1 {
            self.i32_store8(at(offset))
        } else {
            self.store(Place { offset, ty: scalar.slot_type() })
        }
    }

    fn field(&mut self, record: u32, place: Place) -> &mut Self {
        self.local_get(record).load(place)
    }

    fn set_field(&mut self, record: u32, place: Place, value: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        value(self.local_get(record)).store(place)
    }

    fn then(&mut self, code: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        code(self.if_(BlockType::Empty)).end()
    }
}

/// Where a branch can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Label {
    /// Forward, to just before this instruction.
    Before(Pc),
    /// Back, to the head of the loop that starts here.
    Head(Pc),
    /// Past the copies of a loop that do without checks, and back to the head of one of them.
    Plain,
    Unchecked,
    /// To the code that saves all locals, and to the end of a function that has stopped.
    SaveAll,
    Stopped,
}

/// The code of a function that branches to labels.
pub(super) struct Body {
    pub function: Function,
    parameters: u32,
    locals: Vec<ValType>,
    hints: Vec<BranchHint>,
    /// The open constructs, the innermost last. An `if` has no label.
    open: Vec<Option<Label>>,
    places: HashMap<Label, usize>,
}

impl Body {
    pub fn new(parameters: u32, locals: impl IntoIterator<Item = ValType>) -> Body {
        let (function, locals) = (Function::new([]), locals.into_iter().collect());
        Body { function, parameters, locals, hints: Vec::new(), open: Vec::new(), places: HashMap::new() }
    }

    pub fn new_local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.parameters + self.locals.len() as u32 - 1
    }

    /// Puts the locals, which are known only now, before the code. So does `prologue` with its own code.
    pub fn finish(self, prologue: impl FnOnce(&mut Sink<'_>)) -> (Function, Vec<BranchHint>) {
        let mut function = Function::new_with_locals_types(self.locals);
        prologue(&mut function.instructions());
        // An empty list of locals takes one byte.
        let shift = function.byte_len() as u32 - 1;
        function.raw(self.function.into_raw_body().into_iter().skip(1));
        let moved = |hint: BranchHint| BranchHint { branch_func_offset: hint.branch_func_offset + shift, ..hint };
        (function, self.hints.into_iter().map(moved).collect())
    }

    pub fn local_count(&self) -> usize {
        self.locals.len()
    }

    pub fn sink(&mut self) -> Sink<'_> {
        self.function.instructions()
    }

    pub fn open(&mut self, label: Label) {
        match label {
            Label::Head(_) | Label::Unchecked => self.sink().loop_(BlockType::Empty),
            _ => self.sink().block(BlockType::Empty),
        };
        self.places.insert(label, self.open.len());
        self.open.push(Some(label));
    }

    /// Opens an `if` whose code a compiler should keep out of the way.
    pub fn open_rare_if(&mut self) {
        self.hints.push(BranchHint { branch_func_offset: self.function.byte_len() as u32, branch_hint_value: 0 });
        self.sink().if_(BlockType::Empty);
        self.open.push(None);
    }

    pub fn close(&mut self) {
        self.open.pop();
        self.sink().end();
    }

    fn depth(&self, label: Label) -> u32 {
        (self.open.len() - 1 - self.places[&label]) as u32
    }

    pub fn jump(&mut self, label: Label) {
        let depth = self.depth(label);
        self.sink().br(depth);
    }

    pub fn branch(&mut self, label: Label) {
        let depth = self.depth(label);
        self.sink().br_if(depth);
    }
}
