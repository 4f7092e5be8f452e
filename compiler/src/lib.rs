//! The compiler of C--: typed tree to optimised bytecode. `docs/compiler.md` describes its passes.

#![doc(hidden)]

mod emit;
mod ir;
mod lower;
mod optimise;
mod options;
mod too_large;

use cmm_lang::{Diagnostics, Imports, Source, Span, typed};
use cmm_vm::bytecode::Module;
use cmm_vm::bytecode::rules::MAX_INSTRUCTIONS;

pub use crate::options::Options;

use crate::too_large::TooLarge;

/// A compiled program.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The bytecode, which an engine takes once it is verified.
    pub module: Module,
    /// The warnings; often none.
    pub warnings: Diagnostics,
    /// What the module was made from.
    pub tree: CheckedProgram,
}

/// A program that can be compiled again, whatever has become of its files.
#[derive(Debug)]
pub struct CheckedProgram {
    tree: typed::Program,
    options: Options,
}

impl CheckedProgram {
    /// The [hash of its sources](Module::source_hash).
    pub fn source_hash(&self) -> [u8; 32] {
        source_hash(&self.tree)
    }

    /// A module that does the same, but shows the variables of this line just before it traps there: each as a line of
    /// `debug`, with a text for its name and then its value. With `watches_calls` it also shows them before each call there.
    pub fn watching(&self, file: &str, line: u32, watches_calls: bool) -> Option<Module> {
        let file = self.tree.files.iter().position(|known| known.name() == file)?;
        translate(&self.tree, Options { watched_line: Some((file as u32, line)), watches_calls, ..self.options }).ok()
    }
}

/// Compiles the program whose main file is `main`.
pub fn compile(main: Source, imports: &mut dyn Imports, options: Options) -> Result<Compiled, Diagnostics> {
    let (module, tree, warnings) = from_tree(main, imports, |tree| translate(tree, options))?;
    Ok(Compiled { module, warnings, tree: CheckedProgram { tree, options } })
}

/// Gives a program's warnings, or the errors that [`compile`] would give before it has generated code.
pub fn check(main: Source, imports: &mut dyn Imports) -> Result<Diagnostics, Diagnostics> {
    from_tree(main, imports, lower::check_size).map(|((), _, warnings)| warnings)
}

fn from_tree<T>(
    main: Source,
    imports: &mut dyn Imports,
    make: impl FnOnce(&typed::Program) -> Result<T, TooLarge>,
) -> Result<(T, typed::Program, Diagnostics), Diagnostics> {
    let checked = cmm_lang::check(main, imports);
    let Some(tree) = checked.program else { return Err(checked.diagnostics) };
    match make(&tree) {
        Ok(made) => Ok((made, tree, checked.diagnostics)),
        Err(TooLarge { span, help }) => {
            Err(Diagnostics::refusal(&tree, span, "the program is too large to compile", help))
        }
    }
}

fn translate(tree: &typed::Program, options: Options) -> Result<Module, TooLarge> {
    let mut program = lower::program(tree, options)?;
    if options.optimise {
        optimise::program(&mut program);
    }
    let module = Module {
        source_hash: source_hash(tree),
        checks_numbers: options.check_numbers,
        outputs: lower::output_table(tree),
        outputs_form_rows: tree.outputs_form_rows,
        ..emit::module(program)
    };
    if module.functions.iter().map(|function| function.code.len()).sum::<usize>() > MAX_INSTRUCTIONS {
        return Err(TooLarge { span: Span::default(), help: "move repeated code into procedures and loops" });
    }
    Ok(module)
}

/// Checkpoints store this, so it must not change: the user's texts in the order of their first import, each after its
/// length.
fn source_hash(tree: &typed::Program) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    for file in tree.files.iter().filter(|file| !file.is_standard()) {
        hasher.update(&(file.text().len() as u64).to_le_bytes());
        hasher.update(file.text().as_bytes());
    }
    hasher.finalize().into()
}
