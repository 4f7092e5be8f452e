//! Valid modules changed instruction by instruction, which gives code that the compiler never writes.

use std::ops::Range;

use cmm_vm::bytecode::{ArrayRef, BinaryOp, Function, Module, Op, UnaryOp};
use cmm_vm::{Scalar, Type};

use super::{ORIGINALS, original, refused_or_alike};
use crate::Choices;

/// The bytes choose a module and its changes. It is refused, or runs alike on both engines.
pub fn mutation(bytes: &[u8]) -> bool {
    let mut choices = Choices::from_bytes(bytes);
    let mut module = original(choices.below(ORIGINALS as u64) as usize).clone();
    let settings = choices.below(256);
    for _ in 0..choices.pick(&[1, 1, 2, 2, 3, 4, 8]) {
        let bounds = Bounds::of(&module);
        // Longer functions are changed more often.
        let weights: Vec<_> = module.functions.iter().map(|it| it.code.len() as u64 + 1).zip(0..).collect();
        let function: &mut Function = &mut module.functions[choices.weighted::<usize>(&weights)];
        match choices.below(20) {
            0..=11 => change_instruction(function, &bounds, &mut choices),
            12..=18 => change_statements(function, &mut choices),
            _ => change_tables(&mut module, &mut choices),
        }
    }
    for function in &mut module.functions {
        function.sites.resize(function.code.len(), function.site);
    }
    refused_or_alike(module, settings)
}

/// The sizes of a module's tables.
struct Bounds {
    globals: usize,
    global_arrays: usize,
    constants: usize,
    inputs: usize,
    functions: usize,
    strings: usize,
}

impl Bounds {
    fn of(module: &Module) -> Bounds {
        Bounds {
            globals: module.globals.len(),
            global_arrays: module.global_arrays.len(),
            constants: module.constants.len(),
            inputs: module.inputs.len(),
            functions: module.functions.len(),
            strings: module.strings.len(),
        }
    }
}

/// A position in a table, or now and then the one just past it.
fn index(length: usize, choices: &mut Choices<'_>) -> u32 {
    if choices.chance(5) { length as u32 } else { choices.below(length as u64) as u32 }
}

fn array(function: &Function, bounds: &Bounds, choices: &mut Choices<'_>) -> ArrayRef {
    let kinds = [
        (function.arrays.len(), ArrayRef::Local as fn(u32) -> ArrayRef),
        (bounds.global_arrays, ArrayRef::Global),
        (bounds.constants, ArrayRef::Constant),
    ];
    let (length, kind) = choices.weighted(&kinds.map(|(length, kind)| (4 * length as u64 + 1, (length, kind))));
    kind(index(length, choices))
}

/// Mostly keeps the instruction's effect on the stack, so that the module may stay valid.
fn change_instruction(function: &mut Function, bounds: &Bounds, choices: &mut Choices<'_>) {
    // Few instructions name a whole array or a callee, but most of the verifier's rules are about those.
    let is_rare =
        |op: &Op| matches!(op, Op::Share(..) | Op::ShareInput(..) | Op::Copy(..) | Op::Resize(_) | Op::Call(_));
    let favoured = if choices.chance(30) { 100 } else { 1 };
    let weights = function.code.iter().map(|op| if is_rare(op) { favoured } else { 1 });
    let at = choices.weighted(&weights.chain([1]).zip(0..).collect::<Vec<(u64, usize)>>());
    let Some(old) = function.code.get(at).cloned() else { return };
    let local = |old: u32, choices: &mut Choices<'_>| {
        let ty = function.locals.get(old as usize);
        let alike: Vec<_> =
            (0..).zip(&function.locals).filter(|(_, other)| Some(*other) == ty).map(|(at, _)| at).collect();
        choices.among(&alike).filter(|_| choices.chance(90)).unwrap_or_else(|| index(function.locals.len(), choices))
    };
    let other = array(function, bounds, choices);
    let new = match old {
        _ if choices.chance(5) => vec![choices.pick(&function.code)],
        Op::Binary(_) => vec![Op::Binary(choices.pick(BinaryOp::ALL))],
        Op::Unary(_) => vec![Op::Unary(choices.pick(UnaryOp::ALL))],
        Op::Convert(to) => vec![Op::Convert(choices.pick(&Type::ALL)), Op::Convert(to)],
        Op::I32(_) if choices.chance(15) => vec![Op::Length(other)],
        Op::I32(old) if choices.chance(50) => vec![Op::I32(old.wrapping_add(choices.pick(&[1, -1])))],
        Op::I32(_) => vec![Op::I32(choices.integer(32) as i32)],
        Op::I64(_) => vec![Op::I64(choices.integer(64))],
        Op::F32(_) => vec![Op::F32(f32::from_bits(choices.integer(32) as u32))],
        Op::F64(_) => vec![Op::F64(f64::from_bits(choices.integer(64) as u64))],
        Op::Get(_) if choices.chance(20) => vec![old, Op::Unary(choices.pick(UnaryOp::ALL))],
        Op::Get(slot) if choices.chance(25) => {
            vec![old, Op::Get(local(slot, choices)), Op::Binary(choices.pick(BinaryOp::ALL))]
        }
        Op::Get(slot) => vec![Op::Get(local(slot, choices))],
        Op::Set(_) if choices.chance(20) => vec![Op::Drop],
        Op::Set(slot) => vec![Op::Set(local(slot, choices))],
        Op::GetGlobal(_) => vec![Op::GetGlobal(index(bounds.globals, choices))],
        Op::SetGlobal(_) => vec![Op::SetGlobal(index(bounds.globals, choices))],
        Op::Input(_) | Op::Given(_) => {
            vec![choices.pick::<fn(u32) -> Op>(&[Op::Input, Op::Given])(index(bounds.inputs, choices))]
        }
        Op::Block | Op::Loop => vec![choices.pick(&[Op::Block, Op::Loop])],
        Op::If => {
            choices.pick(&[vec![Op::Drop, Op::Loop], vec![Op::If, Op::Else], vec![Op::Unary(UnaryOp::Not), Op::If]])
        }
        Op::Br(_) => vec![Op::Br(choices.below(4) as u32)],
        Op::BrIf(_) => vec![Op::BrIf(choices.below(4) as u32)],
        Op::Length(_) => vec![Op::Length(other)],
        Op::Load(same, field) => vec![choices.pick(&[Op::Load(other, field), Op::Load(same, field ^ 1)])],
        Op::Store(same, field) => vec![choices.pick(&[Op::Store(other, field), Op::Store(same, field ^ 1)])],
        Op::Resize(_) => vec![Op::Resize(other)],
        Op::Copy(to, from, cursor) => {
            let other_cursor = Op::Copy(to, from, local(cursor, choices));
            vec![choices.pick(&[Op::Copy(other, from, cursor), Op::Copy(to, other, cursor), other_cursor])]
        }
        Op::Output(_) | Op::Debug(_) => vec![Op::Output(choices.pick(&Scalar::ALL))],
        Op::Call(mut call) => {
            let (array, result) = (choices.below(call.arrays.len() as u64), choices.below(call.results.len() as u64));
            match (choices.below(3), call.arrays.get_mut(array as usize), call.results.get_mut(result as usize)) {
                (0, Some(array), _) => *array = other,
                (1, _, Some(result)) => *result = local(*result, choices),
                _ => call.function = index(bounds.functions, choices),
            }
            vec![Op::Call(call)]
        }
        Op::Share(same, _) if choices.chance(70) => {
            vec![Op::Share(choices.pick(&[same, other]), index(bounds.constants, choices))]
        }
        Op::ShareInput(same, _) if choices.chance(70) => {
            let constant = Op::Share(same, index(bounds.constants, choices));
            let input = Op::ShareInput(choices.pick(&[same, other]), index(bounds.inputs, choices));
            vec![choices.pick(&[constant, input])]
        }
        _ if ends_statement(&old) => {
            let (constant, input) = (index(bounds.constants, choices), index(bounds.inputs, choices));
            let cursor = index(function.locals.len(), choices);
            let statements = [
                vec![Op::Clear(other)],
                vec![Op::Share(other, constant)],
                vec![Op::ShareInput(other, input)],
                vec![Op::I32(choices.integer(32) as i32), Op::Resize(other)],
                vec![Op::Copy(other, array(function, bounds, choices), cursor)],
                // Well typed whatever the array holds, which a store that is sent to another array seldom is.
                vec![Op::I32(0), Op::I32(1), Op::Load(other, 0), Op::Store(other, 0)],
                vec![Op::OutputText(other)],
                vec![Op::Br(choices.below(3) as u32)],
                vec![Op::Fail(index(bounds.strings, choices))],
            ];
            [vec![old], choices.pick(&statements)].concat()
        }
        _ => vec![old, Op::Unary(choices.pick(UnaryOp::ALL))],
    };
    function.code.splice(at..=at, new);
}

fn ends_statement(op: &Op) -> bool {
    use Op::*;
    !matches!(
        op,
        I32(_)
            | I64(_)
            | F32(_)
            | F64(_)
            | Get(_)
            | GetGlobal(_)
            | Input(_)
            | Given(_)
            | Range(_)
            | Seed
            | Length(_)
            | Load(..)
            | Select
            | Fma
            | Convert(_)
            | Unary(_)
            | Binary(_)
    )
}

/// A statement, with all that it holds if it opens a block.
fn statement(code: &[Op], choices: &mut Choices<'_>) -> Range<usize> {
    let within = choices.below(code.len() as u64) as usize;
    let start = code[..within].iter().rposition(ends_statement).map_or(0, |at| at + 1);
    let mut depth = 0;
    for (at, op) in code.iter().enumerate().skip(start) {
        match op {
            Op::End | Op::Else if depth == 0 => break,
            Op::Block | Op::Loop | Op::If => depth += 1,
            Op::End => depth -= 1,
            _ => {}
        }
        if depth == 0 && ends_statement(op) {
            return start..at + 1;
        }
    }
    start..start
}

/// Drops, moves, copies or encloses a statement.
fn change_statements(function: &mut Function, choices: &mut Choices<'_>) {
    let code = &mut function.code;
    let range = statement(code, choices);
    let taken = code[range.clone()].to_vec();
    let (left, placed) = match choices.below(6) {
        0 => (vec![], vec![]),
        1 | 2 => (vec![], taken),
        3 => (taken.clone(), taken),
        4 => ([vec![Op::Block], taken, vec![Op::End]].concat(), vec![]),
        _ => {
            let again = [Op::Get(index(function.locals.len(), choices)), Op::Unary(UnaryOp::Not), Op::BrIf(0), Op::End];
            ([&[Op::Loop][..], &taken, &again].concat(), vec![])
        }
    };
    code.splice(range, left);
    let at = statement(code, choices).start;
    code.splice(at..at, placed);
}

fn change_tables(module: &mut Module, choices: &mut Choices<'_>) {
    fn change<T>(table: &mut [T], new: T, choices: &mut Choices<'_>) {
        if let Some(entry) = table.get_mut(choices.below(table.len() as u64) as usize) {
            *entry = new;
        }
    }
    let (layout, ty) = (index(module.layouts.len(), choices), choices.pick(&Type::ALL));
    let number = choices.below(module.functions.len() as u64) as usize;
    let function = &mut module.functions[number];
    let constant = choices.below(module.constants.len() as u64) as usize;
    match (choices.below(9), module.constants.get_mut(constant)) {
        (0, Some(constant)) => constant.layout = layout,
        (1, Some(constant)) => constant.bytes.resize(choices.below(64) as usize, choices.below(256) as u8),
        (2, _) => change(&mut module.globals, ty, choices),
        (3, _) => change(&mut module.global_arrays, layout, choices),
        (4, _) => change(&mut function.locals, ty, choices),
        (5, _) => change(&mut function.results, ty, choices),
        (6, _) => function.parameters = index(function.locals.len() + 1, choices),
        (7, _) => function.array_parameters = index(function.arrays.len() + 1, choices),
        _ => change(&mut function.arrays, layout, choices),
    }
}
