//! The compiler of C--: typed tree to optimised bytecode.

use cmm_lang::{Diagnostics, Imports, Source};
use cmm_vm::bytecode::Module;

/// How to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Whether the optimiser runs, as it does by default.
    pub optimise: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options { optimise: true }
    }
}

impl Options {
    /// These options, with the optimiser on or off.
    pub fn optimised(self, optimise: bool) -> Self {
        Options { optimise }
    }
}

/// A compiled program.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The bytecode, which an engine takes once it is verified.
    pub module: Module,
    /// The warnings; often none.
    pub warnings: Diagnostics,
}

/// Compiles the program whose main file is `main`. The error holds the warnings too.
pub fn compile(main: Source, imports: &mut dyn Imports, _options: Options) -> Result<Compiled, Diagnostics> {
    let checked = cmm_lang::check(main, imports);
    match checked.program {
        Some(_) => todo!("code generation"),
        None => Err(checked.diagnostics),
    }
}
