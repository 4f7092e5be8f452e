//! Properties of the way from a correct source to a stored module.

use std::sync::Arc;

use cmm_compiler::Options;
use cmm_lang::{NoImports, Source};
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::Module;

use super::{Fault, require};

pub(super) const NAME: &str = "case.cmm";
pub(super) const TOO_LARGE: &str = "the program is too large to compile";

/// Gives nothing for a program past the compiler's limit on size.
pub(super) fn compile(source: &str, optimise: bool) -> Result<Option<Arc<VerifiedModule>>, Fault> {
    match cmm_compiler::compile(Source::new(NAME, source), &mut NoImports, Options::default().optimised(optimise)) {
        Ok(compiled) => match VerifiedModule::new(compiled.module) {
            Ok(module) => Ok(Some(Arc::new(module))),
            Err(error) => Err(Fault::new("the verifier accepts what the compiler writes", error)),
        },
        Err(errors) if errors.to_string().contains(TOO_LARGE) => Ok(None),
        Err(errors) => Err(Fault::new("a correct program compiles", errors)),
    }
}

pub(super) fn survives_storage(module: &Module) -> Result<(), Fault> {
    const PROPERTY: &str = "a module survives being written and read";
    let bytes = module.to_bytes();
    let read = Module::from_bytes(&bytes).map_err(|error| Fault::new(PROPERTY, error))?;
    // A NaN constant is not equal to itself, so then the printed forms decide.
    let same = read.to_bytes() == bytes && (read == *module || format!("{read:?}") == format!("{module:?}"));
    require(PROPERTY, "it is read as", (!same).then(|| read.to_string()))
}
