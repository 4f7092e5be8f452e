//! Turns globals into constants or locals where the whole program allows it.

use cmm_vm::bytecode::ArrayRef;
use rustc_hash::FxHashMap;

use crate::ir::{Instr, Kind, Operand, Program, Pure};

/// The functions that mention something.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Users {
    None,
    One(usize),
    Many,
}

impl Users {
    fn add(&mut self, function: usize) {
        *self = if matches!(self, Users::None) || *self == Users::One(function) {
            Users::One(function)
        } else {
            Users::Many
        };
    }
}

pub fn narrow(program: &mut Program) {
    fold_settings(program);
    localise_scalars(program);
    localise_arrays(program);
}

/// A global that is written only at the program's start, last with a constant, is that constant in every procedure.
fn fold_settings(program: &mut Program) {
    let mut settings: Vec<_> = program.globals.iter().map(|global| Some(Operand::zero(global.ty))).collect();
    let mut at_start = true;
    for instr in program.functions.iter().flat_map(|function| &function.code) {
        at_start &= instr.falls_through() && instr.call().is_none() && instr.target().is_none() && !instr.is_label();
        if let Kind::SetGlobal(global) = instr.kind {
            settings[global as usize] = Some(instr.operands[0]).filter(|value| at_start && value.local().is_none());
        }
    }
    for instr in program.functions[1..].iter_mut().flat_map(|function| &mut function.code) {
        if let Kind::Set(local, Pure::Global(global)) = instr.kind
            && let Some(value) = settings[global as usize]
        {
            *instr = Instr::moving(local, value, instr.site);
        }
    }
}

/// A global becomes a local of its only user, unless that could need its value from one call to the next.
fn localise_scalars(program: &mut Program) {
    let mut users = vec![Users::None; program.globals.len()];
    let mut is_read = vec![false; program.globals.len()];
    for (index, function) in program.functions.iter().enumerate() {
        for (instr, global) in function.code.iter().filter_map(|instr| Some((instr, instr.global()?))) {
            users[global as usize].add(index);
            is_read[global as usize] |= matches!(instr.kind, Kind::Set(..));
        }
    }
    for (index, function) in program.functions.iter_mut().enumerate() {
        let mut locals = FxHashMap::default();
        let mut zeroing = Vec::new();
        let mut code = std::mem::take(&mut function.code);
        code.retain(|instr| instr.global().is_none_or(|global| is_read[global as usize]));
        for instr in &mut code {
            let Some(number) = instr.global() else { continue };
            let global = program.globals[number as usize];
            if users[number as usize] == Users::One(index) && (index == 0 || global.scoped) {
                instr.replace_global(*locals.entry(number).or_insert_with(|| {
                    let local = function.new_local(global.ty);
                    zeroing.push(Instr::moving(local, Operand::zero(global.ty), function.site));
                    local
                }));
            }
        }
        code.splice(0..0, zeroing);
        function.code = code;
    }
}

fn localise_arrays(program: &mut Program) {
    let mut used_elsewhere = vec![false; program.global_arrays.len()];
    for instr in program.functions[1..].iter_mut().flat_map(|function| &mut function.code) {
        instr.map_arrays(|array| {
            if let ArrayRef::Global(index) = array {
                used_elsewhere[index as usize] = true;
            }
            array
        });
    }
    let top_level = &mut program.functions[0];
    let renamed: Vec<_> = (0..)
        .zip(program.global_arrays.iter().zip(used_elsewhere))
        .map(
            |(index, (array, shared))| {
                if shared { ArrayRef::Global(index) } else { ArrayRef::Local(top_level.new_array(*array)) }
            },
        )
        .collect();
    for instr in &mut top_level.code {
        instr.map_arrays(|array| if let ArrayRef::Global(index) = array { renamed[index as usize] } else { array });
    }
}
