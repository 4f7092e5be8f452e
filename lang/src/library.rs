//! Lets the standard library's tests check one of its files and call its procedures, without a compiler.

use crate::check::{Session, Symbol};
use crate::eval::Machine;
use crate::reports::Diagnostics;
use crate::source::NoImports;
use crate::typed::{ProcId, Program, Type, Value};

/// A checked file of the standard library. Its top-level variables start at zero and last from call to call.
pub struct Library {
    program: Program,
    procedures: Vec<ProcId>,
    machine: Machine,
}

/// Why a file of the standard library could not be checked or called.
#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    /// There is no such file.
    #[error("the standard library has no file {0}")]
    UnknownFile(String),
    /// The file has errors or warnings.
    #[error("{0}")]
    Faulty(Diagnostics),
    /// There is no such procedure.
    #[error("the file has no procedure {0} that takes these arguments and gives a scalar or nothing")]
    UnknownProcedure(String),
    /// The call trapped, or did what only a running program can.
    #[error("{file}:{line}: {cause}")]
    Stopped {
        /// The file in which it stopped.
        file: String,
        /// The line.
        line: u32,
        /// Why.
        cause: String,
    },
}

impl Library {
    /// Checks the embedded file called `name`. A warning counts as a failure.
    pub fn check(name: &str) -> Result<Self, LibraryError> {
        let file = cmm_stdlib::file(name).ok_or_else(|| LibraryError::UnknownFile(name.to_owned()))?;
        let mut imports = NoImports;
        let mut session = Session::new(&mut imports);
        let exports = session.load_standard(file, None).unwrap_or_default();
        let checked = session.finish();
        let Some(program) = checked.program.filter(|_| checked.diagnostics.is_empty()) else {
            return Err(LibraryError::Faulty(checked.diagnostics));
        };
        let procedures = exports.values().filter_map(|binding| match binding.symbol {
            Symbol::Procedure(id) => Some(id),
            _ => None,
        });
        Ok(Self { procedures: procedures.collect(), machine: Machine::with_zeroed_variables(&program), program })
    }

    /// Calls a procedure of the file through the evaluator of constants.
    pub fn call(&mut self, procedure: &str, arguments: &[Value]) -> Result<Option<Value>, LibraryError> {
        let program = &self.program;
        let fits = |&&id: &&ProcId| {
            let parameters = program[id].parameters.iter().map(|&parameter| program[parameter].ty);
            program[id].name == procedure
                && matches!(program[id].result, Type::Void | Type::Scalar(_))
                && parameters.eq(arguments.iter().map(|argument| argument.ty().into()))
        };
        let id =
            self.procedures.iter().find(fits).ok_or_else(|| LibraryError::UnknownProcedure(procedure.to_owned()))?;
        self.machine.call(program, *id, arguments).map_err(|stop| LibraryError::Stopped {
            file: program[stop.span.file].name().to_owned(),
            line: program.line(stop.span),
            cause: stop.cause.to_string(),
        })
    }
}
