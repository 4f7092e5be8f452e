//! Finds the tests with which a recursive function starts and soon returns, so that its callers can make them instead.

use cmm_vm::bytecode::ArrayRef;

use crate::ir::{Call, Function, Instr, Kind, Operand};

/// The most instructions in the tests and the cases that they return in.
const MAX_LENGTH: usize = 20;

/// A function that does the base cases itself, and leaves the rest to a call of `function`, which has this number.
pub fn split_off(function: &Function, number: u32) -> Option<Function> {
    // The call starts anew, so only what goes straight on to a return may have effects.
    let (mut length, mut has_effect) = (None, false);
    for (position, instr) in function.code.iter().enumerate().take(MAX_LENGTH) {
        match instr.kind {
            Kind::Return => (length, has_effect) = (Some(position + 1), false),
            Kind::Set(..) => {}
            Kind::SetGlobal(_) | Kind::Store(..) | Kind::Emit(..) => has_effect = true,
            Kind::Label(_) | Kind::Jump(_) | Kind::Branch(..) if !has_effect => {}
            _ => break,
        }
    }
    let mut front = Function { code: Vec::new(), ..function.clone() };
    let arguments: Vec<Operand> = (function.parameters.iter())
        .map(|&parameter| {
            let kept = front.new_local(function.type_of(parameter.into()));
            front.code.push(Instr::moving(kept, parameter.into(), function.site));
            kept.into()
        })
        .collect();

    let (length, labels, rest) = (length?, function.label_positions(), front.new_label());
    for mut instr in function.code[..length].iter().cloned() {
        instr.map_label(|label| if labels[label.index()] < length { label } else { rest });
        front.code.push(instr);
    }
    let results: Vec<_> = function.results.iter().map(|ty| front.new_local(*ty)).collect();
    let returned: Vec<_> = results.iter().copied().map(Operand::from).collect();
    let arrays = function.array_parameters.iter().copied().map(ArrayRef::Local).collect();
    front.code.extend([
        Instr::new(Kind::Label(rest), &[], function.site),
        Instr::new(Kind::Call(Box::new(Call { function: number, arrays, results })), &arguments, Instr::CALLERS_SITE),
        Instr::new(Kind::Return, &returned, function.site),
    ]);
    Some(front)
}
