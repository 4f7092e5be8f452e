//! Checks what one instruction names, and its operands against its row of the opcode table.

use crate::bytecode::{ArrayRef, Call, Class, Function, InputType, Layout, Module, Op};
use crate::ir::Field;
use crate::{Scalar, Type};

/// The rule that an instruction breaks.
pub(super) type Refusal = &'static str;

pub(super) const WRONG_TYPE: Refusal = "an operand has the wrong type";

/// The tables that a function's instructions can name.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
}

fn entry<T>(table: &[T], index: u32) -> Result<&T, Refusal> {
    table.get(index as usize).ok_or("it names something that the module does not have")
}

fn require(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal) }
}

impl<'a> Scope<'a> {
    /// Checks the instruction's immediates, and gives the type that [`Class::Named`] stands for in its row.
    pub fn check_names(self, op: &Op) -> Result<Option<Type>, Refusal> {
        const MISMATCH: Refusal = "the arrays have different element types";
        let module = self.module;
        match op {
            Op::Get(local) | Op::Set(local) => return entry(&self.function.locals, *local).map(|ty| Some(*ty)),
            Op::GetGlobal(global) | Op::SetGlobal(global) => {
                return entry(&module.globals, *global).map(|ty| Some(*ty));
            }
            Op::Input(input) => match entry(&module.inputs, *input)?.ty {
                InputType::Scalar(scalar) => return Ok(Some(scalar.slot_type())),
                InputType::Array(_) => return Err("the input is an array"),
            },
            Op::Range(keyword) => {
                require(module.keywords.contains(keyword), "the module does not list this range keyword")?;
                return Ok(Some(keyword.ty));
            }
            Op::Load(array, field) => return Ok(Some(self.field(*array, *field)?.scalar.slot_type())),
            Op::Store(array, field) => {
                self.writable(*array)?;
                return Ok(Some(self.field(*array, *field)?.scalar.slot_type()));
            }
            Op::Output(scalar) | Op::Debug(scalar) => return Ok(Some(scalar.slot_type())),
            Op::Convert(to) => return Ok(Some(*to)),

            Op::Call(call) => self.check_call(call)?,
            Op::Fail(message) => drop(entry(&module.strings, *message)?),
            Op::Given(input) => drop(entry(&module.inputs, *input)?),
            Op::Length(array) => drop(self.layout(*array)?),
            Op::Resize(array) | Op::Clear(array) => drop(self.writable(*array)?),
            Op::Share(array, constant) => {
                require(self.writable(*array)? == entry(&module.constants, *constant)?.layout, MISMATCH)?;
            }
            Op::ShareInput(array, input) => {
                self.writable(*array)?;
                let ty = entry(&module.inputs, *input)?.ty;
                require(
                    matches!(self.layout(*array)?.fields(), &[scalar] if ty == InputType::Array(scalar)),
                    MISMATCH,
                )?;
            }
            Op::Copy(to, from, cursor) => {
                require(self.writable(*to)? == self.layout_number(*from)?, MISMATCH)?;
                require(*entry(&self.function.locals, *cursor)? == Type::I32, "the cursor is not an i32")?;
            }
            Op::OutputText(array) | Op::DebugText(array) => {
                require(self.layout(*array)?.fields() == [Scalar::Char], "a text is an array of char")?;
            }
            _ => {}
        }
        Ok(None)
    }

    fn check_call(self, call: &Call) -> Result<(), Refusal> {
        require(call.function != 0, "the top level cannot be called")?;
        let callee = entry(&self.module.functions, call.function)?;
        let arrays = callee.arrays[..callee.array_parameters as usize].iter().map(|layout| Ok(*layout));
        require(call.arrays.iter().map(|array| self.writable(*array)).eq(arrays), "the arrays do not fit the callee")?;
        let results = call.results.iter().map(|local| entry(&self.function.locals, *local));
        require(results.eq(callee.results.iter().map(Ok)), "the locals do not fit the callee's results")
    }

    /// The types that [`Class::Signature`] stands for, if the instruction, already checked, has that class.
    pub fn signature(self, op: &Op) -> Option<&'a [Type]> {
        match op {
            Op::Return => Some(&self.function.results),
            Op::Call(call) => {
                let callee = &self.module.functions[call.function as usize];
                Some(&callee.locals[..callee.parameters as usize])
            }
            _ => None,
        }
    }

    fn layout_number(self, array: ArrayRef) -> Result<u32, Refusal> {
        match array {
            ArrayRef::Local(index) => entry(&self.function.arrays, index).copied(),
            ArrayRef::Global(index) => entry(&self.module.global_arrays, index).copied(),
            ArrayRef::Constant(index) => entry(&self.module.constants, index).map(|constant| constant.layout),
        }
    }

    fn writable(self, array: ArrayRef) -> Result<u32, Refusal> {
        require(!matches!(array, ArrayRef::Constant(_)), "a constant cannot be changed")?;
        self.layout_number(array)
    }

    pub fn layout(self, array: ArrayRef) -> Result<&'a Layout, Refusal> {
        entry(&self.module.layouts, self.layout_number(array)?)
    }

    pub fn field(self, array: ArrayRef, field: u32) -> Result<Field, Refusal> {
        let layout = self.layout(array)?;
        let scalar = *entry(layout.fields(), field)?;
        Ok(Field { array, scalar, stride: layout.stride(), offset: layout.offsets()[field as usize] })
    }
}

/// Checks the types of as many operands as there are classes, and gives the row's free type, if it has one.
pub(super) fn check_operands(
    classes: &[Class],
    types: impl Iterator<Item = Type>,
    named: Option<Type>,
) -> Result<Option<Type>, Refusal> {
    let mut free = None;
    for (class, ty) in classes.iter().zip(types) {
        if class.is_free() {
            free.get_or_insert(ty);
        }
        let fits = if *class == Class::Index { ty.is_integer() } else { class.resolve(free, named) == Some(ty) };
        require(fits, WRONG_TYPE)?;
    }
    Ok(free)
}
