//! `cmmc run PROGRAM --help`: what one program takes.

use clap::Parser;
use cmm_job::quoted;
use cmm_vm::bytecode::{Input, InputType};
use cmm_vm::{Scalar, Value};

use crate::args::{self, Arguments, Command};
use crate::failure::Result;
use crate::{advice, console, program};

/// A longer default is cut short.
const MAX_ELEMENTS: usize = 8;

/// What the command line would run, were it not for `--help`.
pub fn asked_about() -> Option<Box<args::Run>> {
    let words = crate::command_line::words().filter(|word| word != "--help" && word != "-h");
    let Command::Run(mut run) = Arguments::try_parse_from(words).ok()?.command else { return None };
    run.find_program();
    Some(run)
}

pub fn describe(args::Run { program, options, .. }: &args::Run) -> Result<()> {
    let (module, introduction) = program::load_with_introduction(program, &options.server)?;
    let mut text = if introduction.is_empty() { introduction } else { introduction + "\n" };

    text += &format!("Usage: cmmc run {}", advice::path_word(&program.path));
    let inputs: Vec<_> = module.inputs().iter().enumerate().filter(|(_, input)| !input.is_axis()).collect();
    for (_, input) in inputs.iter().filter(|(_, input)| input.default.is_none()) {
        text += &format!(" {}={}", input.name.escape_debug(), placeholder(input.ty));
    }
    if inputs.iter().any(|(_, input)| input.default.is_some()) {
        text += " [NAME=VALUE]...";
    }
    if !module.keywords().is_empty() {
        text += " <--range A..B|--runs N>";
    }
    text += " [OPTIONS]\n\n";

    text += if module.inputs().is_empty() { "The program has no inputs.\n" } else { "Inputs:\n" };
    let names: Vec<_> = inputs.iter().map(|(_, input)| input.name.escape_debug().to_string()).collect();
    let width = names.iter().map(String::len).max().unwrap_or(0).min(30);
    for (name, (number, input)) in names.iter().zip(inputs) {
        let default = default_of(input).map_or("required".into(), |value| format!("default: {value}"));
        text += &format!("  {name:width$}  {:8}  {default}\n", module.module().input_type_name(number));
    }
    let outputs = &module.module().outputs;
    text += if outputs.is_empty() { "" } else { "\nOutputs:\n" };
    let width = outputs.iter().map(|output| output.name.len()).max().unwrap_or(0).min(30);
    for output in outputs {
        text += &format!("  {:width$}  {}\n", output.name.escape_debug().to_string(), output.type_name());
    }
    console::print(text + "\nFor the options, run: cmmc run --help\n")
}

fn placeholder(ty: InputType) -> &'static str {
    match ty {
        InputType::Scalar(Scalar::Bool) => "true|false",
        InputType::Scalar(Scalar::Char) => "CHAR",
        InputType::Scalar(_) => "NUMBER",
        InputType::Array(Scalar::Char) => "TEXT|@FILE",
        InputType::Array(_) => "LIST|@FILE",
    }
}

/// An input's default as a message shows it.
pub fn default_of(input: &Input) -> Option<String> {
    let (bytes, scalar) = (input.default.as_ref()?, input.ty.scalar());
    let values = bytes.chunks(scalar.size()).filter_map(|bytes| Value::unpack(scalar, bytes));
    let shown = values.take(MAX_ELEMENTS).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    Some(match (input.ty, bytes.len() / scalar.size()) {
        (_, 0) => "empty".into(),
        (InputType::Array(Scalar::Char), _) => quoted(bytes),
        (_, count) if count > MAX_ELEMENTS => format!("{shown},… ({count} elements)"),
        _ => shown,
    })
}
