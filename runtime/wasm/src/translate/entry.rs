//! The functions that the scripts call. Each takes fuel, and gives what is left of it.

use cmm_vm::Type;
use cmm_vm::ir::Parameter;
use wasm_encoder::{BlockType, Function, ValType};

use super::code::{Shorthand, Sink, value_type};
use super::helper::Helper;
use super::locals::{FUEL, RESUMES, native_arguments, native_results};
use super::{Context, function_index};
use crate::layout::{Place, Status, array, cell};

/// More globals than this are set by a call, and fewer one by one.
const FEW_GLOBALS: usize = 32;

fn bits_at(offset: u32) -> Place {
    Place { offset, ty: Type::I64 }
}

/// Has a function go on from the saved frame that the cell names. If it returns, its results are all in memory.
pub(super) fn resume(context: &Context<'_>, index: usize) -> Function {
    let function = &context.instance.module().functions()[index];
    let results = native_results(function);
    let mut entry = Function::new_with_locals_types(results.iter().copied().map(value_type));
    let mut code = entry.instructions();
    code.number(0.0).call(Helper::Account.index()).local_get(FUEL).word(RESUMES);
    for ty in native_arguments(function) {
        code.constant(ty, 0);
    }
    code.call(function_index(index));
    for (number, &ty) in results.iter().enumerate().rev() {
        let (local, offset) = (FUEL + 1 + number as u32, context.layout.transfer + 8 * number as u32);
        code.local_set(local).set_cell(Place { offset, ty }, |code| code.local_get(local));
    }
    code.end();
    entry
}

/// Runs one microtask after another from their start: one at least, and on until one does not simply finish.
pub(super) fn batch(context: &Context<'_>) -> Function {
    let mut entry = Function::new([(1, ValType::I32)]);
    let code = &mut entry.instructions();
    code.number(0.0).call(Helper::Account.index()).loop_(BlockType::Empty);
    next_parameters(code, context);
    code.set_cell(cell::START_FUEL, |code| code.local_get(FUEL)).set_cell(cell::VALUES, |code| code.word(0));
    code.set_cell(cell::FINISHED_OUT, |code| code.cell(cell::OUT));
    code.set_cell(cell::OUTPUT_LEFT, |code| code.number(context.instance.limits().output as f64));

    code.cell(cell::HAS_SETUP).if_(BlockType::Result(ValType::I32));
    restore_setup(code, context);
    code.local_get(FUEL).cell(cell::SETUP_FUEL).i32_sub().word(RESUMES).call(function_index(0));
    code.else_();
    reset(code, context);
    code.local_get(FUEL).word(context.instance.module().functions()[0].frame_bytes() as u32).call(function_index(0));
    code.end().local_tee(FUEL).word(0).i32_lt_s().then(|code| code.local_get(FUEL).return_());

    code.cell(cell::ROW).word(1).i32_ne().then(|code| {
        code.cell(cell::VALUES).cell(cell::ROW).i32_ne().then(|code| {
            code.cell(cell::VALUES).cell(cell::ROW).i32_rem_u().then(|code| {
                code.set_cell(cell::STATUS, |code| code.word(Status::PartialRow as u32)).local_get(FUEL).return_()
            })
        })
    });
    code.local_get(FUEL).cell(cell::SETUP_FUEL).i32_gt_s().cell(cell::LEFT).word(0).i32_ne().i32_and();
    code.cell(cell::OUT).cell(cell::OUT_ENOUGH).i32_lt_u().i32_and().br_if(0).end();
    code.local_get(FUEL).end();
    entry
}

/// The numbers of the parameters that differ within a series. The scripts have set the others.
pub(super) fn varying_parameters(context: &Context<'_>) -> Vec<u32> {
    let parameters = (0..).zip(context.instance.module().parameters());
    parameters.filter(|(_, it)| matches!(it, Parameter::Seed | Parameter::Range(_))).map(|(number, _)| number).collect()
}

fn next_parameters(code: &mut Sink<'_>, context: &Context<'_>) {
    let (layout, row, varying) = (context.layout, FUEL + 1, varying_parameters(context));
    code.cell(cell::LEFT).cell(cell::LISTED).i32_gt_u().if_(BlockType::Empty);
    for offset in varying.iter().map(|number| 8 * number) {
        let (next, step) = (bits_at(layout.next_parameters + offset), bits_at(layout.parameter_steps + offset));
        code.set_cell(bits_at(layout.parameters + offset), |code| code.cell(next));
        code.set_cell(next, |code| code.cell(next).cell(step).i64_add());
    }
    code.else_().cell(cell::TABLE).local_set(row);
    for offset in varying.iter().map(|number| 8 * number) {
        code.set_cell(bits_at(layout.parameters + offset), |code| code.field(row, bits_at(offset)));
    }
    let row_bytes = 8 * context.instance.module().parameters().len() as u32;
    code.set_cell(cell::TABLE, |code| code.local_get(row).word(row_bytes).i32_add()).end();
    code.set_cell(cell::LEFT, |code| code.cell(cell::LEFT).word(1).i32_sub());
}

/// Puts back what the last microtask may have changed since the end of the set-up.
fn restore_setup(code: &mut Sink<'_>, Context { instance, layout, .. }: &Context<'_>) {
    let setup = instance.module().setup();
    for offset in setup.globals.iter().map(|global| 8 * global) {
        code.set_cell(bits_at(layout.globals + offset), |code| code.cell(bits_at(layout.saved_globals + offset)));
    }
    for (number, name) in (0..).zip(&setup.arrays) {
        code.word(layout.fixed_array(0, *name).expect("the top level's arrays have fixed places"));
        code.word(layout.saved_arrays + number * array::BYTES).call(Helper::Assign.index());
    }
    code.set_cell(cell::FRAME, |code| code.word(layout.saved_frame));
}

fn reset(code: &mut Sink<'_>, Context { instance, layout, .. }: &Context<'_>) {
    let globals = instance.module().module().globals.len();
    if globals > FEW_GLOBALS {
        code.word(layout.globals).word(0).word(8 * globals as u32).memory_fill(0);
    } else {
        (0..globals as u32)
            .for_each(|it| _ = code.set_cell(bits_at(layout.globals + 8 * it), |code| code.i64_const(0)));
    }
    if layout.arrays_end > layout.arrays {
        code.word(layout.arrays).call(Helper::Close.index());
        code.set_cell(cell::ARRAY_TOP, |code| code.word(layout.top_level_arrays));
    }
    code.set_cell(cell::HALT, |code| code.word(1));
}
