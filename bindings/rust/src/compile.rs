//! Makes programs, from sources and modules.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use cmm_lang::{Colour, Imports, MAX_SOURCE_BYTES, NoImports, Source};
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::MAGIC;

use crate::files::{Files, MAX_MODULE_BYTES, read_past};
use crate::floating::in_standard_mode;
use crate::program::Program;
use crate::stack::on_a_known_stack;
use crate::{CompileError, Error};

/// Compiles a text, which can import the standard modules but no files.
///
/// ```
/// let Err(cmm::Error::Compile(error)) = cmm::compile("int x;\n<<y;") else { panic!() };
/// assert_eq!(error.line(), 2);
/// ```
pub fn compile(source: &str) -> Result<Program, Error> {
    Compiler::new().compile(source)
}

/// Compiles a source file with its imports, or verifies a module that `cmmc build` has written.
pub fn load(path: impl AsRef<Path>) -> Result<Program, Error> {
    Compiler::new().load(path)
}

/// Compiles with other settings than [`compile`] and [`load`].
///
/// ```
/// let program = cmm::Compiler::new().check_numbers(true).compile(">>int n; <<n * n;")?;
/// let ended = program.job().input("n", 100_000).build()?.run(&cmm::Options::new());
/// assert!(matches!(ended, Err(cmm::Error::Trap(_))));
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Compiler(cmm_compiler::Options);

impl Compiler {
    /// With the default settings.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Whether the program traps at integer overflow, at lossy narrowing, and where it makes NaN or infinity.
    #[must_use]
    pub fn check_numbers(self, check: bool) -> Compiler {
        Compiler(self.0.checking_numbers(check))
    }

    /// As [`compile`].
    pub fn compile(&self, source: &str) -> Result<Program, Error> {
        self.translate(Source::new("source", source), &mut NoImports)
    }

    /// As [`load`].
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let unreadable = |error| Error::of_file(path, &error);
        let mut file = File::open(path).map_err(unreadable)?;
        read_past(&mut file, &mut bytes, MAX_SOURCE_BYTES).map_err(unreadable)?;
        if !bytes.starts_with(&MAGIC) {
            let mut files = Files::default();
            return self.translate(files.source(path.into(), bytes), &mut files);
        }
        read_past(&mut file, &mut bytes, MAX_MODULE_BYTES).map_err(unreadable)?;
        let refused = |cause: &dyn fmt::Display| Error::Refused(format!("{}: {cause}", path.display()));
        let program = Program::from_bytes(&bytes).map_err(|error| refused(&error))?;
        if self.0.check_numbers && !program.module().module().checks_numbers {
            return Err(refused(&"the module was built without the checks of numbers"));
        }
        Ok(program)
    }

    fn translate(&self, source: Source, imports: &mut dyn Imports) -> Result<Program, Error> {
        let compiled = on_a_known_stack(|| in_standard_mode(|| cmm_compiler::compile(source, imports, self.0)));
        let compiled = compiled.map_err(|errors| Error::Compile(Box::new(CompileError::new(&errors))))?;
        let module = VerifiedModule::new(compiled.module).map_err(Error::refused)?;
        Ok(Program::new(Arc::new(module), compiled.warnings.render(Colour::Never), Some(compiled.tree)))
    }
}

impl Program {
    /// Verifies a module. The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Program, Error> {
        if bytes.len() > MAX_MODULE_BYTES {
            return Err(Error::Refused(format!("the module is larger than {} GiB", MAX_MODULE_BYTES >> 30)));
        }
        Ok(Program::new(Arc::new(VerifiedModule::from_bytes(bytes).map_err(Error::refused)?), String::new(), None))
    }
}
