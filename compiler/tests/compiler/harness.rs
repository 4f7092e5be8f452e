//! Compiles a source text and runs it as one microtask.

use std::sync::Arc;

use cmm_compiler::{Options, compile};
use cmm_lang::{NoImports, Source};
use cmm_vm::bytecode::{Bound, Module};
use cmm_vm::ir::Parameter;
use cmm_vm::output::{Record, Records};
use cmm_vm::{Executable, Instance, Limits, Machine, Stop, Trap, Type, Value, VerifiedModule, arithmetic};

/// The range of the microtask.
const RANGE: std::ops::Range<u64> = 3..7;

pub fn module(source: &str, optimise: bool) -> Module {
    module_with(source, Options::default().optimised(optimise))
}

pub fn module_with(source: &str, options: Options) -> Module {
    compile(Source::new("main.cmm", source), &mut NoImports, options).unwrap_or_else(|errors| panic!("{errors}")).module
}

pub fn verified(source: &str, optimise: bool) -> Arc<VerifiedModule> {
    verified_with(source, Options::default().optimised(optimise))
}

pub fn verified_with(source: &str, options: Options) -> Arc<VerifiedModule> {
    Arc::new(VerifiedModule::new(module_with(source, options)).unwrap_or_else(|error| panic!("{error}\n{source}")))
}

/// What a microtask did.
#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The values and texts, those of `debug` too, with spaces between.
    pub output: String,
    pub trap: Option<Box<Trap>>,
    pub steps: u64,
}

impl Outcome {
    /// The output and the trap on one line.
    pub fn summary(&self) -> String {
        let trap = self.trap.iter().map(|trap| format!(" ! {}", trap.to_string().replace("\n  at main.cmm:", " @")));
        trap.fold(self.output.clone(), |text, trap| text + &trap).trim_start().to_owned()
    }
}

/// Runs with every input at its default.
pub fn run(module: &Arc<VerifiedModule>, executable: Executable, limits: Limits) -> Outcome {
    let instance = Instance::new(Arc::clone(module), |_| None, limits, true).expect("array inputs have defaults");
    let mut machine = Machine::new(Arc::new(instance), executable);
    machine.start(&parameters(module));
    let trap = loop {
        match machine.run(u64::MAX) {
            Stop::Finished => break None,
            Stop::Trapped(trap) => break Some(trap),
            Stop::Yielded => {}
            stop => panic!("the microtask stopped: {stop:?}"),
        }
    };
    let words = Records::new(machine.output()).map(|record| match record {
        Record::Value(value) | Record::DebugValue(value) => value.to_string(),
        Record::Text(text) | Record::DebugText(text) => format!("\"{}\"", text.escape_ascii()),
        Record::DebugMark(mark, _) => format!("<{mark}>"),
    });
    Outcome { output: words.collect::<Vec<_>>().join(" "), trap, steps: machine.progress().steps }
}

/// The values for a microtask with every input at its default.
pub fn parameters(module: &VerifiedModule) -> Vec<u64> {
    module.parameters().iter().map(|parameter| bits(module, *parameter)).collect()
}

fn bits(module: &VerifiedModule, parameter: Parameter) -> u64 {
    match parameter {
        Parameter::Seed | Parameter::Given(_) => 0,
        Parameter::Range(keyword) => arithmetic::convert(
            Type::I64,
            keyword.ty,
            if keyword.bound == Bound::Lower { RANGE.start } else { RANGE.end },
        ),
        Parameter::Input(input) => {
            let input = &module.inputs()[input as usize];
            let default = input.default.as_ref().and_then(|bytes| Value::unpack(input.ty.scalar(), bytes));
            default.expect("scalar inputs have defaults").to_bits()
        }
    }
}

pub fn interpret(module: &Arc<VerifiedModule>, limits: Limits) -> Outcome {
    run(module, Executable::interpreter(Arc::clone(module)), limits)
}

/// Checks a program's [`Outcome::summary`], with the optimiser and without.
#[track_caller]
pub fn assert_gives(source: &str, expected: &str) {
    assert_gives_within(Limits::default(), source, expected);
}

#[track_caller]
pub fn assert_gives_within(limits: Limits, source: &str, expected: &str) {
    for optimise in [false, true] {
        assert_eq!(interpret(&verified(source, optimise), limits).summary(), expected, "optimise: {optimise}");
    }
}
