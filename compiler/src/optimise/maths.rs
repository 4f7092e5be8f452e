//! Lets the calls of maths functions pass for plain operations for a while, so that they are reused, hoisted and dropped
//! whole. Once inlined, their branches would stand in the way of that.

use super::effects::Effects;
use crate::ir::{Call, Function, Kind, Program, Pure};

/// Calls with only constants for arguments stay as they are, to be inlined and folded at once.
pub fn seal_calls(program: &mut Program, index: usize, effects: &Effects) {
    if program.is_built_in(index) {
        return;
    }
    let mut code = std::mem::take(&mut program.functions[index].code);
    for instr in &mut code {
        if let Some(Call { function, results, .. }) = instr.call()
            && let [result] = results[..]
            && program.is_built_in(*function as usize)
            && (effects.reads(instr, &[]) | effects.writes(instr, &[])).is_empty()
            && instr.reads().next().is_some()
        {
            instr.kind = Kind::Set(result, Pure::Maths(*function));
        }
    }
    program.functions[index].code = code;
}

pub fn has_sealed_calls(function: &Function) -> bool {
    function.code.iter().any(|instr| matches!(instr.kind, Kind::Set(_, Pure::Maths(_))))
}

pub fn unseal_calls(function: &mut Function) {
    for instr in &mut function.code {
        if let Kind::Set(result, Pure::Maths(function)) = instr.kind {
            instr.kind = Kind::Call(Box::new(Call { function, arrays: Vec::new(), results: vec![result] }));
        }
    }
}
