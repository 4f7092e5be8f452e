//! Where variables live, and how their scalars are read and written.

use std::ops::Range;

use cmm_lang::typed::{ProcId, Type, VarId};
use cmm_vm::bytecode::ArrayRef;

use super::axes::{AXIS, Shaped, axes_of};
use super::builder::Builder;
use super::shared::{Storage, is_array};
use crate::ir::{Array, Bounds, Global, Kind, Local, Operand, Pure};

/// A scalar or a struct that can be read and written.
#[derive(Clone, Copy)]
pub enum Home {
    /// A run of locals, by the number of the first.
    Locals(u32),
    /// A run of globals, likewise.
    Globals(u32),
    /// The element at this index.
    Element { array: ArrayRef, layout: u32, index: Operand },
}

impl Builder<'_, '_> {
    fn storage(&self, variable: VarId, axis: Option<usize>) -> Storage {
        Storage { function: self.function_of(self.tree[variable].owner), variable, axis }
    }

    /// The home of a variable that is not an array.
    pub fn home(&mut self, id: VarId) -> Home {
        let variable = &self.tree[id];
        if variable.captured {
            let storage = self.storage(id, None);
            if !self.shared.globals.contains_key(&storage) {
                self.shared.globals.insert(storage, self.shared.program.globals.len() as u32);
                let types = self.shared.slot_types(variable.ty);
                self.shared
                    .program
                    .globals
                    .extend(types.into_iter().map(|ty| Global { ty, scoped: variable.owner.is_some() }));
            }
            return Home::Globals(self.shared.globals[&storage]);
        }
        if !self.locals.contains_key(&id) {
            let first = self.new_locals(variable.ty)[0];
            self.locals.insert(id, first);
        }
        Home::Locals(self.locals[&id].0)
    }

    /// The arrays that a variable stands for in this function.
    pub fn array_variable(&mut self, id: VarId) -> Shaped {
        let ty = self.tree[id].ty;
        let elements = self.stored_array(self.storage(id, None), ty);
        Shaped {
            elements,
            axes: axes_of(ty).map(|axis| self.stored_array(self.storage(id, Some(axis)), AXIS)).collect(),
        }
    }

    fn stored_array(&mut self, storage: Storage, ty: Type) -> ArrayRef {
        let array = Array::new(self.shared.layout(ty));
        if self.tree[storage.variable].captured && storage.function == 0 {
            let arrays = &mut self.shared.program.global_arrays;
            return ArrayRef::Global(*self.shared.globals.entry(storage).or_insert_with(|| {
                arrays.push(array);
                arrays.len() as u32 - 1
            }));
        }
        ArrayRef::Local(*self.captures.arrays.entry(storage).or_insert_with(|| {
            if storage.function != self.number {
                self.captures.borrowed.push(storage);
            }
            self.function.new_array(array)
        }))
    }

    /// Appends the values of some of the scalars in `home`.
    pub fn read(&mut self, home: Home, fields: Range<u32>, values: &mut Vec<Operand>) {
        values.extend(fields.map(|field| match home {
            Home::Locals(first) => Local(first + field).into(),
            Home::Globals(first) => {
                let ty = self.shared.program.globals[(first + field) as usize].ty;
                self.compute(Pure::Global(first + field), &[], ty)
            }
            Home::Element { array, layout, index } => {
                let ty = self.shared.program.tables.layouts[layout].fields()[field as usize].slot_type();
                self.compute(Pure::Load(array, field, Bounds::Unknown), &[index], ty)
            }
        }));
    }

    /// Writes the scalars of `home` from `offset` on, all at once.
    pub fn write(&mut self, home: Home, offset: u32, values: &[Operand]) {
        match home {
            Home::Locals(first) => {
                let start = first + offset;
                // In `v := Vec(v.y, v.x)`, the first write would change the second value.
                let mut values = values.to_vec();
                for (target, value) in (start..).zip(&mut values) {
                    if value.local().is_some_and(|local| (start..target).contains(&local.0)) {
                        *value = self.compute(Pure::Move, &[*value], self.function.type_of(*value));
                    }
                }
                match values[..] {
                    [value] => self.set(Local(start), value),
                    _ => (start..)
                        .zip(values)
                        .for_each(|(to, from)| self.emit(Kind::Set(Local(to), Pure::Move), &[from])),
                }
            }
            Home::Globals(first) => {
                (first + offset..)
                    .zip(values)
                    .for_each(|(global, value)| self.emit(Kind::SetGlobal(global), &[*value]));
            }
            Home::Element { array, index, .. } => {
                (offset..)
                    .zip(values)
                    .for_each(|(field, value)| self.emit(Kind::Store(array, field, Bounds::Unknown), &[index, *value]));
            }
        }
    }

    pub fn write_zero(&mut self, id: VarId) {
        let zeros: Vec<_> = self.shared.slot_types(self.tree[id].ty).into_iter().map(Operand::zero).collect();
        let home = self.home(id);
        self.write(home, 0, &zeros);
    }

    /// Starts a procedure: takes its arguments, and gives its captured scalars their first values.
    pub fn receive_parameters(&mut self, procedure: ProcId) {
        for id in self.shared.captured.get(&procedure).cloned().unwrap_or_default() {
            if let Home::Globals(first) = self.home(id) {
                self.captures.globals.extend(first..first + self.width(self.tree[id].ty));
            }
            self.write_zero(id);
        }
        if !self.captures.globals.is_empty() {
            self.exit = Some((self.function.new_label(), self.new_locals(self.tree[procedure].result)));
        }
        for &id in &self.tree[procedure].parameters {
            let variable = &self.tree[id];
            if let Type::Procedure(_) = variable.ty {
                continue;
            }
            self.declared.push(id);
            if is_array(variable.ty) {
                for part in self.array_variable(id).parts() {
                    if let ArrayRef::Local(array) = part {
                        self.function.array_parameters.push(array);
                    }
                }
                continue;
            }
            let locals = self.new_locals(variable.ty);
            self.function.parameters.extend(&locals);
            if variable.captured {
                let home = self.home(id);
                self.write(home, 0, &locals.into_iter().map(Operand::from).collect::<Vec<_>>());
            } else {
                self.locals.insert(id, locals[0]);
            }
        }
    }
}
