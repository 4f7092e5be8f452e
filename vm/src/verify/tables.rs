//! Checks everything in a module but its instructions.

use std::collections::HashSet;

use crate::Scalar;
use crate::bytecode::rules::{MAX_FIELDS, MAX_INLINE_DEPTH, MAX_INSTRUCTIONS, MAX_OUTPUTS, MAX_RANK};
use crate::bytecode::{Function, Input, InputType, Module};

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

pub(super) fn check(module: &Module) -> Result<(), String> {
    check_inputs(module)?;
    check_outputs(module)?;
    check_arrays(module)?;
    check_sites(module)?;

    let instructions: usize = module.functions.iter().map(|function| function.code.len()).sum();
    require!(instructions <= MAX_INSTRUCTIONS, "it has more than {MAX_INSTRUCTIONS} instructions");
    let top = module.functions.first().ok_or("it has no function")?;
    let plain = top.parameters == 0 && top.array_parameters == 0 && top.results.is_empty();
    require!(plain, "the top level has parameters or results");
    module.functions.iter().enumerate().try_for_each(|(index, function)| {
        check_function(module, function).map_err(|cause| format!("function {index} {cause}"))
    })
}

fn check_inputs(module: &Module) -> Result<(), String> {
    let mut names = HashSet::new();
    for (index, input) in module.inputs.iter().enumerate() {
        require!(is_name(&input.name) || input.is_axis() && index > 0, "the name of input {index} is not a name");
        require!(input.is_axis() || has_fitting_axes(module, index), "the axes of input {index} do not fit it");
        require!(names.insert(&input.name), "input {index} repeats a name");
        let fits = input.default.as_ref().is_none_or(|bytes| match input.ty {
            InputType::Scalar(scalar) => bytes.len() == scalar.size(),
            InputType::Array(scalar) => is_whole_array(bytes, scalar.size()),
        });
        require!(fits, "the default of input {index} has the wrong size");
    }
    let distinct: HashSet<_> = module.keywords.iter().collect();
    require!(distinct.len() == module.keywords.len(), "a range keyword is listed twice");
    Ok(())
}

fn has_fitting_axes(module: &Module, index: usize) -> bool {
    let (input, axes) = (&module.inputs[index], module.axes_of_input(index));
    let fits = |(number, axis): (usize, &Input)| {
        axis.name == Input::axis_name(&input.name, number)
            && axis.ty == InputType::Scalar(Scalar::Int)
            && axis.default.is_some() == input.default.is_some()
    };
    let is_array = matches!(input.ty, InputType::Array(_));
    axes.is_empty() || is_array && (2..=MAX_RANK).contains(&axes.len()) && axes.iter().enumerate().all(fits)
}

fn check_outputs(module: &Module) -> Result<(), String> {
    require!(module.outputs.len() <= MAX_OUTPUTS, "it has more than {MAX_OUTPUTS} outputs");
    let mut names = HashSet::new();
    for (index, output) in module.outputs.iter().enumerate() {
        require!(is_name(&output.name), "the name of output {index} is not a name");
        require!(names.insert(&output.name), "output {index} repeats a name");
        require!(usize::from(output.rank) <= MAX_RANK, "output {index} has more than {MAX_RANK} axes");
        let is_number = !matches!(output.scalar, Scalar::Bool | Scalar::Char);
        require!(is_number || !output.is_tally, "output {index} is a tally of no numbers");
        let fits_a_row = output.rank == 0 || output.is_tally;
        require!(fits_a_row || !module.outputs_form_rows, "output {index} is an array in a row");
    }
    Ok(())
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_whole_array(bytes: &[u8], stride: usize) -> bool {
    bytes.len().is_multiple_of(stride) && i32::try_from(bytes.len() / stride).is_ok()
}

fn check_arrays(module: &Module) -> Result<(), String> {
    let arrays = module.constants.len() + module.global_arrays.len();
    require!(arrays <= MAX_INSTRUCTIONS / 4, "it has more than {} constants and global arrays", MAX_INSTRUCTIONS / 4);
    let mut layouts = HashSet::new();
    for (index, layout) in module.layouts.iter().enumerate() {
        require!((1..=MAX_FIELDS).contains(&layout.fields().len()), "layout {index} has no fields or too many");
        require!(layouts.insert(layout), "layout {index} repeats an earlier one");
    }
    for (index, constant) in module.constants.iter().enumerate() {
        let layout = module.layouts.get(constant.layout as usize);
        let whole = layout.is_some_and(|layout| is_whole_array(&constant.bytes, layout.stride() as usize));
        require!(whole, "constant {index} does not fit its layout");
    }
    require!(all_below(&module.global_arrays, module.layouts.len()), "a global array has no layout");
    Ok(())
}

fn check_sites(module: &Module) -> Result<(), String> {
    let mut depths: Vec<u32> = Vec::with_capacity(module.sites.len());
    for (index, site) in module.sites.iter().enumerate() {
        require!((site.file as usize) < module.files.len(), "site {index} has no file");
        require!(all_below(site.procedure.as_slice(), module.strings.len()), "site {index} has no procedure");
        require!(all_below(site.caller.as_slice(), index), "the caller of site {index} does not come before it");
        let depth = site.caller.map_or(0, |caller| depths[caller as usize] + 1);
        require!(depth <= MAX_INLINE_DEPTH, "site {index} is inlined more than {MAX_INLINE_DEPTH} deep");
        depths.push(depth);
    }
    Ok(())
}

fn check_function(module: &Module, function: &Function) -> Result<(), String> {
    require!(function.parameters as usize <= function.locals.len(), "has more parameters than locals");
    require!(function.array_parameters as usize <= function.arrays.len(), "has more array parameters than arrays");
    let size = function.locals.len() + function.arrays.len() + function.results.len();
    require!(size <= MAX_INSTRUCTIONS, "has more than {MAX_INSTRUCTIONS} locals, arrays and results");
    require!(all_below(&function.arrays, module.layouts.len()), "has an array without a layout");
    let sited = function.sites.len() == function.code.len()
        && all_below(&function.sites, module.sites.len())
        && (function.site as usize) < module.sites.len();
    require!(sited, "lacks a site");
    Ok(())
}

fn all_below(indices: &[u32], count: usize) -> bool {
    indices.iter().all(|index| (*index as usize) < count)
}
