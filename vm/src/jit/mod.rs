//! The JIT's interface. It has no code generator yet, and says so.

use std::sync::Arc;

use crate::VerifiedModule;
use crate::machine::Exit;
use crate::machine::state::State;

/// Why a module could not be compiled to machine code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the JIT is unavailable: {0}")]
pub struct JitError(String);

#[derive(Clone)]
pub(crate) struct Runner;

impl Runner {
    pub fn new(_: Arc<VerifiedModule>) -> Result<Runner, JitError> {
        Err(JitError("it has no code generator".into()))
    }

    pub fn run(&mut self, _: &mut State) -> Exit {
        Exit::OutOfMemory
    }
}
