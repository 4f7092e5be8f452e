//! Lets nested procedures reach their owners' variables without static links, once all calls are known.
//!
//! A captured scalar is a global, which an owner that can be re-entered saves and restores. That is exact because a
//! nested procedure always sees the newest activation of its owner's instance. A captured array is passed along
//! as an extra parameter.

use cmm_lang::typed;
use cmm_vm::bytecode::ArrayRef;
use rustc_hash::FxHashMap;

use super::shared::Storage;
use crate::ir::{CallGraph, Function, Global, Instr, Kind, Program, Pure};
use crate::too_large::TooLarge;

/// The most arrays that all calls together may pass along.
const MAX_ARRAYS_PASSED: usize = 1 << 24;

/// What one function captures, and has captured.
#[derive(Default)]
pub struct Captures {
    /// The globals that stand for its own variables. If there are any, its last instruction is its only return.
    pub globals: Vec<u32>,
    /// The number that each array variable has in it.
    pub arrays: FxHashMap<Storage, u32>,
    /// Those of the variables that belong to a procedure around it.
    pub borrowed: Vec<Storage>,
}

pub fn complete(program: &mut Program, mut captures: Vec<Captures>, tree: &typed::Program) -> Result<(), TooLarge> {
    if captures.iter().any(|captures| !captures.globals.is_empty()) {
        let recursive = CallGraph::new(&program.functions).recursive;
        for (index, function) in program.functions.iter_mut().enumerate().filter(|(index, _)| recursive[*index]) {
            save_and_restore(function, &captures[index].globals, &program.globals);
        }
    }
    borrow_for_callees(&mut program.functions, &mut captures, tree)?;
    for (function, own) in program.functions.iter_mut().zip(&captures) {
        function.array_parameters.extend(own.borrowed.iter().map(|id| own.arrays[id]));
        for instr in &mut function.code {
            if let Kind::Call(call) = &mut instr.kind {
                let wanted = &captures[call.function as usize].borrowed;
                call.arrays.extend(wanted.iter().map(|id| ArrayRef::Local(own.arrays[id])));
            }
        }
    }
    Ok(())
}

fn save_and_restore(function: &mut Function, owned: &[u32], globals: &[Global]) {
    let site = function.site;
    let (saves, restores): (Vec<_>, Vec<_>) = (owned.iter())
        .map(|&global| {
            let saved = function.new_local(globals[global as usize].ty);
            let save = Instr::new(Kind::Set(saved, Pure::Global(global)), &[], site);
            (save, Instr::new(Kind::SetGlobal(global), &[saved.into()], site))
        })
        .unzip();
    let last = function.code.len() - 1;
    function.code.splice(last..last, restores);
    function.code.splice(0..0, saves);
}

/// Makes every function borrow the arrays that its callees borrow and that it does not own.
fn borrow_for_callees(
    functions: &mut [Function],
    captures: &mut [Captures],
    tree: &typed::Program,
) -> Result<(), TooLarge> {
    let mut callers = vec![Vec::new(); functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        function.calls().for_each(|call| callers[call.function as usize].push(caller));
    }
    let mut pending = Vec::new();
    for (function, captures) in captures.iter().enumerate() {
        pending.extend(captures.borrowed.iter().map(|id| (function, *id)));
    }
    let mut passed = 0;
    while let Some((callee, id)) = pending.pop() {
        passed += callers[callee].len();
        if passed > MAX_ARRAYS_PASSED {
            let help = "too many calls of nested procedures pass arrays like this one along: declare them at top level";
            return Err(TooLarge { span: tree[id.variable].span, help });
        }
        let array = functions[callee].arrays[captures[callee].arrays[&id] as usize];
        for &caller in &callers[callee] {
            // An owner has the array already, from its declaration.
            let Captures { arrays, borrowed, .. } = &mut captures[caller];
            arrays.entry(id).or_insert_with(|| {
                borrowed.push(id);
                pending.push((caller, id));
                functions[caller].new_array(array)
            });
        }
    }
    Ok(())
}
