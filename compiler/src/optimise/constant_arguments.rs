//! Spares the copy of a constant array that is passed to a procedure which never changes it.
//!
//! Inlined code reads the constant itself. A call cannot be passed one, so it gets a global array, which shares the
//! constant from the program's start.

use cmm_vm::bytecode::ArrayRef;
use cmm_vm::ir::Source;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::effects::Effects;
use crate::ir::{Array, CallGraph, Function, Instr, Kind, Program};

pub fn share_unchanged(program: &mut Program) {
    if program.functions.iter().flat_map(|function| &function.arrays).all(|array| array.copy_of.is_none()) {
        return;
    }
    let effects = Effects::analyse(program, &CallGraph::new(&program.functions));
    // For each constant that is passed to a call, its global array.
    let mut globals: IndexMap<u32, u32, FxBuildHasher> = IndexMap::default();
    for (index, function) in program.functions.iter_mut().enumerate() {
        let unchanged = unchanged_copies(function, &effects, index > 0 || function.has_loops());
        let constant_for = |array| match array {
            ArrayRef::Local(index) => unchanged[index as usize],
            _ => None,
        };
        function.code.retain(|instr| match instr.kind {
            Kind::Share(array, _) | Kind::Clear(array) => constant_for(array).is_none(),
            _ => true,
        });
        for instr in &mut function.code {
            let is_call = instr.call().is_some();
            instr.map_arrays(|array| match constant_for(array) {
                Some((constant, layout)) if is_call => {
                    ArrayRef::Global(*globals.entry(constant).or_insert_with(|| {
                        program.global_arrays.push(Array::new(layout));
                        program.global_arrays.len() as u32 - 1
                    }))
                }
                Some((constant, _)) => ArrayRef::Constant(constant),
                None => array,
            });
        }
    }
    let top_level = &mut program.functions[0];
    let shares = globals.into_iter().map(|(constant, global)| {
        Instr::new(Kind::Share(ArrayRef::Global(global), Source::Constant(constant)), &[], top_level.site)
    });
    top_level.code.splice(0..0, shares.collect::<Vec<_>>());
}

/// For each of the function's arrays, the constant that it always equals and its layout, if there is one. A call that
/// is made only once gains nothing from a global array.
fn unchanged_copies(function: &Function, effects: &Effects, may_repeat: bool) -> Vec<Option<(u32, u32)>> {
    let mut copies: Vec<_> = function.arrays.iter().map(|array| Some((array.copy_of?, array.layout))).collect();
    for instr in &function.code {
        let changed = match instr.kind {
            Kind::Share(ArrayRef::Local(index), Source::Constant(constant))
                if function.arrays[index as usize].copy_of == Some(constant) =>
            {
                continue;
            }
            Kind::Store(array, ..)
            | Kind::Resize(array)
            | Kind::Share(array, _)
            | Kind::CopyPiece { to: array, .. } => {
                vec![array]
            }
            Kind::Call(ref call) => {
                let writes = effects.writes(instr, &function.arrays);
                let is_changed =
                    |array: &ArrayRef| !may_repeat || writes.meets(effects.whole(*array, &function.arrays));
                call.arrays.iter().copied().filter(is_changed).collect()
            }
            _ => continue,
        };
        for array in changed {
            if let ArrayRef::Local(index) = array {
                copies[index as usize] = None;
            }
        }
    }
    copies
}
