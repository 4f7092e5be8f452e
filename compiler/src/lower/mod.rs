//! Turns the typed tree into instructions, for the procedures that the top level can reach.
//!
//! Structs become runs of scalars. A scalar that other procedures see is a global and every other a local, so no call can
//! change a local: an operand that names one keeps its value to the end of the statement.

mod arrays;
mod axes;
mod builder;
mod captures;
mod expression;
mod inputs;
mod instances;
mod number_checks;
mod outputs;
mod shared;
mod size;
mod statement;
mod variables;
mod watch;

use cmm_lang::Span;
use cmm_lang::typed::{self, ProcId};
use cmm_vm::ir::Parameter;

use crate::ir::{Kind, Operand, Program, Pure};
use crate::options::Options;
use crate::too_large::TooLarge;
use builder::Builder;
use captures::Captures;
use instances::Copies;
pub use outputs::table as output_table;
use shared::Shared;

/// Refuses what [`program`] would, as cheaply as that can be told.
pub fn check_size(tree: &typed::Program) -> Result<(), TooLarge> {
    // Only lowering finds how often a procedure is specialised.
    if tree.signatures.is_empty() { size::check(tree) } else { program(tree, Options::default()).map(drop) }
}

pub fn program(tree: &typed::Program, options: Options) -> Result<Program, TooLarge> {
    size::check(tree)?;
    let mut shared = Shared::new(tree, options);
    shared.program.tables.inputs = inputs::table(tree);
    shared.input_numbers = inputs::numbers(&shared.program.tables.inputs);
    let mut captures = vec![top_level(&mut shared)];
    let mut copies = Copies::new(tree);
    while let Some(instance) = shared.instances.get(captures.len() - 1) {
        let id = instance.closure.procedure;
        captures.push(procedure(&mut shared, id));
        copies.count(id, &shared.program.functions[captures.len() - 1])?;
    }
    let mut program = shared.program;
    captures::complete(&mut program, captures, tree)?;
    Ok(program)
}

fn top_level(shared: &mut Shared<'_>) -> Captures {
    let tree = shared.tree;
    let mut builder = Builder::new(shared, None, Span::default());
    if let Some(seed_random) = tree.seed_random {
        let seed = builder.compute(Pure::Parameter(Parameter::Seed), &[], cmm_vm::Type::I64);
        builder.emit_call(seed_random, &[seed]);
    }
    if tree.outputs.iter().any(|output| output.is_tally) {
        builder.exit = Some((builder.function.new_label(), Vec::new()));
    }
    builder.statements(&tree.body);
    if let Some((end, _)) = builder.exit.take() {
        builder.place(end);
        builder.output_tally_lengths();
    }
    builder.emit(Kind::Return, &[]);
    builder.finish()
}

fn procedure(shared: &mut Shared<'_>, id: ProcId) -> Captures {
    let procedure = &shared.tree[id];
    let mut builder = Builder::new(shared, Some(id), procedure.span);
    builder.function.results = builder.shared.slot_types(procedure.result);
    builder.receive_parameters(id);
    builder.statements(&procedure.body);
    builder.at(procedure.span);
    let zeros: Vec<_> = builder.function.results.iter().map(|ty| Operand::zero(*ty)).collect();
    builder.leave(&zeros);
    builder.finish()
}
